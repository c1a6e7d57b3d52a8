//! Storm: topologies, placement, sizing and simulation.
//!
//! A placement passes through these modules in order:
//!
//! | Module | Job |
//! | --- | --- |
//! | [`deployment`], [`topology`], [`assignment`] | The validated cluster and topologies, and where executors run |
//! | [`measure`] | Replaces declared loads with measured ones |
//! | [`defaults`] | Decides whether enough is known to pack a topology, or it must be spread |
//! | [`search`], [`baselines`] | Propose an assignment. [`shortage`] explains what does not fit |
//! | [`replan`], [`fill_workers`] | Decide which running executors move |
//! | [`judge`], [`report`] | Predict the result, from each stream's [`rates`] and [`routing`] |
//!
//! [`mod@scale`] chooses sizes before it places, and [`mod@simulate`] runs an assignment over time.

mod assignment;
mod baselines;
mod defaults;
mod deployment;
mod fill_workers;
mod format;
mod judge;
mod measure;
mod order;
mod policy;
mod rates;
mod replan;
mod report;
mod routing;
mod scale;
mod search;
mod shortage;
mod simulate;
mod topology;

pub use assignment::{Assignment, Executor, Location};
pub use deployment::{CPU, Deployment, Level, Limits, MEMORY, Network, Node, Owner};
pub use judge::{Judge, Performance, Violation};
pub use measure::{Flow, apply_measurements};
pub use policy::{Current, Objective, Outcome, Policy, Rebalance, Strategy};
pub use rates::damp_cycles;
pub use replan::place;
pub use report::{Forecast, Report};
pub use scale::{
    Configuration, Goal, History, MIN_RUNS, Migration, Obstacle, Resizing, RunMetrics, ScaleReport, Scaling, scale,
};
pub use simulate::{Interval, Latency, Outage, RateChange, Scenario, Simulated, simulate};
pub use topology::{
    ACKER, Component, Constraint, Grouping, Measured, Packing, Role, Rule, Shuffle, Stream, Topology, Variant,
};
