//! `GROUP BY window(time, length, slide)`. A session window is taken to be a tumbling one of the gap's length.

use sqlparser::ast::{self, GroupByExpr};

use super::call::function_name;
use super::nested::structure;
use super::typing::call;
use super::{Binder, Bound, Env};
use crate::logical::eval::{Interval, MICROS_PER_SECOND};
use crate::logical::expr::Expr;
use crate::logical::plan::Generate;
use crate::stats::DataType;

impl<'q> Binder<'q> {
    /// The column `window` or `session_window` that a `GROUP BY` makes for the select list.
    pub(super) fn time_windows(&mut self, syntax: &'q GroupByExpr, env: &Env) -> Bound<Vec<(String, Expr)>> {
        let GroupByExpr::Expressions(terms, _) = syntax else { return Ok(Vec::new()) };
        let mut windows = Vec::new();
        for term in terms {
            let ast::Expr::Function(function) = term else { continue };
            let name = function_name(&function.name);
            if name != "window" && name != "session_window" {
                continue;
            }
            // Sliding windows overlap, so Spark copies each row into all that hold it.
            if let [_, length, slide, ..] = &self.arguments(function, env)?[..]
                && seconds(slide) < seconds(length)
            {
                let last = Expr::integer((seconds(length) - 1) / seconds(slide));
                let args = vec![call("sequence", vec![Expr::integer(0), last])];
                let columns = vec![self.new_column("window", DataType::Long)];
                self.needs.sliding_window = Some(Generate::exploding(args, columns));
            }
            windows.push((name, self.expr(term, env)?));
        }
        Ok(windows)
    }

    /// The start and end of the window that a row falls in.
    pub(super) fn time_window(&mut self, mut args: Vec<Expr>) -> Bound<Expr> {
        let copy = self.needs.sliding_window.as_ref().map(|copies| self.columns.reference(copies.columns[0]));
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
fn seconds(interval: &Expr) -> i64 {
    let interval = interval.clone().cast(DataType::Interval);
    interval.as_literal().and_then(Interval::of).map_or(1, |length| length.micros / MICROS_PER_SECOND).max(1)
}
