//! Rhumb's load tests beside their baselines.
