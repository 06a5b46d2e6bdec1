//! Rhumb's tests against real servers.
