//! Aggregates and windows.

use rustc_hash::FxHashSet;

use super::guesses::Missing;
use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::{self, Draw, Groups};
use super::statistics::{Distribution, Lineage};
use super::{Estimator, Flow, NodeEstimate, Use};
use crate::logical::plan::{Aggregate, AggregateFunction, Call, ColumnId, Node, Window};
use crate::units::Rows;

/// An estimate of the number of groups.
struct Count {
    groups: f64,
    basis: Basis,
    spread: f64,
}

impl Estimator<'_> {
    pub(super) fn aggregate(&mut self, node: &Node, aggregate: &Aggregate, input: Flow) -> Flow {
        let Aggregate { keys, sets, calls } = aggregate;
        let mut estimate = input.estimate.clone();
        let (mut draws, mut counts) = (Vec::new(), Vec::new());
        if sets.is_empty() {
            let grouped = self.grouped(&input, keys);
            counts.push((keys, self.count(&input, keys, &grouped)));
            draws.extend(
                grouped
                    .iter()
                    .filter_map(|(draw, groups)| self.reduced(aggregate, &input, draw, groups, counts[0].1.groups)),
            );
        } else {
            counts.extend(sets.iter().map(|set| (set, self.count(&input, set, &self.grouped(&input, set)))));
        }
        let groups: f64 = counts.iter().map(|(_, count)| count.groups).sum();
        if let Some((_, largest)) = counts.iter().max_by(|a, b| a.1.groups.total_cmp(&b.1.groups)) {
            // Few groups among many rows stay the same few, however wrong the rows are.
            estimate.spread *= (groups / estimate.rows.0.max(1.0)).min(1.0).sqrt();
            estimate.basis = if keys.is_empty() { Basis::Exact } else { estimate.basis };
            estimate.weaken(largest.basis, largest.spread);
        }
        estimate.rows = Rows(groups);

        let sets_of_keys: Vec<FxHashSet<&ColumnId>> = counts.iter().map(|(set, _)| set.iter().collect()).collect();
        for key in keys {
            let Some(values) = estimate.columns.get_mut(key) else { continue };
            let null_groups = (values.null_share * input.estimate.rows.0).min(1.0);
            // Each value now counts once, however common it was.
            *values = values.evened();
            values.null_share = null_groups / (values.distinct + null_groups).max(1.0);
            if keys.len() == 1 && sets.is_empty() {
                values.distinct = groups - null_groups;
                values.domain = values.domain.max(values.distinct);
                values.lineage.surviving = groups;
            }
            let without_key = counts.iter().zip(&sets_of_keys).filter(|(_, set)| !set.contains(key));
            values.pad(without_key.map(|((_, count), _)| count.groups).sum::<f64>() / groups.max(1.0));
        }
        let lineage = match keys[..] {
            [key] if let Some(values) = estimate.get(key) => values.lineage,
            _ => Lineage::new(node.id, groups),
        };
        estimate.columns.extend(self.results(node, &input.estimate, calls, groups, lineage));
        Flow { estimate, draws }
    }

    pub(super) fn window(&mut self, node: &Node, window: &Window, mut flow: Flow) -> Flow {
        let tested: Vec<&Call> = window.calls.iter().filter(|call| self.uses.is_tested(call.output)).collect();
        let groups = if tested.is_empty() {
            flow.estimate.groups(&window.partition).0
        } else {
            self.count(&flow, &window.partition, &self.grouped(&flow, &window.partition)).groups
        };
        let lineage = Lineage::new(node.id, flow.estimate.rows.0);
        let results = self.results(node, &flow.estimate, &window.calls, groups, lineage);
        flow.estimate.columns.extend(results);
        if !tested.is_empty() && flow.draws.iter().any(|draw| draw.has_whole_groups(&window.partition)) {
            // Only those can answer the test that follows.
            flow.draws.retain(|draw| draw.has_whole_groups(&window.partition));
            for draw in &mut flow.draws {
                let Some(groups) = Groups::new(draw, &window.partition, &self.fuel) else { continue };
                let columns =
                    tested.iter().filter_map(|call| Some((call.output, groups.over(call, &window.order, &self.fuel)?)));
                draw.add(columns.collect());
            }
        }
        flow
    }

    fn results(
        &mut self,
        node: &Node,
        input: &NodeEstimate,
        calls: &[Call],
        groups: f64,
        lineage: Lineage,
    ) -> Vec<(ColumnId, Distribution)> {
        let result = |call: &Call| {
            let (data_type, is_tested) = (self.plan.columns.data_type(call.output), self.uses.is_tested(call.output));
            (call.output, self.reasoner(node, input).values_of_call(call, data_type, groups, lineage, is_tested))
        };
        calls.iter().map(result).collect()
    }

    /// The best draw, and the best in which groups are whole, each grouped by those of `keys` that it has.
    fn grouped<'d>(&self, input: &'d Flow, keys: &[ColumnId]) -> Vec<(&'d Draw, Groups<'d>)> {
        if keys.iter().filter_map(|key| input.estimate.get(*key)).any(Distribution::has_scaled_values) {
            return Vec::new();
        }
        let general = sample::best(&input.draws);
        let whole = input
            .draws
            .iter()
            .filter(|draw| draw.has_whole_groups(keys))
            .max_by_key(|draw| (draw.is_whole(), draw.is_real, draw.len));
        let general = general.filter(|general| !whole.is_some_and(|whole| std::ptr::eq(whole, *general)));
        let group = |draw: &'d Draw| Some((draw, Groups::new(draw, &present(draw, keys), &self.fuel)?));
        whole.into_iter().chain(general).filter_map(group).collect()
    }

    fn count(&mut self, input: &Flow, keys: &[ColumnId], grouped: &[(&Draw, Groups)]) -> Count {
        let (estimate, rows) = (&input.estimate, input.estimate.rows.0);
        let predicted = estimate.groups(keys).0;
        let is_untouched = |values: &Distribution| {
            values.lineage.surviving >= values.lineage.rows && !values.is_domain_guessed && values.table.is_some()
        };
        match keys {
            [] => return Count { groups: 1.0, basis: Basis::Exact, spread: 0.0 },
            [key] if estimate.get(*key).is_some_and(|values| is_untouched(values) && values.counts().is_some()) => {
                return Count { groups: predicted, basis: Basis::Exact, spread: 0.0 };
            }
            _ => {}
        }
        let guessed = keys.iter().filter_map(|key| estimate.get(*key)).filter(|values| values.is_domain_guessed);
        let measures = grouped.iter().filter_map(|(draw, groups)| {
            let mut measure =
                if draw.has_whole_groups(keys) { groups.count_whole(rows) } else { groups.count_partial(rows) }?;
            // The keys that a draw lacks multiply its groups as the statistics say.
            let known = present(draw, keys);
            let factor = if known.len() < keys.len() { predicted / estimate.groups(&known).0.max(1.0) } else { 1.0 };
            measure.variance += (0.5 * factor.ln()).powi(2);
            (!known.is_empty()).then(|| (measure.times(factor), groups.firsts.len() as f64 * f64::from(draw.is_real)))
        });
        let Some((measure, seen)) = measures.min_by(|a, b| a.0.variance.total_cmp(&b.0.variance)) else {
            guessed.for_each(|values| self.guesses.of_column(values, Missing::Distinct));
            return Count {
                groups: predicted,
                basis: Basis::Statistics,
                spread: STATISTICS_SPREAD * (keys.len() as f64).sqrt().min(2.0),
            };
        };
        let (groups, spread) = measure.against(predicted, guessed.count() > 0);
        let possible = keys
            .iter()
            .filter_map(|key| estimate.get(*key))
            .map(|values| if values.is_domain_guessed { rows } else { 1.02 * values.domain + 1.0 });
        let basis = if measure.variance > 0.0 { Basis::Sample } else { Basis::Exact };
        Count { groups: groups.min(possible.product()).max(seen).min(rows), basis, spread }
    }

    /// A draw of the aggregate's result, with one row for each of `groups`.
    fn reduced(
        &self,
        aggregate: &Aggregate,
        input: &Flow,
        draw: &Draw,
        groups: &Groups,
        all_groups: f64,
    ) -> Option<Draw> {
        let is_whole = draw.has_whole_groups(&aggregate.keys);
        let seen = groups.firsts.len();
        // From a part of a group its totals can be scaled up, but not its extremes.
        let is_well_seen = !is_whole && groups.are_well_seen();
        let is_known = |call: &Call| {
            is_whole || (is_well_seen && !matches!(call.function, AggregateFunction::Min | AggregateFunction::Max))
        };
        let is_tested = |call: &Call| self.uses.is_tested(call.output);
        // Where a test follows, a draw that has whole groups answers it; scaled totals are the last resort.
        let is_outdone = !is_whole
            && aggregate.calls.iter().any(is_tested)
            && input.draws.iter().any(|other| other.has_whole_groups(&aggregate.keys));
        let lacks_keys = present(draw, &aggregate.keys).len() < aggregate.keys.len();
        if is_outdone || (seen == 0 && aggregate.keys.is_empty()) || (lacks_keys && !is_whole) {
            return None;
        }
        let scale = if is_whole { 1.0 } else { input.estimate.rows.0 / draw.len.max(1) as f64 };
        let is_cheap = |call: &Call| {
            self.uses.of(call.output) == Use::Returned
                && call.args.iter().all(|arg| arg.args.is_empty())
                && !call.distinct
        };
        let calls = aggregate.calls.iter().filter(|call| is_known(call) && (is_tested(call) || is_cheap(call)));
        let keys: FxHashSet<ColumnId> = aggregate.keys.iter().copied().collect();
        let mut result = draw.only(&|column| keys.contains(&column)).take(&groups.firsts);
        result.add(calls.filter_map(|call| Some((call.output, groups.reduce(call, scale, &self.fuel)?))).collect());
        result.key.retain(|key| keys.contains(key));
        if !is_whole {
            (result.rate, result.is_real, result.has_whole_keys) =
                ((seen as f64 / all_groups.max(1.0)).min(1.0), false, false);
            result.surplus = 0.0;
        }
        result.is_real &= !lacks_keys;
        Some(result)
    }
}

/// Those of `keys` that the draw has.
fn present(draw: &Draw, keys: &[ColumnId]) -> Vec<ColumnId> {
    keys.iter().copied().filter(|key| draw.has(*key)).collect()
}
