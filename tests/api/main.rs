//! The product as its users meet it: the real `dagcast` binary, through HTTP and the command line.

// Tells clippy that the helpers here are test code too.
#![cfg(test)]

mod harness;

mod access;
mod clusters;
mod commands;
mod conventions;
mod findings;
mod imports;
mod limits;
mod manual;
mod ml;
mod openapi;
mod placements;
mod profiles;
mod query_history;
mod queue;
mod runs;
mod simulations;
mod sizing;
mod spark_plans;
mod sql;
mod stages;
mod sweeps;
mod tables;
mod ui;
mod uploads;
mod workflows;
