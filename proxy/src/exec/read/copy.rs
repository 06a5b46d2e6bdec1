//! Copies a plan's inputs into temporary tables on a scratch connection.
//! The inputs come through the session's own connections, so a transaction sees its writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rhumb_planner::{
    Access, Binding, Charset, Dialect, Flavor, Gather, Input, Leader, Outgoing, Target, Template, quote_string,
    refusal, verbatim_insert,
};
use rhumb_wire::{Cells, Protocol, SqlError};

use super::literal::Literals;
use super::reshape::encodings;
use super::streams::{self, Next, Stream};
use super::unite;
use crate::backend::{Connection, Lease, Settings};
use crate::exec::{Execution, Executor, Request};
use crate::failure::Failure;

const INSERT_SIZE: usize = 512 << 10;
/// With more values than this, a lookup reads the whole table.
const MOST_LOOKUP_VALUES: usize = 5_000;
/// A temporary table is how applications pass more keys than an IN list should have.
const MOST_TEMPORARY_VALUES: usize = 100_000;
/// A value was cut short or replaced.
const VALUE_CHANGED: [&[u8]; 6] = [b"1048", b"1264", b"1265", b"1292", b"1366", b"1406"];

/// The scratch connection while it is being loaded.
struct Loading<'c> {
    connection: &'c mut Connection,
    /// The probe's columns, once the replies to it and to the tables' creation have been read.
    described: Option<Vec<Vec<u8>>>,
    creations: usize,
    bytes_left: usize,
    /// For each input with a lookup: the values seen so far, until there are too many.
    values: Vec<Option<BTreeSet<i128>>>,
}

impl Executor {
    /// Returns the columns of `probe`. It changes the session's settings, which the caller puts back.
    pub(in crate::exec) async fn load_inputs(
        &mut self,
        execution: Execution<'_>,
        gather: &Gather,
        probe: Option<&Outgoing>,
        shard: u32,
        connection: &mut Connection,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        let Execution { request, binding, snapshot, .. } = execution;
        self.trace.has_gathered = true;
        let precision = self.settings.system("div_precision_increment").and_then(|digits| digits.parse::<u8>().ok());
        if precision.is_some_and(|digits| digits < 4) {
            return Err(refusal::because(
                "partial results would be rounded",
                "set div_precision_increment to 4 or more",
            )
            .into());
        }
        let scratch = self.scratch_settings();
        connection.configure(&scratch, true).await?;
        connection.send(probe.as_slice(), request.protocol, request.statement.parameters).await?;
        let mut described = probe.is_none().then(Vec::new);
        if let Some(loose) = self.loose_sql_mode().filter(|_| gather.groups_loosely) {
            if described.is_none() {
                described = Some(connection.columns().await?);
            }
            connection.configure(&scratch.with_system([("sql_mode", &loose)]), true).await?;
            self.settings = self.settings.with_system([("sql_mode", &loose)]);
        }
        let creations: Vec<Outgoing> = gather
            .inputs
            .iter()
            .map(|input| input.creation(&binding, shard, snapshot.profile.dialect.flavor))
            .collect();
        let protocol = protocol_for(creations.iter(), false);
        if protocol == Protocol::Binary && described.is_none() {
            described = Some(connection.columns().await?);
        }
        connection.send(&creations.iter().collect::<Vec<_>>(), protocol, request.statement.parameters).await?;
        connection.start();
        if self.settings.results_charset() != Some("utf8mb4") || self.session_window().is_some() {
            self.settings =
                self.settings.with_system([("character_set_results", "'utf8mb4'"), ("sql_select_limit", "DEFAULT")]);
        }
        let values = gather.inputs.iter().map(|input| input.lookup.as_ref().map(|_| BTreeSet::new())).collect();
        let mut loading = Loading {
            connection,
            described,
            creations: creations.len(),
            bytes_left: snapshot.rules.proxy.gather_budget,
            values,
        };
        for index in 0..gather.inputs.len() {
            // The probe's error is the one that a single MySQL would give.
            if let Err(failure) = self.fetch(execution, gather, index, &mut loading).await {
                return Err(loading
                    .settle()
                    .await
                    .err()
                    .filter(|_| matches!(failure, Failure::Sql(_)))
                    .unwrap_or(failure));
            }
        }
        loading.settle().await?;
        Ok(loading.described.unwrap_or_default())
    }

    pub(in crate::exec) fn scratch_settings(&self) -> Arc<Settings> {
        let name = if self.snapshot.profile.dialect.flavor == Flavor::MariaDb {
            "tx_read_only"
        } else {
            "transaction_read_only"
        };
        let mut settings = self.settings.clone();
        // A read-only session may not create even a temporary table.
        if settings.system(name).is_some() {
            settings = settings.with_system([(name, "0")]);
        }
        // Behind an ALTER that waits for the session's own transaction, it would wait for a day or more.
        if self.transaction.is_open() {
            settings = settings.with_system([("lock_wait_timeout", "5")]);
        }
        settings
    }

    pub(in crate::exec) fn literals<'l>(&self, protocol: Protocol, instants: &'l [usize]) -> Literals<'l> {
        Literals {
            protocol,
            backslash_escapes: !self
                .settings
                .sql_mode(&self.snapshot.profile.sql_mode)
                .contains("NO_BACKSLASH_ESCAPES"),
            needs_hex: Charset::named(self.settings.client_charset()).is_some_and(Charset::hides_ascii),
            instants,
            time_zone: self.settings.system("time_zone").unwrap_or("@@global.time_zone").to_owned(),
        }
    }

    /// The session's SQL mode without ONLY_FULL_GROUP_BY, if it has that.
    fn loose_sql_mode(&self) -> Option<String> {
        let modes = self.settings.sql_mode(&self.snapshot.profile.sql_mode);
        let kept: Vec<_> = modes.split(',').filter(|mode| !["ONLY_FULL_GROUP_BY", "ANSI"].contains(mode)).collect();
        modes.contains("ONLY_FULL_GROUP_BY").then(|| quote_string(kept.join(",").as_bytes()))
    }

    async fn fetch(
        &mut self,
        execution: Execution<'_>,
        gather: &Gather,
        index: usize,
        loading: &mut Loading<'_>,
    ) -> Result<(), Failure> {
        let input = &gather.inputs[index];
        let values: Option<Vec<i128>> = match input.lookup.as_ref().map(|lookup| &lookup.leader) {
            Some(Leader::Temporary(query)) => loading.temporary_values(query, &execution.binding).await?,
            _ => loading.values[index].take().map(Vec::from_iter),
        };
        let arms = input.arms(&execution.binding, values.as_deref())?;
        if arms.is_empty() {
            return Ok(());
        }
        let request = Request {
            protocol: protocol_for(arms.iter().map(|arm| &arm.outgoing), gather.has_float),
            ..*execution.request
        };
        let mut streams = self.open(execution, arms).await?;
        unite(&mut streams, &input.union, None, execution.snapshot);
        let mut outcome = self.copy(&mut streams, &request, &gather.inputs, index, loading).await;
        if outcome.is_ok() {
            outcome = self.collect_warnings(&mut streams, execution.binding.catalog).await;
        }
        self.close(streams, &outcome).await;
        outcome
    }

    async fn copy(
        &mut self,
        streams: &mut [Stream<'_>],
        request: &Request<'_>,
        inputs: &[Input],
        index: usize,
        loading: &mut Loading<'_>,
    ) -> Result<(), Failure> {
        streams::start(streams, request, Access::Read, &self.client).await?;
        let watched = (0..).zip(inputs).filter_map(|(follower, input)| Some((follower, input.lookup.as_ref()?)));
        let watched: Vec<(usize, usize)> = watched
            .filter_map(|(follower, lookup)| match lookup.leader {
                Leader::Input { input, column } if input == index => Some((follower, column)),
                _ => None,
            })
            .collect();
        let literals = self.literals(request.protocol, &inputs[index].instants);
        let dialect = Dialect { backslash_escapes: literals.backslash_escapes, ..self.snapshot.profile.dialect };
        let head = verbatim_insert(dialect, "", !literals.instants.is_empty());
        let head = format!("{head}{} VALUES ", inputs[index].table).into_bytes();
        let mut insert = head.clone();
        loop {
            let mut finished = 0;
            for stream in streams.iter_mut() {
                let encodings = encodings(&stream.columns)?;
                let types: Vec<u8> = encodings.iter().map(|encoding| encoding.type_code).collect();
                while stream.advance()? == Next::Row {
                    let row = stream.take_row()?;
                    let left = loading.bytes_left.checked_sub(row.len() + types.len());
                    loading.bytes_left = left.ok_or_else(|| over_budget(self.snapshot.rules.proxy.gather_budget))?;
                    insert.extend_from_slice(if insert.len() == head.len() { b"(" } else { b",(" });
                    for (column, (cell, &encoding)) in
                        Cells::new(request.protocol, &types, row)?.zip(&encodings).enumerate()
                    {
                        let cell = cell?;
                        insert.extend((column > 0).then_some(b','));
                        literals.put(column, cell, encoding, &mut insert);
                        for &(follower, _) in watched.iter().filter(|(_, wanted)| *wanted == column && cell.is_some()) {
                            loading.note(follower, cell.and_then(|cell| encoding.integer(request.protocol, cell)));
                        }
                    }
                    insert.push(b')');
                    if insert.len() >= INSERT_SIZE {
                        loading.insert(&insert).await?;
                        insert.truncate(head.len());
                    }
                }
                finished += usize::from(stream.advance()? == Next::Finished);
            }
            if finished == streams.len() {
                return if insert.len() > head.len() { loading.insert(&insert).await } else { Ok(()) };
            }
            streams::receive(streams, &self.client).await?;
        }
    }
}

impl Loading<'_> {
    /// Reads the replies that were left to arrive while the shards worked.
    async fn settle(&mut self) -> Result<(), Failure> {
        let creations = std::mem::take(&mut self.creations);
        if creations > 0 && self.described.is_none() {
            self.described = Some(self.connection.columns().await?);
        }
        for _ in 0..creations {
            self.connection.outcome().await?;
        }
        Ok(())
    }

    async fn insert(&mut self, sql: &[u8]) -> Result<(), Failure> {
        self.settle().await?;
        if self.connection.run(sql).await?.warnings == 0 {
            return Ok(());
        }
        let warnings = self.connection.select("SHOW WARNINGS LIMIT 1024").await?.rows;
        let is_change = |row: &Vec<Option<Vec<u8>>>| matches!(&row[..], [Some(level), Some(code), _] if level != b"Note" && VALUE_CHANGED.contains(&&code[..]));
        if warnings.iter().any(is_change) {
            return Err(refusal::because(
                "a value changed on its way into a temporary table",
                "CAST it to a plain type, or name one key",
            )
            .into());
        }
        Ok(())
    }

    /// `None` if there are too many.
    async fn temporary_values(
        &mut self,
        query: &Template,
        binding: &Binding<'_>,
    ) -> Result<Option<Vec<i128>>, Failure> {
        self.settle().await?;
        let mut sql = Outgoing::default();
        query.render(binding.statement, &Target::new(Some(binding.catalog), 0, binding.session), &mut sql);
        sql.push(&format!(" LIMIT {}", MOST_TEMPORARY_VALUES + 1));
        let values = self.connection.select(sql.sql).await?;
        let values: Option<Vec<i128>> = values.texts().map(|cell| cell(0)?.parse().ok()).collect();
        Ok(values.filter(|values| values.len() <= MOST_TEMPORARY_VALUES))
    }

    fn note(&mut self, follower: usize, value: Option<i128>) {
        let values = &mut self.values[follower];
        match values.as_mut().zip(value) {
            Some((seen, value)) if seen.len() < MOST_LOOKUP_VALUES => drop(seen.insert(value)),
            _ => *values = None,
        }
    }
}

/// Text spares a round trip, where it can be used.
pub fn protocol_for<'a>(statements: impl IntoIterator<Item = &'a Outgoing>, has_float: bool) -> Protocol {
    if has_float || statements.into_iter().any(|statement| !statement.parameters.is_empty()) {
        Protocol::Binary
    } else {
        Protocol::Text
    }
}

fn over_budget(budget: usize) -> SqlError {
    refusal::because(
        format!("the statement would copy more than {} MB between shards", budget >> 20),
        "filter each table more, join on the key, or raise gather_budget_mb in the rules",
    )
}

pub fn drop_statement<'t>(tables: impl Iterator<Item = &'t String>) -> Option<String> {
    let tables: Vec<&str> = tables.map(String::as_str).collect();
    (!tables.is_empty()).then(|| format!("DROP TEMPORARY TABLE IF EXISTS {}", tables.join(", ")))
}

/// Runs while the client goes on. A connection that cannot be cleaned is closed, and its tables with it.
pub fn clean_up<'t>(mut lease: Lease, tables: impl Iterator<Item = &'t String>) {
    let Some(sql) = drop_statement(tables) else { return };
    lease.clear_limits();
    tokio::spawn(async move {
        if lease.is_idle() && lease.run(sql).await.is_err() {
            lease.discard();
        }
    });
}
