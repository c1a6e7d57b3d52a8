//! Filters. The statistics give each factor a share, and the best draw measures those that it can run together.

use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::{self, Draw, Measure};
use super::statistics::{Distribution, Factor};
use super::{Estimator, Flow, ratio};
use crate::logical::eval::Fuel;
use crate::logical::expr::Expr;
use crate::logical::plan::Node;
use crate::stats::ValueCount;
use crate::units::Rows;

/// A whole table this small is counted again after a filter, so that what is left of each column is known exactly.
const MOST_RECOUNTED: usize = 2_000;

impl Estimator<'_> {
    pub(super) fn filter(&mut self, node: &Node, input: Flow, predicates: &[Expr]) -> Flow {
        let Flow { mut estimate, draws } = input;
        let resolved: Vec<Expr> =
            predicates.iter().flat_map(|predicate| self.resolved(predicate).into_conjuncts()).collect();
        let has_subquery = resolved != predicates;
        let mut factors = self.reasoner(node, &estimate).factors(resolved);
        let anchors = put_anchor_first(&mut factors, estimate.rows.0);

        let best = sample::best(&draws).map(std::ptr::from_ref);
        let (mut filtered, mut reading) = (Vec::new(), None);
        for draw in &draws {
            let is_best = best == Some(draw);
            let Some(run) = Run::new(draw, &factors, anchors, is_best, node.id.0 as u64, &self.fuel) else { continue };
            filtered.push(run.passing);
            reading = reading.or(run.measure.map(|measure| (measure, run.has_run)));
        }
        let is_measured =
            |index: usize| index >= anchors && reading.as_ref().is_some_and(|(_, has_run)| has_run[index]);
        let measured = || factors.iter().enumerate().filter(|(index, _)| is_measured(*index)).map(|(_, factor)| factor);
        let mut share = 1.0;
        if let Some((measure, _)) = reading.as_ref().filter(|_| measured().next().is_some()) {
            let predicted = measured().map(|factor| factor.share).product();
            let (weighed, spread) = measure.against(predicted, measured().any(|factor| factor.guesses.affects_rows()));
            share = weighed.min(1.0);
            let is_exact = measure.resolution <= 0.0 && !has_subquery;
            estimate.weaken(if is_exact { Basis::Exact } else { Basis::Sample }, spread);
        }
        let mut narrowed = Vec::new();
        for (index, factor) in factors.into_iter().enumerate() {
            if !is_measured(index) {
                share *= factor.share;
                if index >= anchors && factor.predicates.iter().any(|predicate| predicate.as_literal().is_none()) {
                    // Only from the second factor on is independence assumed.
                    let spread = STATISTICS_SPREAD * (1.0 - factor.share);
                    estimate.weaken(Basis::Statistics, if index == 0 { spread / 2.0 } else { spread });
                }
                self.guesses.extend(factor.guesses);
            }
            narrowed.extend(factor.narrowed.map(|narrowed| (narrowed, factor.share)));
        }

        let rows = estimate.rows.0;
        estimate.thin(share);
        for ((column, mut values), own_share) in narrowed {
            values.thin(rows * own_share, ratio(share, own_share));
            values.lineage = estimate.columns[&column].lineage;
            estimate.columns.insert(column, values);
        }
        let mut flow = Flow { estimate, draws: filtered };
        self.recount(node, &mut flow);
        flow
    }

    fn recount(&self, node: &Node, flow: &mut Flow) {
        let Some(draw) = flow.draws.iter().find(|draw| draw.is_exact() && draw.len <= MOST_RECOUNTED) else { return };
        for (column, values) in flow.estimate.columns.iter_mut().filter(|(column, _)| node.has(**column)) {
            if let Some(sampled) =
                draw.column(*column).filter(|sampled| self.fuel.burn(sampled.dictionary.len()).is_some())
            {
                let counts = sampled.dictionary.iter().zip(sampled.hits()).filter(|(_, hits)| *hits > 0);
                *values = values.with_counts(
                    counts.map(|(value, hits)| ValueCount { value: value.clone(), rows: Rows(hits as f64) }).collect(),
                );
            }
        }
    }
}

/// Orders the factors, the rarest first, and returns the number of anchors: 1 or 0.
///
/// The anchor is the rarest factor whose share is counted in a whole table. It needs no sample, which then only has to
/// tell the other factors among its rows.
fn put_anchor_first(factors: &mut [Factor], rows: f64) -> usize {
    let is_of_whole_table = |values: &Distribution| {
        values.lineage.rows == rows && values.lineage.surviving == rows && values.table.is_some()
    };
    let is_anchor =
        |factor: &Factor| factor.is_counted && factor.narrowed.as_ref().is_some_and(|(_, it)| is_of_whole_table(it));
    factors.sort_by(|a, b| is_anchor(b).cmp(&is_anchor(a)).then(a.share.total_cmp(&b.share)));
    usize::from(factors.first().is_some_and(is_anchor))
}

/// A filter run on one draw.
struct Run {
    passing: Draw,
    /// For each factor, whether the draw had what it takes. The others drop rows by chance.
    has_run: Vec<bool>,
    /// Of the rows that pass the anchor, the share that pass the other factors that were run.
    measure: Option<Measure>,
}

impl Run {
    fn new(draw: &Draw, factors: &[Factor], anchors: usize, measures: bool, salt: u64, fuel: &Fuel) -> Option<Self> {
        fuel.burn(draw.cost(draw.len))?;
        let mut rows = draw.all_rows();
        let (mut tried, mut has_run, mut by_chance) = (None, Vec::new(), 1.0);
        for (index, factor) in factors.iter().enumerate() {
            if index == anchors {
                tried = Some(rows.clone());
            }
            // In the sample of a scaled table, the rows of one key stand for those of many keys.
            let looks_up_scaled_key =
                factor.narrowed.as_ref().is_some_and(|(_, left)| left.has_scaled_values() && left.counts().is_some());
            let passing = if looks_up_scaled_key { None } else { draw.passing(&factor.predicates, rows.clone(), fuel) };
            has_run.push(passing.is_some());
            by_chance *= if passing.is_some() { 1.0 } else { factor.share };
            rows = passing.unwrap_or(rows);
        }
        let measure = tried.filter(|_| measures).and_then(|tried| {
            let mut passes = vec![false; draw.len];
            rows.iter().for_each(|row| passes[*row as usize] = true);
            draw.mean(tried.into_iter().map(|row| (row, f64::from(passes[row as usize]))))
        });
        let passing = draw.take(&rows);
        Some(Self {
            passing: if by_chance < 1.0 { passing.thinned(by_chance, salt) } else { passing },
            has_run,
            measure,
        })
    }
}
