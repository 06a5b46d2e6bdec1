//! The hints that take a database's rules to understand.

use rhumb_wire::SqlError;

use crate::text::Aim;
use crate::{Action, Context, Lexed, Shards, Statement, refusal};

/// The shard that the statement's hint names, or gives by way of another statement. `action` is the statement's own.
pub fn aimed_shard(statement: &Statement, action: &Action, context: &Context) -> Result<Option<u32>, SqlError> {
    let catalog = || action.catalog().or(context.current.map(|catalog| &**catalog)).ok_or_else(refusal::no_database);
    match statement.aim {
        None | Some(Aim::Database(_)) => Ok(None),
        Some(Aim::Shard(name)) => {
            let catalog = catalog()?;
            catalog.rules.shard_called(name).map(Some).ok_or_else(|| {
                refusal::because(
                    format!("the hint names {name}, which is no shard of {}", catalog.name),
                    "SHOW SHARDS lists them",
                )
            })
        }
        Some(Aim::Like(sql)) => {
            let mut lexed = Lexed::default();
            lexed.read(sql, context.dialect, &[])?;
            let model = lexed.statement(sql, &[]);
            let Action::Data(plan) = crate::plan(&model, context)?.action else {
                return Err(misses("reads or writes no rows"));
            };
            let catalog = catalog()?;
            if plan.catalog.as_ref().is_some_and(|own| own.name != catalog.name) {
                return Err(misses("is for another database"));
            }
            match plan.touched(&model) {
                Shards::One(part) => Ok(Some(part.shard)),
                Shards::Several(parts) if parts.iter().all(|part| part.shard == parts[0].shard) => {
                    Ok(Some(parts[0].shard))
                }
                // The statement's own route then leaves out no row that the hint's shards hold.
                Shards::All | Shards::None => Ok(None),
                Shards::Several(parts) if plan.is_whole_table(&parts) => Ok(None),
                Shards::Several(_) => Err(misses("needs several shards, but not all")),
            }
        }
    }
}

fn misses(how: &str) -> SqlError {
    refusal::because(format!("the statement in the hint {how}"), "name one key in it, or leave the hint out")
}
