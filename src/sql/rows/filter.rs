//! Filters.

use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::{self, Draw, Measure};
use super::statistics::Factor;
use super::{Estimator, Flow};
use crate::sql::eval::Fuel;
use crate::sql::expr::Expr;
use crate::sql::plan::Node;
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
        // The rarest predicate whose share is counted needs no sample, which then only has to tell the rest among its rows.
        let is_anchor = |factor: &Factor| {
            factor.is_counted
                && factor.narrowed.as_ref().is_some_and(|(_, values)| {
                    values.lineage.rows == estimate.rows.0
                        && values.lineage.surviving == estimate.rows.0
                        && values.table.is_some()
                })
        };
        factors.sort_by(|a, b| is_anchor(b).cmp(&is_anchor(a)).then(a.share.total_cmp(&b.share)));
        let anchors = usize::from(factors.first().is_some_and(is_anchor));

        let best = sample::best(&draws).map(std::ptr::from_ref);
        let (mut filtered, mut reading) = (Vec::new(), None);
        for draw in &draws {
            let run = Run::new(draw, &factors, anchors, best == Some(draw), node.id.0 as u64, &self.fuel);
            filtered.extend(run.as_ref().map(|run| run.passing.clone()));
            reading = reading.or(run.filter(|_| best == Some(draw)));
        }
        let is_measured =
            |index: usize| reading.as_ref().is_some_and(|run| run.measure.is_some() && run.has_run[index]);
        let predicted: f64 =
            (anchors..factors.len()).filter(|index| is_measured(*index)).map(|index| factors[index].share).product();
        let mut share = 1.0;
        if let Some(measure) =
            reading.as_ref().and_then(|run| run.measure).filter(|_| (anchors..factors.len()).any(is_measured))
        {
            let is_guessed =
                (anchors..factors.len()).any(|index| is_measured(index) && factors[index].guesses.is_fresh());
            let (measured, spread) = measure.against(predicted, is_guessed);
            share = measured.min(1.0);
            estimate
                .weaken(if measure.resolution > 0.0 || has_subquery { Basis::Sample } else { Basis::Exact }, spread);
        }
        let mut narrowed = Vec::new();
        for (index, factor) in factors.into_iter().enumerate() {
            if index < anchors || !is_measured(index) {
                share *= factor.share;
                let is_certain =
                    index < anchors || factor.predicates.iter().all(|predicate| predicate.as_literal().is_some());
                if !is_certain {
                    estimate.weaken(
                        Basis::Statistics,
                        STATISTICS_SPREAD * (1.0 - factor.share) / if index == 0 { 2.0 } else { 1.0 },
                    );
                }
                self.guesses.extend(factor.guesses);
            }
            narrowed.extend(factor.narrowed.map(|narrowed| (narrowed, factor.share)));
        }

        let rows = estimate.rows.0;
        estimate.thin(share);
        for ((column, mut values), own_share) in narrowed {
            values.thin(rows * own_share, share / own_share.max(f64::MIN_POSITIVE));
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
            let passing = draw.passing(&factor.predicates, rows.clone(), fuel);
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
