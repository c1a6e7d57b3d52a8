//! Runs of a plan.
