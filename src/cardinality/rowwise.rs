//! Operators that add columns, or add, repeat or drop rows without comparing them.

use super::guesses::Missing;
use super::node::{Basis, STATISTICS_SPREAD};
use super::sample::{self, Draw, MOST_ROWS};
use super::statistics::{Distribution, Lineage, length_of};
use super::{Estimator, Flow, NodeEstimate, Use};
use crate::logical::expr::{Expr, Kind, UNREAD_ARRAY};
use crate::logical::plan::{ColumnId, Generate, Node, Union};
use crate::stats::{SampleColumn, Value};
use crate::units::Rows;

/// In an array or map without statistics.
const UNKNOWN_ITEMS: f64 = 4.0;
/// A draw this small gets every computed column, for the tasks that read the result.
const FEW_ROWS: usize = 1_000;

impl Estimator<'_> {
    pub(super) fn compute(&mut self, node: &Node, mut flow: Flow, columns: &[(ColumnId, Expr)]) -> Flow {
        let columns: Vec<_> =
            columns.iter().map(|(column, expr)| (*column, self.resolved(expr), self.uses.of(*column))).collect();
        let mut reasoner = self.reasoner(node, &flow.estimate);
        let values = |(column, expr, usage): &(ColumnId, Expr, Use)| {
            (*column, if *usage == Use::Carried { reasoner.rough_values_of(expr) } else { reasoner.values_of(expr) })
        };
        let values: Vec<_> = columns.iter().map(values).collect();
        flow.estimate.columns.extend(values);
        for draw in &mut flow.draws {
            let least = least_use(draw);
            let needed = columns.iter().filter(|(.., usage)| *usage >= least);
            draw.add(
                needed.filter_map(|(column, expr, _)| Some((*column, draw.evaluate(expr, &self.fuel)?))).collect(),
            );
        }
        flow
    }

    pub(super) fn generate(&mut self, node: &Node, generate: &Generate, input: Flow) -> Flow {
        let Flow { mut estimate, draws } = input;
        let array = generate.args.first().filter(|_| generate.copies.is_none()).map(|array| self.resolved(array));
        let collection = array.as_ref().map(|array| self.reasoner(node, &estimate).rough_values_of(array));
        let length = array.as_ref().and_then(length_of);
        let mut exploded: Vec<_> = draws.iter().map(|draw| self.exploded(generate, draw)).collect();
        let measured = draws.iter().zip(&exploded).find_map(|(draw, exploded)| {
            let counted = || self.mean_length(length.as_ref()?, generate.outer, draw);
            Some((draw.is_exact(), exploded.as_ref().and_then(|exploded| exploded.0).or_else(counted)?))
        });
        let constant = match array.as_ref().and_then(Expr::as_literal) {
            Some(Value::Nested(items)) => Some(items.len() as f64),
            _ => length.as_ref().and_then(|length| length.as_literal()?.as_number()),
        };
        let copies = match (generate.copies, measured, &collection) {
            (Some(copies), ..) if generate.skips_nulls => {
                let mut reasoner = self.reasoner(node, &estimate);
                // An `UNPIVOT` of several values drops a row only if all of them are null.
                let groups = generate.args.chunks((generate.args.len() / copies.max(1) as usize).max(1));
                let all_null =
                    |group: &[Expr]| group.iter().map(|it| reasoner.rough_values_of(it).null_share).product();
                let kept = copies as f64 - groups.map::<f64, _>(all_null).sum::<f64>();
                if kept < copies as f64 {
                    estimate.weaken(Basis::Statistics, 0.0);
                    exploded.clear();
                }
                kept
            }
            (Some(copies), ..) => copies as f64,
            _ if let Some(items) = constant => items.max(f64::from(generate.outer)),
            (None, Some((is_exact, measure)), _) => {
                estimate.weaken(if is_exact { Basis::Exact } else { Basis::Sample }, measure.variance.sqrt());
                measure.value
            }
            (None, None, Some(values)) if let Some(items) = values.shape.average_items => {
                estimate.weaken(Basis::Statistics, STATISTICS_SPREAD / 2.0);
                (items * (1.0 - values.null_share)).max(f64::from(generate.outer))
            }
            (None, None, values) => {
                values.iter().for_each(|values| self.guesses.of_column(values, Missing::Items));
                // A stored array is no larger than its table, but a generated one may have any length.
                let is_unread = |array: &Expr| array.kind == Kind::Opaque(UNREAD_ARRAY.into());
                if length.is_some() || array.as_ref().is_some_and(is_unread) {
                    self.guesses.of_generated_array();
                }
                UNKNOWN_ITEMS
            }
        };
        estimate.rows = estimate.rows * copies;
        for column in &generate.columns {
            let (data_type, mut reasoner) = (self.plan.columns.data_type(*column), self.reasoner(node, &estimate));
            // `posexplode` makes the position first.
            let is_item = generate.columns.len() <= 2 && generate.columns.last() == Some(column);
            let known =
                array.as_ref().filter(|_| is_item).and_then(|it| reasoner.exploded_values(it, copies, data_type));
            let mut values = known.unwrap_or_else(|| reasoner.unknown_values(data_type));
            if let (Some(collection), [_]) = (&collection, &generate.columns[..])
                && data_type.varies_in_width()
            {
                values.width = values.width.min(collection.width / copies.max(1.0));
            }
            estimate.columns.insert(*column, values);
        }
        Flow { estimate, draws: exploded.into_iter().filter_map(|exploded| exploded?.1).collect() }
    }

    /// The mean of `length` over a sample, for arrays that are too long to build.
    fn mean_length(&self, length: &Expr, is_outer: bool, draw: &Draw) -> Option<sample::Measure> {
        let lengths = draw.evaluate(length, &self.fuel)?;
        let copies = |code: &u32| lengths.dictionary[*code as usize].as_number().unwrap_or(0.0).max(is_outer.into());
        draw.mean((0..).zip(lengths.codes.iter().map(copies)))
    }

    /// The rows made of each of a draw's, and a draw of them unless it would be too large.
    fn exploded(&self, generate: &Generate, draw: &Draw) -> Option<(Option<sample::Measure>, Option<Draw>)> {
        let collections =
            if generate.copies.is_none() { Some(draw.evaluate(generate.args.first()?, &self.fuel)?) } else { None };
        let items = |row: usize| match collections.as_ref().map(|values| &values.dictionary[values.codes[row] as usize])
        {
            Some(Value::Nested(items)) => &items[..],
            _ => &[],
        };
        let copies = |row: usize| {
            generate
                .copies
                .map_or(items(row).len(), |copies| copies.min(MOST_ROWS as u64) as usize)
                .max(generate.outer.into())
        };
        let measure = draw.mean((0..draw.len).map(|row| (row as u32, copies(row) as f64)));
        let total: usize = (0..draw.len).map(copies).sum();
        let result = (total <= 4 * MOST_ROWS && self.fuel.burn(16 * total + draw.cost(total)).is_some()).then(|| {
            let made = || (0..draw.len).flat_map(|row| (0..copies(row)).map(move |copy| (row, copy)));
            let mut result = draw.take(&made().map(|(row, _)| row as u32).collect::<Vec<_>>());
            if let (&[column], Some(_)) = (&generate.columns[..], &collections) {
                let values: Vec<Value> =
                    made().map(|(row, copy)| items(row).get(copy).cloned().unwrap_or(Value::Null)).collect();
                result.add(vec![(column, SampleColumn::from_rows(&values))]);
            }
            result
        });
        Some((measure, result))
    }

    pub(super) fn union(&mut self, node: &Node, union: &Union, inputs: &[Flow]) -> Flow {
        let rows: Rows = inputs.iter().map(|input| input.estimate.rows).sum();
        let mut estimate = NodeEstimate { rows, ..NodeEstimate::default() };
        for input in inputs {
            estimate.basis = estimate.basis.max(input.estimate.basis);
            estimate.spread += input.estimate.spread * (input.estimate.rows / rows.max(Rows(1.0)));
        }
        for (index, column) in union.columns.iter().enumerate() {
            let parts = inputs
                .iter()
                .zip(&union.sources)
                .filter_map(|(input, sources)| Some((input.estimate.get(sources[index])?, input.estimate.rows.0)));
            let mixed = Distribution::mixed(&parts.collect::<Vec<_>>(), Lineage::new(node.id, rows.0));
            estimate.columns.extend(mixed.map(|values| (*column, values)));
        }
        Flow { estimate, draws: self.stacked(union, inputs).into_iter().collect() }
    }

    /// The best draw of each input, all brought down to one rate.
    fn stacked(&self, union: &Union, inputs: &[Flow]) -> Option<Draw> {
        let draws: Vec<&Draw> = inputs.iter().map(|input| sample::best(&input.draws)).collect::<Option<_>>()?;
        let rows: f64 = inputs.iter().map(|input| input.estimate.rows.0).sum();
        let rate = draws.iter().map(|draw| draw.rate).fold(MOST_ROWS as f64 / rows.max(1.0), f64::min).min(1.0);
        self.fuel.burn(draws.iter().map(|draw| draw.cost(draw.len)).sum())?;
        let thinned: Vec<Draw> =
            draws.iter().zip(0..).map(|(draw, salt)| draw.without_surplus().thinned(rate / draw.rate, salt)).collect();
        let mut stacked = Draw::without_columns(thinned.iter().map(|draw| draw.len).sum(), rate);
        // Inputs that read one sample hold the same rows, which would pass for repeats in the whole.
        let has_repeats = !stacked.is_whole() && draws.windows(2).any(|pair| pair[0].shares_rows_with(pair[1]));
        stacked.is_real = !has_repeats && draws.iter().all(|draw| draw.is_real);
        let least = least_use(&stacked);
        let column = |(index, column): (usize, &ColumnId)| {
            self.fuel.burn(20 * stacked.len)?;
            let mut values = Vec::with_capacity(stacked.len);
            for (draw, sources) in thinned.iter().zip(&union.sources) {
                let part = draw.column(sources[index])?;
                values.extend(part.codes.iter().map(|code| part.dictionary[*code as usize].clone()));
            }
            Some((*column, SampleColumn::from_rows(&values)))
        };
        let columns = union
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| self.uses.of(**column) >= least)
            .filter_map(column)
            .collect();
        stacked.add(columns);
        Some(stacked)
    }
}

/// Of the columns that are worth computing on a draw.
fn least_use(draw: &Draw) -> Use {
    if draw.len <= FEW_ROWS { Use::Returned } else { Use::Tested }
}

pub fn limit(mut flow: Flow, count: Option<u64>, offset: u64) -> Flow {
    let estimate = &mut flow.estimate;
    let left = (estimate.rows.0 - offset as f64).max(0.0);
    let rows = left.min(count.map_or(f64::MAX, |count| count as f64));
    if rows >= estimate.rows.0 {
        return flow;
    }
    // A limit far below the rows holds however wrong they are.
    let is_far_below = rows * (2.0 * estimate.spread).exp() < left && estimate.basis != Basis::Guess;
    if is_far_below || (rows == 0.0 && offset == 0) {
        estimate.make_exact();
    }
    estimate.thin(rows / estimate.rows.0);
    estimate.rows = Rows(rows);
    // Any rows stand for those that the limit keeps.
    let kept = sample::best(&flow.draws).map(|draw| draw.thinned(rows / draw.len.max(1) as f64, 0).standing_for(rows));
    Flow { draws: kept.into_iter().collect(), ..flow }
}
