//! Estimates as a table's statistics, so that they flow to the tasks that read a result.

use std::sync::Arc;

use super::sample::{self, Draw, NEARLY_WHOLE};
use super::statistics::Distribution;
use super::{Basis, NodeEstimate};

use crate::logical::plan::{LogicalPlan, Op};
use crate::stats::{Column, DataType, KeySample, Sample, Samples, Table, ValueCount};
use crate::units::Rows;

/// A result wider than this hands on its statistics without rows.
const MOST_SAMPLED_CELLS: usize = 2_000_000;

pub fn table(plan: &LogicalPlan, estimate: &NodeEstimate, draws: &[Draw]) -> Table {
    let column = |(name, id): &(String, _)| {
        let data_type = plan.columns.data_type(*id);
        Arc::new(estimate.get(*id).map_or_else(
            || Column::new(name, data_type.clone()),
            |values| column(name, data_type, values, estimate.rows.0),
        ))
    };
    let draws: &[Draw] = &draws.iter().map(Draw::without_surplus).collect::<Vec<_>>();
    let sample = |draw: &Draw| {
        let rate = if draw.is_exact() && estimate.basis == Basis::Exact { 1.0 } else { draw.rate.min(NEARLY_WHOLE) };
        Sample::new(rate, draw.len, plan.result.iter().map(|(_, id)| draw.column(*id)).collect())
    };
    let is_small = |draw: &&Draw| draw.len * plan.result.len() <= MOST_SAMPLED_CELLS;
    let keyed = draws.iter().filter(is_small).filter(|draw| !draw.is_whole()).filter_map(|draw| {
        Some(KeySample {
            column: plan.result.iter().position(|(_, id)| draw.whole_keys().contains(id))?,
            sample: sample(draw),
        })
    });
    let samples = sample::best(draws)
        .filter(is_small)
        .map(|best| Arc::new(Samples { uniform: sample(best), by_key: keyed.collect() }));
    let partitioned_by = match &plan.root.op {
        Op::Write { partitioned_by, .. } => {
            plan.result.iter().filter(|(_, id)| partitioned_by.contains(id)).map(|(name, _)| name.clone()).collect()
        }
        _ => Vec::new(),
    };
    Table {
        rows: Some(estimate.rows),
        columns: plan.result.iter().map(column).collect(),
        partitioned_by,
        samples,
        ..Table::default()
    }
}

pub fn column(name: &str, data_type: &DataType, values: &Distribution, rows: f64) -> Column {
    let present = rows * (1.0 - values.null_share);
    let scaled = |counts: &[ValueCount]| -> Vec<ValueCount> {
        counts
            .iter()
            .map(|count| ValueCount { value: count.value.clone(), rows: Rows(values.share_of_count(count) * present) })
            .collect()
    };
    let shape = &values.shape;
    Column {
        distinct: (!values.is_domain_guessed).then_some(Rows(values.distinct)),
        nulls: Some(Rows(rows - present)),
        min: shape.min.clone(),
        max: shape.max.clone(),
        average_bytes: Some(values.width),
        average_items: shape.average_items,
        most_common: scaled(&shape.most_common),
        histogram: shape.histogram.clone(),
        scale: values.scale,
        // Where few rows are left, the counts are of values that might be there.
        exact_counts: values.counts().filter(|_| values.distinct > 0.9 * values.domain).map(scaled),
        ..Column::new(name, data_type.clone())
    }
}
