//! The product as its users meet it: the real `dagcast` binary, through HTTP and the command line.

// Tells clippy that the helpers here are test code too.
#![cfg(test)]

mod harness;

mod access;
mod clusters;
mod commands;
mod conventions;
mod estimates;
mod learning;
mod ml;
mod openapi;
mod query_history;
mod queue;
mod schedules;
mod sql;
mod stages;
mod tables;
mod uploads;
mod workflows;
