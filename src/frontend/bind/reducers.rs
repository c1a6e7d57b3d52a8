//! Calls of aggregate and window functions.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use sqlparser::ast;

use super::assemble::{Needs, WindowCall};
use super::call::{is_distinct, is_star};
use super::select::is_descending;
use super::{Binder, Bound, Env, invalid, typing};
use crate::frontend::parse::{self, shortened};
use crate::logical::expr::{Expr, hash_of};
use crate::logical::plan::{AggregateFunction, Call, ColumnId};
use crate::stats::DataType;

impl<'q> Binder<'q> {
    pub(super) fn reducer_call(&mut self, name: &str, function: &'q ast::Function, env: &Env) -> Bound<Expr> {
        if !is_reducer(name) {
            self.note_unknown(name);
        }
        // In `HAVING sum(x) > 0`, `x` is the column even if the select list has an `x` too.
        let inner = &Env { prefers_aliases: false, ..*env };
        let mut args = if name == "count" && is_star(function) { Vec::new() } else { self.arguments(function, inner)? };
        args.splice(..0, self.exprs(function.within_group.iter().map(|key| &key.expr), inner)?);
        let mut conditions = self.exprs(function.filter.as_deref(), inner)?;
        if name == "count_if" {
            conditions.append(&mut args);
        }
        if args.is_empty() && matches!(reducer(name), Some((AggregateFunction::Count, _))) {
            args.push(Expr::integer(1));
        }
        let mut call = self.reduction(name, only_where(args, Expr::all(conditions)), is_distinct(function));
        let order: Vec<_> = function.within_group.iter().map(|key| &key.options).collect();
        call.signature = hash_of((call.signature, function.null_treatment, order));
        self.needs.position = self.needs.position.or(parse::start(&function.name));
        let is_window = function.over.is_some();
        let output = if is_window { self.window_call(call, function, inner)? } else { self.aggregate_call(call) };
        Ok(self.columns.reference(output))
    }

    /// A call of an aggregate or window function, with a new column for its result.
    pub(super) fn reduction(&mut self, name: &str, args: Vec<Expr>, is_distinct: bool) -> Call {
        let (function, result_type) = reducer(name).unwrap_or((AggregateFunction::Other, Returns::Unknown));
        let data_type = result_type.given(args.first().map_or(&DataType::Unknown, |arg| &arg.data_type));
        Call {
            output: self.new_column(name, data_type),
            function,
            signature: hash_of(name),
            args,
            distinct: is_distinct || name == "collect_set",
        }
    }

    /// The column of its result, or of an equal call's.
    pub(super) fn aggregate_call(&mut self, call: Call) -> ColumnId {
        // Other reducers stand for several functions each, so equal calls of those need not be one.
        let is_exact = matches!(
            call.function,
            AggregateFunction::Count
                | AggregateFunction::Sum
                | AggregateFunction::Average
                | AggregateFunction::Min
                | AggregateFunction::Max
        );
        let (Needs { aggregates, places, .. }, work) = (&mut self.needs, (call.function, call.distinct, &call.args));
        let place = places.entry(FxBuildHasher.hash_one(work)).or_insert(aggregates.len());
        match aggregates.get(*place) {
            Some(same) if is_exact && (same.function, same.distinct, &same.args) == work => same.output,
            _ => {
                *place = aggregates.len();
                aggregates.push(call);
                aggregates[*place].output
            }
        }
    }

    fn window_call(&mut self, call: Call, function: &'q ast::Function, env: &Env) -> Bound<ColumnId> {
        let mut window = WindowCall { call, partition: Vec::new(), order: Vec::new() };
        let (mut spec, mut base) = match &function.over {
            Some(ast::WindowType::WindowSpec(spec)) => (Some(spec), spec.window_name.as_ref()),
            Some(ast::WindowType::NamedWindow(name)) => (None, Some(name)),
            None => (None, None),
        };
        // A window may build on a named one, and that on another.
        for _ in 0..=self.named_windows.len() {
            if let Some(spec) = spec {
                window.partition.extend(self.exprs(&spec.partition_by, env)?);
                let frame = spec.window_frame.as_ref().map(|it| (it.units, &it.start_bound, &it.end_bound));
                let order: Vec<_> = spec.order_by.iter().map(|key| &key.options).collect();
                window.call.signature = hash_of((window.call.signature, frame, order));
                for key in &spec.order_by {
                    window.order.push((self.expr(&key.expr, env)?, is_descending(&key.options)));
                }
            }
            let Some(name) = base else { break };
            (spec, base) = match self.named_window(name)? {
                ast::NamedWindowExpr::WindowSpec(spec) => (Some(spec), spec.window_name.as_ref()),
                ast::NamedWindowExpr::NamedWindow(name) => (None, Some(name)),
            };
        }
        let output = window.call.output;
        self.needs.windows.push(window);
        Ok(output)
    }

    fn named_window(&mut self, name: &ast::Ident) -> Bound<&'q ast::NamedWindowExpr> {
        self.charge(1 + self.named_windows.len() / 64)?;
        let found = self.named_windows.iter().find(|window| window.0.value.eq_ignore_ascii_case(&name.value));
        found.map(|window| &window.1).ok_or_else(|| {
            let refusal = invalid(format!("there is no window `{}`", shortened(&name.value)));
            refusal
                .suggesting(&name.value, self.named_windows.iter().map(|window| &window.0.value))
                .at(parse::position(name.span))
        })
    }
}

/// The arguments of an aggregate that sees only the rows where `condition` holds: aggregates skip nulls.
pub fn only_where(mut args: Vec<Expr>, condition: Expr) -> Vec<Expr> {
    if condition != Expr::truth(true) && !args.is_empty() {
        let first = args.remove(0);
        args.insert(0, typing::case(vec![condition, first, Expr::null()]));
    }
    args
}

#[derive(Clone, Copy)]
enum Returns {
    Int,
    Long,
    Double,
    Text,
    Sum,
    Average,
    Same,
    Array,
    Unknown,
}

impl Returns {
    fn given(self, argument: &DataType) -> DataType {
        let decimal = typing::digits(argument).filter(|_| !argument.is_integer());
        match (self, decimal) {
            (Self::Sum, Some((whole, scale))) => typing::decimal(whole + 10, scale),
            (Self::Average, Some((whole, scale))) => typing::decimal(whole, scale + 4),
            (Self::Sum, _) if argument.is_integer() => DataType::Long,
            (Self::Sum | Self::Average | Self::Double, _) => DataType::Double,
            (Self::Int, _) => DataType::Int,
            (Self::Long, _) => DataType::Long,
            (Self::Text, _) => DataType::String,
            (Self::Same, _) => argument.clone(),
            (Self::Array, _) => typing::array_of(argument.clone()),
            (Self::Unknown, _) => DataType::Unknown,
        }
    }
}

pub fn is_reducer(name: &str) -> bool {
    reducer(name).is_some()
}

/// Spark's aggregate and window functions.
fn reducer(name: &str) -> Option<(AggregateFunction, Returns)> {
    Some(match name {
        "count" | "count_if" | "regr_count" => (AggregateFunction::Count, Returns::Long),
        "sum" | "try_sum" => (AggregateFunction::Sum, Returns::Sum),
        "avg" | "mean" | "try_avg" => (AggregateFunction::Average, Returns::Average),
        "min" | "bool_and" | "every" => (AggregateFunction::Min, Returns::Same),
        "max" | "bool_or" | "any" | "some" => (AggregateFunction::Max, Returns::Same),
        "first" | "first_value" | "last" | "last_value" | "any_value" | "max_by" | "min_by" | "lag" | "lead"
        | "nth_value" => (AggregateFunction::Pick, Returns::Same),
        "collect_list" | "collect_set" | "array_agg" => (AggregateFunction::Collect, Returns::Array),
        "listagg" | "string_agg" => (AggregateFunction::Collect, Returns::Text),
        "percentile" | "percentile_cont" | "percentile_disc" | "median" => {
            (AggregateFunction::Collect, Returns::Double)
        }
        "mode" | "approx_percentile" | "percentile_approx" => (AggregateFunction::Collect, Returns::Same),
        "row_number" => (AggregateFunction::RowNumber, Returns::Int),
        "rank" => (AggregateFunction::Rank, Returns::Int),
        "dense_rank" => (AggregateFunction::DenseRank, Returns::Int),
        "ntile" | "grouping" => (AggregateFunction::Other, Returns::Int),
        "approx_count_distinct" | "grouping_id" => (AggregateFunction::Other, Returns::Long),
        "bit_and" | "bit_or" | "bit_xor" => (AggregateFunction::Other, Returns::Same),
        "std" | "stddev" | "stddev_pop" | "stddev_samp" | "variance" | "var_pop" | "var_samp" | "skewness"
        | "kurtosis" | "corr" | "covar_pop" | "covar_samp" | "percent_rank" | "cume_dist" => {
            (AggregateFunction::Other, Returns::Double)
        }
        _ if name.starts_with("regr_") => (AggregateFunction::Other, Returns::Double),
        "histogram_numeric"
        | "count_min_sketch"
        | "hll_sketch_agg"
        | "hll_union_agg"
        | "bitmap_construct_agg"
        | "bitmap_or_agg"
        | "approx_top_k" => (AggregateFunction::Other, Returns::Unknown),
        _ => return None,
    })
}
