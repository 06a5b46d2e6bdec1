//! SQL, rules and a catalog in; a plan out. No I/O.
//!
//! `text` lexes every statement. On a plan-cache miss, `syntax` finds its shape, `analysis` resolves names and works
//! out which rows matter, and `build` writes the plan. `routing` then turns each execution's values into shards.

mod analysis;
mod build;
mod catalog;
mod constraints;
mod dictionary;
mod explain;
mod plan;
pub mod refusal;
mod routing;
mod syntax;
mod text;

pub use build::{Context, plan};
pub use catalog::{Catalog, Column, ColumnType, Filled, Table, UniqueKey, path};
pub use constraints::{Breach, Constraints, ForeignKey};
pub use dictionary::{Dictionary, Fetch, logical_definition, logical_key, name_tables_logically};
pub use explain::{Step, explain, shard_ranges};
pub use plan::*;
pub use routing::{Alphabet, Shards, aimed_shard};
pub use text::{
    Charset, Dialect, Flavor, Hints, Lexed, Outgoing, Role, SessionValues, Statement, Target, Template, is_like,
    quote_name, quote_string,
};

/// Runs one level of a recursion whose depth the statement chooses.
fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(128 << 10, 1 << 20, level)
}
