//! Turns SQL, rules and a catalog into a plan.
