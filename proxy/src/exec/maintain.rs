//! OPTIMIZE, ANALYZE and CHECK TABLE on every copy, with the shards' reports made into one.

use std::collections::HashMap;

use futures_util::future::OptionFuture;
use rhumb_planner::{Access, Maintenance, Role};
use rhumb_rules::ShardList;

use super::leases::Share;
use super::together;
use super::{Executor, Request, name_logically};
use crate::failure::Failure;

/// Table, Op, Msg_type and Msg_text.
type Row = Vec<Option<Vec<u8>>>;

impl Executor {
    pub async fn maintain(&mut self, plan: &Maintenance, request: &Request<'_>) -> Result<(), Failure> {
        let (snapshot, catalog) = (self.snapshot.clone(), &*plan.catalog);
        let statements = plan.split(&request.statement, &self.values, request.shard)?;
        self.check_breadth(statements.iter().map(|statement| statement.shard))?;
        self.transaction.commit().await?;
        let access = if plan.only_reads { Access::Read } else { Access::Write };
        let role = request.role.or(Some(Role::Primary));
        let mut shares = self.share_out(&snapshot, catalog, statements, access, role).await?;

        let ask = async |share: &mut Share<'_>| {
            let mut answers = Vec::new();
            for statement in &share.statements {
                let answer = share.lease.is_idle().then(|| share.lease.select(&statement.outgoing.sql));
                answers.push((statement.shard, OptionFuture::from(answer).await));
            }
            answers
        };
        let mut answers: Vec<_> = together(shares.iter_mut().map(ask)).await.into_iter().flatten().collect();
        answers.sort_by_key(|(shard, _)| *shard);

        let (mut columns, mut reports, mut failure, mut silent) = (Vec::new(), Vec::new(), None, ShardList::default());
        for (shard, answer) in answers {
            match answer {
                Some(Ok(mut table)) => {
                    for cell in table.rows.iter_mut().flatten().flatten() {
                        name_logically(cell, Some(catalog), self.values.database.as_deref());
                    }
                    columns = table.definitions;
                    reports.push((shard, table.rows));
                }
                other => {
                    failure = failure.or(other.and_then(Result::err));
                    silent.insert(shard);
                }
            }
        }
        match failure {
            Some(failure) if reports.is_empty() => return Err(failure),
            Some(failure) => return Err(failure.noting(format_args!("there is no report of {}", silent.in_words()))),
            None => {}
        }
        let rows = merge(&reports);
        self.warnings.clear();
        (self.values.row_count, self.values.warning_count) = (-1, 0);
        self.update_status();
        Ok(self.client.table(request.protocol, &columns, &rows)?)
    }
}

/// Tables keep the order of the first report, which names them all.
fn merge(reports: &[(u32, Vec<Row>)]) -> Vec<Row> {
    let mut tables = Vec::new();
    for table in reports.iter().flat_map(|(_, rows)| rows).map(|row| row.first()) {
        if !tables.contains(&table) {
            tables.push(table);
        }
    }
    let about = |table| {
        let own =
            reports.iter().map(|(shard, rows)| (*shard, rows.iter().filter(|row| row.first() == table).collect()));
        merge_table(own.filter(|(_, rows): &(u32, Vec<_>)| !rows.is_empty()).collect())
    };
    tables.into_iter().flat_map(about).collect()
}

/// A row that only some shards gave names them. Tools take a table's last row for the verdict, so the worst goes there.
fn merge_table(reports: Vec<(u32, Vec<&Row>)>) -> Vec<Row> {
    let (mut distinct, mut positions) = (Vec::<(&Row, ShardList, Place)>::new(), HashMap::new());
    for (shard, rows) in &reports {
        let mut repeats = HashMap::<&Row, usize>::new();
        for (number, &row) in (1..).zip(rows) {
            let repeat = *repeats.entry(row).and_modify(|count| *count += 1).or_default();
            let position = *positions.entry((row, repeat)).or_insert_with(|| {
                distinct.push((row, ShardList::default(), Place::Remark));
                distinct.len() - 1
            });
            let (_, shards, place) = &mut distinct[position];
            shards.insert(*shard);
            if number == rows.len() {
                *place = Place::of_verdict(row);
            }
        }
    }
    distinct.sort_by_key(|(.., place)| *place);
    let reporting = ShardList::from_iter(reports.iter().map(|(shard, _)| *shard));
    let annotate = |(row, shards, _): (&Row, ShardList, Place)| {
        let mut row = row.clone();
        if let Some(text) = row.last_mut().filter(|_| shards != reporting) {
            text.get_or_insert_default().extend(format!(" ({})", shards.in_words()).bytes());
        }
        row
    };
    distinct.into_iter().map(annotate).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Remark,
    GoodVerdict,
    BadVerdict,
}

impl Place {
    fn of_verdict(row: &Row) -> Self {
        match row.as_slice() {
            [.., Some(kind), Some(text)] if kind == b"status" && text != b"Operation failed" => Self::GoodVerdict,
            _ => Self::BadVerdict,
        }
    }
}
