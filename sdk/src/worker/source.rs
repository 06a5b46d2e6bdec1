//! The table that a job reads, and what a new run of it covers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};

use super::FIRST_WINDOW_ROWS;
use super::windows::Windows;
use crate::job::sql::{Each, Names};
use crate::job::{Effect, Facts, FixedKey, Work};
use crate::scan::key::Paging;
use crate::scan::pages::Pages;
use crate::scan::reader::sql_mode;
use crate::scan::table::Table;
use crate::sql::quoted;
use crate::store::{Bound, Scope, answered};
use crate::{Client, Context, Error, Job, Scan};

const DESCRIBING_TIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Source {
    scan: Scan,
    statements: Option<Vec<String>>,
    table: Table,
    sql_mode: String,
    pub(super) fixed_key: Arc<FixedKey>,
}

impl Source {
    /// Does all that can show the job to be wrong, short of reading a row. `None` for a job that reads no table.
    pub(crate) async fn open(job: &Job, facts: &Arc<Facts>) -> Result<Option<Self>, Error> {
        let Some(scan) = job.scan() else { return Ok(None) };
        let statements = match &job.work {
            Work::Transactional(_, Effect::Sql(statements)) => Some(statements.clone()),
            _ => None,
        };
        let mut connection = facts.address.connect_to_primaries().await?;
        let describing = async {
            let table = Table::describe(&mut connection, &scan.table).await?;
            if table.key.paging() == Paging::Whole {
                return Err(Error::Job(format!(
                    "the servers cannot find ranges of the key of {}, so a run could not go on from a checkpoint; \
                     give the table a primary key of whole columns",
                    quoted(&scan.table)
                )));
            }
            let sql_mode = sql_mode(&mut connection).await?;
            let fixed_key = Arc::new(FixedKey::of(&scan.table, &table, &sql_mode)?);
            statements.iter().flatten().try_for_each(|sql| fixed_key.check(sql))?;
            let source = Self { scan: scan.clone(), statements, table, sql_mode, fixed_key };
            let (pages, each) = source.on_shard(&Context::new(facts.clone(), Some(0)))?;
            let page = pages.page(None, None, None).text;
            for text in each.iter().flat_map(Each::texts).chain([page.as_str()]).collect::<Vec<_>>() {
                connection.prep(text).await?;
            }
            Ok(Some(source))
        };
        answered(DESCRIBING_TIME, describing).await
    }

    /// Fixes the shards of a new run, and the last key of each.
    pub(crate) async fn scope(source: Option<&Self>, job: &Job, facts: &Arc<Facts>) -> Result<Scope, Error> {
        let client = Client { address: facts.address.clone() };
        let Some(source) = source else {
            let per_shard = is_per_shard(job);
            let count = if per_shard { client.shards().await?.len() as u32 } else { 1 };
            let shards = (0..count).map(|shard| (shard, Bound::Unknown)).collect();
            return Ok(Scope { shards, per_shard, ..Scope::default() });
        };
        let mut connection = facts.address.connect_to_primaries().await?;
        let mut scope = Scope { order: source.order(), ..Scope::default() };
        if source.table.key.needs_utc() {
            let offset = "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW())";
            let minutes: i32 = connection.query_first(offset).await?.ok_or(Error::Answer("time zone"))?;
            let sign = if minutes < 0 { '-' } else { '+' };
            scope.time_zone = Some(format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60));
            set_time_zone(&mut connection, &scope).await?;
        }
        let (pages, _) = source.on_shard(&Context::new(facts.clone(), Some(0)))?;
        let mut absent_groups = BTreeSet::new();
        for shard in client.shards_of(&source.scan.table).await? {
            let bound = match absent_groups.contains(&shard.group) {
                true => Ok(Bound::Unknown),
                false => bound(&mut connection, &pages, shard.number).await,
            };
            // The other groups' shards should not wait for one that is down.
            let bound = bound.or_else(|error| match error {
                Error::Server(_) if error.is_transient() => Ok(Bound::Unknown),
                error => Err(error),
            })?;
            absent_groups.extend(matches!(bound, Bound::Unknown).then_some(shard.group));
            scope.shards.insert(shard.number, bound);
        }
        Ok(scope)
    }

    /// Whether the run's checkpoints are places in the table as it is now, and its shards those of the job.
    pub(crate) fn check_fits(source: Option<&Self>, job: &Job, scope: &Scope) -> Result<(), Error> {
        let order = source.map(Self::order).unwrap_or_default();
        let or_nothing = |order: &str| if order.is_empty() { "no table".to_owned() } else { order.to_owned() };
        match order == scope.order {
            true if is_per_shard(job) == scope.per_shard => Ok(()),
            true => {
                let [then, now] = if scope.per_shard { ["per shard", "once"] } else { ["once", "per shard"] };
                Err(Error::Job(format!(
                    "the run began when the job ran {then}, and it now runs {now}; cancel the run and start another"
                )))
            }
            false => Err(Error::Job(format!(
                "the run began on {}, and the job now reads {}; cancel the run and start another",
                or_nothing(&scope.order),
                or_nothing(&order)
            ))),
        }
    }

    /// The rows that a run would handle on each shard.
    pub(crate) async fn count(
        &self,
        scope: &Scope,
        facts: &Arc<Facts>,
        at_once: u32,
    ) -> Result<Vec<(u32, u64)>, Error> {
        let window_rows = &AtomicU32::new(FIRST_WINDOW_ROWS);
        let count = |shard: u32| async move {
            let (pages, _) = self.on_shard(&Context::new(facts.clone(), Some(shard)))?;
            let (mut connection, mut rows) = (self.connect(facts, scope, shard).await?, 0);
            if let Some(mut windows) = Windows::open(&mut connection, &pages, scope, shard, None, window_rows).await? {
                while let Some(window) = windows.next(&mut connection).await? {
                    rows += window.rows.len() as u64;
                }
            }
            Ok((shard, rows))
        };
        stream::iter(scope.shards.keys().copied()).map(count).buffered(at_once as usize).try_collect().await
    }

    pub(super) fn on_shard(&self, context: &Context) -> Result<(Pages, Option<Each>), Error> {
        let names = Names { table_name: &self.scan.table, table: &self.table, context };
        let each = self.statements.as_ref().map(|texts| Each::compile(texts, &self.sql_mode, names)).transpose()?;
        let scan = each.as_ref().map_or_else(|| self.scan.clone(), |each| self.scan.clone().columns(each.columns()));
        let filters = scan.conditions(&self.sql_mode, &|name| context.sql_for(name))?;
        Ok((Pages::new(&scan, self.table.clone(), filters)?, each))
    }

    pub(super) async fn connect(&self, facts: &Facts, scope: &Scope, shard: u32) -> Result<Conn, Error> {
        let mut connection = facts.address.connect_to_shard(shard, self.scan.replica).await?;
        set_time_zone(&mut connection, scope).await.map(|()| connection)
    }

    fn order(&self) -> String {
        format!("{} ({})", self.scan.table, self.table.key.signature())
    }
}

fn is_per_shard(job: &Job) -> bool {
    matches!(job.work, Work::Task { per_shard: true, .. })
}

pub(super) async fn bound(connection: &mut Conn, pages: &Pages, shard: u32) -> Result<Bound, Error> {
    let last: Option<Row> = connection.exec_first(pages.last().on_shard(shard).text, ()).await?;
    last.map_or(Ok(Bound::Empty), |row| Ok(Bound::Last((&pages.position_of_fence(&row)?).into())))
}

async fn set_time_zone(connection: &mut Conn, scope: &Scope) -> Result<(), Error> {
    let Some(zone) = &scope.time_zone else { return Ok(()) };
    Ok(connection.exec_drop("SET time_zone = ?", (zone,)).await?)
}
