//! Spark's aggregate and window functions, and their result types.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::assemble::PendingOperators;
use super::{PlanBuilder, typing};
use crate::logical::expr::{Expr, hash_of};
use crate::logical::plan::{AggregateFunction, Call, ColumnId};
use crate::types::DataType;

impl PlanBuilder {
    /// A call of an aggregate or window function, with a new column for its result.
    pub fn new_call(&mut self, name: &str, args: Vec<Expr>, is_distinct: bool) -> Call {
        let (function, result_type) = aggregate_function(name).unwrap_or((AggregateFunction::Other, Returns::Unknown));
        let data_type = result_type.given(args.first().map_or(&DataType::Unknown, |arg| &arg.data_type));
        Call {
            distinct: is_distinct || name == "collect_set",
            counts_values: matches!(name, "percentile" | "percentile_cont" | "percentile_disc" | "median" | "mode"),
            ..Call::new(self.new_column(name, data_type), function, hash_of(name), args)
        }
    }

    /// Adds a pending aggregate, and returns its result's column. An equal call shares that column.
    pub fn add_aggregate(&mut self, call: Call) -> ColumnId {
        // The other variants stand for several functions each, so their calls may differ even if they compare equal.
        let is_exact = matches!(
            call.function,
            AggregateFunction::Count
                | AggregateFunction::Sum
                | AggregateFunction::Average
                | AggregateFunction::Min
                | AggregateFunction::Max
        );
        let (PendingOperators { aggregates, places, .. }, work) =
            (&mut self.pending, (call.function, call.distinct, &call.args));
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
}

/// The arguments of an aggregate that sees only the rows where `condition` holds: aggregates skip nulls.
pub fn filtered_arguments(mut args: Vec<Expr>, condition: Expr) -> Vec<Expr> {
    if condition != Expr::truth(true) && !args.is_empty() {
        let first = args.remove(0);
        args.insert(0, typing::case(vec![condition, first, Expr::null()]));
    }
    args
}

#[derive(Clone, Copy)]
pub enum Returns {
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

pub fn is_aggregate(name: &str) -> bool {
    aggregate_function(name).is_some()
}

/// Spark's aggregate and window functions.
pub fn aggregate_function(name: &str) -> Option<(AggregateFunction, Returns)> {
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
