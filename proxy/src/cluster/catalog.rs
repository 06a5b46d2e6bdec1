//! Reads a database's tables from its shard 0.

use std::collections::BTreeSet;

use miette::{IntoDiagnostic, miette};
use mysql_async::Conn;
use rhumb_planner::{Catalog, Column, ColumnType, Dictionary, Filled, Table, UniqueKey, quote_string};
use rhumb_rules::Database;

use super::{Profile, programs};
use crate::control::{ControlError, select};

const INERT: &str = "('RESTRICT', 'NO ACTION')";

type ColumnRow = (String, String, String, Option<String>, String, Option<String>, String, String);

/// `conns` has each group's primary, if it is up. For one that is down, what is `known` stands.
pub async fn read(
    name: &str,
    rules: &Database,
    placement: &[usize],
    conns: &mut [Option<Conn>],
    profile: &Profile,
    known: Option<&Catalog>,
) -> miette::Result<Catalog> {
    let mut catalog = Catalog {
        name: name.to_owned(),
        rules: rules.clone(),
        tables: Default::default(),
        strays: BTreeSet::new(),
        folds_case: profile.folds_case,
        dictionary: profile.dictionary.clone(),
        options: Default::default(),
        functions: BTreeSet::new(),
        charset: String::new(),
    };
    let Some(conn) = &mut conns[placement[0]] else {
        let known = known.ok_or_else(|| {
            miette!("group {} holds the table definitions of {name}, and cannot be reached", rules.group(0))
        })?;
        return Ok(Catalog { rules: catalog.rules, ..known.clone() });
    };
    let schema = quote_string(rules.schema(0).as_bytes());
    let sql = format!(
        "SELECT table_name, column_name, column_type, collation_name, is_nullable, column_default, extra, column_key
         FROM information_schema.columns WHERE table_schema = {schema} ORDER BY ordinal_position LIMIT {}",
        u64::MAX
    );
    for (table, name, declared, collation, nullable, default, extra, key) in
        select::<ColumnRow>(conn, &sql).await.into_diagnostic()?
    {
        let Some(table) = catalog.described_by(&table) else { continue };
        let extra = extra.to_ascii_lowercase();
        let filled = filled(&extra, &default.as_deref().unwrap_or_default().to_ascii_lowercase());
        let computed_default = default.filter(|default| is_expression(default)).map(|default| {
            let collate = collation.as_ref().map(|name| format!("COLLATE {name}")).unwrap_or_default();
            format!("{declared} {collate} {} DEFAULT ({default})", if nullable == "YES" { "NULL" } else { "NOT NULL" })
        });
        let (kind, is_nullable, is_invisible) =
            (ColumnType::parse(&declared), nullable == "YES", extra.contains("invisible"));
        let column = Column {
            name,
            kind,
            collation,
            is_nullable,
            is_invisible,
            is_in_primary_key: key == "PRI",
            is_indexed: !key.is_empty(),
            filled,
            computed_default,
        };
        catalog.tables.entry(table).or_default().columns.push(column);
    }
    read_unique_keys(conn, &schema, &mut catalog).await.into_diagnostic()?;
    read_parents(conn, &schema, &mut catalog).await.into_diagnostic()?;
    programs::read(conn, &schema, &mut catalog).await.into_diagnostic()?;
    let sql =
        format!("SELECT default_character_set_name FROM information_schema.schemata WHERE schema_name = {schema}");
    catalog.charset = select(conn, &sql).await.into_diagnostic()?.pop().unwrap_or_default();
    let unruled: Vec<&String> = catalog.tables.keys().filter(|table| rules.table(table).is_none()).collect();
    let mut strays = BTreeSet::new();
    for (group, conn) in conns.iter_mut().enumerate().filter(|_| !unruled.is_empty()) {
        let schemas: Vec<_> = (1..rules.shards())
            .filter(|&shard| placement[shard as usize] == group)
            .map(|shard| rules.schema(shard))
            .collect();
        match conn {
            _ if schemas.is_empty() => {}
            Some(conn) => {
                strays.extend(tables_among(conn, &schemas, &unruled).await?.iter().map(|table| catalog.fold(table)))
            }
            None => strays.extend(known.iter().flat_map(|known| known.strays.clone())),
        }
    }
    Ok(Catalog { strays, ..catalog })
}

pub async fn read_dictionary(conn: &mut Conn) -> Result<Dictionary, ControlError> {
    let sql = format!(
        "SELECT UPPER(table_name), column_name, column_type FROM information_schema.columns
         WHERE table_schema = 'information_schema' AND table_name IN ('{}') ORDER BY ordinal_position LIMIT {}",
        Dictionary::served().collect::<Vec<_>>().join("', '"),
        u64::MAX
    );
    let mut dictionary = Dictionary::default();
    for (table, name, declared) in select::<(String, String, String)>(conn, &sql).await? {
        dictionary.0.entry(table).or_default().push(Column::new(
            name,
            ColumnType::parse(&declared),
            None,
            Filled::Never,
        ));
    }
    Ok(dictionary)
}

async fn read_unique_keys(conn: &mut Conn, schema: &str, catalog: &mut Catalog) -> Result<(), ControlError> {
    let sql = format!(
        "SELECT table_name, index_name, IF(sub_part IS NULL, column_name, NULL) FROM information_schema.statistics
         WHERE table_schema = {schema} AND non_unique = 0 ORDER BY table_name, index_name, seq_in_index LIMIT {}",
        u64::MAX
    );
    for (table, name, column) in select::<(String, String, Option<String>)>(conn, &sql).await? {
        let Some(table) = catalog.described_by(&table) else { continue };
        let Some(keys) = catalog.tables.get_mut(&table).map(|table| &mut table.unique_keys) else { continue };
        match keys.iter_mut().find(|key| key.name == name) {
            Some(key) => key.columns.extend(column),
            None => keys.push(UniqueKey { name, columns: column.into_iter().collect() }),
        }
    }
    Ok(())
}

async fn read_parents(conn: &mut Conn, schema: &str, catalog: &mut Catalog) -> Result<(), ControlError> {
    let sql = format!(
        "SELECT referenced_table_name, NOT (update_rule IN {INERT} AND delete_rule IN {INERT})
         FROM information_schema.referential_constraints WHERE constraint_schema = {schema} LIMIT {}",
        u64::MAX
    );
    for (table, cascades) in select::<(String, bool)>(conn, &sql).await? {
        if let Some(table) = owner_of(catalog, &table) {
            table.is_parent = true;
            table.cascades |= cascades;
        }
    }
    Ok(())
}

/// The table that a physical one of shard 0 belongs to.
pub(super) fn owner_of<'c>(catalog: &'c mut Catalog, physical: &str) -> Option<&'c mut Table> {
    let name = catalog.fold(catalog.rules.logical(0, physical)?.0);
    catalog.tables.get_mut(&name)
}

fn is_expression(default: &str) -> bool {
    !default.starts_with('\'')
        && default.contains(['(', '`'])
        && default.to_ascii_lowercase().strip_prefix("current_timestamp(").is_none_or(|rest| rest.len() > 2)
}

async fn tables_among(conn: &mut Conn, schemas: &[&str], tables: &[&String]) -> miette::Result<Vec<String>> {
    let text = |name: &str| format!("_utf8mb4 {}", quote_string(name.as_bytes()));
    let sql = format!(
        "SELECT table_name FROM information_schema.tables WHERE table_schema IN ({}) AND table_name IN ({})",
        schemas.iter().map(|schema| text(schema)).collect::<Vec<_>>().join(","),
        tables.iter().map(|table| text(table)).collect::<Vec<_>>().join(","),
    );
    select(conn, &sql).await.into_diagnostic()
}

fn filled(extra: &str, default: &str) -> Filled {
    let calls = |names: &[&str]| !default.starts_with('\'') && names.iter().any(|name| default.contains(name));
    if extra.contains("auto_increment") {
        Filled::AutoIncrement
    } else if extra.contains("virtual") || extra.contains("stored") {
        Filled::Generated
    } else if calls(&["uuid(", "uuid_", "rand(", "random_bytes(", "sys_guid(", "sysdate(", "connection_id(", "@@"]) {
        Filled::Randomly
    } else if extra.contains("on update") || calls(&["timestamp", "now(", "curdate(", "curtime(", "utc_"]) {
        Filled::Clock
    } else {
        Filled::Never
    }
}
