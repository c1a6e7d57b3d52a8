//! Estimates as a table's statistics, so that they flow to the tasks that read a result.

use std::sync::Arc;

use super::sample::{self, Draw};
use super::statistics::{Distribution, Lineage};
use super::{Basis, Method, NodeEstimate, table_extent};
use crate::sql::WriteMode;
use crate::sql::plan::{NodeId, Op, Plan};
use crate::stats::{Column, DataType, KeySample, Sample, Samples, Table, ValueCount};
use crate::units::Rows;

/// A result wider than this hands on its statistics without rows.
const MOST_SAMPLED_CELLS: usize = 2_000_000;

pub fn table(plan: &Plan, estimate: &NodeEstimate, draws: &[Draw]) -> Table {
    let column = |(name, id): &(String, _)| {
        let data_type = plan.columns.data_type(*id);
        Arc::new(estimate.get(*id).map_or_else(
            || Column::new(name, data_type.clone()),
            |values| column(name, data_type, values, estimate.rows.0),
        ))
    };
    let draws: &[Draw] = &draws.iter().map(Draw::without_surplus).collect::<Vec<_>>();
    let sample = |draw: &Draw| Sample {
        // A rate of 1 promises the very rows.
        rate: if draw.is_exact() && estimate.basis == Basis::Exact { 1.0 } else { draw.rate.min(0.99) },
        rows: draw.len,
        columns: plan.result.iter().map(|(_, id)| draw.column(*id)).collect(),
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

fn column(name: &str, data_type: &DataType, values: &Distribution, rows: f64) -> Column {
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
        // Where few rows are left, the counts are of values that might be there.
        exact_counts: values.counts().filter(|_| values.distinct > 0.9 * values.domain).map(scaled),
        ..Column::new(name, data_type.clone())
    }
}

/// The table after `added` has been written to `stored`.
pub fn appended(stored: &Table, added: &Table, mode: WriteMode) -> Table {
    let (stored_rows, added_rows) = (table_extent(stored).0, table_extent(added).0);
    // The share of the stored rows that lie in partitions which the new rows have too.
    let overwritten = || -> f64 {
        let shares = stored.partitioned_by.iter().filter_map(|name| {
            let (old, new) = (values(stored, stored_rows, name)?, values(added, added_rows, name)?);
            let written = new.counts().map(|counts| {
                super::statistics::Constraint::OneOf(counts.iter().map(|count| count.value.clone()).collect())
            });
            Some(
                written
                    .and_then(|written| old.share(&written))
                    .unwrap_or((new.distinct / old.distinct.max(1.0)).min(1.0)),
            )
        });
        shares.reduce(|a, b| a * b).unwrap_or((added_rows / stored_rows.max(Rows(1.0))).min(1.0))
    };
    let replaced = match mode {
        WriteMode::Replace => {
            return Table {
                partitioned_by: [&added.partitioned_by, &stored.partitioned_by]
                    .into_iter()
                    .find(|names| !names.is_empty())
                    .cloned()
                    .unwrap_or_default(),
                ..added.clone()
            };
        }
        WriteMode::Append => Rows::ZERO,
        WriteMode::ReplacePartitions => stored_rows * overwritten(),
        // Half of the rows are taken to update, and half to be new.
        WriteMode::Merge => added_rows / 2.0,
    };
    replacing(stored, added, replaced)
}

/// The table after `added` has taken the place of so many rows of `stored`.
pub fn replacing(stored: &Table, added: &Table, replaced: Rows) -> Table {
    let ((stored_rows, stored_size), (added_rows, _)) = (table_extent(stored), table_extent(added));
    let kept = stored_rows - replaced.min(stored_rows);
    let rows = kept + added_rows;
    let merged = |old: &Arc<Column>| {
        let parts =
            [(values(stored, stored_rows, &old.name), kept.0), (values(added, added_rows, &old.name), added_rows.0)];
        let parts: Vec<_> = parts.iter().filter_map(|(values, rows)| Some((values.as_ref()?, *rows))).collect();
        let mixed = Distribution::mixed(&parts, Lineage::new(NodeId::default(), rows.0));
        mixed.map_or_else(|| Arc::clone(old), |values| Arc::new(column(&old.name, &old.data_type, &values, rows.0)))
    };
    let schema = if stored.columns.is_empty() { &added.columns } else { &stored.columns };
    Table {
        rows: stored.rows.and(added.rows).map(|_| rows),
        size: stored
            .size
            .map(|_| stored_size * (rows / stored_rows.max(Rows(1.0))))
            .filter(|_| stored_rows > Rows::ZERO),
        columns: schema.iter().map(merged).collect(),
        format: stored.format.clone(),
        compression: stored.compression.clone(),
        partitioned_by: stored.partitioned_by.clone(),
        ..Table::default()
    }
}

fn values(table: &Table, rows: Rows, name: &str) -> Option<Distribution> {
    let column = table.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))?;
    Some(Distribution::new(Arc::clone(column), Lineage::new(NodeId::default(), rows.0), Method::Sampled))
}
