//! Task types as strategies, and the two ways in: a request and a job.
//!
//! Both lock a task's row before they judge it, so however they race, it is finished and rewarded once.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::BoxFuture;
use rhumb_sdk::mysql_async::prelude::Queryable;
use rhumb_sdk::mysql_async::{self, Conn, TxOpts, Value};
use rhumb_sdk::{Breaker, HandlerError, Job, Scan, Transaction};

pub const REWARD: u32 = 5;
const IS_OPEN: &str = "status = 0 AND (expires_at IS NULL OR expires_at > NOW())";

/// Its id, user, code and target.
type Task = (u64, u64, String, u64);
type Answer<T> = Result<T, HandlerError>;

/// One type of task.
trait Strategy: Send + Sync {
    /// How far the user has come, or why that cannot be told now.
    fn progress<'a>(&'a self, session: &'a mut Session<'_>, user: u64) -> BoxFuture<'a, Answer<Result<u64, String>>>;
}

/// Counts the user's rows, which are on the task's own shard.
struct Counted(&'static str);

impl Strategy for Counted {
    fn progress<'a>(&'a self, session: &'a mut Session<'_>, user: u64) -> BoxFuture<'a, Answer<Result<u64, String>>> {
        Box::pin(async move { session.run(self.0, vec![user.into()]).await.map(Ok) })
    }
}

struct MemberGrade(Arc<Members>, Breaker);

impl Strategy for MemberGrade {
    fn progress<'a>(&'a self, _: &'a mut Session<'_>, user: u64) -> BoxFuture<'a, Answer<Result<u64, String>>> {
        Box::pin(async move { Ok(self.1.call(self.0.grade(user)).await.map_err(|error| error.to_string())) })
    }
}

pub struct Centre {
    strategies: HashMap<&'static str, Box<dyn Strategy>>,
}

impl Centre {
    pub fn new(members: Arc<Members>) -> Self {
        let counted = |sql| Box::new(Counted(sql)) as Box<dyn Strategy>;
        let strategies = HashMap::from([
            ("goods_exchanged", counted("SELECT COUNT(*) FROM orders WHERE user_id = ? AND status > 0")),
            ("page_viewed", counted("SELECT COUNT(*) FROM page_event WHERE user_id = ? AND kind = 'view'")),
            ("page_clicked", counted("SELECT COUNT(*) FROM page_event WHERE user_id = ? AND kind = 'click'")),
            ("member_grade", Box::new(MemberGrade(members, Breaker::new(5, Duration::from_secs(10))))),
        ]);
        Self { strategies }
    }

    /// What a request does. It returns how many tasks it has finished.
    pub async fn check_user(&self, connection: &mut Conn, user: u64) -> Answer<u32> {
        let mut transaction = connection.start_transaction(TxOpts::default()).await?;
        let open = format!(
            "SELECT id, user_id, task_code, target FROM task_record WHERE user_id = ? AND {IS_OPEN} FOR UPDATE"
        );
        let mut finished = 0;
        for task in transaction.exec::<Task, _, _>(open, (user,)).await? {
            finished += u32::from(self.judge(&mut Session::Request(&mut transaction), task).await? == Ok(true));
        }
        transaction.commit().await?;
        Ok(finished)
    }

    /// A task that cannot be judged stays open for the next sweep, and is recorded as skipped.
    pub fn sweep(self: Arc<Self>) -> Job {
        let open = Scan::table("task_record").columns(["id", "user_id", "task_code", "target"]).filter(IS_OPEN, ());
        Job::transactional("sweep_tasks", open, move |task: Task, transaction: Transaction| {
            let centre = self.clone();
            async move {
                if let Err(reason) = centre.judge(&mut Session::Job(&transaction), task).await? {
                    transaction.skip(reason);
                }
                Ok(())
            }
        })
    }

    /// Finishes and rewards a locked task if its target is reached.
    async fn judge(&self, session: &mut Session<'_>, (id, user, code, target): Task) -> Answer<Result<bool, String>> {
        let Some(strategy) = self.strategies.get(code.as_str()) else { return Ok(Err(format!("no task type {code}"))) };
        let is_reached = strategy.progress(session, user).await?.map(|progress| progress >= target);
        if is_reached == Ok(true) {
            session
                .run("UPDATE task_record SET status = 2 WHERE id = ? AND user_id = ?", vec![id.into(), user.into()])
                .await?;
            session
                .run("UPDATE users SET balance = balance + ? WHERE user_id = ?", vec![REWARD.into(), user.into()])
                .await?;
        }
        Ok(is_reached)
    }
}

/// The transaction of either way in.
enum Session<'a> {
    Job(&'a Transaction),
    Request(&'a mut dyn Statements),
}

trait Statements: Send {
    fn first<'a>(&'a mut self, sql: &'a str, values: Vec<Value>) -> BoxFuture<'a, mysql_async::Result<Option<u64>>>;
}

impl Statements for mysql_async::Transaction<'_> {
    fn first<'a>(&'a mut self, sql: &'a str, values: Vec<Value>) -> BoxFuture<'a, mysql_async::Result<Option<u64>>> {
        self.exec_first(sql, values)
    }
}

impl Session<'_> {
    /// The number that the statement selects, or 0.
    async fn run(&mut self, sql: &str, values: Vec<Value>) -> Answer<u64> {
        let number = match self {
            Self::Job(transaction) => transaction.query_first(sql, values).await?,
            Self::Request(transaction) => transaction.first(sql, values).await?,
        };
        Ok(number.unwrap_or(0))
    }
}

/// Stands in for the member service.
pub struct Members {
    is_down: bool,
    calls: AtomicU32,
}

impl Members {
    pub fn new(is_down: bool) -> Self {
        Self { is_down, calls: AtomicU32::new(0) }
    }

    pub fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }

    async fn grade(&self, user: u64) -> std::io::Result<u64> {
        self.calls.fetch_add(1, Relaxed);
        tokio::time::sleep(Duration::from_millis(2)).await;
        if self.is_down { Err(std::io::Error::other("the member service is down")) } else { Ok(user % 5) }
    }
}
