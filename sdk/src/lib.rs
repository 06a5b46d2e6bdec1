//! Iterates the physical shards behind a Rhumb proxy.
