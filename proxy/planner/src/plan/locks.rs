//! LOCK TABLES, and the tables of a statement that such locks bear on.

use std::sync::Arc;

use crate::Catalog;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableUse {
    /// As [`Catalog::tables`] has it. In a lock, the empty name stands for all tables.
    pub table: String,
    pub writes: bool,
}

#[derive(Debug)]
pub enum Locking {
    Tables(Arc<Catalog>, Vec<TableUse>),
    /// FLUSH TABLES WITH READ LOCK, on the user's databases.
    Databases,
    Unlock,
}
