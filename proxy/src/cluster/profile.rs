//! What Rhumb tells clients about itself, taken from a real server.

use std::collections::BTreeMap;
use std::sync::Arc;

use miette::{IntoDiagnostic, miette};
use mysql_async::Conn;
use rhumb_planner::{Dialect, Dictionary, Flavor};

use super::Group;
use crate::backend::Identity;
use crate::control::record::Heading;
use crate::control::select;

type Facts = (String, String, usize, u8, String, usize, u16, u16);

#[derive(Debug)]
pub struct Profile {
    pub identity: Identity,
    /// That of a new session.
    pub dialect: Dialect,
    pub sql_mode: String,
    pub isolation: String,
    pub most_warnings: usize,
    /// `auto_increment_increment` and `auto_increment_offset`.
    pub id_spacing: [u16; 2],
    pub largest_packet: usize,
    pub folds_case: bool,
    pub dictionary: Arc<Dictionary>,
    /// By number: the character set and the collation.
    pub collations: BTreeMap<u16, (String, String)>,
}

impl Profile {
    pub(super) async fn load(groups: &[Arc<Group>], reached: &mut [Option<(Conn, Heading)>]) -> miette::Result<Self> {
        let first = groups.iter().zip(reached).find_map(|(group, reached)| Some((group, &mut reached.as_mut()?.0)));
        let (group, conn) =
            first.ok_or_else(|| miette!("no primary can be reached; rhumb check --connect says why"))?;
        let identity = group
            .primary()
            .backend
            .identity()
            .await
            .map_err(|failure| miette!("{}", failure.error().map(ToString::to_string).unwrap_or_default()))?;
        let sql = "SELECT VERSION(), @@global.sql_mode, @@global.max_allowed_packet, @@lower_case_table_names,
            /*M! @@global.tx_isolation */ /*!80000 @@global.transaction_isolation */, @@global.max_error_count,
            @@global.auto_increment_increment, @@global.auto_increment_offset";
        let facts: Vec<Facts> = select(conn, sql).await.into_diagnostic()?;
        let (version, sql_mode, largest_packet, case, isolation, most_warnings, step, offset) =
            facts.into_iter().next().ok_or_else(|| miette!("the server gives no version"))?;
        let sql =
            "SELECT id, character_set_name, collation_name FROM information_schema.collations WHERE id IS NOT NULL";
        let collations: Vec<(u16, String, String)> = select(conn, sql).await.into_diagnostic()?;
        let flavor = if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql };
        let numbers = version.split(['.', '-']).take(3).map(|number| number.parse().unwrap_or(0_u8));
        let dialect =
            Dialect::new(flavor, numbers.fold(0, |high, low| high * 100 + u32::from(low))).with_sql_mode(&sql_mode);
        let collations = collations.into_iter().map(|(number, charset, name)| (number, (charset, name))).collect();
        Ok(Self {
            identity,
            dialect,
            sql_mode,
            isolation,
            most_warnings,
            id_spacing: [step, offset],
            largest_packet,
            folds_case: case != 0,
            dictionary: Arc::new(super::catalog::read_dictionary(conn).await.into_diagnostic()?),
            collations,
        })
    }
}
