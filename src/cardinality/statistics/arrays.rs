//! The number of items in a computed array, and their values.
//!
//! An array is never built to be counted. `sequence(1, n)` has the length `n - 1 + 1`, an ordinary expression that is
//! evaluated on a sample, or at the quantiles of `n`.

use std::collections::BTreeMap;

use super::{Distribution, ExprEstimator};
use crate::logical::eval::SEQUENCE_LENGTH;
use crate::logical::expr::{Expr, Kind};

use crate::stats::ValueCount;
use crate::types::units::Rows;
use crate::types::{DataType, Value};

/// The quantiles at which a length is evaluated.
const QUANTILES: u32 = 32;

/// The length of an array that has as many items as its arguments ask for. `None` for any other expression.
pub fn length_of(array: &Expr) -> Option<Expr> {
    let long = |name, args| Expr::new(Kind::Function(name), args, DataType::Long).simplified();
    let at_least_zero = |count: &Expr| long("greatest", vec![count.clone(), Expr::integer(0)]);
    match (&array.kind, &array.args[..]) {
        (Kind::Function("sequence"), args) => Some(long(SEQUENCE_LENGTH, args.to_vec())),
        (Kind::Function("array_repeat"), [_, count]) => Some(at_least_zero(count)),
        // Hive's way to make n + 1 rows: `split(space(n), ' ')`.
        (Kind::Function("split"), [text, separator]) => {
            let count = match (&text.kind, &text.args[..]) {
                (Kind::Function("space"), [count]) if *separator == Expr::text(" ") => count,
                (Kind::Function("repeat"), [part, count]) if part == separator => count,
                _ => return None,
            };
            Some(long("+", vec![at_least_zero(count), Expr::integer(1)]))
        }
        (Kind::Function("slice"), [whole, _, count]) => Some(long("least", vec![length_of(whole)?, count.clone()])),
        (Kind::Function("concat"), [left, right]) => Some(long("+", vec![length_of(left)?, length_of(right)?])),
        (Kind::Cast | Kind::Function("transform" | "reverse" | "sort_array" | "array_sort"), [inner, ..]) => {
            length_of(inner)
        }
        _ => None,
    }
}

impl ExprEstimator<'_> {
    /// The mean items of a computed collection that is not null. `args` are the values of its arguments.
    pub(super) fn mean_items(&self, collection: &Expr, args: &[Distribution]) -> Option<f64> {
        if let Some(length) = length_of(collection) {
            return self.mean_length(&length);
        }
        let items = |index: usize| args.get(index)?.stats.average_items;
        let count = || collection.args.get(2)?.as_literal()?.as_number();
        match collection.kind {
            Kind::Function("array") => Some(args.len() as f64),
            Kind::Function("map") => Some((args.len() / 2) as f64),
            Kind::Function("concat") => (0..args.len()).map(items).sum(),
            Kind::Function("slice") => Some(items(0)?.min(count().unwrap_or(f64::MAX).max(0.0))),
            _ => items(0)
                .filter(|_| matches!(collection.data_type, DataType::Array(_) | DataType::Map(..) | DataType::Unknown)),
        }
    }

    /// All columns are set to the same quantile. For a difference such as `end - start`, that gives the true mean.
    fn mean_length(&self, length: &Expr) -> Option<f64> {
        let length = length.replacing(&|part| {
            let values = self.input.get(part.args.first()?.as_column()?)?;
            let mean = match part.kind {
                Kind::Function("size") => values.stats.average_items?,
                Kind::Function("length") => values.width.0,
                _ => return None,
            };
            Some(Expr::integer(mean.round() as i64))
        });
        let lengths = self.at_quantiles(&length, QUANTILES)?;
        Some(lengths.iter().filter_map(Value::as_number).sum::<f64>() / f64::from(QUANTILES))
    }

    /// The values that `explode` makes of a constant array or a `sequence`, which has `items` of them on average.
    pub fn exploded_values(&mut self, array: &Expr, items: f64, item_type: &DataType) -> Option<Distribution> {
        if let Some(Value::Nested(values)) = array.as_literal() {
            let mut counts = BTreeMap::<&Value, f64>::new();
            values.iter().for_each(|value| *counts.entry(value).or_default() += 1.0);
            let counts = counts.into_iter().map(|(value, rows)| ValueCount { value: value.clone(), rows: Rows(rows) });
            return Some(self.unknown_values(item_type).with_counts(counts.collect()));
        }
        let (Kind::Function("sequence"), [start, stop, step @ ..]) = (&array.kind, &array.args[..]) else {
            return None;
        };
        let [start, stop] = [start, stop].map(|end| self.rough_values_of(end).stats);
        let min = start.min.clone()?.min(stop.min.clone()?);
        let max = start.max.clone()?.max(stop.max.clone()?);
        let ends = [&min, &max].map(|end| Expr::literal(end.clone(), item_type.clone()));
        let whole = Expr::new(Kind::Function(SEQUENCE_LENGTH), [&ends[..], step].concat(), DataType::Long).simplified();
        let distinct = whole.as_literal().and_then(Value::as_number).unwrap_or(items).max(items);
        Some(self.ranged_values(min, max, distinct, item_type))
    }
}
