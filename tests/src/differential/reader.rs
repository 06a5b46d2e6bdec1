//! Judges long runs of reads, for which new connections and both forms of each statement would cost too much.

use futures_util::future::join;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::case::Statement;
use super::outcome::{Form, Outcome, Widths};
use super::{Differential, Verdict};

/// A connection to the proxy and one to the reference. No case may write while it is in use.
pub struct Reader<'a> {
    differential: &'a Differential,
    proxied: Conn,
    reference: Conn,
}

impl<'a> Reader<'a> {
    pub async fn connect(differential: &'a Differential) -> Self {
        let (proxied, reference) = join(differential.cluster.client(), differential.reference()).await;
        Self { differential, proxied, reference }
    }

    /// Judges one statement in one form. The error tells why the reference gave no answer to compare with.
    pub async fn judge(&mut self, sql: &str, form: Form) -> Result<Verdict, String> {
        let statement = Statement::parse(sql);
        let (got, expected) =
            join(run_once(&statement, form, &mut self.proxied), run_once(&statement, form, &mut self.reference)).await;
        if [&got, &expected].iter().any(|outcome| matches!(outcome, Outcome::Lost(_))) {
            *self = Self::connect(self.differential).await;
        }
        match expected {
            Outcome::Answered(_) => Ok(Verdict::of(form, &statement, &got, &expected, Widths::OfStoredColumns)),
            _ => Err(Verdict::explain(form, sql, &format!("the reference gave {expected}"))),
        }
    }
}

async fn run_once(statement: &Statement, form: Form, connection: &mut Conn) -> Outcome {
    let outcome = Outcome::of(statement, form, connection).await;
    if form == Form::Text || matches!(outcome, Outcome::Lost(_)) {
        return outcome;
    }
    // The driver has the statement in its cache, unless preparing it was what failed.
    let Ok(prepared) = connection.prep(statement.prepared.as_str()).await else { return outcome };
    connection.close(prepared).await.map_or_else(|error| Outcome::Lost(error.to_string()), |()| outcome)
}
