//! The same table behind the proxy and in a plain database.

use std::collections::BTreeMap;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Opts, OptsBuilder, Value};
use rhumb_tests::Cluster;

use crate::{creation, numbers, run};

/// What `LOAD DATA` is sent: an id, a user and a tag.
const FILE: &[u8] = b"\\N\t1\ta\n0\t2\tb\n\\N\t3\tc\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    Prepared,
}

/// How ids are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Ids {
    Equal,
    /// By the rows that have them, where a server leaves gaps as it pleases.
    OfSameRows,
}

pub struct Twins {
    /// The plain one first.
    conns: [Conn; 2],
    table: &'static str,
    form: Form,
}

#[derive(Debug, PartialEq)]
struct Answer {
    /// The affected rows and the id of the OK packet, or the error's number.
    reply: Result<(u64, String), u16>,
    last_insert_id: String,
    rows: Vec<String>,
}

impl Twins {
    pub async fn create(cluster: &Cluster, table: &'static str, form: Form, counts_found_rows: bool) -> Self {
        let open = async |url: String| {
            let options = OptsBuilder::from_opts(Opts::from_url(&url).unwrap()).prefer_socket(false);
            Conn::new(options.client_found_rows(counts_found_rows)).await.unwrap()
        };
        let mut conns = [open(cluster.primary("a").url()).await, open(cluster.url()).await];
        run(&mut conns[0], &format!("CREATE DATABASE plain_{table}")).await;
        run(&mut conns[0], &format!("USE plain_{table}")).await;
        for conn in &mut conns {
            run(conn, &creation(table)).await;
        }
        Self { conns, table, form }
    }

    /// Runs each case on an empty table. Its statements are separated by `;`, `$t` is the table, and `{x}` a value
    /// that is bound in the prepared form.
    pub async fn compare(&mut self, ids: Ids, cases: &[&str]) {
        for case in cases {
            for conn in &mut self.conns {
                run(conn, &format!("TRUNCATE {}", self.table)).await;
                assert!(conn.reset().await.unwrap());
            }
            for sql in case.replace("$t", self.table).split(';').map(str::trim) {
                let expected = self.answer(0, sql, ids).await;
                assert_eq!(self.answer(1, sql, ids).await, expected, "{sql}\nin {case}");
            }
        }
    }

    async fn answer(&mut self, side: usize, sql: &str, ids: Ids) -> Answer {
        let conn = &mut self.conns[side];
        offer_file(conn);
        let outcome = match self.form {
            Form::Prepared if sql.contains('{') => {
                let parts = sql.split(['{', '}']);
                let values: Vec<_> = parts.clone().skip(1).step_by(2).map(bound).collect();
                conn.exec_drop(parts.step_by(2).collect::<Vec<_>>().join("?"), values).await
            }
            _ => conn.query_drop(sql.replace(['{', '}'], "")).await,
        };
        let reply = match outcome {
            Ok(()) => Ok((conn.affected_rows(), conn.last_insert_id().unwrap_or(0))),
            Err(Error::Server(error)) => Err(error.code),
            Err(other) => panic!("{sql}: {other}"),
        };
        let last = numbers(conn, "SELECT LAST_INSERT_ID()").await[0];
        let listing = format!("SELECT id, CONCAT_WS(' ', user_id, tag), n FROM {} ORDER BY id", self.table);
        let rows: Vec<(i64, String, Option<i64>)> = conn.query(listing).await.unwrap_or_default();
        let owners: BTreeMap<_, _> = rows.iter().map(|(id, owner, _)| (*id as u64, owner)).collect();
        let name = |id: u64| match owners.get(&id) {
            _ if ids == Ids::Equal || id == 0 => id.to_string(),
            owner => format!("the id of {owner:?}"),
        };
        Answer {
            reply: reply.map(|(affected, id)| (affected, name(id))),
            last_insert_id: name(last),
            rows: rows.iter().map(|(id, owner, n)| format!("{}: {owner} {n:?}", name(*id as u64))).collect(),
        }
    }
}

pub fn offer_file(conn: &mut Conn) {
    conn.set_infile_handler(async { Ok(Box::pin(futures_util::stream::iter([Ok(FILE.into())])) as _) });
}

fn bound(literal: &str) -> Value {
    match literal {
        "NULL" => Value::NULL,
        _ => literal.parse().map_or_else(|_| literal.trim_matches('\'').into(), Value::Int),
    }
}
