//! The SQL that stands for one table of `information_schema`.

use std::collections::BTreeMap;
use std::sync::Arc;

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::names::{self, Part};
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
        } else if self.schema_column().is_none() {
            return format!(" information_schema.{table} ").as_str().into();
        }
        let rows = self.select(&self.first_shards().remove(self.group.as_str()).unwrap_or_default());
        let rows = Template::from([format!(" ({rows}").as_str().into(), Piece::Fetched(self.filling), ") ".into()]);
        if self.has_totals { self.totalled(&rows) } else { rows }
    }

    /// `filters` are conditions on the schema and table columns of the table called `alias`. Other rows do not matter.
    pub fn fetches(&self, alias: &Template, filters: &[Template]) -> Vec<Fetch> {
        let fetch = |group: &str, cells: Vec<String>, rows: &str, grouping: &str, filling| {
            let head =
                format!("SELECT CONCAT(' UNION ALL SELECT ', CONCAT_WS(',', {})) FROM ({rows}) ", cells.join(", "));
            let mut query = Template::from(head.as_str());
            query.append(alias).push(" WHERE TRUE");
            for filter in filters {
                query.push(" AND (").append(filter).push(")");
            }
            query.push(format!(" {grouping} LIMIT {}", u64::MAX).as_str());
            Fetch { group: group.to_owned(), query, filling }
        };
        let mut fetches = Vec::new();
        let others = self.first_shards().into_iter().filter(|(group, _)| *group != self.group);
        for (group, parts) in others.filter(|_| self.schema_column().is_some()) {
            let cells = self.columns.iter().map(|column| literal(column, &quote_name(&column.name))).collect();
            fetches.push(fetch(group, cells, &self.select(&parts), "", self.filling));
        }
        for catalog in self.databases.iter().filter(|_| self.has_totals) {
            let spread = catalog.rules.tables().filter(|(_, rule)| **rule != TableRule::Broadcast);
            let spread: Vec<_> = spread.map(|(name, _)| text(&name.to_lowercase())).collect();
            for (group, shards) in catalog.rules.placement().into_iter().filter(|_| !spread.is_empty()) {
                let rows = self.select(&[Part { catalog, shards: &shards.iter().collect::<Vec<_>>() }]);
                let rows = format!("{rows} AND LOWER(TABLE_NAME) IN ({})", spread.join(", "));
                let cells = self.totals().map(|(column, total)| literal(column, &total)).collect();
                fetches.push(fetch(group, cells, &rows, "GROUP BY TABLE_SCHEMA, TABLE_NAME", self.filling + 1));
            }
        }
        fetches
    }

    /// By group.
    fn first_shards(&self) -> BTreeMap<&str, Vec<Part<'_>>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for catalog in &self.databases {
            groups.entry(catalog.rules.group(0)).or_default().push(Part { catalog, shards: &[0] });
        }
        groups
    }

    /// The rows about `parts`, which are on one server. It ends in a condition that more may be added to.
    fn select(&self, parts: &[Part]) -> String {
        let item = |name: &str| match quote_name(name) {
            column if is_schema(name) => format!("{} AS {column}", names::logical_schema(parts, &column)),
            column if name == "VIEW_DEFINITION" => format!("{} AS {column}", names::logical_sql(parts, &column)),
            column => column,
        };
        let schemas = self.schema_column().map(|schema| names::is_among(parts, schema));
        let conditions: Vec<_> = schemas.into_iter().chain(self.table_column().map(names::is_shown)).collect();
        let items: Vec<_> = self.names().map(item).collect();
        format!("SELECT {} FROM information_schema.{} WHERE {}", items.join(", "), self.table, conditions.join(" AND "))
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
