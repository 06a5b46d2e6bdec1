use sqlx::mysql::{MySqlArguments, MySqlPool, MySqlRow};
use sqlx::query::Query;
use sqlx::{MySql, QueryBuilder, Row, query, query_as, query_scalar};

use crate::{CLUSTER, assert_has_spread_rows};

const MOMENT: &str = "2024-02-29 13:14:15.123456";
const POINT: &[u8] = b"\0\0\0\0\x01\x01\0\0\0\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\0\x40";

type Statement = Query<'static, MySql, MySqlArguments>;

/// Gives a function that binds the values or as many NULLs, and one that asserts that a row has them. Where sqlx needs
/// another crate for a type, the value is bound as text and compared with the bytes on the wire.
macro_rules! sample {
    ($($kind:ty: $value:expr $(=> $wire:expr)?,)*) => {{
        let bind = |mut statement: Statement, is_full: bool| {
            $(statement = statement.bind(is_full.then(|| <$kind>::from($value)));)*
            statement
        };
        let check = |row: &MySqlRow, is_full: bool| {
            let mut columns = 1..;
            $(sample!(@check row, is_full, columns.next().unwrap(), $kind, $value $(, $wire)?);)*
        };
        (bind, check)
    }};
    (@check $row:ident, $is_full:ident, $column:expr, $kind:ty, $value:expr) => {
        assert_eq!($row.get::<Option<$kind>, usize>($column), $is_full.then(|| <$kind>::from($value)))
    };
    (@check $row:ident, $is_full:ident, $column:expr, $kind:ty, $value:expr, $wire:expr) => {
        assert_eq!($row.get_unchecked::<Option<&[u8]>, usize>($column), $is_full.then_some(&$wire[..]))
    };
}

#[tokio::test]
async fn rust_with_sqlx() -> sqlx::Result<()> {
    let (cluster, _) = &*CLUSTER.get().await;
    let url = |password| format!("mysql://rust:{password}@127.0.0.1:{}/rust", cluster.port());
    assert!(MySqlPool::connect(&url("wrong")).await.unwrap_err().to_string().contains("Access denied"));
    let pool = &MySqlPool::connect(&url("rust")).await?;
    sqlx::raw_sql(include_str!("../../drivers/schema.sql")).execute(pool).await?;
    crud(pool).await?;
    batch_and_page(pool).await?;
    every_type(pool).await?;
    assert_has_spread_rows(cluster, "rust").await;
    Ok(())
}

async fn crud(pool: &MySqlPool) -> sqlx::Result<()> {
    let key = query("INSERT INTO customers (name) VALUES (?)").bind("Ann").execute(pool).await?.last_insert_id() as i64;
    let update = query("UPDATE customers SET name = ? WHERE id = ?").bind("Anne").bind(key);
    assert_eq!(update.execute(pool).await?.rows_affected(), 1);
    let found: (i64, String) = query_as("SELECT * FROM customers WHERE name = ?").bind("Anne").fetch_one(pool).await?;
    assert_eq!(found, (key, "Anne".to_owned()));
    assert_eq!(query("DELETE FROM customers WHERE id = ?").bind(key).execute(pool).await?.rows_affected(), 1);
    Ok(())
}

async fn batch_and_page(pool: &MySqlPool) -> sqlx::Result<()> {
    let mut transaction = pool.begin().await?;
    let mut customers = QueryBuilder::<MySql>::new("INSERT INTO customers (name) ");
    customers.push_values(0..10, |mut row, _| _ = row.push_bind("batch"));
    let first = customers.build().execute(&mut *transaction).await?.last_insert_id() as i64;
    let mut orders = QueryBuilder::<MySql>::new("INSERT INTO orders (customer_id, amount) ");
    orders.push_values(0..10, |mut row, amount| _ = row.push_bind(first + amount).push_bind(amount));
    orders.build().execute(&mut *transaction).await?;
    transaction.commit().await?;
    let mut transaction = pool.begin().await?;
    assert_eq!(query("DELETE FROM orders").execute(&mut *transaction).await?.rows_affected(), 10);
    transaction.rollback().await?;

    let page = query_scalar::<_, i64>("SELECT customer_id FROM orders ORDER BY amount LIMIT ?, ?").bind(3).bind(2);
    assert_eq!(page.fetch_all(pool).await?, [first + 3, first + 4]);
    assert_eq!(query_scalar::<_, i64>("SELECT COUNT(*) FROM orders").fetch_one(pool).await?, 10);
    Ok(())
}

async fn every_type(pool: &MySqlPool) -> sqlx::Result<()> {
    let moment = [11, 232, 7, 2, 29, 13, 14, 15, 64, 226, 1, 0];
    let (bind, check) = sample! {
        i8: i8::MIN, bool: true, i16: i16::MIN, i32: -8_388_608, i32: i32::MIN, i64: i64::MIN, u64: u64::MAX,
        String: "12345678901234567890.0123456789" => b"12345678901234567890.0123456789",
        f32: 1.5_f32, f64: std::f64::consts::PI, u64: 258_u64,
        String: "2024-02-29" => [4, 232, 7, 2, 29],
        String: "100:00:00.000005" => [12, 0, 4, 0, 0, 0, 4, 0, 0, 5, 0, 0, 0],
        String: MOMENT => moment, String: MOMENT => moment, u16: 2024_u16,
        String: "ab", String: r"it's \ 订单 😀", String: "x".repeat(70_000),
        Vec<u8>: *b"\0\xff'\\", Vec<u8>: [128, 0], Vec<u8>: b"\0'\xff".repeat(25_600),
        String: "large", String: "a,c", String: r#"{"a": [1, 2]}"# => br#"{"a": [1, 2]}"#, Vec<u8>: POINT => POINT,
    };
    let insert = format!("INSERT INTO samples VALUES (?{})", ", ?".repeat(26)).leak();
    for id in 1..=5 {
        bind(query(&*insert).bind(id), id < 5).execute(pool).await?;
    }
    for read in include_str!("../../drivers/sample_reads.sql").lines() {
        let rows = query(read).fetch_all(pool).await?;
        assert_eq!(rows.len(), 2, "{read}");
        check(&rows[0], true);
        check(&rows[1], false);
    }
    Ok(())
}
