//! The session's database, which may be pinned to a shard: `shop`, `shop:17`, `shop:dn1`, `shop:17@replica`.

use std::sync::Arc;

use rhumb_planner::{Catalog, Hints, Role, refusal};
use rhumb_wire::SqlError;

use crate::cluster::Account;

#[derive(Default)]
pub struct Selection {
    pub catalog: Option<Arc<Catalog>>,
    pub pin: Hints,
    /// The account's and the database's numbers, which keep their plans apart from others' in the cache.
    pub scope: [u8; 8],
}

impl Selection {
    /// An empty name selects no database.
    pub fn parse(text: &str, account: &Account) -> Result<Self, SqlError> {
        let (rest, role) = match text.split_once('@') {
            None => (text, None),
            Some((rest, role)) if role.eq_ignore_ascii_case("replica") => (rest, Some(Role::Replica)),
            Some((rest, role)) if role.eq_ignore_ascii_case("primary") => (rest, Some(Role::Primary)),
            Some(_) => {
                return Err(SqlError::new(
                    1049,
                    b"42000",
                    format!("Unknown database '{text}'; after @ comes replica or primary"),
                ));
            }
        };
        let (name, shard) = rest.split_once(':').map_or((rest, None), |(name, shard)| (name, Some(shard)));
        let mut selection = Self { pin: Hints { role, ..Hints::default() }, ..Self::default() };
        if !text.is_empty() {
            let found = account.databases.iter().find(|catalog| catalog.is_named(name));
            let catalog = found.ok_or_else(|| refusal::database_denied(name))?;
            let checked =
                |shard| catalog.rules.shard_called(shard).ok_or_else(|| refusal::no_such_shard(catalog, shard));
            (selection.pin.shard, selection.catalog) = (shard.map(checked).transpose()?, Some(catalog.clone()));
        }
        selection.follow(account);
        Ok(selection)
    }

    /// Empty without a database.
    pub fn name(&self) -> &str {
        self.catalog.as_ref().map_or("", |catalog| &catalog.name)
    }

    /// Without a pin.
    pub fn of(catalog: Option<Arc<Catalog>>, account: &Account) -> Self {
        let mut selection = Self { catalog, ..Self::default() };
        selection.follow(account);
        selection
    }

    /// Finds the same database in a new snapshot's account.
    pub fn follow(&mut self, account: &Account) {
        let position =
            self.catalog.as_ref().and_then(|old| account.databases.iter().position(|catalog| catalog.name == old.name));
        self.catalog = position.map(|position| account.databases[position].clone());
        self.scope =
            (u64::from(account.number) << 32 | position.map_or(0, |position| position as u64 + 1)).to_le_bytes();
    }
}
