//! A lower and an upper bound on one operand, where not both are constants: `at BETWEEN start AND start + 7`.
//!
//! The two comparisons are far from independent. Each may pass half of all pairs of rows, while together they pass a
//! narrow band. Its selectivity is the fraction of the operand's values below the upper bound, less the fraction below
//! the lower bound, averaged over the bounds' quantiles.

use std::ops::Bound;

use super::{Constraint, ExprEstimator};
use crate::logical::eval::Program;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::sorted;
use crate::types::Value;

const QUANTILES: u32 = 64;

pub struct Band<'a> {
    operand: &'a Expr,
    /// The lower and the upper bound, each with whether it is inclusive.
    bounds: [(&'a Expr, bool); 2],
}

impl<'a> Band<'a> {
    /// The band that two predicates form, in either order and with their sides either way round.
    pub fn of(first: &'a Expr, second: &'a Expr) -> Option<Self> {
        let band = |(operand, lower, low): Reading<'a>, (same, upper, high): Reading<'a>| {
            let is_band = matches!(lower, Comparison::Greater | Comparison::GreaterOrEqual)
                && matches!(upper, Comparison::Less | Comparison::LessOrEqual)
                && operand == same
                && operand.as_literal().is_none();
            let bounds = [(low, lower == Comparison::GreaterOrEqual), (high, upper == Comparison::LessOrEqual)];
            is_band.then_some(Self { operand, bounds })
        };
        let (firsts, seconds) = (readings(first)?, readings(second)?);
        firsts.into_iter().find_map(|a| seconds.into_iter().find_map(|b| band(a, b).or_else(|| band(b, a))))
    }
}

/// A comparison as an operand, an operator and a bound.
type Reading<'a> = (&'a Expr, Comparison, &'a Expr);

fn readings(predicate: &Expr) -> Option<[Reading<'_>; 2]> {
    let (Kind::Compare(comparison), [left, right]) = (&predicate.kind, &predicate.args[..]) else { return None };
    Some([(left, *comparison, right), (right, comparison.mirrored(), left)])
}

impl ExprEstimator<'_> {
    /// Returns `None` if the range of the operand or of a bound is unknown, or if the bounds are no interval.
    pub(super) fn band_selectivity(&mut self, band: &Band) -> Option<f64> {
        let [(low, includes_low), (high, includes_high)] = band.bounds;
        // Three columns of one table, as in `shipped < due AND due < received`, depend on each other in unknown ways.
        let table_of = |expr: &Expr| Some(self.input.get(expr.columns().next()?)?.lineage.producer);
        if sorted(low.columns()) != sorted(high.columns())
            && (table_of(low) != table_of(high) || table_of(low) == table_of(band.operand))
        {
            return None;
        }
        let operand = self.values_of(band.operand);
        let mean_below = |bound: &Expr, is_inclusive: bool| {
            self.fuel.burn(QUANTILES as usize * operand.common().len())?;
            let below = |value: Value| {
                let end = if is_inclusive { Bound::Included(value) } else { Bound::Excluded(value) };
                operand.selectivity(&Constraint::Range(Bound::Unbounded, end))
            };
            let total: Option<f64> = self.at_quantiles(bound, QUANTILES)?.into_iter().map(below).sum();
            Some(total? / f64::from(QUANTILES))
        };
        let width = mean_below(high, includes_high)? - mean_below(low, !includes_low)?;
        let [low, high] = [low, high].map(|bound| self.rough_values_of(bound));
        let not_null = 1.0 - low.null_fraction.max(high.null_fraction);
        if width > 0.0 || (low.constant().is_some() && high.constant().is_some()) {
            return Some(width.max(0.0) * not_null);
        }
        // The statistics are too coarse to show the intervals' width, so they are assumed to tile the range.
        self.guesses.of_rows();
        Some(not_null / low.distinct.max(high.distinct).max(1.0))
    }

    /// An expression's results with all its columns set to the same quantile, for `count` evenly spaced quantiles.
    pub(super) fn at_quantiles(&self, expr: &Expr, count: u32) -> Option<Vec<Value>> {
        let columns = sorted(expr.columns());
        let program = Program::compile(expr, &columns, self.fuel)?;
        let at_quantile = |index: u32| {
            let fraction = (f64::from(index) + 0.5) / f64::from(count);
            let row: Vec<Value> =
                columns.iter().map(|column| self.input.get(*column)?.quantile(fraction)).collect::<Option<_>>()?;
            Some(program.run(&row.iter().collect::<Vec<_>>(), self.fuel)?.into_owned())
        };
        (0..count).map(at_quantile).collect()
    }
}
