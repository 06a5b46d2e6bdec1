//! Each shard's copy of each table, as `information_schema` describes it.

use std::collections::BTreeMap;

use mysql_async::Conn;
use mysql_async::prelude::{FromRow, Queryable};
use rhumb_planner::{Column, ColumnType, Filled, ForeignKey, Table, UniqueKey, quote_name, quote_string};
use rhumb_rules::{Database, Part, is_reserved_table};

use crate::control::primaries::Primary;
use crate::control::{ControlError, select};

pub type Copies = BTreeMap<Part, Copy>;
/// By logical name.
pub type Tables = BTreeMap<String, Copies>;

#[derive(Default)]
pub struct Copy {
    /// With its schema, as SQL.
    pub path: String,
    pub engine: String,
    /// The server's estimate, until they have been counted.
    pub rows: u64,
    /// The highest that its AUTO_INCREMENT column has reached.
    pub last_id: u64,
    pub table: Table,
    pub foreign_keys: BTreeMap<String, ForeignKey>,
    /// Such as `column price`, each with its definition.
    pub parts: BTreeMap<String, String>,
}

type Text = Option<String>;

/// The copies on one group, among the first `shards`.
pub async fn read(
    Primary { group, conn, .. }: &mut Primary,
    database: &Database,
    shards: u32,
) -> Result<Tables, ControlError> {
    conn.query_drop("/*!80000 SET information_schema_stats_expiry = 0 */ /*M! DO 0 */").await?;
    let mut tables = Tables::new();
    for shard in (0..shards).filter(|&shard| database.group(shard) == group) {
        let mut reader = Reader { conn, schema: database.schema(shard), copies: BTreeMap::new() };
        reader.read_tables().await?;
        reader.read_columns().await?;
        reader.read_indexes().await?;
        reader.read_foreign_keys().await?;
        reader.read_last_ids().await;
        for (physical, mut copy) in reader.copies {
            let Some((name, table)) = database.logical(shard, &physical) else { continue };
            for key in copy.foreign_keys.values_mut() {
                key.parent = database.owner_of(&key.parent).map_or(&*key.parent, |owner| owner.logical()).to_owned();
            }
            tables.entry(name.to_owned()).or_default().insert(Part { shard, table }, copy);
        }
    }
    Ok(tables)
}

struct Reader<'a> {
    conn: &'a mut Conn,
    schema: &'a str,
    copies: BTreeMap<String, Copy>,
}

impl Reader<'_> {
    /// `$schema` in `sql` stands for the schema's name.
    async fn select<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, ControlError> {
        let sql = sql.replace("$schema", &quote_string(self.schema.as_bytes()));
        select(self.conn, &format!("{sql} LIMIT {}", u64::MAX)).await
    }

    async fn read_tables(&mut self) -> Result<(), ControlError> {
        let sql = "SELECT table_name, IFNULL(engine, 'no engine'), IFNULL(table_rows, 0), IFNULL(auto_increment, 1)
            FROM information_schema.tables WHERE table_schema = $schema AND table_type NOT LIKE '%VIEW'";
        for (name, engine, rows, next_id) in self.select::<(String, String, u64, u64)>(sql).await? {
            let path = format!("{}.{}", quote_name(self.schema), quote_name(&name));
            let copy = Copy { path, engine, rows, last_id: next_id.saturating_sub(1), ..Copy::default() };
            self.copies.extend((!is_reserved_table(&name)).then_some((name, copy)));
        }
        Ok(())
    }

    async fn read_columns(&mut self) -> Result<(), ControlError> {
        let sql = "SELECT table_name, column_name, column_type, collation_name, is_nullable = 'YES',
                CAST(column_default AS BINARY), extra, generation_expression
            FROM information_schema.columns WHERE table_schema = $schema ORDER BY ordinal_position";
        type Row = (String, String, String, Text, bool, Option<Vec<u8>>, String, Text);
        for (table, name, declared, collation, is_nullable, default, extra, formula) in self.select::<Row>(sql).await? {
            let Some(copy) = self.copies.get_mut(&table) else { continue };
            let default = default.map(|default| format!("DEFAULT {}", String::from_utf8_lossy(&default)));
            let nulls = if is_nullable { "" } else { "NOT NULL" };
            let [collated, default, formula] =
                [&collation, &default, &formula].map(|text| text.as_deref().unwrap_or(""));
            let words =
                [&declared, collated, nulls, default, &extra, formula].into_iter().filter(|word| !word.is_empty());
            copy.parts.insert(format!("column {name}"), words.collect::<Vec<_>>().join(" "));
            let filled = if extra.contains("auto_increment") { Filled::AutoIncrement } else { Filled::Never };
            copy.table.columns.push(Column::new(name, ColumnType::parse(&declared), collation, filled));
        }
        Ok(())
    }

    async fn read_indexes(&mut self) -> Result<(), ControlError> {
        let sql = "SELECT table_name, index_name, non_unique = 0, column_name, sub_part, collation <=> 'D', index_type
            FROM information_schema.statistics WHERE table_schema = $schema ORDER BY table_name, index_name, seq_in_index";
        type Row = (String, String, bool, Text, Option<u64>, bool, String);
        for (table, name, is_unique, column, prefix, descends, kind) in self.select::<Row>(sql).await? {
            let Some(Copy { parts, table, .. }) = self.copies.get_mut(&table) else { continue };
            let part = column.as_deref().unwrap_or("an expression").to_owned()
                + &prefix.map(|length| format!("({length})")).unwrap_or_default()
                + if descends { " DESC" } else { "" };
            parts
                .entry(format!("index {name}"))
                .and_modify(|definition| *definition += &format!(", {part}"))
                .or_insert_with(|| format!("{} on {part}", if is_unique { "UNIQUE" } else { &kind }));
            let whole = column.filter(|_| prefix.is_none());
            match table.unique_keys.iter_mut().find(|key| key.name == name) {
                Some(key) => key.columns.extend(whole),
                None => table.unique_keys.extend(is_unique.then(|| UniqueKey { name, columns: Vec::from_iter(whole) })),
            }
        }
        Ok(())
    }

    async fn read_foreign_keys(&mut self) -> Result<(), ControlError> {
        let sql = "SELECT table_name, constraint_name, update_rule = 'CASCADE', update_rule LIKE 'SET%' OR delete_rule LIKE 'SET%'
            FROM information_schema.referential_constraints WHERE constraint_schema = $schema";
        for (table, name, follows_parent, resets_child) in self.select::<(String, String, bool, bool)>(sql).await? {
            let Some(copy) = self.copies.get_mut(&table) else { continue };
            copy.foreign_keys.insert(name, ForeignKey { follows_parent, resets_child, ..ForeignKey::default() });
        }
        // A parent in another schema keeps that in its name, and so matches no rule.
        let sql = "SELECT table_name, constraint_name, column_name, referenced_column_name,
                CONCAT_WS('.', NULLIF(referenced_table_schema, table_schema), referenced_table_name)
            FROM information_schema.key_column_usage WHERE table_schema = $schema AND referenced_table_name IS NOT NULL
            ORDER BY ordinal_position";
        for (table, name, column, parent_column, parent) in self.select::<(String, String, _, _, _)>(sql).await? {
            let Some(key) = self.copies.get_mut(&table).and_then(|copy| copy.foreign_keys.get_mut(&name)) else {
                continue;
            };
            key.columns.push(column);
            key.parent_columns.push(parent_column);
            key.parent = parent;
        }
        Ok(())
    }

    /// MySQL's counter is out of date for a table that it has not opened. Where this fails, the counter stands.
    async fn read_last_ids(&mut self) {
        for copy in self.copies.values_mut() {
            let Some(id) = copy.table.columns.iter().find(|column| column.filled == Filled::AutoIncrement) else {
                continue;
            };
            let highest = select(self.conn, &format!("SELECT MAX({}) FROM {}", quote_name(&id.name), copy.path)).await;
            copy.last_id = highest.into_iter().flatten().fold(copy.last_id, u64::max);
        }
    }
}
