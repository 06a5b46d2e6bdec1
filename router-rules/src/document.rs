//! The rules file's reader, for the other TOML files of Rhumb. It reports every fault with its line and its mend.

pub use crate::names::unknown;
pub use crate::read::{Field, Node, Section, Shape, document as read};
pub use crate::secret::{referenced_password, referenced_value};
