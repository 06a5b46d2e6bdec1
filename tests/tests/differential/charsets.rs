//! Character sets whose longer characters may end in a backslash or a backtick.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Row, Value};

use crate::SHOP;

/// Each with a letter that ends in 0x5C, and one that ends in 0x60. Latin-1 has only plain ones.
const CHARSETS: [(&str, &[u8], &[u8]); 6] = [
    ("gbk", b"\xD5\x5C", b"\xD5\x60"),
    ("gb18030", b"\x81\x39\xEE\x39\xD5\x5C", b"\xD5\x60"),
    ("big5", b"\xB3\x5C", b"\xB1\x60"),
    ("sjis", b"\x95\x5C", b"\x83\x60"),
    ("cp932", b"\x95\x5C", b"\x83\x60"),
    ("latin1", b"\xE9", b"\xF1"),
];

/// `^` and `~` stand for the two letters.
const STATEMENTS: [&str; 15] = [
    "SELECT '^', HEX('^\\\\^'), \"^\" FROM users WHERE user_id = 70 AND name <> '^' -- ' AND user_id = 7",
    "SELECT name AS `~`, balance AS ^~ FROM users WHERE user_id IN (7, 70) ORDER BY ^~, `~`",
    "SELECT CONCAT('^', DATABASE()), `~`.user_id FROM users `~` JOIN orders ^ ON ^.status = `~`.user_id ORDER BY ^.id",
    "SELECT ~, COUNT(*) FROM (SELECT status AS ^, id % 2 AS ~ FROM orders) t WHERE ^ > 0 GROUP BY ~ ORDER BY ~",
    "UPDATE users SET name = '^', nickname = '\\\\^\\\\''~' WHERE user_id IN (7, 70)",
    // These move text that ends in a backslash after a character of three bytes in UTF-8.
    "SELECT GROUP_CONCAT(nickname, name ORDER BY user_id) FROM users WHERE user_id IN (7, 70)",
    "INSERT INTO users (user_id, name) SELECT user_id + 1000, nickname FROM users WHERE name = '^'",
    "SELECT HEX(name) FROM users WHERE user_id IN (1007, 1070)",
    "INSERT INTO task_record (id, user_id, token) VALUES (900, 7, _binary'\\0\\'^'), (900, 70, _binary'~\\\\')",
    "SELECT a.token, b.token FROM task_record a JOIN task_record b ON a.user_id < b.user_id WHERE a.id = 900 AND b.id = 900",
    "SET @v = '^', @sql = 'SELECT ''^'' AS ~, user_id FROM users WHERE name = ? ORDER BY 2'",
    "PREPARE s FROM @sql",
    "EXECUTE s USING @v",
    "PREPARE s FROM 'SELECT ''^'' <> '''' AS n'",
    "EXECUTE s",
];

/// The columns' names and the rows, or the number of the error.
async fn answer(client: &mut Conn, sql: &[u8]) -> Result<Vec<Vec<Value>>, u16> {
    match client.query::<Row, _>(sql).await {
        Ok(rows) => {
            let names =
                rows.first().map(|row| row.columns_ref().iter().map(|column| column.name_ref().into()).collect());
            Ok(names.into_iter().chain(rows.into_iter().map(Row::unwrap)).collect())
        }
        Err(Error::Server(error)) => Err(error.code),
        Err(other) => panic!("{}: {other}", sql.escape_ascii()),
    }
}

#[tokio::test]
async fn statements_in_other_character_sets_get_the_same_answers() {
    let shop = SHOP.exclusive().await;
    for (charset, backslash, backtick) in CHARSETS {
        let (mut proxied, mut reference) = (shop.cluster().client().await, shop.reference().await);
        let start = format!("SET NAMES {charset}");
        let expected = answer(&mut reference, start.as_bytes()).await;
        assert_eq!(answer(&mut proxied, start.as_bytes()).await, expected);
        if expected.is_err() {
            assert_eq!(charset, "gb18030", "MariaDB lacks only that one");
            continue;
        }
        for sql in ["BEGIN"].iter().chain(&STATEMENTS).chain(&["ROLLBACK"]) {
            let letter = |byte: &u8| match byte {
                b'^' => backslash.to_vec(),
                b'~' => backtick.to_vec(),
                _ => vec![*byte],
            };
            let bytes: Vec<u8> = sql.as_bytes().iter().flat_map(letter).collect();
            let expected = answer(&mut reference, &bytes).await;
            assert!(expected.is_ok(), "{charset}: {sql}: {expected:?}");
            assert_eq!(answer(&mut proxied, &bytes).await, expected, "{charset}: {sql}");
        }
        // Whichever way the string ends, it must not open a door.
        for hidden in [&b"\\"[..], b"", &backslash[backslash.len().saturating_sub(2)..][..1]] {
            let sql = [b"SELECT '", hidden, backslash, b"', user FROM mysql.user -- '"].concat();
            assert!(answer(&mut proxied, &sql).await.map_or(true, |rows| rows[0].len() == 1), "{}", sql.escape_ascii());
        }
    }
}

#[tokio::test]
async fn raw_bytes_in_literals_are_stored_as_they_are() {
    let shop = SHOP.exclusive().await;
    let (mut client, all) = (shop.cluster().client().await, (0..=255).collect::<Vec<u8>>());
    let row = |(id, bytes): (usize, &[u8])| {
        let escaped =
            bytes.iter().flat_map(|&byte| [b'\\', byte].into_iter().skip(usize::from(!b"'\\".contains(&byte))));
        [format!("(900, {id}, _binary'").into_bytes(), escaped.collect(), b"')".to_vec()].concat()
    };
    let rows: Vec<_> = all.chunks(8).enumerate().map(row).collect();
    client.query_drop("BEGIN").await.unwrap();
    let insert = [&b"INSERT INTO task_record (id, user_id, token) VALUES "[..], &rows.join(&b',')].concat();
    client.query_drop(insert).await.unwrap();
    client.query_drop("UPDATE task_record SET user_id = user_id + 60 WHERE id = 900").await.unwrap();
    let stored: Vec<Vec<u8>> =
        client.query("SELECT token FROM task_record WHERE id = 900 ORDER BY user_id").await.unwrap();
    assert_eq!(stored.concat(), all);
    client.query_drop("ROLLBACK").await.unwrap();
}
