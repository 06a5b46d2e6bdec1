//! Copies the plan's inputs into temporary tables on a scratch connection, and has that server finish the query.
//! The inputs come through the session's own connections, so a transaction sees its writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use rhumb_planner::{Access, Flavor, Gather, Input, Outgoing, ShardStatement, quote_string, refusal};
use rhumb_wire::{Cells, Protocol, SqlError};

use super::literal::Literals;
use super::reshape::{Reshape, encodings};
use super::streams::{self, Next, Stream};
use super::{Reading, unite};
use crate::backend::{Connection, Lease, Purpose, Settings};
use crate::exec::leases::Share;
use crate::exec::{Executor, Request};
use crate::failure::Failure;

const INSERT_SIZE: usize = 512 << 10;
/// With more values than this, a lookup reads the whole table.
const MOST_LOOKUP_VALUES: usize = 5_000;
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
    pub(super) async fn gather(&mut self, reading: Reading<'_>) -> Result<(), Failure> {
        let Reading { plan, request, binding, snapshot, .. } = reading;
        let gather = reading.read.gather.as_ref().map_err(Clone::clone)?;
        if self
            .settings
            .system("div_precision_increment")
            .is_some_and(|digits| digits.parse().is_ok_and(|digits: u8| digits < 4))
        {
            return Err(refusal::because(
                "partial results would be rounded",
                "set div_precision_increment to 4 or more",
            )
            .into());
        }
        let shard = if plan.needs_first_shard() { 0 } else { plan.shards(binding.statement)[0] };
        let group = snapshot.group_of(binding.catalog, shard);
        let mut lease = group.lease(self.replica(group, &[shard], plan.access, request.role), Purpose::Scratch).await?;
        let session = self.settings.clone();
        let loaded = self.load(reading, gather, shard, &mut lease).await;
        self.settings = session;
        let last = ShardStatement { shard, outgoing: gather.last(&binding) };
        let mut streams = [Stream::new(Share { group, lease, statements: vec![last] })];
        let outcome = match loaded {
            Ok(described) => self.finish(reading, &described, &mut streams).await,
            Err(failure) => Err(failure),
        };
        let [Stream { share, .. }] = streams;
        let warnings = self.warning_count();
        let tables: Vec<&str> = gather.inputs.iter().map(|input| input.table.as_str()).collect();
        tokio::spawn(clean_up(share.lease, format!("DROP TEMPORARY TABLE IF EXISTS {}", tables.join(", "))));
        self.end(rhumb_wire::Done { warnings, ..Default::default() }, outcome?);
        Ok(())
    }

    /// Returns the columns that the client is to get.
    async fn load(
        &mut self,
        reading: Reading<'_>,
        gather: &Gather,
        shard: u32,
        connection: &mut Connection,
    ) -> Result<Vec<Vec<u8>>, Failure> {
        let Reading { request, binding, snapshot, .. } = reading;
        let scratch = self.scratch_settings();
        connection.configure(&scratch, true).await?;
        let probe = reading.read.probe(&binding, shard).outgoing;
        connection.send(&[&probe], request.protocol, request.statement.parameters).await?;
        let mut described = None;
        if let Some(loose) = self.loose_sql_mode().filter(|_| gather.groups_loosely) {
            described = Some(connection.columns().await?);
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
        if self.settings.system("character_set_results") != Some("'utf8mb4'") || self.session_window().is_some() {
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
            if let Err(failure) = self.fetch(reading, gather, index, &mut loading).await {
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

    /// A read-only session may not create even a temporary table.
    fn scratch_settings(&self) -> Arc<Settings> {
        let name = if self.snapshot.profile.dialect.flavor == Flavor::MariaDb {
            "tx_read_only"
        } else {
            "transaction_read_only"
        };
        if self.settings.system(name).is_some() {
            self.settings.with_system([(name, "0")])
        } else {
            self.settings.clone()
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
        reading: Reading<'_>,
        gather: &Gather,
        index: usize,
        loading: &mut Loading<'_>,
    ) -> Result<(), Failure> {
        let input = &gather.inputs[index];
        let values: Option<Vec<i128>> = loading.values[index].take().map(Vec::from_iter);
        let arms = input.arms(&reading.binding, values.as_deref())?;
        if arms.is_empty() {
            return Ok(());
        }
        let request = Request {
            protocol: protocol_for(arms.iter().map(|arm| &arm.outgoing), gather.has_float),
            ..*reading.request
        };
        let mut streams = self.open(reading, arms).await?;
        unite(&mut streams, &input.union, None, reading.snapshot);
        let mut outcome = self.copy(&mut streams, &request, &gather.inputs, index, loading).await;
        if outcome.is_ok() {
            outcome = self.collect_warnings(&mut streams, reading.binding.catalog).await;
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
            .filter(|(_, lookup)| lookup.input == index)
            .map(|(follower, lookup)| (follower, lookup.column))
            .collect();
        let profile = self.snapshot.profile.clone();
        let literals = Literals {
            protocol: request.protocol,
            backslash_escapes: !self.settings.sql_mode(&profile.sql_mode).contains("NO_BACKSLASH_ESCAPES"),
            instants: &inputs[index].instants,
            time_zone: self.settings.system("time_zone").unwrap_or("@@global.time_zone").to_owned(),
        };
        let head = literals.head(&inputs[index].table, profile.dialect.flavor);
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

    /// Returns what FOUND_ROWS() is to give.
    async fn finish(
        &mut self,
        reading: Reading<'_>,
        described: &[Vec<u8>],
        streams: &mut [Stream<'_>; 1],
    ) -> Result<u64, Failure> {
        streams::start(streams, reading.request, Access::Read, &self.client).await?;
        if described.len() != streams[0].columns.len() {
            return Err(streams::stale_catalog().into());
        }
        let mut reshape = [Reshape::new(reading.request.protocol, described, &streams[0].columns)?];
        self.client.columns(reshape[0].columns(), Some(reading.binding.catalog))?;
        let rows = self.interleave(streams, &mut reshape, None).await?;
        let [Stream { share: Share { lease, .. }, warnings, .. }] = streams;
        if *warnings > 0 {
            self.fetch_warnings(lease, Some(reading.binding.catalog)).await?;
        }
        if reading.plan.effects.counts_found_rows { crate::exec::relay::found_rows(lease).await } else { Ok(rows) }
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

    fn note(&mut self, follower: usize, value: Option<i128>) {
        let values = &mut self.values[follower];
        match values.as_mut().zip(value) {
            Some((seen, value)) if seen.len() < MOST_LOOKUP_VALUES => drop(seen.insert(value)),
            _ => *values = None,
        }
    }
}

/// Text spares a round trip, where it can be used.
fn protocol_for<'a>(mut statements: impl Iterator<Item = &'a Outgoing>, has_float: bool) -> Protocol {
    if has_float || statements.any(|statement| !statement.parameters.is_empty()) {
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

/// Runs while the client goes on. A connection that cannot be cleaned is closed, and its tables with it.
async fn clean_up(mut lease: Lease, drop_tables: String) {
    if lease.is_idle() && lease.run(drop_tables).await.is_err() {
        lease.discard();
    }
}
