//! Storm: topologies, placement, sizing and simulation.
//!
//! A [`Deployment`] is the validated model. [`Rates`] says what flows through a topology, and [`Routing`] between which
//! executors, once they are placed. The baselines and the search propose an [`Assignment`], [`place`] decides whether
//! it is worth leaving the current one, and the [`Judge`] gives every figure.

mod assignment;
mod baselines;
mod defaults;
mod deployment;
mod fill_workers;
mod judge;
mod measure;
mod order;
mod policy;
mod rates;
mod replan;
mod routing;
mod scale;
mod search;
mod shortage;
mod simulate;
mod topology;
mod words;

pub use assignment::{Assignment, Executor, Seat};
pub use deployment::{CPU, Deployment, Level, Limits, MEMORY, Network, Node, Owner};
pub use judge::{Judge, Performance, Prediction, Violation};
pub use measure::{Flow, absorb};
pub use order::StreamOrder;
pub use policy::{Current, Objective, Outcome, Policy, Rebalance, Strategy};
pub use rates::Rates;
pub use replan::place;
pub use scale::{
    Configuration, Figures, Goal, LEAST_TRIALS, Load, Migration, Obstacle, Past, Resizing, Scaled, Scaling, scale,
};
pub use simulate::{Outage, RateChange, Scenario, Simulated, simulate};
pub use topology::{
    ACKER, Component, Demand, Grouping, Measured, Packing, Role, Rule, Shuffle, Stream, Topology, Variant,
};
