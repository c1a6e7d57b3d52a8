//! The values of aggregate and window functions.

use std::sync::Arc;

use super::distribution::BUCKETS;
use super::{Distribution, ExprEstimator};
use crate::cardinality::lineage::Lineage;
use crate::logical::expr::Expr;
use crate::logical::plan::{AggregateFunction, Call};
use crate::stats::Column;
use crate::types::units::Rows;
use crate::types::{DataType, Value};

impl ExprEstimator<'_> {
    /// The distribution of a function's results over `groups` groups of the input's rows.
    pub fn values_of_call(
        &mut self,
        call: &Call,
        data_type: &DataType,
        groups: f64,
        lineage: Lineage,
        is_tested: bool,
    ) -> Distribution {
        let size = (self.input.rows.0 / groups.max(1.0)).max(1.0);
        let argument = call.args.first().map(|arg| self.rough_values_of(arg));
        let is_tested = is_tested
            && self.fuel.burn(BUCKETS * argument.as_ref().map_or(0, |values| values.common().len())).is_some();
        let counted = |values: &Distribution| {
            if call.distinct { values.distinct.min(size) } else { size * (1.0 - values.null_fraction) }
        };
        let values = match (call.function, &argument) {
            _ if let Some(value) = call.function.of_no_rows().filter(|_| self.input.is_empty() && groups > 0.0) => {
                self.constant_values(&value, data_type)
            }
            (AggregateFunction::RowNumber | AggregateFunction::Rank | AggregateFunction::DenseRank, _) => {
                self.ranged_values(Value::Int(1), Value::Int(size.ceil() as i64), size, data_type)
            }
            (AggregateFunction::Count, Some(argument)) => self.values_around(counted(argument), groups, data_type),
            (AggregateFunction::Sum, Some(argument))
                if let Some(mean) = self.mean(&call.args[0], is_tested).or_else(|| mean(argument)) =>
            {
                self.values_around(counted(argument) * mean, groups, data_type)
            }
            (AggregateFunction::Min | AggregateFunction::Max, Some(argument)) => {
                let greatest = call.function == AggregateFunction::Max;
                match if greatest { &argument.stats.max } else { &argument.stats.min } {
                    Some(end) if groups <= 1.0 => self.constant_values(end, data_type),
                    _ if is_tested => argument.extremes(size, greatest),
                    _ => argument.clone(),
                }
            }
            (AggregateFunction::Pick, Some(argument)) => argument.clone(),
            (AggregateFunction::Average, Some(argument)) => {
                Distribution { width: data_type.default_width(), ..argument.clone() }
            }
            (AggregateFunction::Collect, Some(argument))
                if matches!(data_type, DataType::Array(_) | DataType::String) =>
            {
                let stats =
                    Arc::new(Column { average_items: Some(counted(argument)), ..Column::new("", data_type.clone()) });
                Distribution { stats, width: argument.width * counted(argument), ..self.unknown_values(data_type) }
            }
            _ => self.unknown_values(data_type),
        };
        Distribution { lineage, table: None, period: None, ..values }
    }

    /// The mean of an expression of several columns, from its results at their quantiles. That is exact for a sum.
    fn mean(&self, expr: &Expr, is_tested: bool) -> Option<f64> {
        const QUANTILES: u32 = 16;
        let results = (is_tested && !expr.args.is_empty()).then(|| self.at_quantiles(expr, QUANTILES))??;
        Some(results.iter().map(Value::as_number).sum::<Option<f64>>()? / f64::from(QUANTILES))
    }

    /// A skewed distribution with this mean, for the totals of groups whose sizes are unknown.
    fn values_around(&self, mean: f64, groups: f64, data_type: &DataType) -> Distribution {
        // The octiles of a log-normal distribution with σ = 0.6 and a mean of 1, from its 1st to its 99.9th percentile.
        const OCTILES: [f64; 9] = [0.21, 0.42, 0.56, 0.69, 0.84, 1.01, 1.25, 1.67, 5.3];
        let value =
            |number: f64| if data_type.is_integer() { Value::Int(number.round() as i64) } else { Value::Float(number) };
        let mut histogram: Vec<Value> =
            OCTILES.iter().map(|factor| value(if groups > 1.0 { mean * factor } else { mean })).collect();
        histogram.sort();
        let distinct = (!data_type.is_integer()).then_some(Rows(groups));
        let stats = Column { histogram, distinct, ..Column::new("", data_type.clone()) };
        Distribution::new(Arc::new(stats), Lineage::new(self.node, groups), self.method)
    }
}

/// The mean of a numeric column, from the midpoints of its octiles.
fn mean(values: &Distribution) -> Option<f64> {
    let middles = (0..8).map(|octile| values.quantile((f64::from(octile) + 0.5) / 8.0)?.as_number());
    Some(middles.sum::<Option<f64>>()? / 8.0)
}
