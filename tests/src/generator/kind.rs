//! What the generator knows of values: which compare sensibly, with which literals, and what can be made of them.

use fastrand::Rng;

use crate::differential::sample::{BUSY_USERS, ODD_USERS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Reaches both ends of BIGINT, so most arithmetic would overflow.
    User,
    Id,
    Small,
    Money,
    Real,
    Unsigned,
    Ticket,
    Year,
    Bits,
    Name,
    Nickname,
    Note,
    Scene,
    TaskCode,
    CityCode,
    /// Text in which no two values compare equal.
    Label,
    Grade,
    Interests,
    Bytes,
    Json,
    Moment,
    Date,
    Time,
    /// A result that is only fit to be shown, since its last digits depend on the server's plan.
    Quotient,
    /// From GROUP_CONCAT, and only fit to be shown.
    List,
}

use Kind::*;

impl Kind {
    pub fn of_column(table: &str, column: &str) -> Self {
        match (table, column) {
            (_, "user_id" | "referrer_id") => User,
            (_, "id" | "value") => Id,
            (_, "status" | "verified") => Small,
            (_, "balance" | "amount") => Money,
            (_, "weight" | "progress") => Real,
            (_, "tracking") => Unsigned,
            (_, "ticket") => Ticket,
            (_, "born") => Year,
            (_, "flags") => Bits,
            ("users", "name") => Name,
            (_, "name" | "timezone") => Label,
            (_, "nickname") => Nickname,
            (_, "note") => Note,
            (_, "scene") => Scene,
            (_, "task_code") => TaskCode,
            (_, "city_code" | "code") => CityCode,
            (_, "grade") => Grade,
            (_, "interests") => Interests,
            (_, "token") => Bytes,
            (_, "details") => Json,
            (_, "created_at") => Moment,
            (_, "due") => Date,
            (_, "spent") => Time,
            _ => panic!("the generator knows no kind for {table}.{column}"),
        }
    }

    /// Whether values that differ can compare equal, as 'mia' and 'Mia' do.
    pub fn has_twins(self) -> bool {
        matches!(self, Name | Nickname | Note | Scene | TaskCode)
    }

    pub fn is_summable(self) -> bool {
        matches!(self, User | Id | Small | Money | Real | Unsigned | Ticket)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, User | Id | Small)
    }

    pub fn is_comparable(self) -> bool {
        !matches!(self, Json | Quotient | List)
    }

    /// Whether a join on equal values stays small.
    pub fn is_selective(self) -> bool {
        matches!(self, User | Id | Money | Real | Date | Name)
    }

    pub fn literal(self, rng: &mut Rng) -> String {
        let choices = match self {
            User => {
                return match rng.u8(..10) {
                    0..3 => BUSY_USERS[rng.usize(..BUSY_USERS.len())],
                    3 => ODD_USERS[rng.usize(..ODD_USERS.len())],
                    _ => rng.i64(1..210),
                }
                .to_string();
            }
            Id => return rng.u16(..500).to_string(),
            Money | Quotient => return format!("{}.{:02}", rng.u16(..600), rng.u8(..100)),
            Real => return format!("{:.3}", f64::from(rng.i16(-80..800)) / 8.0),
            Year => return rng.u16(1950..2010).to_string(),
            Bits => return rng.u16(..1024).to_string(),
            Date => return format!("'{}-{:02}-{:02}'", rng.u16(2025..=2026), rng.u8(1..=12), rng.u8(1..=28)),
            Moment => return format!("'{}-{:02}-15 12:30:00'", rng.u16(2025..=2026), rng.u8(1..=12)),
            Small => "-1|0|1|1|2|3",
            Unsigned => "0|50|99|9223372036854775807|9223372036854775808|18446744073709551615",
            Ticket => "0|3|100|5000|999999",
            Name | Nickname => r"'mia'|'MIA'|'Noël'|'asa'|'zed'|'strasse'|'2'|''|'张伟'|'d''arcy'|'c:\\tmp'",
            Note => "'fragile'|'CAFE'|'50% off'|'why?'|'/* no */'|'where user_id = 2'",
            Scene => "'daily'|'Daily'|'year'|'år'|'über'|'zone'",
            TaskCode => "'0101'|'02'|'2'|'ab'",
            CityCode => "'110000'|'440300'|'200001'|'300001'|'000404'|'999999'",
            Label => "'Lisboa'|'北京'|'Asia/Shanghai'|'featured_user'|'free_shipping'|'2025-07'",
            Grade => "'silver'|'gold'|'bronze'|'diamond'",
            Interests => "''|'sail'|'chess'|'sail,art'",
            Bytes => "x'00'|x'20'|x'41'|x'4120'|x'61'|x'275c'",
            Json | List => "'[]'",
            Time => "'-05:00:00'|'00:00:00'|'23:59:59'|'100:00:00'",
        };
        let choices: Vec<_> = choices.split('|').collect();
        choices[rng.usize(..choices.len())].to_owned()
    }

    /// Expressions over a value of this kind, which `@` stands for.
    pub fn expressions(self) -> &'static [(&'static str, Kind)] {
        match self {
            User => {
                &[("@ % 5", Small), ("@ DIV 2", User), ("@ + 0", User), ("COALESCE(@, 7)", User), ("@ > 99", Small)]
            }
            Id => &[("@ % 4", Small), ("@ + 1", Id), ("-@", Id), ("@ DIV 100", Small), ("@ * 0.25", Money)],
            // Not NULLIF, by which MariaDB groups wrongly.
            Small => {
                &[("@ + 1", Small), ("ABS(@)", Small), ("IF(@ = 1, NULL, @)", Small), ("IF(@, 'yes', 'no')", Label)]
            }
            Money => &[
                ("@ * 2", Money),
                ("-@", Money),
                ("ABS(@ - 250)", Money),
                ("ROUND(@, 1)", Money),
                ("IFNULL(@, 0)", Money),
                ("FLOOR(@ * 0.01)", Money),
                ("CASE WHEN @ < 100 THEN 'low' WHEN @ < 400 THEN 'middle' END", Label),
            ],
            Real => &[("@ * 2", Real), ("@ + 0.5", Real), ("ABS(@)", Real), ("CAST(@ AS DECIMAL(12,3))", Money)],
            Unsigned => &[("@ % 3", Unsigned), ("@ >> 60", Unsigned), ("~@", Unsigned)],
            Ticket => &[("@ + 0", Unsigned), ("@ IS NULL", Small)],
            Year => &[("@ DIV 10", Unsigned), ("@ < 1980", Small)],
            Bits => &[("@ + 0", Unsigned), ("@ & 3", Unsigned)],
            Name => &[
                ("UPPER(@)", Name),
                ("LEFT(@, 1)", Name),
                ("CONCAT(@, '!')", Name),
                ("CHAR_LENGTH(@)", Small),
                ("CAST(@ AS BINARY)", Bytes),
                ("@ COLLATE utf8mb4_bin", Nickname),
            ],
            Nickname => &[("LOWER(@)", Nickname), ("IFNULL(@, 'none')", Nickname), ("HEX(@)", Label)],
            Note => &[("LEFT(@, 4)", Note), ("LENGTH(@)", Small), ("@ IS NULL", Small)],
            Scene => &[("UPPER(@)", Scene), ("REVERSE(@)", Scene), ("HEX(@)", Label)],
            TaskCode => &[("LEFT(@, 1)", TaskCode), ("LENGTH(@)", Small)],
            CityCode => &[("LEFT(@, 2)", Label), ("COALESCE(@, '999999')", CityCode), ("CAST(@ AS SIGNED)", Id)],
            Label => &[("CHAR_LENGTH(@)", Small), ("CONCAT('<', @, '>')", Label)],
            Grade => &[("CONCAT(@)", Label), ("@ = 'gold'", Small), ("FIELD(@, 'gold', 'bronze')", Small)],
            Interests => &[("FIND_IN_SET('art', @) > 0", Small), ("CONCAT(@, '.')", Label)],
            Bytes => &[("HEX(@)", Label), ("LENGTH(@)", Small), ("REVERSE(@)", Bytes)],
            Json => &[("JSON_LENGTH(@)", Small), ("JSON_CONTAINS_PATH(@, 'one', '$.gift')", Small)],
            Moment => &[
                ("DATE(@)", Date),
                ("TIME(@)", Time),
                ("QUARTER(@)", Small),
                ("DATE_FORMAT(@, '%Y-%m')", Label),
                ("@ + INTERVAL 1 DAY", Moment),
            ],
            Date => &[("MONTH(@)", Small), ("LAST_DAY(@)", Date), ("DATEDIFF(@, '2025-06-01')", Id)],
            Time => &[("HOUR(@)", Id), ("@ < '00:00:00'", Small)],
            Quotient | List => &[("@ IS NULL", Small)],
        }
    }
}
