//! The product as its users meet it: the real `dagcast` binary, through HTTP and the command line.

mod harness;

mod estimates;
mod learning;
mod ml;
mod schedules;
mod sql;
mod uploads;
mod workflows;
