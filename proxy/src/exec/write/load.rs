//! LOAD DATA LOCAL: takes the client's file, and passes it on as it arrives.

use std::sync::Arc;

use rhumb_planner::{Load, LocalFile, Setting, quote_name};
use rhumb_wire::{FILE_REQUEST, Inbox, Protocol, SqlError};

use super::Progress;
use crate::backend::{Connection, Settings};
use crate::exec::{Client, Execution, Executor, Request};
use crate::failure::Failure;

const INBOX_SIZE: usize = 64 << 10;

/// The client's file. Once asked for, it must be read to its end before the client can be answered.
pub(super) struct Upload {
    inbox: Inbox,
    largest_packet: usize,
    has_ended: bool,
}

impl Upload {
    /// The next piece, or none at the end.
    async fn next<'u>(&'u mut self, client: &mut Client) -> Result<&'u [u8], Failure> {
        client.socket.await_packet(&mut self.inbox, self.largest_packet).await.map_err(|_| Failure::Client)?;
        let piece = client.socket.take_request(&mut self.inbox);
        self.has_ended = piece.is_empty();
        Ok(piece)
    }

    async fn end<T>(mut self, client: &mut Client, outcome: Result<T, Failure>) -> Result<T, Failure> {
        while !self.has_ended && !matches!(outcome, Err(Failure::Client)) {
            self.next(client).await?;
        }
        outcome
    }
}

impl Executor {
    /// MySQL reads a field in the character set that its variable has, and a shared connection's may have any.
    pub(in crate::exec) fn define_variables(&mut self, file: &LocalFile) {
        let empty = format!("CONVERT('' USING {})", quote_name(&file.charset));
        self.settings =
            self.settings.with(file.variables.iter().map(|name| (Setting::User(name.clone()), empty.clone())));
    }

    fn ask_for(&mut self, file: Option<&LocalFile>, request: &Request) -> Result<Upload, SqlError> {
        let file = file.filter(|_| self.client.sends_files).ok_or_else(|| {
            SqlError::new(
                3948,
                b"42000",
                "Loading local data is disabled; enable it in the client, as with --local-infile",
            )
        })?;
        if request.protocol == Protocol::Binary {
            return Err(SqlError::new(1295, b"HY000", "LOAD DATA cannot be a prepared statement"));
        }
        self.client.socket.outbox.payload(&[&[FILE_REQUEST], &file.name[..]].concat());
        Ok(Upload {
            inbox: Inbox::new(INBOX_SIZE),
            largest_packet: self.snapshot.profile.largest_packet,
            has_ended: false,
        })
    }

    pub(super) async fn load_lines<'s>(
        &mut self,
        execution: Execution<'s>,
        load: &Load,
        progress: &mut Progress<'s>,
    ) -> Result<(), Failure> {
        let Execution { plan, request, binding, snapshot } = execution;
        let mut upload = self.ask_for(plan.file.as_ref(), request)?;
        let mut splitter = load.splitter(&binding, snapshot.profile.largest_packet, self.keeps_zero());
        let outcome = async {
            while !upload.has_ended {
                splitter.add(upload.next(&mut self.client).await?)?;
                if splitter.is_full() || upload.has_ended {
                    self.admit_ids(plan, std::mem::take(&mut splitter.ids)).await?;
                    self.apply(execution, splitter.take(), progress).await?;
                }
            }
            Ok(())
        };
        let outcome = outcome.await;
        for (group, _) in &progress.groups {
            let Some(mut lease) = self.transaction.lend(group) else { continue };
            note_variables(&mut lease, plan.file.as_ref());
            self.transaction.take_back(group, lease);
        }
        upload.end(&mut self.client, outcome).await
    }

    /// Passes the whole file to one statement, whose reply is then owed.
    pub(in crate::exec) async fn relay_file(
        &mut self,
        execution: Execution<'_>,
        sql: &[u8],
        connection: &mut Connection,
    ) -> Result<(), Failure> {
        let file = execution.plan.file.as_ref();
        let mut upload = self.ask_for(file, execution.request)?;
        note_variables(connection, file);
        let outcome = async {
            connection.offer_file(sql).await?;
            while !upload.has_ended {
                connection.send_file_piece(upload.next(&mut self.client).await?).await?;
            }
            Ok(())
        };
        let outcome = outcome.await;
        upload.end(&mut self.client, outcome).await
    }
}

/// The variables hold a line's fields now, which the connection's next statement must not see.
fn note_variables(connection: &mut Connection, file: Option<&LocalFile>) {
    let unknown = file.iter().flat_map(|file| &file.variables).map(|name| (Setting::User(name.clone()), String::new()));
    let settings: Arc<Settings> = connection.settings().with(unknown);
    connection.assume(settings);
}
