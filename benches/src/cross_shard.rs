//! Reads over all 128 shards through Rhumb, beside the best that an application could do by hand: one UNION ALL a
//! server, sent to both at once and merged in the client. Both must give the same answer.

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt};
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::{Conn, Row};
use rhumb_tests::Cluster;

use crate::orders;
use crate::process::peak_megabytes;
use crate::query::{Form, Rows};
use crate::table::{Table, count, decimal};
use crate::timing::{Timings, turns, within_deadline};

/// The first column of each is a whole number: the one to order by or to add up.
struct Query {
    name: &'static str,
    /// `{}` stands for the table, and `?` for a tracking number.
    sql: &'static str,
    /// One shard's part of the UNION, if that is not `sql`.
    arm: Option<&'static str>,
    /// What follows the UNION.
    tail: &'static str,
    merge: Merge,
}

#[derive(Clone, Copy)]
enum Merge {
    Concatenate,
    Descending {
        limit: u64,
    },
    /// Adds up the first column, by the second if there is one.
    Add,
}

const QUERIES: [Query; 6] = [
    Query {
        name: "Top 10",
        sql: "SELECT amount, id, user_id, note FROM {} ORDER BY amount DESC LIMIT 10",
        arm: None,
        tail: "ORDER BY amount DESC LIMIT 10",
        merge: Merge::Descending { limit: 10 },
    },
    Query::whole("Lookup by a non-key column", "SELECT * FROM {} WHERE tracking = ?", Merge::Concatenate),
    Query::whole("COUNT", "SELECT COUNT(*) FROM {}", Merge::Add),
    Query::whole("GROUP BY", "SELECT SUM(amount), status FROM {} GROUP BY status", Merge::Add),
    Query::whole("Full read", "SELECT * FROM {}", Merge::Concatenate),
    Query {
        name: "Full ordered read",
        sql: "SELECT * FROM {} ORDER BY id DESC",
        arm: Some("SELECT * FROM {}"),
        tail: "ORDER BY id DESC",
        merge: Merge::Descending { limit: u64::MAX },
    },
];

impl Query {
    /// A query that each shard runs as it is.
    const fn whole(name: &'static str, sql: &'static str, merge: Merge) -> Self {
        Self { name, sql, arm: None, tail: "", merge }
    }

    fn union(&self, shards: Range<u32>) -> String {
        let arm = |shard| self.arm.unwrap_or(self.sql).replace("{}", &format!("{}.orders", Cluster::schema_of(shard)));
        format!("({}) {}", shards.map(arm).collect::<Vec<_>>().join(") UNION ALL ("), self.tail)
    }
}

/// Enough of an answer to tell it from a wrong one.
#[derive(Debug, Default, PartialEq)]
struct Digest {
    rows: u64,
    checksum: u64,
}

impl Digest {
    /// The checksum depends on the rows' order only if the query does.
    fn add(&mut self, number: u64, merge: Merge) {
        let weight = if let Merge::Descending { .. } = merge { 31 } else { 1 };
        self.rows += 1;
        self.checksum = self.checksum.wrapping_mul(weight).wrapping_add(number);
    }
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    for rows in settings.sizes(&[100_000, 1_000_000]) {
        let cluster = orders::load(rows).await;
        let headings = ["Query", "Form", "By hand ms", "Rhumb ms", "Ratio", "Proxy peak RSS MB"];
        let mut table = Table::new(format!("Reads over 128 shards, {} rows", count(rows)), &headings);
        for query in &QUERIES {
            for form in Form::BOTH {
                eprintln!("cross-shard: {}, {form}", query.name);
                let tracking = orders::tracking_of(u64::from(rows).div_ceil(2));
                Trial { query, form, tracking }.measure(&cluster, settings.rounds, &mut table).await?;
            }
        }
        table.print();
    }
    Ok(())
}

struct Trial {
    query: &'static Query,
    form: Form,
    tracking: u64,
}

impl Trial {
    async fn measure(&self, cluster: &Cluster, rounds: u32, table: &mut Table) -> Result<()> {
        // A new process, so that the peak is this query's alone.
        cluster.start_proxy().await;
        let mut client = cluster.client().await;
        let mut servers = Vec::new();
        for (primary, shards) in cluster.primaries() {
            servers.push((primary.connect().await.into_diagnostic()?, self.query.union(shards)));
        }
        // The untimed first runs also prepare the statements and fill the caches.
        let expected = within_deadline(async { self.by_hand(&mut servers).await.into_diagnostic() }).await?;
        let is_answered = within_deadline(self.is_answered(&mut client)).await?;

        let (mut by_hand, mut proxied) = (Timings::new(), Timings::new());
        for _ in turns(rounds) {
            by_hand.time(async { self.by_hand(&mut servers).await.into_diagnostic() }).await?;
            if is_answered {
                let got = proxied.time(async { self.through_rhumb(&mut client).await.into_diagnostic() }).await?;
                ensure!(got == expected, "{}: Rhumb answered {got:?}, not {expected:?}", self.query.name);
            }
        }
        let (name, by_hand, proxied) = (self.query.name, by_hand.median_milliseconds(), proxied.median_milliseconds());
        if is_answered {
            let peak = decimal(peak_megabytes(cluster.proxy_pid())?);
            table.add([&name, &self.form, &decimal(by_hand), &decimal(proxied), &decimal(proxied / by_hand), &peak]);
        } else {
            table.add([&name, &self.form, &decimal(by_hand), &"refused"]);
        }
        Ok(())
    }

    async fn is_answered(&self, client: &mut Conn) -> Result<bool> {
        match self.through_rhumb(client).await {
            Err(mysql_async::Error::Server(refusal)) => {
                eprintln!("cross-shard: refused: {}", refusal.message);
                Ok(false)
            }
            outcome => outcome.map(|_| true).into_diagnostic(),
        }
    }

    async fn through_rhumb(&self, client: &mut Conn) -> mysql_async::Result<Digest> {
        let mut rows = self.form.query(client, &self.query.sql.replace("{}", "orders"), self.tracking).await?;
        let mut digest = Digest::default();
        while let Some(number) = next_number(&mut rows).await? {
            digest.add(number, self.query.merge);
        }
        Ok(digest)
    }

    async fn by_hand(&self, servers: &mut [(Conn, String)]) -> mysql_async::Result<Digest> {
        let sent = servers.iter_mut().map(|(connection, union)| self.form.query(connection, union, self.tracking));
        let streams = try_join_all(sent).await?;
        let (merge, mut digest) = (self.query.merge, Digest::default());
        let emit = |number| digest.add(number, merge);
        match merge {
            Merge::Concatenate => concatenate(streams, emit).await?,
            Merge::Descending { limit } => merge_descending(streams, limit, emit).await?,
            Merge::Add => add_up(streams, emit).await?,
        }
        Ok(digest)
    }
}

async fn concatenate(streams: Vec<Rows<'_>>, mut emit: impl FnMut(u64)) -> mysql_async::Result<()> {
    let mut rows = futures_util::stream::iter(streams).flatten_unordered(None).boxed_local();
    while let Some(number) = next_number(&mut rows).await? {
        emit(number);
    }
    Ok(())
}

async fn merge_descending(
    mut streams: Vec<Rows<'_>>,
    limit: u64,
    mut emit: impl FnMut(u64),
) -> mysql_async::Result<()> {
    let mut heads = try_join_all(streams.iter_mut().map(next_number)).await?;
    let mut position = 0;
    // Reads on past the limit, to leave the connections ready for the next query.
    while let Some((Some(number), stream)) = heads.iter().copied().zip(0..).max() {
        if position < limit {
            emit(number);
        }
        position += 1;
        heads[stream] = next_number(&mut streams[stream]).await?;
    }
    Ok(())
}

async fn add_up(streams: Vec<Rows<'_>>, emit: impl FnMut(u64)) -> mysql_async::Result<()> {
    let mut totals = BTreeMap::<Option<u64>, u64>::new();
    for mut rows in streams {
        while let Some(row) = rows.try_next().await? {
            let total = totals.entry(row.get(1)).or_default();
            *total += first_number(row);
        }
    }
    totals.into_values().for_each(emit);
    Ok(())
}

async fn next_number(rows: &mut Rows<'_>) -> mysql_async::Result<Option<u64>> {
    Ok(rows.try_next().await?.map(first_number))
}

fn first_number(mut row: Row) -> u64 {
    row.take(0).expect("a first column")
}
