//! A placement with the judge's figures for it, and for the assignment that it replaces.

use super::assignment::Assignment;
use super::judge::{Judge, Prediction, Violation};
use super::policy::{Current, Outcome};
use crate::types::refusal::Refusal;

pub struct Report {
    pub outcome: Outcome,
    pub violations: Vec<Violation>,
    pub after: Forecast,
    /// None if nothing was running.
    pub before: Option<Forecast>,
    pub is_changed: bool,
    /// The running workers that restart.
    pub restarts: usize,
}

/// A prediction with the traffic of each link, which is too costly to compute during a search.
pub struct Forecast {
    pub prediction: Prediction,
    /// The sending node, the receiving node and the bytes a second of the busiest links.
    pub links: Vec<(usize, usize, f64)>,
}

impl Report {
    pub fn new(judge: &Judge, current: &Current, outcome: Outcome) -> Result<Self, Refusal> {
        let after = Forecast::new(judge, &outcome.assignment)?;
        Ok(Self {
            violations: judge.violations(&outcome.assignment, &after.prediction),
            after,
            before: Forecast::of_current(judge, current)?,
            is_changed: outcome.assignment != current.assignment,
            restarts: current.assignment.restarts(&outcome.assignment),
            outcome,
        })
    }
}

impl Forecast {
    fn new(judge: &Judge, assignment: &Assignment) -> Result<Self, Refusal> {
        Ok(Self { prediction: judge.predict(assignment)?, links: judge.busiest_links(assignment)? })
    }

    pub fn of_current(judge: &Judge, current: &Current) -> Result<Option<Self>, Refusal> {
        (!current.is_empty()).then(|| Self::new(judge, &current.assignment)).transpose()
    }
}
