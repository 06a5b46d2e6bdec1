//! Runs SQL through Rhumb and on one plain database that holds the same rows, and compares what a client sees.
//!
//! ```no_run
//! # use rhumb_tests::{Shared, differential::Differential};
//! static SHOP: Shared<Differential> = Shared::new(|| Box::pin(Differential::start(1)));
//!
//! # async fn test() {
//! SHOP.get().await.run_file("one_shard.sql").await.assert_all_same();
//! # }
//! ```
//!
//! In a case file each line is a case, except blank ones and those that start with `--`.
//!
//! | Syntax | Meaning |
//! |---|---|
//! | `BEGIN ;; SELECT 1` | Statements that share a connection. |
//! | `SELECT 1 !! some text` | Rhumb must refuse the statement with this in its message. The reference skips it. |
//! | `USE a == USE b` | Rhumb runs the first, and the reference the second. |
//! | `LOAD DATA LOCAL ... <<< 1\ta\n` | The client's file, with the escapes `\t`, `\n`, `\r`, `\xff` and `\\`. |
//! | `{7}` `{1.5}` `{NULL}` `{'x'}` `{x'00'}` `{TIMESTAMP '2026-01-02 03:04:05'}` | A literal in text form, and a bound `?` in prepared form. |
//!
//! A case runs twice, each time on the untouched [`sample`] rows: in text form, and in prepared form with
//! CLIENT_FOUND_ROWS. It must undo its own DDL, except on the [`sample::SCRATCH_TABLES`].
//! Of a write, the info line and the warnings are compared too, and afterwards each shard's rows in the tables that
//! the case names. Row numbers and error messages are compared if the new rows are listed, loaded or sorted.
//! Rows are compared in order if the statement has an outer ORDER BY, which must then leave no ties.

mod case;
mod layout;
mod outcome;
mod reader;
mod remarks;
pub mod sample;
mod store;
mod verdict;

use futures_util::future::{join, try_join_all};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Sandbox, connect};
use tokio::sync::RwLock;

pub use self::case::Case;
use self::case::Statement;
pub use self::layout::Layout;
pub use self::outcome::{Form, offer_file};
use self::outcome::{Outcome, Widths};
pub use self::reader::Reader;
use self::sample::{TABLES, Table};
use self::store::Store;
pub use self::verdict::{Report, Verdict};
use crate::{Cluster, ClusterBuilder, Server};

/// With the binary log on, an account without SUPER needs this to create a trigger.
const ALLOW_TRIGGERS: &str = "--log-bin-trust-function-creators=1";

/// A cluster that holds the sample database, and its reference.
pub struct Differential {
    cluster: Cluster,
    /// A case that writes has the rows to itself.
    store: RwLock<Store>,
}

/// How a client talks.
#[derive(Clone, Copy, Debug)]
pub struct Manner {
    pub form: Form,
    /// CLIENT_FOUND_ROWS.
    pub counts_found_rows: bool,
}

/// How far a case ran, and how that went.
struct Run<'a> {
    verdict: Verdict,
    /// What the reference ran before the statement that ended the case.
    agreed: Vec<&'a Statement>,
}

impl Differential {
    /// Another seed gives other rows.
    pub async fn start(seed: u64) -> Self {
        Self::start_with(seed, |builder| builder).await
    }

    /// `adjust` may add replicas or options.
    pub async fn start_with(seed: u64, adjust: impl FnOnce(ClusterBuilder) -> ClusterBuilder) -> Self {
        Self::start_with_tables(seed, &[], adjust).await
    }

    /// Has `more` tables beside the sample's. Each must come after those that its foreign keys and triggers name.
    pub async fn start_with_tables(
        seed: u64,
        more: &'static [Table],
        adjust: impl FnOnce(ClusterBuilder) -> ClusterBuilder,
    ) -> Self {
        Self::launch(seed, TABLES.iter().chain(more).collect(), Layout::Plain, adjust).await
    }

    pub async fn start_in(seed: u64, layout: Layout) -> Self {
        Self::launch(seed, TABLES.iter().collect(), layout, |builder| builder).await
    }

    async fn launch(
        seed: u64,
        tables: Vec<&'static Table>,
        layout: Layout,
        adjust: impl FnOnce(ClusterBuilder) -> ClusterBuilder,
    ) -> Self {
        let cluster = adjust(Cluster::builder(&sample::rules(&tables, layout)).server_option(ALLOW_TRIGGERS))
            .without_proxy()
            .start();
        let (cluster, reference) =
            join(cluster, Sandbox::builder(&["reference"]).server_option(ALLOW_TRIGGERS).start()).await;
        let store = Store::load(&cluster, reference.expect("a reference server"), tables, layout, seed).await;
        cluster.start_proxy().await;
        Self { cluster, store: RwLock::new(store) }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// A connection to the plain database.
    pub async fn reference(&self) -> Conn {
        self.store.read().await.reference().await
    }

    /// A connection with every privilege to each primary, and to the reference's server.
    pub async fn administrators(&self) -> Vec<Conn> {
        let store = self.store.read().await;
        let servers = self.cluster.primaries().map(|(primary, _)| primary).chain([store.reference_server()]);
        try_join_all(servers.map(Server::connect_as_admin)).await.expect("running servers")
    }

    /// Judges every case of `tests/cases/{name}`.
    pub async fn run_file(&self, name: &str) -> Report {
        self.run_cases(Case::read_file(name)).await
    }

    pub async fn run_cases(&self, cases: impl IntoIterator<Item = Case>) -> Report {
        let mut verdicts = Vec::new();
        for case in cases {
            let verdict = self.judge_case(&case).await;
            verdicts.push((case.origin, verdict));
        }
        Report(verdicts)
    }

    /// Judges a statement, or any line that a case file could hold.
    pub async fn judge(&self, line: &str) -> Verdict {
        self.judge_case(&Case::parse(line)).await
    }

    /// Judges generated writes in a transaction, and rolls it back. That is cheaper than restoring the rows.
    pub async fn judge_undone(&self, line: &str, manner: Manner) -> Verdict {
        let (mut case, store) = (Case::parse(&format!("BEGIN ;; {line}")), self.store.write().await);
        for statement in &mut case.statements {
            // Under some plans, the rows that a query reads count towards a row's number. A picked case can avoid those.
            statement.has_row_order &= !statement.text.contains("SELECT");
            // A rehearsed write may lose them.
            statement.heeds_deprecations = false;
        }
        let (mut proxied, mut reference) = self.connect(manner, &store).await;
        let mut verdict = Verdict::Same;
        for statement in &case.statements {
            reference.query_drop("SAVEPOINT agreed").await.expect("a savepoint");
            verdict = compare(manner.form, statement, &mut proxied, &mut reference).await;
            if verdict != Verdict::Same {
                reference.query_drop("ROLLBACK TO agreed").await.expect("a savepoint");
                break;
            }
        }
        let difference = store.check(&self.cluster, &case).await;
        let _ = join(proxied.query_drop("ROLLBACK"), reference.query_drop("ROLLBACK")).await;
        let _ = join(proxied.disconnect(), reference.disconnect()).await;
        with_stored_rows(verdict, difference, manner.form, &case)
    }

    /// The worse of the two forms' verdicts.
    async fn judge_case(&self, case: &Case) -> Verdict {
        let text = self.judge_in(Manner { form: Form::Text, counts_found_rows: false }, case).await;
        text.max(self.judge_in(Manner { form: Form::Prepared, counts_found_rows: true }, case).await)
    }

    async fn judge_in(&self, manner: Manner, case: &Case) -> Verdict {
        if !case.may_write() {
            return self.run(manner, case, &*self.store.read().await).await.verdict;
        }
        let store = self.store.write().await;
        let Run { verdict, agreed } = self.run(manner, case, &store).await;
        if let Verdict::Refused(_) = verdict {
            // A refusal must change nothing, but the reference has run the statement. Take it back to just before.
            store.reset_reference().await;
            let mut reference = store.reference().await;
            for statement in agreed {
                Outcome::of(statement.on_reference(), Form::Text, &mut reference).await;
            }
            let _ = reference.query_drop("ROLLBACK").await;
        }
        self.drop_scratch_tables(case, &store).await;
        with_stored_rows(verdict, store.check_and_restore(&self.cluster, case).await, manner.form, case)
    }

    /// To the proxy, and to the reference.
    async fn connect(&self, manner: Manner, store: &Store) -> (Conn, Conn) {
        let open = async |url: String| {
            let connected = connect(&format!("{url}?client_found_rows={}", manner.counts_found_rows)).await;
            connected.unwrap_or_else(|error| panic!("cannot connect: {error}\n{}", self.cluster.proxy_log()))
        };
        join(open(self.cluster.url()), open(store.reference_url())).await
    }

    /// Goes through the proxy, whose catalog must hear of it.
    async fn drop_scratch_tables(&self, case: &Case, store: &Store) {
        for (name, _) in sample::SCRATCH_TABLES.iter().filter(|(name, _)| case.mentions(name)) {
            for mut connection in [self.cluster.client().await, store.reference().await] {
                let dropped = connection.query_drop(format!("DROP TABLE IF EXISTS {name}")).await;
                dropped.unwrap_or_else(|error| panic!("{}: cannot drop {name}: {error}", case.origin));
            }
        }
    }

    async fn run<'a>(&self, manner: Manner, case: &'a Case, store: &Store) -> Run<'a> {
        let (mut proxied, mut reference) = self.connect(manner, store).await;
        let mut run = Run { verdict: Verdict::Same, agreed: Vec::new() };
        for statement in &case.statements {
            run.verdict = match &statement.refusal {
                Some(refusal) => expect_refusal(manner.form, statement, refusal, &mut proxied).await,
                None => compare(manner.form, statement, &mut proxied, &mut reference).await,
            };
            if run.verdict != Verdict::Same {
                break;
            }
            run.agreed.extend(statement.refusal.is_none().then_some(statement));
        }
        // Either connection may be broken by now. Closing them here ends their transactions before the next case.
        let _ = join(proxied.disconnect(), reference.disconnect()).await;
        run
    }
}

/// Rows that differ afterwards make any answer wrong.
fn with_stored_rows(verdict: Verdict, difference: Option<String>, form: Form, case: &Case) -> Verdict {
    match (difference, verdict) {
        (Some(difference), Verdict::Same | Verdict::Refused(_)) => {
            Verdict::Wrong(Verdict::explain(form, &case.text(), &difference))
        }
        (_, verdict) => verdict,
    }
}

async fn compare(mut form: Form, statement: &Statement, proxied: &mut Conn, reference: &mut Conn) -> Verdict {
    let mut expected = Outcome::of(statement.on_reference(), form, reference).await;
    if expected.is_not_preparable() {
        form = Form::Text;
        expected = Outcome::of(statement.on_reference(), form, reference).await;
    }
    Verdict::of(form, statement, &Outcome::of(statement, form, proxied).await, &expected, Widths::All)
}

async fn expect_refusal(form: Form, statement: &Statement, refusal: &str, proxied: &mut Conn) -> Verdict {
    let mut got = Outcome::of(statement, form, proxied).await;
    if got.is_not_preparable() {
        got = Outcome::of(statement, Form::Text, proxied).await;
    }
    match got {
        Outcome::Failed(error) if error.message.contains(refusal) => Verdict::Same,
        got => {
            let difference = format!("got      {got}\nexpected a refusal that says \"{refusal}\"");
            Verdict::Wrong(Verdict::explain(form, &statement.text, &difference))
        }
    }
}
