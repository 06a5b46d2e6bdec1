//! Writes to several groups happen everywhere or nowhere, whatever dies and whenever.

#[path = "atomicity/tap.rs"]
mod tap;
