//! `GROUP BY window(time, length, slide)`. A session window is taken to be a tumbling one of the gap's length.

use sqlparser::ast::{self, GroupByExpr};

use super::Binder;
use super::call::function_name;
use super::names::Env;
use crate::frontend::builder::Bound;
use crate::frontend::builder::time_window::seconds;
use crate::frontend::builder::typing::call;
use crate::logical::expr::Expr;
use crate::logical::plan::Generate;
use crate::types::DataType;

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
                let columns = vec![self.builder.new_column("window", DataType::Long)];
                self.builder.pending.sliding_window = Some(Generate::exploding(args, columns));
            }
            windows.push((name, self.expr(term, env)?));
        }
        Ok(windows)
    }
}
