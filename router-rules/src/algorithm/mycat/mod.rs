//! The algorithms that only data from Mycat needs. Those that hash text do so over UTF-16, as Java does.

pub mod jump;
pub mod long;
pub mod modulo;
pub mod murmur;
mod slots;
pub mod string;

/// Java's `String.hashCode`.
fn java_hash(units: impl Iterator<Item = u16>) -> i32 {
    units.fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}
