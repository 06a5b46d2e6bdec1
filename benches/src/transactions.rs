//! Transfers between two accounts. On one group they run beside a direct connection and HAProxy, and on two beside XA
//! driven by hand.

use std::time::Instant;

use futures_util::future::try_join_all;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::haproxy::Haproxy;
use crate::query::Form;
use crate::table::{Table, count, decimal};
use crate::teller::{ACCOUNTS_A_SHARD, Addresses, Route, Span, Teller};
use crate::timing::{median, within_deadline};

const CLIENTS: [u32; 2] = [1, 16];
const WARM_UP_TRANSFERS: u32 = 20;

#[derive(clap::Args)]
#[group(id = "transactions")]
pub struct Settings {
    /// The transfers of one contender in one round, shared among its clients
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    transfers: u32,
    /// Use only servers that do, or do not, flush each commit to disk [default: both]
    #[arg(long, value_name = "BOOL")]
    durable: Option<bool>,
}

/// The first of each is the baseline.
const FIELDS: [(Span, [Route; 3]); 2] = [
    (Span::OneGroup, [Route::Direct, Route::Haproxy, Route::Rhumb]),
    (Span::TwoGroups, [Route::XaInTurn, Route::XaAtOnce, Route::Rhumb]),
];

struct Bench<'a> {
    cluster: &'a Cluster,
    /// A tap costs time, so round trips are counted apart.
    tapped: Addresses,
    plain: Addresses,
    settings: &'a crate::Settings,
    transfers_made: u64,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    for is_durable in settings.transactions.durable.map_or(vec![false, true], |chosen| vec![chosen]) {
        let cluster = open_accounts(is_durable).await;
        let (server, folder, proxy) =
            (cluster.primary("a"), cluster.sandbox().folder(), cluster.start_another_proxy().await);
        let tap_ports = ["a", "b"].map(|group| cluster.tap(group).port());
        let server_ports = ["a", "b"].map(|group| cluster.primary(group).port());
        let tapped_haproxy = Haproxy::start_before(tap_ports[0], server, None, folder).await?;
        let haproxy = Haproxy::start(server, None, folder).await?;
        let addresses = |rhumb, ports: [u16; 2], haproxy: &Haproxy| Addresses {
            rhumb,
            primaries: ports.map(|port| server.url_at(port)),
            haproxy: server.url_at(haproxy.port.number()),
        };
        let tapped = addresses(cluster.url(), tap_ports, &tapped_haproxy);
        let plain = addresses(proxy.url(), server_ports, &haproxy);
        let mut bench = Bench { cluster: &cluster, tapped, plain, settings, transfers_made: 0 };
        let servers = if is_durable { "each commit flushed" } else { "nothing flushed" };
        for (span, routes) in FIELDS {
            bench.compare(format!("Transfers on {span}, {servers}"), span, routes).await?;
        }
        bench.check_balances().await?;
    }
    Ok(())
}

async fn open_accounts(is_durable: bool) -> Cluster {
    eprintln!("transactions: opening accounts");
    let builder = crate::cluster(r#"accounts = { key = "id" }"#).taps().without_proxy();
    let cluster = if is_durable { builder.durable() } else { builder }.start().await;
    let statements = |shard| {
        let rows: Vec<_> = (0..ACCOUNTS_A_SHARD).map(|n| format!("({}, 0)", n * Cluster::SHARDS + shard)).collect();
        let definition = "CREATE TABLE accounts (id BIGINT NOT NULL PRIMARY KEY, balance BIGINT NOT NULL)";
        vec![definition.to_owned(), format!("INSERT INTO accounts VALUES {}", rows.join(","))]
    };
    cluster.on_every_shard(statements).await;
    cluster
}

impl Bench<'_> {
    async fn compare(&mut self, title: String, span: Span, routes: [Route; 3]) -> Result<()> {
        let ratio_heading = format!("Speed / {}", routes[0]);
        let headings = ["Clients", "Form", "Through", "Server round trips", "Transfers/s", &ratio_heading];
        let mut table = Table::new(title, &headings);
        for form in Form::BOTH {
            let round_trips = self.count_round_trips(span, routes, form).await?;
            for clients in CLIENTS {
                eprintln!("transactions: {span}, {form}, {clients} at a time");
                let speeds = self.race(span, routes, form, clients).await?;
                for ((route, round_trips), own) in routes.iter().zip(&round_trips).zip(&speeds) {
                    let speed = count(median(own.iter().copied()) as u64);
                    // Ratios within a round, since the machine's speed drifts between rounds.
                    let ratio = decimal(median(own.iter().zip(&speeds[0]).map(|(own, baseline)| own / baseline)));
                    table.add([&clients, &form, route, round_trips, &speed, &ratio]);
                }
            }
        }
        table.print();
        Ok(())
    }

    /// Of one transfer, summed over both servers.
    async fn count_round_trips(&mut self, span: Span, routes: [Route; 3], form: Form) -> Result<Vec<usize>> {
        let (mut counts, taps) = (Vec::new(), ["a", "b"].map(|group| self.cluster.tap(group)));
        self.cluster.start_proxy().await;
        for route in routes {
            let mut teller = [Teller::connect(&self.tapped, route, span, form, 0).await?];
            self.measure(&mut teller, WARM_UP_TRANSFERS).await?;
            drop(taps.map(|tap| tap.take_traffic()));
            self.measure(&mut teller, 1).await?;
            counts.push(taps.iter().map(|tap| tap.take_traffic().of_connections_with("accounts").round_trips()).sum());
        }
        self.cluster.kill_proxy();
        Ok(counts)
    }

    /// Each route's transfers a second, round by round.
    async fn race(&mut self, span: Span, routes: [Route; 3], form: Form, clients: u32) -> Result<Vec<Vec<f64>>> {
        let mut teams = Vec::new();
        for route in routes {
            let mut team =
                try_join_all((0..clients).map(|n| Teller::connect(&self.plain, route, span, form, n))).await?;
            self.measure(&mut team, WARM_UP_TRANSFERS).await?;
            teams.push(team);
        }
        let mut speeds = vec![Vec::new(); teams.len()];
        for _ in 0..self.settings.rounds {
            for (team, speeds) in teams.iter_mut().zip(&mut speeds) {
                speeds.push(self.measure(team, self.settings.transactions.transfers.div_ceil(clients)).await?);
            }
        }
        Ok(speeds)
    }

    async fn measure(&mut self, team: &mut [Teller], transfers_each: u32) -> Result<f64> {
        let (start, transfers) = (Instant::now(), u64::from(transfers_each) * team.len() as u64);
        within_deadline(try_join_all(team.iter_mut().map(|teller| teller.make_transfers(transfers_each)))).await?;
        self.transfers_made += transfers;
        Ok(transfers as f64 / start.elapsed().as_secs_f64())
    }

    /// Each transfer moves 1, and no account both pays and is paid.
    async fn check_balances(&self) -> Result<()> {
        let mut client = rhumb_tests::connect(&self.plain.rhumb).await.into_diagnostic()?;
        let sql = "SELECT SUM(balance), SUM(ABS(balance)) FROM accounts";
        let sums: Option<(i64, u64)> = client.query_first(sql).await.into_diagnostic()?;
        ensure!(sums == Some((0, 2 * self.transfers_made)), "{} transfers left {sums:?}", self.transfers_made);
        Ok(())
    }
}
