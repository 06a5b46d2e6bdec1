//! The sample database: tables with awkward types, and seeded rows.
//!
//! With any seed, the users are 1 to 200 and [`ODD_USERS`]; the orders are 1 to 700, and the task records 1 to 400.
//! The [`BUSY_USERS`] have several of both. Users 7, -7 and 135 share shard 7, and user 70 is on the other group.

use fastrand::Rng;

use super::Layout;
use crate::Cluster;

pub const ODD_USERS: [i64; 8] = [0, -7, -70, (1 << 31) + 5, (1 << 53) + 1, -(1 << 53) - 1, i64::MAX, i64::MIN];
pub const BUSY_USERS: [i64; 5] = [7, 70, 135, -7, i64::MAX];

/// Tables that do not exist. A case may create them, and they are dropped after it.
pub const SCRATCH_TABLES: [(&str, Spread); 3] =
    [("scratch", Spread::ByUserId), ("scratch_copy", Spread::Broadcast), ("scratch_whole", Spread::NoRule)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    ByUserId,
    Broadcast,
    NoRule,
}

#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    pub spread: Spread,
    /// Names and definitions.
    pub columns: &'static [(&'static str, &'static str)],
    indexes: &'static str,
    /// Each as it follows CREATE TRIGGER.
    triggers: &'static [&'static str],
    generate: fn(&mut Rng) -> Vec<Row>,
}

pub(super) struct Row {
    /// The shard key. Unused in tables that have none.
    pub user_id: i64,
    literals: Vec<String>,
}

pub const TABLES: [Table; 5] = [
    Table {
        name: "users",
        spread: Spread::ByUserId,
        columns: &[
            ("user_id", "BIGINT NOT NULL"),
            ("name", "VARCHAR(40) NOT NULL DEFAULT ''"),
            ("nickname", "VARCHAR(40) COLLATE utf8mb4_bin"),
            ("city_code", "CHAR(6)"),
            ("grade", "ENUM('silver', 'gold', 'bronze', 'diamond') NOT NULL DEFAULT 'bronze'"),
            ("interests", "SET('sail', 'chess', 'art')"),
            ("balance", "DECIMAL(12,2) NOT NULL DEFAULT 0"),
            ("verified", "TINYINT(1) NOT NULL DEFAULT 0"),
            ("born", "YEAR"),
            ("referrer_id", "BIGINT"),
            ("created_at", "TIMESTAMP NULL"),
        ],
        indexes: "PRIMARY KEY (user_id)",
        triggers: &[],
        generate: users,
    },
    Table {
        name: "orders",
        spread: Spread::ByUserId,
        columns: &[
            ("id", "BIGINT NOT NULL"),
            ("user_id", "BIGINT NOT NULL"),
            ("status", "TINYINT NOT NULL DEFAULT 0"),
            ("amount", "DECIMAL(10,2)"),
            ("weight", "FLOAT"),
            ("tracking", "BIGINT UNSIGNED"),
            ("ticket", "INT(6) UNSIGNED ZEROFILL"),
            ("note", "TEXT COLLATE utf8mb4_unicode_ci"),
            ("details", "JSON"),
            ("created_at", "DATETIME(3)"),
        ],
        indexes: "PRIMARY KEY (id), KEY by_user (user_id)",
        triggers: &[],
        generate: orders,
    },
    Table {
        name: "task_record",
        spread: Spread::ByUserId,
        columns: &[
            ("id", "INT NOT NULL"),
            ("user_id", "BIGINT NOT NULL"),
            ("task_code", "CHAR(4) NOT NULL DEFAULT ''"),
            ("scene", "VARCHAR(12) CHARACTER SET latin1 COLLATE latin1_swedish_ci"),
            ("status", "TINYINT NOT NULL DEFAULT 0"),
            ("flags", "BIT(10)"),
            ("progress", "DOUBLE"),
            ("spent", "TIME"),
            ("due", "DATE"),
            ("token", "VARBINARY(8)"),
        ],
        indexes: "PRIMARY KEY (user_id, id)",
        triggers: &[],
        generate: task_records,
    },
    Table {
        name: "city",
        spread: Spread::Broadcast,
        columns: &[("code", "CHAR(6) NOT NULL"), ("name", "VARCHAR(30) NOT NULL"), ("timezone", "VARCHAR(32)")],
        indexes: "PRIMARY KEY (code)",
        triggers: &[],
        generate: |_| {
            fixed(&[
                "'110000', '北京', 'Asia/Shanghai'",
                "'440300', '深圳', 'Asia/Shanghai'",
                "'200001', 'Malmö', 'Europe/Stockholm'",
                "'300001', 'Lisboa', 'Europe/Lisbon'",
                "'999999', 'Atlantis', NULL",
            ])
        },
    },
    Table {
        name: "settings",
        spread: Spread::NoRule,
        columns: &[("name", "VARCHAR(20) NOT NULL"), ("value", "INT")],
        indexes: "PRIMARY KEY (name)",
        triggers: &[],
        generate: |_| fixed(&["'free_shipping', 250", "'featured_user', 70", "'blank', NULL"]),
    },
];

/// The lines for `[databases.shop.tables]`.
pub fn rules(tables: &[&Table], layout: Layout) -> String {
    let rule = |(name, spread)| match spread {
        Spread::ByUserId => format!("{name} = {{ key = \"user_id\"{} }}\n", layout.options(name)),
        Spread::Broadcast => format!("{name} = {{ broadcast = true }}\n"),
        Spread::NoRule => String::new(),
    };
    tables.iter().map(|table| (table.name, table.spread)).chain(SCRATCH_TABLES).map(rule).collect()
}

impl Table {
    /// A table without rows. A sharded one must have the column `user_id`.
    pub const fn empty(
        name: &'static str,
        spread: Spread,
        columns: &'static [(&'static str, &'static str)],
        indexes: &'static str,
    ) -> Self {
        Self { name, spread, columns, indexes, triggers: &[], generate: |_| Vec::new() }
    }

    pub const fn with_triggers(self, triggers: &'static [&'static str]) -> Self {
        Self { triggers, ..self }
    }

    pub(super) fn create_statements(&self, name: &str) -> Vec<String> {
        let columns: String = self.columns.iter().map(|(name, definition)| format!("{name} {definition}, ")).collect();
        let triggers = self.triggers.iter().map(|trigger| format!("CREATE TRIGGER {trigger}"));
        [format!("CREATE TABLE {name} ({columns}{})", self.indexes)].into_iter().chain(triggers).collect()
    }

    pub(super) fn rows(&self, seed: u64) -> Vec<Row> {
        (self.generate)(&mut Rng::with_seed(seed))
    }

    /// Statements that leave exactly `rows` in one copy of the table.
    pub(super) fn refill_statements<'a>(&self, name: &str, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
        let tuples: Vec<_> = rows.map(|row| format!("({})", row.literals.join(", "))).collect();
        let insert = (!tuples.is_empty()).then(|| format!("INSERT INTO {name} VALUES {}", tuples.join(", ")));
        ["SET foreign_key_checks = 0".into(), format!("DELETE FROM {name}")].into_iter().chain(insert).collect()
    }

    pub(super) fn exists_on(&self, shard: u32) -> bool {
        self.spread != Spread::NoRule || shard == 0
    }

    /// The shards that must hold a row with this `user_id`.
    pub(super) fn homes(&self, user_id: i64) -> std::ops::Range<u32> {
        match self.spread {
            Spread::ByUserId => Cluster::shard_of(user_id)..Cluster::shard_of(user_id) + 1,
            Spread::Broadcast => 0..Cluster::SHARDS,
            Spread::NoRule => 0..1,
        }
    }
}

/// SQL literals that differ only by case, accent or trailing space, and some that need escapes.
const NAMES: &str = r"'mia'|'Mia'|'MIA  '|'Mía'|'noel'|'Noël'|'Åsa'|'asa'|'Zed'|'zed '|'straße'|'strasse'|'12'|'2'|''|' '
|'_id'|'陈静'|'张伟'|'d''arcy'|'c:\\tmp'|'tab\t'";
const NOTES: &str =
    r"NULL|NULL|'fragile'|'Fragile '|'café'|'cafe'|'50% off'|'why?'|'/* no */'|'# 1'|'where user_id = 2'|'⛵🌊'";
const DETAILS: &str = r#"NULL|'{"gift": true}'|'{"items": [1, 2, 3]}'|'{"gift": false, "to": "Noël"}'|'[]'|'null'"#;

fn users(rng: &mut Rng) -> Vec<Row> {
    let user = |user_id: i64| {
        let literals = vec![
            user_id.to_string(),
            one_of(rng, NAMES),
            or_null(one_of(rng, NAMES), rng),
            one_of(rng, "NULL|'110000'|'440300'|'200001'|'300001'|'000404'"),
            one_of(rng, "'silver'|'gold'|'bronze'|'diamond'"),
            one_of(rng, "NULL|''|'sail'|'chess'|'art'|'sail,art'|'sail,chess,art'"),
            format!("{} / 100", rng.i32(-20_000..800_000)),
            rng.u8(0..2).to_string(),
            or_null(rng.u16(1950..2010), rng),
            or_null(rng.u8(1..=200), rng),
            or_null(format!("'{} {}'", date(rng), time_of_day(rng)), rng),
        ];
        Row { user_id, literals }
    };
    (1..=200).chain(ODD_USERS).map(user).collect()
}

fn orders(rng: &mut Rng) -> Vec<Row> {
    let order = |id: usize| {
        let user_id = owner(rng, id);
        let literals = vec![
            id.to_string(),
            user_id.to_string(),
            rng.i8(-1..3).to_string(),
            or_null(format!("{} / 100", rng.u32(1..60_000)), rng),
            or_null(eighths(rng), rng),
            or_null(if rng.bool() { rng.u64(..) } else { rng.u64(..100) }, rng),
            or_null(rng.u32(..2_000_000) >> rng.u8(..20), rng),
            one_of(rng, NOTES),
            one_of(rng, DETAILS),
            or_null(format!("'{} {}.{:03}'", date(rng), time_of_day(rng), rng.u16(..1000)), rng),
        ];
        Row { user_id, literals }
    };
    (1..=700).map(order).collect()
}

fn task_records(rng: &mut Rng) -> Vec<Row> {
    let task = |id: usize| {
        let user_id = owner(rng, id);
        let literals = vec![
            id.to_string(),
            user_id.to_string(),
            one_of(rng, "'0101'|'0102'|'02'|'2'|'ab'|'AB'"),
            one_of(rng, "NULL|'daily'|'DAILY'|'daily '|'year'|'år'|'über'|'zone'"),
            rng.u8(..3).to_string(),
            or_null(rng.u16(..1024), rng),
            or_null(eighths(rng), rng),
            or_null(format!("SEC_TO_TIME({})", rng.i32(-100_000..700_000)), rng),
            or_null(format!("'{}'", date(rng)), rng),
            one_of(rng, "NULL|x''|x'00'|x'0000'|x'20'|x'41'|x'4120'|x'61'|x'275c'|x'80'|x'ff00fe'"),
        ];
        Row { user_id, literals }
    };
    (1..=400).map(task).collect()
}

fn fixed(rows: &[&str]) -> Vec<Row> {
    rows.iter().map(|&row| Row { user_id: 0, literals: vec![row.to_owned()] }).collect()
}

/// Rows 1 to 30 go to the busy users in turn, and the next to each odd user. Users above 180 own nothing.
fn owner(rng: &mut Rng, id: usize) -> i64 {
    match id {
        ..=30 => BUSY_USERS[(id - 1) % BUSY_USERS.len()],
        _ => ODD_USERS.get(id - 31).copied().unwrap_or_else(|| rng.i64(1..=180)),
    }
}

fn one_of(rng: &mut Rng, literals: &str) -> String {
    let literals: Vec<_> = literals.split('|').collect();
    literals[rng.usize(..literals.len())].trim().to_owned()
}

fn or_null(literal: impl ToString, rng: &mut Rng) -> String {
    if rng.u8(..8) == 0 { "NULL".into() } else { literal.to_string() }
}

/// Exact in binary, so that a sum does not depend on the order of its terms.
fn eighths(rng: &mut Rng) -> f64 {
    f64::from(rng.i16(-80..800)) / 8.0
}

fn date(rng: &mut Rng) -> String {
    format!("{}-{:02}-{:02}", rng.u16(2025..=2026), rng.u8(1..=12), rng.u8(1..=28))
}

/// Never in the small hours, which a change to summer time may skip.
fn time_of_day(rng: &mut Rng) -> String {
    format!("{:02}:{:02}:{:02}", rng.u8(4..24), rng.u8(..60), rng.u8(..60))
}
