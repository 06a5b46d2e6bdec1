//! A write that no shard can work out alone. A server runs it on temporary tables, and so does all the arithmetic,
//! conversions and defaults; the rows that come of it are then written to their shards by key.

use rhumb_rules::Part;
use rhumb_wire::{ParameterValue, SqlError};

use super::{Binding, Change, Gather, Verb, render};
use crate::routing::{KeyRule, next_member, whole_number};
use crate::{Outgoing, Template, refusal};

/// A longer chain of ORs could pass the range optimizer's memory limit, and become a scan.
const MOST_ROWS_NAMED: usize = 1000;
const LONGEST_STATEMENT: usize = 256 << 10;
const BATCH_SIZE: usize = 8 << 20;
/// What a statement costs in memory, besides its values.
const STATEMENT_OVERHEAD: usize = 512;

#[derive(Debug)]
pub struct Rehearsal {
    /// Its inputs lock what they read, and its last statement is the write.
    pub gather: Gather,
    pub write_backs: Vec<WriteBack>,
    /// It has a LIMIT or bounds on an indexed column, as `sql_safe_updates` asks. The copies lack the indexes.
    pub is_narrowed: bool,
    /// The temporary table that takes an INSERT's rows, and what creates it.
    pub(crate) own_table: Option<(String, Template)>,
}

impl Rehearsal {
    /// `shard` is one on the scratch connection's server.
    pub fn creation(&self, binding: &Binding, shard: u32) -> Option<Outgoing> {
        self.own_table.as_ref().map(|(_, creation)| render(creation, binding, shard, &[]).outgoing)
    }

    pub fn tables(&self) -> impl Iterator<Item = &String> {
        self.gather.inputs.iter().map(|input| &input.table).chain(self.own_table.iter().map(|(name, _)| name))
    }
}

/// Which shards hold a table's rows.
#[derive(Debug, Clone)]
pub(crate) enum Home {
    Keyed(KeyRule),
    Everywhere,
    Whole(u32),
}

impl Home {
    /// The length of a list that [`Part::index`] reaches into. The first copy of a broadcast table stands for all.
    pub fn part_count(&self, binding: &Binding) -> usize {
        match self {
            Self::Keyed(rule) => rule.part_count(),
            Self::Everywhere => 1,
            Self::Whole(_) => binding.catalog.rules.shards() as usize,
        }
    }

    pub fn copies(&self, binding: &Binding) -> u32 {
        if matches!(self, Self::Everywhere) { binding.catalog.rules.shards() } else { 1 }
    }
}

/// The columns that lead each row of a [`WriteBack`]'s query, as text: whether a TIMESTAMP is ambiguous, a new id
/// (empty if one is missing), the old key and the new key.
pub const FACTS: usize = 4;

/// How one table's rehearsed rows reach their shards.
#[derive(Debug)]
pub struct WriteBack {
    /// The query's columns that come as seconds since 1970.
    pub instants: Vec<usize>,
    /// The text protocol would cut FLOAT values short.
    pub has_float: bool,
    pub(crate) query: Template,
    /// The values for generated columns. DEFAULT has become NULL, and any other is for the shard to refuse.
    pub(crate) generated: Vec<usize>,
    pub(crate) home: Home,
    /// Each row gets a statement of its own.
    pub(crate) is_row_by_row: bool,
    /// If a sequence fills a column of new rows: the number of its value, and whether it is the key.
    pub(crate) numbered: Option<(usize, bool)>,
    /// It then gives how many rows lack an id, and the highest id of the others.
    pub census: Option<String>,
    pub(crate) writing: Writing,
}

/// A column's quoted name, and the number of its value after the facts.
pub(crate) type Cell = (String, usize);

/// In each template, slot 0 takes the rows or the conditions that name them.
#[derive(Debug)]
pub(crate) enum Writing {
    /// The values after the first `width` fill further slots, so that all copies get the same.
    Insert {
        verb: Verb,
        frame: Template,
        width: usize,
    },
    Delete {
        frame: Template,
        identity: Vec<Cell>,
    },
    /// Slot 1 takes the assignments.
    Update {
        frame: Template,
        identity: Vec<Cell>,
        assigned: Vec<Cell>,
        moving: Option<Moving>,
    },
}

#[derive(Debug)]
pub(crate) struct Moving {
    /// Why rows cannot change shards, if they cannot.
    pub obstacle: Option<SqlError>,
    pub columns: usize,
    pub inspect: Template,
    pub out: Template,
    pub into: Template,
    pub values: Vec<usize>,
}

impl WriteBack {
    /// Reads the rehearsed rows, in the order in which one MySQL would write them.
    pub fn query(&self, binding: &Binding) -> Outgoing {
        render(&self.query, binding, 0, &[]).outgoing
    }

    pub fn batch<'w>(&'w self, binding: &'w Binding<'w>) -> Batch<'w> {
        let parts = self.home.part_count(binding);
        let queues = (0..parts).map(|_| Vec::new()).collect();
        Batch {
            plan: self,
            binding,
            queues,
            is_inspected: vec![false; parts],
            size: 0,
            rows: 0,
            generates_id: false,
            explicit_ids: Vec::new(),
        }
    }
}

struct Pending<'w> {
    verb: Verb,
    frame: &'w Template,
    fillings: Vec<Outgoing>,
    rows: Vec<u64>,
}

/// Rehearsed rows on their way to the shards. Each shard gets its own in order, so conflicts come as on one server.
pub struct Batch<'w> {
    /// A server will have to fill an AUTO_INCREMENT column.
    pub generates_id: bool,
    /// Those that the rows bring.
    pub explicit_ids: Vec<i128>,
    plan: &'w WriteBack,
    binding: &'w Binding<'w>,
    queues: Vec<Vec<Pending<'w>>>,
    is_inspected: Vec<bool>,
    size: usize,
    rows: u64,
}

impl<'w> Batch<'w> {
    /// `values` are SQL literals.
    pub fn add(
        &mut self,
        facts: [Option<&[u8]>; FACTS],
        values: &mut [Vec<u8>],
        new_ids: &mut impl Iterator<Item = i128>,
    ) -> Result<(), SqlError> {
        let ([is_ambiguous, id, mut old_key, mut new_key], plan) = (facts, self.plan);
        self.rows += 1;
        let mut digits = itoa::Buffer::new();
        match (id, plan.numbered) {
            (Some([]), None) => self.generates_id = true,
            (Some([]), Some((number, is_key))) => {
                let id = digits
                    .format(
                        new_ids
                            .next()
                            .ok_or_else(|| refusal::because("a row was not counted", "this is a fault in Rhumb"))?,
                    )
                    .as_bytes();
                values[number] = id.into();
                if is_key {
                    (old_key, new_key) = (Some(id), Some(id));
                }
            }
            _ => self.explicit_ids.extend(id.and_then(|id| whole_number(ParameterValue::Decimal(id)))),
        }
        if is_ambiguous == Some(b"1") {
            let cause = "a TIMESTAMP lies in an hour that the session's time zone has twice";
            return Err(refusal::because(cause, "run SET time_zone = '+00:00' first"));
        }
        for &number in &plan.generated {
            if values[number] == b"NULL" {
                values[number] = b"DEFAULT".into();
            }
        }
        let (from, to) = (self.queue_of(old_key)?, self.queue_of(new_key)?);
        let list = |numbers: &mut dyn Iterator<Item = usize>| {
            [b"(", &numbers.map(|number| &values[number][..]).collect::<Vec<_>>().join(&b',')[..], b")"].concat()
        };
        let charset = self.binding.statement.charset;
        let pairs = |cells: &[Cell], separator: &str| {
            let pair = |(name, number): &Cell| [&charset.encode(name)[..], b" = ", &values[*number]].concat();
            cells.iter().map(pair).collect::<Vec<_>>().join(separator.as_bytes())
        };
        match &plan.writing {
            Writing::Insert { verb, frame, width } => {
                self.queue(to, *verb, frame, &list(&mut (0..*width)), &values[*width..])
            }
            Writing::Delete { frame, identity } => {
                self.queue(from, Verb::Delete, frame, &pairs(identity, " AND "), &[])
            }
            Writing::Update { identity, moving: Some(moving), .. } if from != to => {
                moving.obstacle.clone().map_or(Ok(()), Err)?;
                if !std::mem::replace(&mut self.is_inspected[from], true) {
                    self.queue(from, Verb::Inspect(moving.columns), &moving.inspect, &[], &[]);
                }
                self.queue(from, Verb::MoveOut, &moving.out, &pairs(identity, " AND "), &[]);
                self.queue(to, Verb::MoveIn, &moving.into, &list(&mut moving.values.iter().copied()), &[]);
            }
            Writing::Update { frame, identity, assigned, .. } => {
                self.queue(from, Verb::Update, frame, &pairs(identity, " AND "), &[pairs(assigned, ", ")])
            }
        }
        Ok(())
    }

    fn queue_of(&self, key: Option<&[u8]>) -> Result<usize, SqlError> {
        let rule = match &self.plan.home {
            Home::Keyed(rule) => rule,
            Home::Everywhere => return Ok(0),
            Home::Whole(shard) => return Ok(*shard as usize),
        };
        let part = rule.storing(key.map_or(ParameterValue::Null, ParameterValue::Text))?;
        self.binding.check_pin(part.shard).map(|()| part.index(rule.shards))
    }

    /// Adds a row to the queue's last statement, if that differs in nothing else.
    fn queue(&mut self, index: usize, verb: Verb, frame: &'w Template, row: &[u8], others: &[Vec<u8>]) {
        let (queue, is_list) = (&mut self.queues[index], matches!(verb, Verb::Insert | Verb::Upsert | Verb::MoveIn));
        let fits = |last: &Pending| {
            last.verb == verb
                && last.fillings[1..].iter().map(|filling| &filling.sql).eq(others)
                && last.fillings[0].sql.len() + row.len() < LONGEST_STATEMENT
                && (is_list || last.rows.len() < MOST_ROWS_NAMED)
        };
        if self.plan.is_row_by_row || !queue.last().is_some_and(fits) {
            self.size += STATEMENT_OVERHEAD + others.iter().map(Vec::len).sum::<usize>();
            let fillings =
                [Outgoing::default()].into_iter().chain(others.iter().map(|other| Outgoing::text(&other[..])));
            queue.push(Pending { verb, frame, fillings: fillings.collect(), rows: Vec::new() });
        }
        if let Some(last) = queue.last_mut() {
            next_member(&mut last.fillings[0], if is_list { "," } else { " OR " }).sql.extend_from_slice(row);
            last.rows.push(self.rows);
            self.size += row.len();
        }
    }

    pub fn is_full(&self) -> bool {
        self.size * self.plan.home.copies(self.binding) as usize >= BATCH_SIZE
    }

    pub fn take(&mut self) -> Vec<Change> {
        let (mut changes, copies) = (Vec::new(), self.plan.home.copies(self.binding));
        self.size = 0;
        for (first, queue) in self.queues.iter_mut().map(std::mem::take).enumerate() {
            for (copy, Pending { verb, frame, fillings, rows }) in
                (0..copies).flat_map(|copy| queue.iter().map(move |pending| (copy, pending)))
            {
                let part = Part::at(first + copy as usize, self.binding.catalog.rules.shards());
                let statement = render(frame, self.binding, part, &fillings.iter().collect::<Vec<_>>());
                changes.push(Change { is_repeat: copy > 0, ..Change::new(statement, *verb, rows.clone()) });
            }
        }
        changes
    }
}
