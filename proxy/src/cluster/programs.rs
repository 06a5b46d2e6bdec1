//! What a database's functions, triggers and views do besides what a statement shows. A false match costs only speed,
//! or a pin.

use mysql_async::Conn;
use rhumb_planner::Catalog;
use rhumb_rules::TableRule;

use super::catalog::owner_of;
use crate::control::{ControlError, select};

/// In a trigger's body: it sets a variable, takes a lock, or calls a procedure or another schema's function.
const KEEPS_STATE: &str = "(SET|INTO)[[:space:]]*@|,[[:space:]]*@[^ ,)]+ *=|:=|SESSION|CALL[[:space:]]|GET_LOCK|TEMPORARY|\
    [.]`?[A-Z_][A-Z0-9_$]*`?[(]";
const WRITES: [&str; 4] = ["insert", "update", "delete", "replace"];

/// `schema` is shard 0's name, as SQL.
pub async fn read(conn: &mut Conn, schema: &str, catalog: &mut Catalog) -> Result<(), ControlError> {
    let sql = format!(
        "SELECT LOWER(routine_name) FROM information_schema.routines
         WHERE routine_schema = {schema} AND routine_type = 'FUNCTION'"
    );
    catalog.functions = select(conn, &sql).await?.into_iter().collect();
    read_triggers(conn, schema, catalog).await?;
    read_views(conn, schema, catalog).await
}

/// A stored function that `body`, in lower case, calls.
fn function_in(catalog: &Catalog, body: &str) -> Option<String> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_$".contains(letter);
    let is_called = |name: &&String| {
        body.match_indices(name.as_str()).any(|(at, name)| {
            let after = body[at + name.len()..].trim_start_matches(['`', '"']).trim_start();
            !body[..at].ends_with(is_in_name) && after.starts_with('(')
        })
    };
    catalog.functions.iter().find(is_called).cloned()
}

async fn read_triggers(conn: &mut Conn, schema: &str, catalog: &mut Catalog) -> Result<(), ControlError> {
    let sql = format!(
        "SELECT event_object_table, LOWER(action_statement), UPPER(action_statement) REGEXP '{KEEPS_STATE}'
         FROM information_schema.triggers WHERE event_object_schema = {schema} LIMIT {}",
        u64::MAX
    );
    let mut triggers = select::<(String, String, bool)>(conn, &sql).await?;
    triggers.iter_mut().for_each(|(_, body, keeps_state)| *keeps_state |= function_in(catalog, body).is_some());
    let any_keeps_state = triggers.iter().any(|(.., keeps_state)| *keeps_state);
    for (table, body, keeps_state) in triggers {
        if let Some(table) = owner_of(catalog, &table) {
            table.has_triggers = true;
            // One that writes may fire any other.
            table.triggers_keep_state |=
                keeps_state || any_keeps_state && WRITES.iter().any(|verb| body.contains(verb));
        }
    }
    Ok(())
}

async fn read_views(conn: &mut Conn, schema: &str, catalog: &mut Catalog) -> Result<(), ControlError> {
    let sql = format!(
        "SELECT table_name, LOWER(view_definition) FROM information_schema.views WHERE table_schema = {schema} LIMIT {}",
        u64::MAX
    );
    let mut views = select::<(String, String)>(conn, &sql).await?;
    views.retain(|(name, _)| catalog.rule(name).is_none());
    // A table may have got its rule after a view of it was made.
    let is_spread =
        |rule: &TableRule| *rule != TableRule::Broadcast && (1..catalog.rules.shards()).any(|shard| rule.uses(shard));
    let spread = catalog.rules.tables().filter(|(_, rule)| !views.is_empty() && is_spread(rule));
    for name in readers(catalog, &views, spread.map(|(table, _)| table.to_owned()).collect()) {
        owner_of(catalog, &name).into_iter().for_each(|view| view.is_partial_view = true);
    }
    for (name, definition) in &views {
        let (calls, reads_last_id) = (function_in(catalog, definition), definition.contains("last_insert_id("));
        if calls.is_some() || reads_last_id {
            for name in readers(catalog, &views, vec![name.clone()]).iter().chain([name]) {
                if let Some(view) = owner_of(catalog, name) {
                    view.calls = view.calls.take().or(calls.clone());
                    view.reads_last_id |= reads_last_id;
                }
            }
        }
    }
    Ok(())
}

/// The views that read one of `tables`, also through other views.
fn readers(catalog: &Catalog, views: &[(String, String)], mut tables: Vec<String>) -> Vec<String> {
    let (mut others, mut found) = (Vec::from_iter(views), Vec::new());
    while let Some(table) = tables.pop() {
        // A server prints each table with its schema.
        let path = rhumb_planner::path(&catalog.rules, &table, 0.into()).to_lowercase();
        for (name, _) in others.extract_if(.., |(_, definition)| definition.contains(&path)) {
            tables.push(name.clone());
            found.push(name.clone());
        }
    }
    found
}
