//! Refuses a change of schema that would leave a table with a key that does not hold across shards.

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use crate::catalog::{Catalog, ColumnType, Filled, Table, UniqueKey, same_name};
use crate::constraints::Breach;
use crate::refusal;
use crate::syntax::Declarations;

/// `name` is the table's after the statement, and `former` the one before it, unless it is new.
pub(super) fn check(
    catalog: &Catalog,
    former: Option<&str>,
    name: &str,
    mut table: Table,
    declared: &Declarations,
) -> Result<(), SqlError> {
    let constraints = catalog.constraints();
    // An adopted key is no reason to refuse other changes.
    let adopted: Vec<_> =
        former.into_iter().flat_map(|former| constraints.unenforced(former, &table)).cloned().collect();
    table.unique_keys.retain(|key| !adopted.contains(key));
    apply(declared, &mut table);
    if let Some(Breach { cause, mend }) = constraints.unique_breach(name, &table) {
        let is_unnamed =
            |key: &&UniqueKey| declared.unique_keys.iter().any(|own| !own.is_named && own.name == key.name);
        let has_unnamed = constraints.unenforced(name, &table).iter().any(is_unnamed);
        let naming = if has_unnamed { " (a key without a name goes by its first column's)" } else { "" };
        return Err(refusal::because(cause, mend + naming));
    }
    let breach = declared.foreign_keys.iter().find_map(|key| constraints.foreign_breach(name, &table, key));
    breach.map_or(Ok(()), |Breach { cause, mend }| Err(refusal::because(cause, mend)))
}

/// Whether an ALTER makes a column AUTO_INCREMENT, for which each shard would by itself number the rows with a 0.
pub(super) fn numbers_zeros(catalog: &Catalog, name: &str, declared: &Declarations) -> Result<bool, SqlError> {
    let is_spread = matches!(catalog.rule(name), Some(TableRule::Sharded { .. } | TableRule::Broadcast));
    let table =
        catalog.table(name).filter(|_| is_spread && catalog.rules.shards() * catalog.rules.tables_a_shard(name) > 1);
    let id = declared.columns.iter().find(|(_, column)| column.filled == Filled::AutoIncrement);
    let Some((table, (old, _))) = table.zip(id) else { return Ok(false) };
    let Some(old) = old else {
        return Err(refusal::because("each shard would number its rows from 1", "add a plain column, and fill it"));
    };
    match table.position(old).map(|at| &table.columns[at]).filter(|old| old.filled != Filled::AutoIncrement) {
        Some(old) if old.is_nullable => Err(refusal::because(
            format!("each shard would by itself number the rows whose {} is NULL", old.name),
            "make the column NOT NULL first",
        )),
        old => Ok(old.is_some()),
    }
}

fn apply(declared: &Declarations, table: &mut Table) {
    let survives = |changes: &[(String, Option<String>)], name: &mut String| {
        match changes.iter().find(|(old, _)| same_name(old, name)) {
            Some((_, Some(new))) => new.clone_into(name),
            Some((_, None)) => return false,
            None => {}
        }
        true
    };
    table.columns.retain_mut(|column| survives(&declared.column_names, &mut column.name));
    table.unique_keys.retain_mut(|key| {
        let had_columns = !key.columns.is_empty();
        key.columns.retain_mut(|column| survives(&declared.column_names, column));
        survives(&declared.key_names, &mut key.name) && had_columns != key.columns.is_empty()
    });
    for (old, column) in &declared.columns {
        match table.position(&column.name) {
            Some(at) if old.is_some() => table.columns[at] = column.clone(),
            Some(_) => {}
            None => table.columns.push(column.clone()),
        }
    }
    for key in &declared.unique_keys {
        let is_whole = |(name, prefix): &&(String, Option<u64>)| {
            let kind = table.position(name).map(|at| table.columns[at].kind);
            prefix.is_none_or(|prefix| kind == Some(ColumnType::Characters(prefix)))
        };
        let columns = key.parts.iter().filter(is_whole).map(|(name, _)| name.clone()).collect();
        table.unique_keys.push(UniqueKey { name: key.name.clone(), columns });
    }
}
