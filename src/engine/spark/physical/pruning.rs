//! The Parquet row groups that a scan skips.

use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, Origin, Scan};
use crate::stats::Column;
use crate::types::Value;

/// The share of a scan's row groups whose minimums and maximums do not rule out the predicates.
pub fn block_share(scan: &Scan, predicates: &[Expr]) -> f64 {
    let share = |(id, column): (ColumnId, &Column)| {
        let span = column.block_span?;
        let (min, max) = (column.min.as_ref()?.as_number()?, column.max.as_ref()?.as_number()?);
        let ranges = predicates.iter().filter_map(|predicate| accepted_range(predicate, id));
        let (from, to) = ranges.fold((min, max), |(from, to), range| (from.max(range.0), to.min(range.1)));
        (max > min).then(|| (to - from).max(0.0) / (max - min) + span)
    };
    scan.columns_read().filter_map(share).fold(1.0, f64::min)
}

fn accepted_range(predicate: &Expr, column: ColumnId) -> Option<(f64, f64)> {
    predicate.args.first().filter(|subject| subject.as_column() == Some(column))?;
    let constant = || predicate.args.get(1)?.as_literal().and_then(Value::as_number);
    match &predicate.kind {
        Kind::Compare(Comparison::Equal | Comparison::NullSafeEqual) => Some((constant()?, constant()?)),
        Kind::Compare(Comparison::Less | Comparison::LessOrEqual) => Some((f64::NEG_INFINITY, constant()?)),
        Kind::Compare(Comparison::Greater | Comparison::GreaterOrEqual) => Some((constant()?, f64::INFINITY)),
        Kind::In(values) => Some((values.first()?.as_number()?, values.last()?.as_number()?)),
        _ => None,
    }
}

/// Rows in memory have no folders to skip.
pub fn is_partition_column(scan: &Scan, column: &Column) -> bool {
    matches!(scan.origin, Origin::Stored(_)) && scan.is_partitioned_by(column)
}
