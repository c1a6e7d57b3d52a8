//! Filters. Statistics give each factor a selectivity, and the best sample measures the factors jointly.

use super::node::{Basis, STATISTICS_SIGMA};
use super::sample::{self, Measurement, Prior, RowSample};
use super::statistics::{Distribution, Factor};
use super::{Estimator, Relation};
use crate::logical::eval::Fuel;
use crate::logical::expr::Expr;
use crate::logical::plan::{Node, sorted};
use crate::stats::ValueCount;
use crate::types::units::Rows;

/// A complete sample up to this size is recounted after a filter, which gives exact column statistics.
const MAX_RECOUNTED: usize = 2_000;

impl Estimator<'_> {
    pub(super) fn filter(&mut self, node: &Node, input: Relation, predicates: &[Expr]) -> Relation {
        let Relation { mut estimate, samples } = input;
        let resolved: Vec<Expr> =
            predicates.iter().flat_map(|predicate| self.resolved(predicate).into_conjuncts()).collect();
        let has_subquery = resolved != predicates;
        let tested = sorted(resolved.iter().flat_map(Expr::columns));
        let mut factors = self.expr_estimator(node, &estimate).factors(resolved);
        let anchors = put_anchor_first(&mut factors, estimate.rows.0);

        let best = sample::best(&samples).map(std::ptr::from_ref);
        let (mut filtered, mut reading) = (Vec::new(), None);
        for sample in &samples {
            let is_best = best == Some(sample);
            let Some(run) = FilterRun::new(sample, &factors, anchors, is_best, node.id.0 as u64, &self.fuel) else {
                continue;
            };
            filtered.push(run.passing);
            reading = reading.or(run.measurement.map(|measurement| (measurement, run.has_run)));
        }
        let is_measured =
            |index: usize| index >= anchors && reading.as_ref().is_some_and(|(_, has_run)| has_run[index]);
        let measured = || factors.iter().enumerate().filter(|(index, _)| is_measured(*index)).map(|(_, factor)| factor);
        let mut selectivity = 1.0;
        if let Some((measurement, _)) = reading.as_ref().filter(|_| measured().next().is_some()) {
            let predicted = measured().map(|factor| factor.selectivity).product();
            let is_guessed = measured().any(|factor| factor.guesses.affects_rows());
            let (weighed, sigma) = measurement.combined_with(predicted, Prior::Independence.unless_guessed(is_guessed));
            selectivity = weighed.min(1.0);
            let is_exact = measurement.resolution <= 0.0 && !has_subquery;
            estimate.add_error(if is_exact { Basis::Exact } else { Basis::Sample }, sigma);
        }
        let mut filtered_values = Vec::new();
        for (index, factor) in factors.into_iter().enumerate() {
            if !is_measured(index) {
                selectivity *= factor.selectivity;
                if index >= anchors && factor.predicates.iter().any(|predicate| predicate.as_literal().is_none()) {
                    // The first factor needs no assumption of independence, so its error is smaller.
                    let sigma = STATISTICS_SIGMA * (1.0 - factor.selectivity);
                    estimate.add_error(Basis::Statistics, if index == 0 { sigma / 2.0 } else { sigma });
                }
                self.guesses.extend(factor.guesses);
            }
            filtered_values.extend(factor.filtered_values.map(|(column, values)| (column, values, factor.selectivity)));
        }

        estimate.apply_filter(selectivity, &tested, filtered_values);
        let mut relation = Relation { estimate, samples: filtered };
        self.recount(node, &mut relation);
        relation
    }

    fn recount(&self, node: &Node, relation: &mut Relation) {
        let Some(sample) = relation.samples.iter().find(|sample| sample.is_exact() && sample.len <= MAX_RECOUNTED)
        else {
            return;
        };
        for (column, values) in relation.estimate.columns.iter_mut().filter(|(column, _)| node.has(**column)) {
            if let Some(sampled) =
                sample.column(*column).filter(|sampled| self.fuel.burn(sampled.dictionary.len()).is_some())
            {
                let counts = sampled.dictionary.iter().zip(sampled.hits()).filter(|(_, hits)| *hits > 0);
                *values = values.with_counts(
                    counts.map(|(value, hits)| ValueCount { value: value.clone(), rows: Rows(hits as f64) }).collect(),
                );
            }
        }
    }
}

/// Sorts the factors, the most selective first, and returns the number of anchors: 1 or 0.
///
/// The anchor is the most selective factor that has exact counts over an unfiltered table. Its selectivity is known,
/// so the sample only has to measure the other factors among the rows that pass it.
fn put_anchor_first(factors: &mut [Factor], rows: f64) -> usize {
    let is_of_whole_table = |values: &Distribution| {
        values.lineage.producer_rows == rows
            && values.lineage.surviving == values.lineage.rows
            && values.table.is_some()
    };
    let is_anchor = |factor: &Factor| {
        factor.is_counted && factor.filtered_values.as_ref().is_some_and(|(_, it)| is_of_whole_table(it))
    };
    factors.sort_by(|a, b| is_anchor(b).cmp(&is_anchor(a)).then(a.selectivity.total_cmp(&b.selectivity)));
    usize::from(factors.first().is_some_and(is_anchor))
}

/// The outcome of running a filter on one sample.
struct FilterRun {
    passing: RowSample,
    /// Whether each factor could be evaluated on the sample. The others drop rows at random.
    has_run: Vec<bool>,
    /// The joint selectivity of the evaluated factors among the rows that pass the anchor.
    measurement: Option<Measurement>,
}

impl FilterRun {
    fn new(
        sample: &RowSample,
        factors: &[Factor],
        anchors: usize,
        is_measuring: bool,
        salt: u64,
        fuel: &Fuel,
    ) -> Option<Self> {
        fuel.burn(sample.cost(sample.len))?;
        let mut rows = sample.all_rows();
        let (mut tried, mut has_run, mut by_chance) = (None, Vec::new(), 1.0);
        for (index, factor) in factors.iter().enumerate() {
            if index == anchors {
                tried = Some(rows.clone());
            }
            // In a scaled table, one sampled key represents many keys, so a lookup would match too many rows.
            let looks_up_scaled_key = factor
                .filtered_values
                .as_ref()
                .is_some_and(|(_, left)| left.has_scaled_values() && left.counts().is_some());
            let passing =
                if looks_up_scaled_key { None } else { sample.passing(&factor.predicates, rows.clone(), fuel) };
            has_run.push(passing.is_some());
            by_chance *= if passing.is_some() { 1.0 } else { factor.selectivity };
            rows = passing.unwrap_or(rows);
        }
        let measurement = tried.filter(|_| is_measuring).and_then(|tried| {
            let mut passes = vec![false; sample.len];
            rows.iter().for_each(|row| passes[*row as usize] = true);
            sample.mean(tried.into_iter().map(|row| (row, f64::from(passes[row as usize]))))
        });
        let passing = sample.take(&rows);
        Some(Self {
            passing: if by_chance < 1.0 { passing.subsampled(by_chance, salt) } else { passing },
            has_run,
            measurement,
        })
    }
}
