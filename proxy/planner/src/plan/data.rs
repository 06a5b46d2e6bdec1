//! Plans that read or write rows, and how one execution's values route them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rhumb_rules::Part;
use rhumb_wire::{ParameterValue, SqlError};

use super::across::limit_clause;
use super::{
    Assignments, Binding, Change, CrossRead, Gather, Load, LocalFile, Numbering, Rehearsal, TemporaryUse, Verb, Window,
};
use crate::routing::{KeyList, KeyRule, Keys, Shards, next_member, whole_number};
use crate::syntax::Limit;
use crate::text::{Outgoing, Span, Statement, Template};
use crate::{Catalog, refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A replica may serve it.
    Read,
    /// It asks about the server or its tables' definitions.
    PrimaryRead,
    LockingRead,
    Write,
}

/// What a result of 1 says of the named locks that a session holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockStep {
    None,
    Take,
    Release,
    ReleaseAll,
    /// It may have taken any number.
    Unknown,
}

/// What a statement does besides giving its result.
#[derive(Debug, Clone, Copy, Default)]
pub struct Effects {
    /// It reads the time, which all its shards must then agree on.
    pub reads_clock: bool,
    /// ON DUPLICATE KEY UPDATE.
    pub is_upsert: bool,
    /// It writes, and picks its rows by searching, which below REPEATABLE READ may find others in each copy.
    pub searches: bool,
    /// No row changes but those with the keys that it names.
    pub changes_only_own_keys: bool,
    /// IGNORE.
    pub ignores_errors: bool,
    /// SQL_CALC_FOUND_ROWS.
    pub counts_found_rows: bool,
    /// It fires a trigger that may leave state on its connection.
    pub leaves_state: bool,
    /// A server may read LAST_INSERT_ID() for it, where Rhumb cannot write the value in.
    pub reads_last_id: bool,
    /// All that it assigns is `id = LAST_INSERT_ID(id)` after ON DUPLICATE KEY UPDATE, which its reply then tells.
    pub reports_updated_id: bool,
    /// CALL.
    pub calls_procedure: bool,
    /// SHOW VARIABLES.
    pub lists_variables: bool,
    /// IS_USED_LOCK.
    pub names_lock_holder: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct TableNeed {
    pub table: String,
    pub need: Need,
}

#[derive(Debug, Clone)]
pub(crate) enum Need {
    Keys(KeyRule, Keys),
    AnyCopy,
    Shard(u32),
}

impl TableNeed {
    fn is_split(&self) -> bool {
        matches!(&self.need, Need::Keys(rule, _) if rule.is_split())
    }
}

/// The physical tables that hold what some tables' `needs` ask for; none if any shard does.
#[inline]
fn shards_for<'n>(needs: impl IntoIterator<Item = &'n TableNeed>, statement: &Statement) -> Shards {
    needs.into_iter().fold(Shards::None, |shards, table| {
        shards.union(match &table.need {
            Need::Keys(rule, keys) => rule.matching(keys, statement),
            Need::AnyCopy => Shards::None,
            &Need::Shard(shard) => Shards::One(shard.into()),
        })
    })
}

/// The rows of an INSERT into a sharded table, each with the position of its key.
#[derive(Debug)]
pub(crate) struct InsertRows {
    pub rule: KeyRule,
    pub keys: Vec<usize>,
    /// Empty for `INSERT ... SET`.
    pub rows: Vec<Span>,
    /// The text of those rows that do not go as they are, by their first token.
    pub edited: BTreeMap<usize, Template>,
    /// With a slot for the rows.
    pub frame: Template,
}

/// A key that is assigned a literal, which must leave the row on its shard.
#[derive(Debug)]
pub(crate) struct KeyCheck {
    pub rule: KeyRule,
    pub value: usize,
}

/// A statement that each of some shards runs on its own rows.
#[derive(Debug, Clone)]
pub struct Scatter {
    pub(crate) template: Template,
    /// The tables that decide which shards are asked.
    pub(crate) needs: Vec<TableNeed>,
    /// The lists that the first slots stand for; each shard gets only its own keys.
    pub(crate) lists: Vec<(KeyRule, KeyList)>,
}

/// An UPDATE or DELETE with a LIMIT and no order: the shards take turns until enough rows have been met.
#[derive(Debug)]
pub struct Limited {
    /// Without the LIMIT.
    pub(crate) scatter: Scatter,
    pub(crate) limit: Limit,
}

impl Limited {
    pub fn count(&self, statement: &Statement) -> Result<u64, SqlError> {
        Ok(Window::of(Some(self.limit), statement)?.map_or(0, |window| window.count))
    }

    pub fn narrow(change: &mut Change, rows_left: u64) {
        change.statement.outgoing.append(&limit_clause(Some(rows_left)));
    }
}

/// How a statement runs when one shard is not enough.
#[derive(Debug)]
pub enum Spread {
    /// The shards' rows one after the other, or their affected rows added up.
    Each(Scatter),
    Read(Box<CrossRead>),
    /// A gather whose last statement gives no rows, but sets variables or changes a temporary table.
    Finish(Box<Gather>),
    /// A write to every copy of a broadcast table.
    Copies,
    /// A multi-row INSERT, split by shard.
    Rows,
    Limited(Limited),
    Load(Box<Load>),
    /// Unless it can be rehearsed.
    Refused(SqlError),
}

#[derive(Debug)]
pub struct DataPlan {
    /// `None` for a statement without tables.
    pub catalog: Option<Arc<Catalog>>,
    pub access: Access,
    pub effects: Effects,
    /// The statement for one shard.
    pub relay: Template,
    pub spread: Spread,
    /// It reads at most one short row, by its primary key, and so is quick whatever its values.
    pub is_lookup: bool,
    /// If it calls the functions of named locks: one step a column of its result.
    pub named_locks: Option<Vec<LockStep>>,
    pub assignments: Option<Assignments>,
    pub temporary: Option<TemporaryUse>,
    /// A stored routine that it calls, which a server finds in the connection's default schema.
    pub stored_call: Option<String>,
    /// For a write whose values or rows the shards cannot work out alone.
    pub rehearsal: Option<Result<Box<Rehearsal>, SqlError>>,
    pub file: Option<LocalFile>,
    /// For a write with RETURNING: a query with the same columns.
    pub returning: Option<Template>,
    pub(crate) tables: Vec<super::TableUse>,
    pub inspection: Option<Box<super::Inspection>>,
    /// What a write does to its rows.
    pub verb: Option<Verb>,
    /// False for an INSERT of one row, whose reply has no summary line.
    pub has_summary: bool,
    /// It changes a broadcast table that has several copies.
    pub writes_copies: bool,
    /// Not even one shard can run it as it is.
    pub(crate) needs_rehearsal: bool,
    /// It describes tables, which shard 0 does for all.
    pub(crate) is_about_schema: bool,
    pub(crate) needs: Vec<TableNeed>,
    pub(crate) insert: Option<InsertRows>,
    pub(crate) key_checks: Vec<KeyCheck>,
    /// The values given to an AUTO_INCREMENT column that its server fills; `None` stands for a missing one.
    pub(crate) ids: Vec<Option<usize>>,
    /// For one that a sequence fills.
    pub numbering: Option<Numbering>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// One statement there does it all.
    Shard(Part),
    /// Every shard would give the same answer.
    Anywhere,
    Spread,
    Rehearsed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShardStatement {
    pub shard: u32,
    pub outgoing: Outgoing,
}

impl DataPlan {
    /// `pin` is the only shard that the statement may use, if there is such a limit.
    #[inline]
    pub fn route(&self, statement: &Statement, pin: Option<u32>) -> Result<Route, SqlError> {
        let pin = pin.filter(|_| self.catalog.is_some());
        if let Some(name) = self.stored_call.as_ref().filter(|_| pin.is_none() && self.shard_count() > 1) {
            return Err(refusal::because(
                format!("the stored routine {name} would see only one shard's rows"),
                "pin a shard, as with /*rhumb:shard=17*/",
            ));
        }
        let written = match &self.insert {
            _ if self.numbering.as_ref().is_some_and(|numbering| !numbering.is_plain(statement)) => None,
            Some(insert) => insert.shards(statement),
            None if self.writes_copies => Some(Shards::All),
            None => Some(Shards::None),
        };
        let is_plain = written.is_some() && !self.needs_rehearsal;
        let written = written.unwrap_or(if self.writes_copies { Shards::All } else { Shards::None });
        pin.filter(|_| !self.is_about_schema).map_or(Ok(()), |pin| self.check_pin(pin, &written))?;
        let route = match pin {
            _ if self.temporary.as_ref().is_some_and(|using| !using.is_alone) => Route::Spread,
            _ if self.temporary.is_some() => Route::Shard(0.into()),
            _ if self.is_about_schema => Route::Shard(0.into()),
            _ if self.has_split_table() => self.route_among_tables(statement, written, pin)?,
            Some(pin) => Route::Shard(pin.into()),
            None => self.route_to(written.union(shards_for(&self.needs, statement))),
        };
        let keeps_shard = |KeyCheck { rule, value }: &KeyCheck| match (rule.storing(statement.literal(*value)), route) {
            (Ok(new), Route::Shard(old)) => new == old || new.shard == old.shard && !rule.is_split(),
            _ => false,
        };
        match (&self.spread, route) {
            (Spread::Load(_), _) => Ok(Route::Spread),
            _ if !is_plain || !self.key_checks.iter().all(keeps_shard) => self.rehearsed(),
            (_, Route::Spread) if self.needs_one_connection() && self.verb.is_some() => self.rehearsed(),
            (Spread::Refused(_), Route::Spread) if self.rehearsal.is_some() => self.rehearsed(),
            (Spread::Refused(refusal), Route::Spread) => Err(refusal.clone()),
            _ => Ok(route),
        }
    }

    #[inline]
    fn route_to(&self, shards: Shards) -> Route {
        match shards {
            Shards::One(part) => Route::Shard(part),
            // Those who lock a broadcast row must meet at the same copy.
            Shards::None if matches!(self.access, Access::Read | Access::PrimaryRead) => Route::Anywhere,
            Shards::None => Route::Shard(0.into()),
            _ if self.shard_count() == 1 => Route::Shard(0.into()),
            _ => Route::Spread,
        }
    }

    #[inline]
    fn has_split_table(&self) -> bool {
        self.catalog.as_ref().is_some_and(|catalog| catalog.rules.renames_tables())
            && (self.writes_split_table() || self.needs.iter().any(TableNeed::is_split))
    }

    fn writes_split_table(&self) -> bool {
        self.insert.as_ref().is_some_and(|insert| insert.rule.is_split())
    }

    /// One statement can name one physical table of each split table, and any other table of that shard.
    fn route_among_tables(&self, statement: &Statement, written: Shards, pin: Option<u32>) -> Result<Route, SqlError> {
        let needed = |is_split| shards_for(self.needs.iter().filter(|table| table.is_split() == is_split), statement);
        let (split, whole) = match self.writes_split_table() {
            true => (needed(true).union(written), needed(false)),
            false => (needed(true), needed(false).union(written)),
        };
        let whole = pin.map_or(whole, |pin| Shards::One(pin.into()));
        match (split.narrowed(pin), &self.stored_call) {
            (Shards::None, _) => Ok(self.route_to(whole)),
            (Shards::One(part), _) if self.route_to(whole.union(Shards::One(part.shard.into()))) != Route::Spread => {
                Ok(Route::Shard(part))
            }
            (_, Some(name)) => Err(refusal::because(
                format!("the stored function {name} cannot be called across a shard's tables"),
                "name one key",
            )),
            (_, None) => Ok(Route::Spread),
        }
    }

    fn needs_one_connection(&self) -> bool {
        self.assignments.is_some() && !self.effects.reports_updated_id || self.temporary.is_some()
    }

    /// How many new rows it lists for a sharded table.
    pub fn listed_rows(&self) -> usize {
        self.insert.as_ref().map_or(0, |insert| insert.keys.len())
    }

    fn rehearsed(&self) -> Result<Route, SqlError> {
        self.rehearsal().map(|_| Route::Rehearsed)
    }

    pub fn rehearsal(&self) -> Result<&Rehearsal, SqlError> {
        match &self.rehearsal {
            Some(rehearsal) => rehearsal.as_deref().map_err(Clone::clone),
            None => Err(refusal::because(
                "no shard can run this statement as it is",
                "use EXPLAIN ROUTE to see how it would run",
            )),
        }
    }

    /// Whether it names job tables and no others.
    pub fn is_of_jobs(&self) -> bool {
        !self.needs.is_empty() && self.needs.iter().all(|need| rhumb_rules::is_job_table(&need.table))
    }

    fn shard_count(&self) -> u32 {
        self.catalog.as_ref().map_or(1, |catalog| catalog.rules.shards())
    }

    /// The shards that hold rows which matter, in order; at least one.
    pub fn shards(&self, statement: &Statement, pin: Option<u32>) -> Vec<u32> {
        let mut shards: Vec<_> = self.parts(statement, pin).into_iter().map(|part| part.shard).collect();
        shards.dedup();
        shards
    }

    /// The same for physical tables.
    pub fn parts(&self, statement: &Statement, pin: Option<u32>) -> Vec<Part> {
        shards_for(&self.needs, statement).into_asked(self.shard_count(), pin)
    }

    /// Adds the keys of all rows of sharded tables that it reads or changes. False if those are not known.
    #[inline]
    pub fn list_keys(&self, statement: &Statement, found: &mut Vec<i128>) -> bool {
        let lists = |table: &TableNeed| match &table.need {
            Need::Keys(rule, keys) => rule.list(keys, statement, found),
            _ => true,
        };
        (self.access != Access::Write || self.effects.changes_only_own_keys)
            && self.needs.iter().all(lists)
            && self
                .insert
                .iter()
                .all(|insert| insert.keys.iter().all(|&key| insert.rule.list_one(statement.literal(key), found)))
    }

    /// The column and the value of its key, if it names just one.
    pub fn lone_key<'a>(&'a self, statement: &Statement<'a>) -> Option<(&'a str, ParameterValue<'a>)> {
        let inserted = self.insert.as_ref().filter(|insert| insert.keys.len() == 1);
        let sought = || {
            self.needs.iter().find_map(|table| match &table.need {
                Need::Keys(rule, keys) => Some((rule, keys.lone_value()?)),
                _ => None,
            })
        };
        let (rule, at) = inserted.map(|insert| (&insert.rule, insert.keys[0])).or_else(sought)?;
        Some((&rule.name, statement.literal(at)))
    }

    /// The shards of the rows that it reads, and of those that it plainly adds.
    pub(crate) fn touched(&self, statement: &Statement) -> Shards {
        let written = self.insert.as_ref().and_then(|insert| insert.shards(statement));
        written.unwrap_or(Shards::None).union(shards_for(&self.needs, statement))
    }

    /// Whether `parts` are all those that one of its tables can have rows on.
    pub(crate) fn is_whole_table(&self, parts: &[Part]) -> bool {
        let has_them = |rule: &KeyRule| rule.sharding.parts().eq(parts.iter().copied());
        self.needs.iter().any(|table| matches!(&table.need, Need::Keys(rule, _) if has_them(rule)))
    }

    /// Whether it names a table that may exist on shard 0 only.
    pub fn needs_first_shard(&self) -> bool {
        self.is_about_schema || self.needs.iter().any(|table| matches!(table.need, Need::Shard(0)))
    }

    fn check_pin(&self, pin: u32, written: &Shards) -> Result<(), SqlError> {
        let unsharded = self.needs.iter().find_map(|table| match table.need {
            Need::Shard(shard) if shard != pin => Some((&table.table, shard)),
            _ => None,
        });
        let elsewhere = written.listed().map(|parts| parts.iter().map(|part| part.shard).find(|&shard| shard != pin));
        let cause = match (&self.catalog, unsharded, elsewhere) {
            (Some(catalog), ..) if pin >= self.shard_count() => {
                return Err(refusal::no_such_shard(catalog, pin));
            }
            (_, Some((table, shard)), _) => format!("table {table} lives on shard {shard}"),
            (_, _, Some(Some(shard))) => format!("a row belongs on shard {shard}"),
            (_, _, None) => "a broadcast table must change on every shard".to_owned(),
            _ => return Ok(()),
        };
        Err(refusal::pinned(cause, pin))
    }

    /// Whether a new row may end up not inserted.
    pub fn may_skip_rows(&self) -> bool {
        self.effects.ignores_errors || self.effects.is_upsert || self.file.is_some()
    }

    /// Whether a server has to fill an AUTO_INCREMENT column.
    #[inline]
    pub fn generates_id(&self, statement: &Statement) -> bool {
        self.ids.iter().any(|id| {
            let value = id.map_or(ParameterValue::Null, |at| statement.literal(at));
            whole_number(value).is_none_or(|id| id == 0)
        })
    }

    /// The statement of each shard, in shard order, where [`DataPlan::route`] gave [`Route::Spread`].
    pub fn split(&self, binding: &Binding) -> Vec<ShardStatement> {
        let tail = Outgoing::default();
        match &self.spread {
            Spread::Each(scatter) | Spread::Limited(Limited { scatter, .. }) => {
                scatter.statements(binding, |_| Some(&tail))
            }
            Spread::Load(load) => {
                (0..self.shard_count()).map(|shard| render(&load.statement, binding, shard, &[])).collect()
            }
            _ => (0..self.shard_count()).map(|shard| render(&self.relay, binding, shard, &[])).collect(),
        }
    }

    /// The same for a write.
    pub fn changes(&self, binding: &Binding) -> Result<Vec<Change>, SqlError> {
        let verb = self.verb.unwrap_or(Verb::Update);
        let (Spread::Rows, Some(insert)) = (&self.spread, &self.insert) else {
            let change = |statement: ShardStatement| Change {
                is_repeat: self.writes_copies && statement.shard > 0,
                ..Change::new(statement, verb, Vec::new())
            };
            return Ok(self.split(binding).into_iter().map(change).collect());
        };
        let statement = binding.statement;
        let (mut shares, shards) =
            (vec![(Outgoing::default(), Vec::new()); insert.rule.part_count()], insert.rule.shards);
        for (number, (&key, row)) in (1..).zip(insert.keys.iter().zip(&insert.rows)) {
            let part = insert.rule.storing(statement.literal(key))?;
            let (share, rows) = &mut shares[part.index(shards)];
            match insert.edited.get(&row.start) {
                Some(text) => text.render(statement, &binding.target(part), next_member(share, ",")),
                None => next_member(share, ",").copy(statement, *row),
            }
            rows.push(number);
        }
        let shares = shares.into_iter().enumerate().filter(|(_, (_, rows))| !rows.is_empty());
        let change = |(index, (share, rows))| {
            Change::new(render(&insert.frame, binding, Part::at(index, shards), &[&share]), verb, rows)
        };
        Ok(shares.map(change).collect())
    }
}

pub(crate) fn moves_rows(rule: &KeyRule) -> SqlError {
    refusal::because(
        format!("ON DUPLICATE KEY UPDATE could move a row to another shard by changing the key {}", rule.name),
        "change the key with an UPDATE",
    )
}

impl InsertRows {
    /// `None` unless all keys are plain.
    #[inline]
    fn shards(&self, statement: &Statement) -> Option<Shards> {
        let mut each = self.keys.iter().map(|&key| self.rule.storing(statement.literal(key)).ok());
        match self.keys.len() {
            1 => each.try_fold(Shards::None, |_, shard| shard.map(Shards::One)),
            count if count < self.rule.part_count() => each.collect::<Option<_>>().map(Shards::of),
            _ => {
                let (mut is_used, shards) = (vec![false; self.rule.part_count()], self.rule.shards);
                each.try_for_each(|part| part.map(|part| is_used[part.index(shards)] = true))?;
                Some(Shards::of(
                    (0..is_used.len()).filter(|&index| is_used[index]).map(|index| Part::at(index, shards)).collect(),
                ))
            }
        }
    }
}

impl Scatter {
    /// `tail` fills the slot after those of the lists. A table for which it gives nothing is not asked.
    pub(crate) fn statements<'t>(
        &self,
        binding: &Binding,
        tail: impl Fn(Part) -> Option<&'t Outgoing>,
    ) -> Vec<ShardStatement> {
        let lists: Vec<_> = self.lists.iter().map(|(rule, list)| list.shares(rule, binding.statement)).collect();
        let count = binding.catalog.rules.shards();
        let parts = shards_for(&self.needs, binding.statement).into_asked(count, binding.pin);
        let each = parts.into_iter().filter_map(|part| {
            let own = lists.iter().map(|shares| &shares[part.index(count) % shares.len()]);
            let fillings: Vec<&Outgoing> = own.chain([tail(part)?]).collect();
            Some(render(&self.template, binding, part, &fillings))
        });
        each.collect()
    }
}

pub(crate) fn render(
    template: &Template,
    binding: &Binding,
    part: impl Into<Part>,
    fillings: &[&Outgoing],
) -> ShardStatement {
    let (mut outgoing, part) = (Outgoing::default(), part.into());
    template.render(binding.statement, &binding.target(part).filled(fillings), &mut outgoing);
    ShardStatement { shard: part.shard, outgoing }
}
