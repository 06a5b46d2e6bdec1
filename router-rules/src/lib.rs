//! Rhumb's rules file: reading, validation, and key to shard.
