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
//! | `{7}` `{1.5}` `{NULL}` `{'x'}` `{x'00'}` `{TIMESTAMP '2026-01-02 03:04:05'}` | A literal in text form, and a bound `?` in prepared form. |
//!
//! A case runs twice, in text and in prepared form, each time on the untouched [`sample`] rows. It must undo its own
//! DDL, except on the [`sample::SCRATCH_TABLES`].
//! Rows are compared in order if the statement has an outer ORDER BY, which must then leave no ties.

mod case;
mod outcome;
mod reader;
pub mod sample;
mod store;
mod verdict;

use futures_util::future::join;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::Sandbox;
use tokio::sync::RwLock;

pub use self::case::Case;
use self::case::Statement;
pub use self::outcome::Form;
use self::outcome::{Outcome, Widths};
pub use self::reader::Reader;
use self::store::Store;
pub use self::verdict::{Report, Verdict};
use crate::{Cluster, ClusterBuilder};

/// A cluster that holds the sample database, and its reference.
pub struct Differential {
    cluster: Cluster,
    /// A case that writes has the rows to itself.
    store: RwLock<Store>,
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
        let cluster = adjust(Cluster::builder(&sample::rules())).without_proxy().start();
        let (cluster, reference) = join(cluster, Sandbox::builder(&["reference"]).start()).await;
        let store = Store::load(&cluster, reference.expect("a reference server"), seed).await;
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

    /// The worse of the two forms' verdicts.
    async fn judge_case(&self, case: &Case) -> Verdict {
        self.judge_in(Form::Text, case).await.max(self.judge_in(Form::Prepared, case).await)
    }

    async fn judge_in(&self, form: Form, case: &Case) -> Verdict {
        if !case.may_write() {
            return self.run(form, case, &*self.store.read().await).await.verdict;
        }
        let store = self.store.write().await;
        let Run { verdict, agreed } = self.run(form, case, &store).await;
        if let Verdict::Refused(_) = verdict {
            // A refusal must change nothing, but the reference has run the statement. Take it back to just before.
            store.reset_reference().await;
            let mut reference = store.reference().await;
            for statement in agreed {
                Outcome::of(statement, Form::Text, &mut reference).await;
            }
        }
        self.drop_scratch_tables(case, &store).await;
        match (store.check_and_restore(&self.cluster).await, verdict) {
            (Some(difference), Verdict::Same | Verdict::Refused(_)) => {
                let texts: Vec<_> = case.statements.iter().map(|statement| statement.text.as_str()).collect();
                Verdict::Wrong(Verdict::explain(form, &texts.join(" ;; "), &difference))
            }
            (_, verdict) => verdict,
        }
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

    async fn run<'a>(&self, form: Form, case: &'a Case, store: &Store) -> Run<'a> {
        let (mut proxied, mut reference) = join(self.cluster.client(), store.reference()).await;
        let mut run = Run { verdict: Verdict::Same, agreed: Vec::new() };
        for statement in &case.statements {
            run.verdict = match &statement.refusal {
                Some(refusal) => expect_refusal(form, statement, refusal, &mut proxied).await,
                None => compare(form, statement, &mut proxied, &mut reference).await,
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

async fn compare(mut form: Form, statement: &Statement, proxied: &mut Conn, reference: &mut Conn) -> Verdict {
    let mut expected = Outcome::of(statement, form, reference).await;
    if expected.is_not_preparable() {
        form = Form::Text;
        expected = Outcome::of(statement, form, reference).await;
    }
    Verdict::of(form, &statement.text, &Outcome::of(statement, form, proxied).await, &expected, Widths::All)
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
