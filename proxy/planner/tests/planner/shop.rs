//! A small catalog, and statements planned against it.

use std::sync::{Arc, LazyLock};

use rhumb_planner::*;
use rhumb_rules::Rules;
use rhumb_wire::{Parameter, SqlError};

pub const SHARDS: u32 = 128;

const RULES: &str = r#"
    [groups.a]
    primary = "mysql://rhumb:secret@127.0.0.1:1"

    [databases.shop]
    shards = 128
    schema = "shop_{shard}"
    placement = { a = "0-127" }

    [databases.shop.tables]
    users = { key = "user_id" }
    orders = { key = "user_id" }
    cards = { key = "number" }
    city = { broadcast = true }
"#;

/// Each table's first column is its primary key.
const TABLES: [(&str, &str); 5] = [
    (
        "users",
        "user_id bigint|name varchar(40)|city_code char(6)|grade enum('silver','gold')|referrer_id bigint|seen timestamp",
    ),
    ("orders", "id bigint|user_id bigint|status tinyint|amount decimal(10,2)|weight float|details json"),
    ("cards", "number varchar(20)|user_id bigint"),
    ("city", "code char(6)|name varchar(30)"),
    ("settings", "name varchar(20)|value int"),
];

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| catalog("bigint", ""));

/// The column `user_id` has this type, and the tables that it is the key of have these `options`.
pub fn catalog(key_type: &str, options: &str) -> Arc<Catalog> {
    let rules = RULES.replace("\"user_id\"", "'user_id', rule = 'by_user'")
        + &format!("[databases.shop.rules.by_user]\n{options}");
    let rules = Rules::parse("rules.toml", &rules).unwrap().layout.databases["shop"].clone();
    let table = |(name, columns): (&str, &str)| {
        let columns = columns.replace("user_id bigint", &format!("user_id {key_type}"));
        (name.to_owned(), Table { columns: columns.split('|').enumerate().map(column).collect(), ..Table::default() })
    };
    let tables = TABLES.map(table).into();
    Arc::new(Catalog {
        name: "shop".into(),
        rules,
        tables,
        strays: Default::default(),
        options: Default::default(),
        folds_case: false,
        functions: Default::default(),
        charset: "utf8mb4".into(),
        dictionary: Default::default(),
    })
}

fn column((position, declaration): (usize, &str)) -> Column {
    let (name, declared) = declaration.split_once(' ').unwrap();
    let has_text = declared.contains("char") || declared.starts_with("enum");
    Column {
        name: name.into(),
        kind: ColumnType::parse(declared),
        collation: has_text.then(|| "utf8mb4_general_ci".into()),
        is_nullable: position > 0 && name != "user_id",
        is_invisible: false,
        is_in_primary_key: position == 0,
        is_indexed: position == 0,
        filled: Filled::Never,
        computed_default: None,
    }
}

pub fn mysql() -> Dialect {
    Dialect::new(Flavor::MySql, 80402)
}

pub fn mariadb() -> Dialect {
    Dialect::new(Flavor::MariaDb, 101106)
}

pub fn lex(sql: &[u8], dialect: Dialect) -> Result<Lexed, SqlError> {
    let mut lexed = Lexed::default();
    lexed.read(sql, dialect, &[])?;
    Ok(lexed)
}

pub fn plan_of(statement: &Statement, dialect: Dialect) -> Result<Plan, SqlError> {
    plan_in(&CATALOG, statement, dialect)
}

pub fn plan_in(catalog: &Arc<Catalog>, statement: &Statement, dialect: Dialect) -> Result<Plan, SqlError> {
    plan(
        statement,
        &Context { databases: std::slice::from_ref(catalog), current: Some(catalog), dialect, temporary: None },
    )
}

pub fn steps_of(plan: &Plan, statement: &Statement, pin: Option<u32>) -> Result<Vec<Step>, SqlError> {
    let session = SessionValues { database: Some("shop".into()), autocommit: true, ..SessionValues::default() };
    explain(&plan.action, statement, &session, pin)
}

/// Binds 7 to every placeholder.
pub fn steps(sql: &[u8], dialect: Dialect) -> Result<Vec<Step>, SqlError> {
    let lexed = lex(sql, dialect)?;
    let seven = 7_i64.to_le_bytes();
    let parameters = vec![integer_parameter(&seven); lexed.placeholder_count()];
    let statement = lexed.statement(sql, &parameters);
    steps_of(&plan_of(&statement, dialect)?, &statement, lexed.hints().shard)
}

pub fn integer_parameter(bytes: &[u8; 8]) -> Parameter<'_> {
    Parameter { type_code: rhumb_wire::column_type::LONGLONG, unsigned: false, bytes: Some(bytes) }
}
