//! Statements prepared on a server. Each connection keeps those it used last, within a budget for the whole server.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use lru::LruCache;
use rhumb_planner::Outgoing;
use rhumb_wire::{Command, EofStyle, Parameter, PrepareOk, Protocol, Put, SqlError, column_type, put_execute};

use super::endpoint::Endpoint;
use super::{Connection, Settings};
use crate::failure::Failure;

/// A server's memory for a statement grows with its text, so each this many bytes count as one more statement.
const BYTES_A_STATEMENT: usize = 1024;
const MOST_A_CONNECTION: usize = 1024;

#[derive(Debug)]
struct Entry {
    id: u32,
    /// The SQL mode, character set and variable types in force when a statement is prepared stay with it.
    settings: u64,
    /// What each parameter has been bound to. MySQL adapts a statement to a double, and would then round the next
    /// client's integer.
    classes: Vec<Option<u8>>,
}

/// `None` for NULL, which fits any type.
#[inline]
fn class_of(parameter: Parameter) -> Option<u8> {
    let code = parameter.type_code;
    parameter.bytes.map(|_| if column_type::is_integer(code) { column_type::LONGLONG } else { code })
}

pub(super) struct PreparedCache {
    entries: LruCache<Vec<u8>, Entry, RandomState>,
    weight: usize,
    endpoint: Arc<Endpoint>,
}

fn weight_of(sql: &[u8]) -> usize {
    1 + sql.len() / BYTES_A_STATEMENT
}

impl PreparedCache {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { entries: LruCache::unbounded_with_hasher(RandomState::default()), weight: 0, endpoint }
    }

    #[inline]
    fn id(&mut self, outgoing: &Outgoing, parameters: &[Parameter], settings: &Settings) -> Option<u32> {
        let settings = settings.hash_for(&outgoing.sql);
        let entry = self.entries.get_mut(&outgoing.sql).filter(|entry| entry.settings == settings)?;
        for (known, &number) in entry.classes.iter_mut().zip(&outgoing.parameters) {
            if let Some(class) = class_of(parameters[usize::from(number)])
                && *known.get_or_insert(class) != class
            {
                return None;
            }
        }
        Some(entry.id)
    }

    /// Returns the statement that the new one replaces.
    fn insert(&mut self, sql: &[u8], entry: Entry) -> Option<u32> {
        let replaced = self.entries.put(sql.to_vec(), entry);
        if replaced.is_none() {
            self.weight += weight_of(sql);
            self.endpoint.prepared.fetch_add(weight_of(sql), Relaxed);
        }
        replaced.map(|entry| entry.id)
    }

    /// The next statement to close, while there are too many.
    fn evict(&mut self) -> Option<u32> {
        if self.weight <= MOST_A_CONNECTION
            && self.endpoint.prepared.load(Relaxed) <= self.endpoint.prepared_budget.load(Relaxed)
        {
            return None;
        }
        let (sql, entry) = self.entries.pop_lru()?;
        self.weight -= weight_of(&sql);
        self.endpoint.prepared.fetch_sub(weight_of(&sql), Relaxed);
        Some(entry.id)
    }
}

impl Drop for PreparedCache {
    fn drop(&mut self) {
        self.endpoint.prepared.fetch_sub(self.weight, Relaxed);
    }
}

/// What a server says of a statement that it has prepared.
#[derive(Debug, Default)]
pub struct Description {
    pub head: PrepareOk,
    pub parameters: Vec<Vec<u8>>,
    pub columns: Vec<Vec<u8>>,
}

impl Connection {
    /// Queues a statement unless it has to be prepared first, and returns whether it did.
    #[inline]
    pub fn try_send(&mut self, outgoing: &Outgoing, protocol: Protocol, parameters: &[Parameter]) -> bool {
        if protocol == Protocol::Text {
            self.queue(&outgoing.sql);
        } else if let Some(id) = self.prepared.id(outgoing, parameters, &self.settings) {
            let bound = outgoing.parameters.iter().map(|&number| parameters[usize::from(number)]);
            self.queue_command(Command::EXECUTE, |out| put_execute(id, bound, out));
        } else {
            return false;
        }
        true
    }

    /// Queues statements, after one round trip to prepare those that need it. No reply may be owed.
    pub async fn send(
        &mut self,
        batch: &[&Outgoing],
        protocol: Protocol,
        parameters: &[Parameter<'_>],
    ) -> Result<(), Failure> {
        self.send_each(batch, protocol, parameters, |_| None).await
    }

    /// The same, with what `follow_up` gives for a statement's number queued after it.
    pub async fn send_each(
        &mut self,
        batch: &[&Outgoing],
        protocol: Protocol,
        parameters: &[Parameter<'_>],
        follow_up: impl Fn(usize) -> Option<&'static str>,
    ) -> Result<(), Failure> {
        if protocol == Protocol::Binary {
            self.prepare_missing(batch, parameters).await?;
        }
        for (index, outgoing) in batch.iter().enumerate() {
            if !self.try_send(outgoing, protocol, parameters) {
                return Err(self.lost("a prepared statement has gone missing"));
            }
            follow_up(index).into_iter().for_each(|sql| self.queue(sql.as_bytes()));
        }
        if protocol == Protocol::Binary {
            while let Some(id) = self.prepared.evict() {
                self.close(id);
            }
        }
        Ok(())
    }

    async fn prepare_missing(&mut self, batch: &[&Outgoing], parameters: &[Parameter<'_>]) -> Result<(), Failure> {
        let settings = self.settings.clone();
        let missing: Vec<_> =
            batch.iter().filter(|outgoing| self.prepared.id(outgoing, parameters, &settings).is_none()).collect();
        for outgoing in &missing {
            self.queue_command(Command::PREPARE, |out| out.extend_from_slice(&outgoing.sql));
        }
        let mut refusal = None;
        for outgoing in missing {
            match self.description().await {
                Ok(Description { head, .. }) => {
                    let replaced = self.prepared.insert(
                        &outgoing.sql,
                        Entry {
                            id: head.statement,
                            settings: settings.hash_for(&outgoing.sql),
                            classes: vec![None; outgoing.parameters.len()],
                        },
                    );
                    replaced.into_iter().for_each(|id| self.close(id));
                }
                Err(Failure::Sql(error)) => refusal = refusal.or(Some(error)),
                Err(failure) => return Err(failure),
            }
        }
        refusal.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Has the server check and describe a statement without running it.
    pub async fn describe(&mut self, sql: &[u8]) -> Result<Description, Failure> {
        self.queue_command(Command::PREPARE, |out| out.extend_from_slice(sql));
        let description = self.description().await?;
        self.close(description.head.statement);
        Ok(description)
    }

    /// It has no reply, and goes out with the next command.
    fn close(&mut self, id: u32) {
        self.socket.outbox.command(Command::CLOSE_STATEMENT, |out| out.put_u32(id));
    }

    async fn description(&mut self) -> Result<Description, Failure> {
        let first = self.packet().await?;
        if first.first() == Some(&0xFF) {
            self.owed -= 1;
            return Err(SqlError::read(&first)?.into());
        }
        let head = PrepareOk::read(&first)?;
        let (parameters, columns) = (self.definitions(head.parameters).await?, self.definitions(head.columns).await?);
        self.owed -= 1;
        Ok(Description { head, parameters, columns })
    }

    async fn definitions(&mut self, count: u16) -> Result<Vec<Vec<u8>>, Failure> {
        let mut definitions = Vec::new();
        for _ in 0..count {
            definitions.push(self.packet().await?);
        }
        if count > 0 && self.eof_style() == EofStyle::Classic {
            self.packet().await?;
        }
        Ok(definitions)
    }

    async fn packet(&mut self) -> Result<Vec<u8>, Failure> {
        self.await_packet().await?;
        Ok(self.inbox.take_packet().map(|(payload, _)| payload.to_vec()).unwrap_or_default())
    }
}
