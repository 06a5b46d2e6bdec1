//! An INSERT whose ids are generated, beside one that brings its own.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use crate::query::Form;
use crate::table::{Table, count, decimal};
use crate::timing::{median, within_deadline};

/// Short, so that all contenders meet the same stalls of the machine.
const TURN: Duration = Duration::from_millis(40);
const TURNS_A_ROUND: u32 = 10;
const CLIENTS: [usize; 2] = [1, 16];

/// The first is the baseline.
const CONTENDERS: [(&str, &str, Ids); 3] = [
    ("own ids, plain table", "plain", Ids::Own),
    ("own ids, AUTO_INCREMENT", "brought", Ids::Own),
    ("generated ids", "generated_ids", Ids::Generated),
];

#[derive(Clone, Copy, PartialEq)]
enum Ids {
    Own,
    Generated,
}

struct Load {
    table: &'static str,
    ids: Ids,
    /// The rows that have been sent.
    sent: Cell<u64>,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let rules = CONTENDERS
        .map(|(_, table, _)| format!("{table} = {{ key = \"user_id\", unique_per_shard = [\"PRIMARY\"] }}\n"))
        .concat();
    let cluster = crate::cluster(&rules).start().await;
    let mut clients = join_all((0..CLIENTS[1]).map(|_| cluster.client())).await;
    let loads = CONTENDERS.map(|(_, table, ids)| Load { table, ids, sent: Cell::new(0) });
    for (load, attribute) in loads.iter().zip(["", "AUTO_INCREMENT", "AUTO_INCREMENT"]) {
        let columns = format!("id BIGINT {attribute} PRIMARY KEY, user_id BIGINT NOT NULL");
        clients[0].query_drop(format!("CREATE TABLE {} ({columns})", load.table)).await.into_diagnostic()?;
    }
    let headings = ["Rows a statement", "Clients", "Form", "With", "Statements/s", "Speed / plain table"];
    let mut table = Table::new("INSERT over 128 shards".to_owned(), &headings);
    for rows in settings.sizes(&[1, 100]) {
        for (team, form) in CLIENTS.into_iter().flat_map(|team| Form::BOTH.map(|form| (team, form))) {
            eprintln!("ids: {rows} rows, {team} at a time, {form}");
            let mut speeds = [const { Vec::new() }; CONTENDERS.len()];
            for _ in 0..=settings.rounds * TURNS_A_ROUND {
                for (load, speeds) in loads.iter().zip(&mut speeds) {
                    speeds.push(load.measure(&mut clients[..team], form, rows.into()).await?);
                }
            }
            for ((name, ..), own) in CONTENDERS.iter().zip(&speeds) {
                // The first turn fills the caches. Ratios are within a turn, since the machine's speed drifts.
                let ratio = median(own.iter().zip(&speeds[0]).skip(1).map(|(own, baseline)| own / baseline));
                table.add([
                    &rows,
                    &team,
                    &form,
                    name,
                    &count(median(own[1..].iter().copied()) as u64),
                    &decimal(ratio),
                ]);
            }
        }
    }
    for load in &loads {
        let stored = clients[0].query_first(format!("SELECT COUNT(*) FROM {}", load.table)).await.into_diagnostic()?;
        ensure!(stored == Some(load.sent.get()), "{} has {stored:?} of {} rows", load.table, load.sent.get());
    }
    table.print();
    Ok(())
}

impl Load {
    /// Statements a second.
    async fn measure(&self, team: &mut [Conn], form: Form, rows: u64) -> Result<f64> {
        let (start, before) = (Instant::now(), self.sent.get());
        let drive = async |client: &mut Conn| {
            while start.elapsed() < TURN {
                self.insert(client, form, rows).await.into_diagnostic()?;
            }
            Ok(())
        };
        within_deadline(try_join_all(team.iter_mut().map(drive))).await?;
        Ok(((self.sent.get() - before) / rows) as f64 / start.elapsed().as_secs_f64())
    }

    /// Each row's number is its key, and also its own id.
    async fn insert(&self, client: &mut Conn, form: Form, rows: u64) -> mysql_async::Result<()> {
        let first = self.sent.replace(self.sent.get() + rows) + 1;
        let (columns, width) = if self.ids == Ids::Own { ("id, user_id", 2) } else { ("user_id", 1) };
        let statement = |cell: fn(u64) -> String| {
            let tuples: Vec<_> = (first..first + rows).map(|row| vec![cell(row); width].join(",")).collect();
            format!("INSERT INTO {} ({columns}) VALUES ({})", self.table, tuples.join("),("))
        };
        match form {
            Form::Text => client.query_drop(statement(|row| row.to_string())).await,
            Form::Prepared => {
                let values: Vec<_> = (first..first + rows).flat_map(|row| std::iter::repeat_n(row, width)).collect();
                client.exec_drop(statement(|_| "?".to_owned()), values).await
            }
        }
    }
}
