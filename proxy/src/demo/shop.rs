//! The demo's sample database.

use fastrand::Rng;
use mysql_async::prelude::Queryable;

pub const DATABASE: &str = "shop";

pub const RULES: &str = r#"users = { key = "user_id" }
orders = { key = "user_id" }
task_record = { key = "user_id" }
page_event = { key = "user_id" }
city = { broadcast = true }"#;

/// The jobs file, after its `url`.
pub const JOBS: &str = r#"
[jobs.expire_orders]
scan = { table = "orders", where = "status = 0 AND created_at < :scheduled_at - INTERVAL 30 MINUTE" }
each = "UPDATE orders SET status = -1 WHERE id = :id AND user_id = :user_id"

# Slow enough to watch, to pause, and to kill and start again.
[jobs.gift]
scan = { table = "users" }
each = "UPDATE users SET balance = balance + 1 WHERE user_id = :user_id"
rate = 50

[jobs.greet]
command = 'echo "shard $RHUMB_SHARD, scheduled for $RHUMB_SCHEDULED_AT"'
per_shard = true

# The demo's scheduler starts these two. It reads this file again when it changes.
[jobs.take_stock]
cron = "0/30 * * * * ?"
timezone = "Asia/Shanghai"
command = 'echo "taking stock for $RHUMB_SCHEDULED_AT"'

[jobs.report]
after = ["take_stock"]
command = 'echo "reporting on $RHUMB_SCHEDULED_AT"'
"#;

const TABLES: [&str; 5] = [
    "CREATE TABLE city (
        code CHAR(3) NOT NULL PRIMARY KEY,
        name VARCHAR(40) NOT NULL,
        timezone VARCHAR(40) NOT NULL)",
    "CREATE TABLE users (
        user_id BIGINT NOT NULL PRIMARY KEY,
        name VARCHAR(40) NOT NULL,
        city_code CHAR(3),
        balance DECIMAL(12,2) NOT NULL DEFAULT 0,
        created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP)",
    "CREATE TABLE orders (
        id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
        user_id BIGINT NOT NULL,
        status TINYINT NOT NULL DEFAULT 0 COMMENT '-1 expired, 0 unpaid, 1 paid, 2 shipped',
        amount DECIMAL(10,2) NOT NULL DEFAULT 0,
        created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
        KEY by_user (user_id))",
    "CREATE TABLE task_record (
        id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
        user_id BIGINT NOT NULL,
        task_code VARCHAR(20) NOT NULL,
        status TINYINT NOT NULL DEFAULT 0 COMMENT '0 open, 1 done, 2 rewarded',
        target INT NOT NULL DEFAULT 1,
        expires_at DATETIME,
        created_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
        KEY by_user (user_id))",
    "CREATE TABLE page_event (
        id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
        user_id BIGINT NOT NULL,
        kind ENUM('view', 'click') NOT NULL,
        KEY by_user (user_id))",
];

const CITIES: [(&str, &str, &str); 5] = [
    ("SHA", "Shanghai", "Asia/Shanghai"),
    ("SIN", "Singapore", "Asia/Singapore"),
    ("LIS", "Lisbon", "Europe/Lisbon"),
    ("NBO", "Nairobi", "Africa/Nairobi"),
    ("LIM", "Lima", "America/Lima"),
];
const GIVEN_NAMES: [&str; 10] = ["Amara", "Bo", "Carlos", "Dana", "Emeka", "Fen", "Ines", "Jun", "Lena", "Ravi"];
const FAMILY_NAMES: [&str; 8] = ["Chen", "Costa", "Kamau", "Li", "Novak", "Quispe", "Tan", "Weber"];
const TASKS: [&str; 4] = ["member_grade", "goods_exchanged", "page_viewed", "page_clicked"];

pub const USERS: u32 = 1_000;
const ORDERS_PER_USER: u32 = 5;
const TASKS_PER_USER: u32 = 3;
const EVENTS_PER_USER: u32 = 3;

/// Creates and fills the tables as any application would, through the proxy at `url`.
pub async fn load(url: &str) -> mysql_async::Result<()> {
    let mut connection = rhumb_sandbox::connect(url).await?;
    for statement in TABLES.map(String::from).into_iter().chain(inserts()) {
        connection.query_drop(statement).await?;
    }
    connection.disconnect().await
}

/// The same rows every time.
fn inserts() -> [String; 5] {
    let rng = &mut Rng::with_seed(1);
    let owner = |id: u32| (id - 1) % USERS + 1;
    [
        insert("city (code, name, timezone)", CITIES, |(code, name, zone)| format!("'{code}', '{name}', '{zone}'")),
        insert("users (user_id, name, city_code, balance, created_at)", 1..=USERS, |id| {
            let (given, family, city) = (pick(rng, GIVEN_NAMES), pick(rng, FAMILY_NAMES), pick(rng, CITIES).0);
            format!("{id}, '{given} {family}', '{city}', {}, '{}'", money(rng), moment(rng, 2024))
        }),
        insert("orders (id, user_id, status, amount, created_at)", 1..=USERS * ORDERS_PER_USER, |id| {
            format!("{id}, {}, {}, {}, '{}'", owner(id), rng.u8(..3), money(rng), moment(rng, 2025))
        }),
        insert(
            "task_record (id, user_id, task_code, status, target, expires_at, created_at)",
            1..=USERS * TASKS_PER_USER,
            |id| {
                let (code, status, target) = (pick(rng, TASKS), rng.u8(..3), rng.u8(1..=3));
                let expires_at = if id % 7 == 0 { "'2026-01-01'" } else { "NULL" };
                format!("{id}, {}, '{code}', {status}, {target}, {expires_at}, '{}'", owner(id), moment(rng, 2025))
            },
        ),
        insert("page_event (id, user_id, kind)", 1..=USERS * EVENTS_PER_USER, |id| {
            format!("{id}, {}, '{}'", owner(id), pick(rng, ["view", "click"]))
        }),
    ]
}

fn insert<T>(target: &str, rows: impl IntoIterator<Item = T>, values: impl FnMut(T) -> String) -> String {
    let rows: Vec<_> = rows.into_iter().map(values).collect();
    format!("INSERT INTO {target} VALUES ({})", rows.join("), ("))
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

fn money(rng: &mut Rng) -> String {
    format!("{}.{:02}", rng.u16(1..500), rng.u8(..100))
}

fn moment(rng: &mut Rng, year: u16) -> String {
    format!("{year}-{:02}-{:02} {:02}:{:02}:00", rng.u8(1..=12), rng.u8(1..=28), rng.u8(..24), rng.u8(..60))
}
