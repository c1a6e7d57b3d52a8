//! The bounds of `window(time, length, slide)`.

use super::nested::structure;
use super::typing::call;
use super::{Bound, PlanBuilder};
use crate::logical::eval::{Interval, MICROS_PER_SECOND};
use crate::logical::expr::Expr;
use crate::types::DataType;

impl PlanBuilder {
    /// The start and end of the window that a row falls in.
    pub fn time_window(&mut self, mut args: Vec<Expr>) -> Bound<Expr> {
        let copy = self.pending.sliding_window.as_ref().map(|copies| self.columns.reference(copies.columns[0]));
        let step = Expr::integer(seconds(args.get(2).filter(|_| copy.is_some()).unwrap_or(&args[1])));
        let length = args.swap_remove(1).cast(DataType::Interval);
        let latest = call("div", vec![call("unix_timestamp", vec![args.swap_remove(0)]), step.clone()]);
        let number = copy.into_iter().fold(latest, |latest, copy| call("-", vec![latest, copy]));
        let start = call("timestamp_seconds", vec![call("*", vec![number, step])]);
        let end = call("+", vec![self.copy(&start)?, length]);
        Ok(structure(vec![("start".to_owned(), start), ("end".to_owned(), end)]))
    }
}

/// A constant interval in seconds, and 1 at least.
pub fn seconds(interval: &Expr) -> i64 {
    let interval = interval.clone().cast(DataType::Interval);
    interval.as_literal().and_then(Interval::of).map_or(1, |length| length.micros / MICROS_PER_SECOND).max(1)
}
