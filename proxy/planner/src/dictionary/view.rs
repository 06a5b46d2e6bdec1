//! The SQL that stands for one table of `information_schema`.

use std::collections::BTreeMap;
use std::sync::Arc;

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::names::{self, Portion};
use super::{Dictionary, EMPTY, Fetch, OF_SCHEMAS, text};
use crate::text::{Piece, Template};
use crate::{Catalog, Column, ColumnType, quote_name, refusal};

/// The columns of TABLES that one shard cannot answer for, each with the way in which shards add up.
pub(crate) const TOTALS: [(&str, &str); 6] = [
    ("TABLE_ROWS", "SUM"),
    ("DATA_LENGTH", "SUM"),
    ("INDEX_LENGTH", "SUM"),
    ("DATA_FREE", "SUM"),
    ("AUTO_INCREMENT", "MAX"),
    ("UPDATE_TIME", "MAX"),
];
const TABLE_COLUMNS: [&str; 3] = ["TABLE_NAME", "EVENT_OBJECT_TABLE", "REFERENCED_TABLE_NAME"];

#[derive(Debug)]
pub(crate) struct View {
    table: String,
    pub columns: Vec<Column>,
    /// The databases that it shows.
    databases: Vec<Arc<Catalog>>,
    /// The group that runs the statement.
    group: String,
    /// It takes this filling for the rows of other groups, and the next for their totals.
    filling: usize,
    has_totals: bool,
}

impl View {
    /// `number` tells it from the statement's other views.
    pub fn new(table: &str, home: &Catalog, databases: &[Arc<Catalog>], number: usize) -> Result<Self, SqlError> {
        let table = table.to_ascii_uppercase();
        let Some(columns) = home.dictionary.0.get(&table) else {
            let mend = "; Rhumb's manual lists those that it serves";
            let mend = if Dictionary::served().any(|served| served == table) { "" } else { mend };
            let message = format!("Unknown table '{table}' in information_schema{mend}");
            return Err(SqlError::new(1109, b"42S02", message));
        };
        if number >= 256 {
            return Err(refusal::because("the statement names information_schema over 256 times", "split it"));
        }
        let (columns, databases, group) = (columns.clone(), databases.to_vec(), home.rules.group(0).to_owned());
        Ok(Self { table, columns, databases, group, filling: number * 2, has_totals: false })
    }

    /// Adding up asks every shard, so it is done only where a statement may look at the result.
    pub fn with_totals(self, is_wanted: impl FnOnce() -> bool) -> Self {
        Self { has_totals: self.table == "TABLES" && is_wanted(), ..self }
    }

    /// The column that says which schema a row is about.
    pub fn schema_column(&self) -> Option<&str> {
        let mut schemas = self.names().filter(|name| is_schema(name));
        schemas.next().filter(|_| OF_SCHEMAS.contains(&self.table.as_str()))
    }

    pub fn table_column(&self) -> Option<&str> {
        TABLE_COLUMNS.into_iter().find(|wanted| self.names().any(|name| name == *wanted))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// A table for a FROM clause, without its alias.
    pub fn source(&self) -> Template {
        let table = &self.table;
        if EMPTY.contains(&table.as_str()) {
            return format!(" (SELECT * FROM information_schema.{table} WHERE FALSE) ").as_str().into();
        } else if table.ends_with("_VARIABLES") || table.ends_with("_STATUS") {
            // The limit keeps a server from testing the client's conditions on hidden rows.
            let shown = format!("VARIABLE_NAME NOT REGEXP {} LIMIT {}", crate::build::hidden_pattern(), u64::MAX);
            return format!(" (SELECT * FROM information_schema.{table} WHERE {shown}) ").as_str().into();
        } else if self.schema_column().is_none() {
            return format!(" information_schema.{table} ").as_str().into();
        }
        let mut rows = self.select_shown(&self.first_shards().remove(self.group.as_str()).unwrap_or_default());
        if table == "SCHEMATA" {
            // Connector/J asks it for the collation of all these tables.
            rows += " OR SCHEMA_NAME = 'information_schema'";
        }
        let rows = if self.first_shards().len() > 1 {
            // The limit keeps a server from testing conditions on the literals, which lack the columns' collations.
            let (head, tail) = (format!(" (SELECT * FROM ({rows}"), format!(") everywhere LIMIT {}) ", u64::MAX));
            Template::from([head.as_str().into(), Piece::Fetched(self.filling), tail.as_str().into()])
        } else if self.databases.iter().any(|catalog| catalog.rules.renames_tables()) {
            // MariaDB would test a condition on a table's logical name before it has filled the columns that give it.
            format!(" ({rows} LIMIT {}) ", u64::MAX).as_str().into()
        } else {
            format!(" ({rows}) ").as_str().into()
        };
        if self.has_totals { self.totalled(&rows) } else { rows }
    }

    /// `filters` are conditions on the schema and table columns of the table called `alias`. Other rows do not matter.
    pub fn fetches(&self, alias: &Template, filters: &[Template]) -> Vec<Fetch> {
        let fetch = |group: &str, cells: Vec<String>, rows: &str, rest: &str, filling| {
            let row = format!("CONCAT(' UNION ALL SELECT ', CONCAT_WS(',', {}))", cells.join(", "));
            let mut query = Template::from(format!("SELECT {row} FROM ({rows}) ").as_str());
            query.append(alias).push(" WHERE TRUE");
            for filter in filters {
                query.push(" AND (").append(filter).push(")");
            }
            query.push(format!(" {rest} LIMIT {}", u64::MAX).as_str());
            Fetch { group: group.to_owned(), query, filling }
        };
        let mut fetches = Vec::new();
        let others = self.first_shards().into_iter().filter(|(group, _)| *group != self.group);
        for (group, portions) in others.filter(|_| self.schema_column().is_some()) {
            let cells = self.columns.iter().map(|column| literal(column, &quote_name(&column.name))).collect();
            fetches.push(fetch(group, cells, &self.select_shown(&portions), "", self.filling));
        }
        for catalog in self.databases.iter().filter(|_| self.has_totals) {
            let spread = catalog.rules.tables().filter(|(_, rule)| **rule != TableRule::Broadcast);
            let spread: Vec<_> = spread.map(|(name, _)| text(&name.to_lowercase())).collect();
            for (group, shards) in catalog.rules.placement().into_iter().filter(|_| !spread.is_empty()) {
                let rows = self.select(&[Portion { catalog, shards: &shards.iter().collect::<Vec<_>>() }], "TRUE");
                let rest =
                    format!("AND LOWER(TABLE_NAME) IN ({}) GROUP BY TABLE_SCHEMA, TABLE_NAME", spread.join(", "));
                let cells = self.totals().map(|(column, total)| literal(column, &total)).collect();
                fetches.push(fetch(group, cells, &rows, &rest, self.filling + 1));
            }
        }
        fetches
    }

    /// By group.
    fn first_shards(&self) -> BTreeMap<&str, Vec<Portion<'_>>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for catalog in &self.databases {
            groups.entry(catalog.rules.group(0)).or_default().push(Portion { catalog, shards: &[0] });
        }
        groups
    }

    /// The rows about `portions`, which are on one server, that meet a condition on the server's own names.
    fn select(&self, portions: &[Portion], condition: &str) -> String {
        let schema = self.schema_column().unwrap_or_default();
        let item = |name: &str| {
            let column = quote_name(name);
            let value = match name {
                _ if is_schema(name) => names::logical_schema(portions, &column),
                _ if TABLE_COLUMNS.contains(&name) => names::logical_table(portions, schema, &column),
                "CONSTRAINT_NAME" | "INDEX_NAME" => names::logical_constraint(portions, schema, &column),
                "VIEW_DEFINITION" => names::logical_sql(portions, &column),
                _ => column.clone(),
            };
            if value == column { column } else { format!("{value} AS {column}") }
        };
        let (items, table) = (self.names().map(item).collect::<Vec<_>>().join(", "), &self.table);
        let is_among = names::is_among(portions, schema);
        format!("SELECT {items} FROM information_schema.{table} WHERE {is_among} AND {condition}")
    }

    /// The rows that stand for the databases whose shard 0 is among `portions`.
    fn select_shown(&self, portions: &[Portion]) -> String {
        let of_check = (self.table == "CHECK_CONSTRAINTS").then(|| names::table_of_check("CONSTRAINT_NAME"));
        let table = self.table_column().or(of_check.as_deref());
        let is_shown = self.schema_column().zip(table).map(|(schema, table)| names::is_shown(portions, schema, table));
        self.select(portions, is_shown.as_deref().unwrap_or("TRUE"))
    }

    /// A table's two names and its totals, each with its expression under GROUP BY.
    fn totals(&self) -> impl Iterator<Item = (&Column, String)> {
        self.columns.iter().filter_map(|column| {
            let name = quote_name(&column.name);
            let total = match TOTALS.iter().find(|(total, _)| *total == column.name) {
                Some((_, function)) if column.kind.is_integer() => format!("CAST({function}({name}) AS UNSIGNED)"),
                Some((_, function)) => format!("{function}({name})"),
                None if ["TABLE_SCHEMA", "TABLE_NAME"].contains(&column.name.as_str()) => name,
                None => return None,
            };
            Some((column, total))
        })
    }

    fn totalled(&self, rows: &Template) -> Template {
        let item = |name: &str| match quote_name(name) {
            column if TOTALS.iter().any(|(total, _)| *total == name) => {
                format!("COALESCE(totals.{column}, own.{column}) AS {column}")
            }
            column => format!("own.{column}"),
        };
        let items: Vec<_> = self.names().map(item).collect();
        let columns: Vec<_> = self.totals().map(|(column, _)| quote_name(&column.name)).collect();
        let totals: Vec<_> =
            self.totals().zip(&columns).map(|((_, total), name)| format!("{total} AS {name}")).collect();
        let (items, columns, totals) = (items.join(", "), columns.join(", "), totals.join(", "));
        let mut source = Template::from(format!(" (SELECT {items} FROM").as_str());
        source.append(rows).push(format!("own LEFT JOIN (SELECT {totals} FROM ").as_str());
        source.push(format!("(SELECT {columns} FROM information_schema.TABLES WHERE FALSE").as_str());
        source.push(Piece::Fetched(self.filling + 1)).push(") parts GROUP BY TABLE_SCHEMA, TABLE_NAME) totals ");
        source.push("ON totals.TABLE_SCHEMA = own.TABLE_SCHEMA AND totals.TABLE_NAME = own.TABLE_NAME) ");
        source
    }
}

fn is_schema(column: &str) -> bool {
    column.ends_with("_SCHEMA") || column == "SCHEMA_NAME"
}

/// An expression whose value is the SQL for that of `value`, in ASCII and with the column's type.
fn literal(column: &Column, value: &str) -> String {
    let (before, value, after) = match column.kind {
        ColumnType::Integer { min: 0, .. } => ("'CAST('", value.to_owned(), "' AS UNSIGNED)'"),
        ColumnType::Integer { .. } => ("''", value.to_owned(), "''"),
        ColumnType::Date | ColumnType::Timestamp => ("'CAST('''", value.to_owned(), "''' AS DATETIME)'"),
        _ => ("'_utf8mb4 x'''", format!("HEX(CONVERT({value} USING utf8mb4))"), "''''"),
    };
    format!("IFNULL(CONCAT({before}, {value}, {after}), 'NULL')")
}
