//! Rhumb's rules file: reading, validation, and key to shard.
//!
//! ```
//! let rules = rhumb_rules::Rules::parse("rules.toml", r#"
//!     [groups.a]
//!     primary = "mysql://rhumb:secret@10.0.0.1:3306"
//!
//!     [databases.shop]
//!     shards = 128
//!     schema = "shop_{shard}"
//!     placement = { a = "0-127" }
//! "#)?;
//! assert_eq!(rules.layout.databases["shop"].schema(17), "shop_17");
//! # Ok::<(), rhumb_rules::RulesError>(())
//! ```

mod access;
mod algorithm;
pub mod document;
mod fault;
mod job_tables;
mod key;
mod key_map;
mod layout;
mod logging;
mod mycat;
mod names;
mod naming;
mod options;
mod parts;
mod read;
mod reads;
mod rules;
mod secret;
mod sequences;
mod server_url;
mod shard_list;
mod sharding;
mod shards;
mod stored;

pub use access::{Certificate, Hosts, Password, PasswordHash, Right, ServerTls};
pub use fault::{Fault, Problem, RulesError};
pub use job_tables::{CHECKPOINTS_TABLE, JOBS_TABLE, RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE, is_job_table};
pub use key::{Key, Reads, day_number, parse_day};
pub use layout::{Database, Layout, MAX_SHARDS, TableRule};
pub use logging::{LogFormat, Logging};
pub use mycat::{Import, MycatVersion, import_mycat};
pub use names::{OWN_PREFIX, is_reserved_table, nearest_name};
pub use naming::Naming;
pub use options::DatabaseOptions;
pub use parts::{MAX_TABLES, Part, TableNames};
pub use read::json_schema;
pub use reads::{Balance, Consistency, choice_named};
pub use rules::{CONSOLE_USER, Group, Proxy, Rules, RulesFile, User};
pub use secret::{Environment, Secret};
pub use sequences::{Sequence, Sequences};
pub use server_url::ServerUrl;
pub use shard_list::ShardList;
pub use sharding::Sharding;
use shards::Shards;
