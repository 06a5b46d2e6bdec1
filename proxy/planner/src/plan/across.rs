//! Plans for reads that span shards: a merge of streams in the proxy, or a gather into temporary tables.

use std::sync::atomic::AtomicU64;

use rhumb_rules::{Key, Part};
use rhumb_wire::SqlError;

use super::{Scatter, ShardStatement, render};
use crate::routing::{KeyRule, whole_number};
use crate::syntax::Limit;
use crate::{Catalog, Dialect, Flavor, Outgoing, SessionValues, Statement, Target, Template, quote_name, refusal};

/// What every template of one execution is rendered with.
#[derive(Debug, Clone, Copy)]
pub struct Binding<'a> {
    pub statement: &'a Statement<'a>,
    pub catalog: &'a Catalog,
    pub session: &'a SessionValues,
    /// The only shard that the statement may use, if there is such a limit.
    pub pin: Option<u32>,
}

impl<'a> Binding<'a> {
    pub fn target(&self, part: impl Into<Part>) -> Target<'a> {
        Target::new(Some(self.catalog), part, self.session)
    }

    /// Refuses a row for `shard` if the statement is pinned to another.
    #[inline]
    pub(crate) fn check_pin(&self, shard: u32) -> Result<(), SqlError> {
        match self.pin {
            Some(pin) if pin != shard => Err(refusal::pinned(format_args!("a row belongs on shard {shard}"), pin)),
            _ => Ok(()),
        }
    }
}

#[derive(Debug)]
pub struct CrossRead {
    /// The statement with LIMIT 0. One shard checks it, and describes its columns as one MySQL would.
    pub(crate) probe: Template,
    pub merge: Option<Merge>,
    /// Also for a merge whose statements would be too large.
    pub gather: Result<Gather, SqlError>,
    /// With `*`, a UNION would not notice that a shard has its columns in another order.
    pub has_star: bool,
    /// For the proxy: when it last found that the shards agree.
    pub checked_at: AtomicU64,
}

impl CrossRead {
    pub fn probe(&self, binding: &Binding, part: impl Into<Part>) -> ShardStatement {
        render(&self.probe, binding, part, &[])
    }
}

/// How one server's shards are asked at once.
#[derive(Debug, Clone, Default)]
pub struct Union {
    /// The number of an arm's columns, which the outer query calls `c1`, `c2` and so on.
    pub(crate) width: usize,
    /// The outer query's select list; empty if there is no need for an outer query.
    pub(crate) outer: String,
    /// Such as an ORDER BY.
    pub(crate) tail: String,
}

impl Union {
    pub fn of(&self, arms: &[ShardStatement], rows: Option<u64>) -> ShardStatement {
        if let ([only], "") = (arms, self.outer.as_str()) {
            return only.clone();
        }
        let mut outgoing = Outgoing::default();
        if !self.outer.is_empty() {
            let columns: Vec<_> = (1..=self.width).map(|number| format!("c{number}")).collect();
            outgoing.push(&format!("WITH _rhumb_arms ({}) AS (", columns.join(", ")));
        }
        for (index, arm) in arms.iter().enumerate() {
            outgoing.push(if index == 0 { "(" } else { " UNION ALL (" });
            outgoing.append(&arm.outgoing);
            outgoing.push(")");
        }
        if !self.outer.is_empty() {
            outgoing.push(&format!(") SELECT {} FROM _rhumb_arms", self.outer));
        }
        outgoing.push(&self.tail);
        outgoing.append(&limit_clause(rows));
        ShardStatement { shard: arms.first().map_or(0, |arm| arm.shard), outgoing }
    }
}

pub(super) fn limit_clause(rows: Option<u64>) -> Outgoing {
    Outgoing::text(rows.map(|rows| format!(" LIMIT {rows} ")).unwrap_or_default())
}

/// The rows of a result that the client gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub offset: u64,
    pub count: u64,
}

impl Window {
    /// How many rows each shard must give.
    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.count)
    }

    pub(crate) fn of(limit: Option<Limit>, statement: &Statement) -> Result<Option<Self>, SqlError> {
        let number = |at| {
            let number = whole_number(statement.literal(at)).and_then(|number| u64::try_from(number).ok());
            number.ok_or_else(|| {
                SqlError::new(1210, b"HY000", "Incorrect arguments to LIMIT: give a whole number from 0 up")
            })
        };
        let window =
            |limit: Limit| Ok(Self { count: number(limit.count)?, offset: limit.offset.map_or(Ok(0), number)? });
        limit.map(window).transpose()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MergeKey {
    /// Its position in a server's rows.
    pub column: usize,
    /// If it may be text: the position of its weights. Next comes the weight of a space, if its collation pads.
    pub weights: Option<usize>,
    pub is_descending: bool,
}

/// Each server gives its rows in order, and the proxy merges them. Without keys it takes them as they come.
#[derive(Debug)]
pub struct Merge {
    /// For SQL_CALC_FOUND_ROWS.
    pub(crate) counts: Option<Scatter>,
    pub(crate) arms: Scatter,
    pub(crate) limit: Option<Limit>,
    pub union: Union,
    pub keys: Vec<MergeKey>,
    /// The columns that the client gets; the others are for ordering.
    pub visible: usize,
}

impl Merge {
    pub fn window(&self, statement: &Statement) -> Result<Option<Window>, SqlError> {
        Window::of(self.limit, statement)
    }

    /// Statements whose results add up to the number of rows before LIMIT, if the query asks for that.
    pub fn counts(&self, binding: &Binding) -> Option<Vec<ShardStatement>> {
        let tail = Outgoing::default();
        self.counts.as_ref().map(|counts| counts.statements(binding, |_| Some(&tail)))
    }

    pub fn arms(&self, binding: &Binding, window: Option<Window>) -> Vec<ShardStatement> {
        let tail = limit_clause(window.map(Window::end));
        self.arms.statements(binding, |_| Some(&tail))
    }
}

/// The inputs are copied into temporary tables, and a server runs the last statement on those.
#[derive(Debug)]
pub struct Gather {
    /// In the order in which they are loaded.
    pub inputs: Vec<Input>,
    pub(crate) last: Template,
    /// The rewriting hides from ONLY_FULL_GROUP_BY why a column has one value in a group.
    pub groups_loosely: bool,
    /// The text protocol would cut FLOAT values short.
    pub has_float: bool,
}

impl Gather {
    pub fn last(&self, binding: &Binding) -> Outgoing {
        let mut outgoing = Outgoing::default();
        self.last.render(binding.statement, &binding.target(0).on_copies(), &mut outgoing);
        outgoing
    }
}

#[derive(Debug)]
pub struct Input {
    pub table: String,
    /// That of the table which it copies, for messages.
    pub name: Option<String>,
    pub union: Union,
    pub lookup: Option<Lookup>,
    /// The TIMESTAMP columns. They come as seconds since 1970, since a local time may stand for two moments.
    pub instants: Vec<usize>,
    /// A query with the temporary table's columns, and no rows.
    pub(crate) shape: Template,
    pub(crate) arms: Scatter,
    pub(crate) limit: Option<Limit>,
    /// Its indexes, and the columns that the query does not define well enough.
    pub(crate) declared: Vec<String>,
}

#[derive(Debug)]
pub enum Leader {
    /// A column of an earlier input.
    Input { input: usize, column: usize },
    /// A query that gives the values of a temporary table's column, and lacks its LIMIT.
    Temporary(Template),
}

/// Only those rows matter whose column has a value that its leader has.
#[derive(Debug)]
pub struct Lookup {
    pub leader: Leader,
    pub(crate) name: String,
    /// If the column is the key.
    pub(crate) rule: Option<KeyRule>,
}

impl Input {
    /// Has a server work out the temporary table's types and collations from `shard`'s tables.
    pub fn creation(&self, binding: &Binding, shard: u32, flavor: Flavor) -> Outgoing {
        let mut outgoing =
            Outgoing::text(binding.statement.charset.encode(&creation_head(&self.table, &self.declared, flavor)));
        outgoing.append(&render(&self.shape, binding, shard, &[]).outgoing);
        outgoing
    }

    /// `values` are those for the lookup, if there are few enough. There may then be no shard to ask.
    pub fn arms(&self, binding: &Binding, values: Option<&[i128]>) -> Result<Vec<ShardStatement>, SqlError> {
        let Some((lookup, values)) = self.lookup.as_ref().zip(values) else {
            let tail = limit_clause(Window::of(self.limit, binding.statement)?.map(Window::end));
            return Ok(self.arms.statements(binding, |_| Some(&tail)));
        };
        let (rule, count) = (lookup.rule.as_ref(), binding.catalog.rules.shards());
        let mut shares = vec![Vec::new(); rule.map_or(1, KeyRule::part_count)];
        for &value in values {
            if let Some(part) = rule.map_or(Some(0.into()), |rule| rule.sharding.part(Key::Number(value))) {
                shares[part.index(count)].push(value.to_string());
            }
        }
        let filter = |share: &Vec<String>| {
            let filter = format!(" AND {} IN ({})", quote_name(&lookup.name), share.join(","));
            Outgoing::text(binding.statement.charset.encode(&filter))
        };
        let tails: Vec<_> = shares.iter().map(|share| (!share.is_empty()).then(|| filter(share))).collect();
        Ok(self.arms.statements(binding, |part| tails[part.index(count) % tails.len()].as_ref()))
    }
}

/// What goes before the query that gives a temporary table its columns.
pub(crate) fn creation_head(table: &str, declared: &[String], flavor: Flavor) -> String {
    // A server may be set to refuse a table without a primary key.
    let primary = (flavor == Flavor::MySql).then(|| "_rhumb_id BIGINT AUTO_INCREMENT INVISIBLE PRIMARY KEY".to_owned());
    let keys: Vec<_> = primary.into_iter().chain(declared.iter().cloned()).collect();
    let keys = if keys.is_empty() { String::new() } else { format!("({})", keys.join(", ")) };
    format!("CREATE TEMPORARY TABLE {table} {keys} AS ")
}

/// What goes before the table in an INSERT of values that were stored before. Its SQL mode lets in any date that a
/// table can hold, and has `more_modes` too, each with a comma after it.
pub fn verbatim_insert(dialect: Dialect, more_modes: &str, in_utc: bool) -> String {
    let escapes = if dialect.backslash_escapes { "" } else { ",NO_BACKSLASH_ESCAPES" };
    let mut settings = vec![format!("sql_mode = '{more_modes}ALLOW_INVALID_DATES{escapes}'")];
    settings.extend(in_utc.then(|| "time_zone = '+00:00'".to_owned()));
    match dialect.flavor {
        Flavor::MariaDb => format!("SET STATEMENT {} FOR INSERT INTO ", settings.join(", ")),
        Flavor::MySql => format!("INSERT /*+ SET_VAR({}) */ INTO ", settings.join(") SET_VAR(")),
    }
}
