//! What is known of one column's values at one place in a plan.

use std::borrow::Cow;

use std::sync::Arc;

use super::histogram::Histogram;
use crate::cardinality::{Method, ratio};
use crate::logical::plan::NodeId;
use crate::stats::{Column, DataType, Scale, TableName, Value, ValueCount};
use crate::units::{Bytes, Rows};

/// The distinct values of a column without statistics, unless the root of its rows is more (PostgreSQL's default).
const UNKNOWN_DISTINCT: f64 = 200.0;
/// Of a histogram that is cut from another.
pub const BUCKETS: usize = 32;

#[derive(Clone)]
pub struct Distribution {
    /// How the values are spread. Only its proportions count: the figures below overrule its totals.
    pub shape: Arc<Column>,
    /// The rows, without nulls, that the counts in `shape` are of.
    pub shape_rows: f64,
    /// The paper knows no exact counts.
    pub method: Method,
    /// The values that the column could hold. Only predicates on the column itself change this.
    pub domain: f64,
    /// The values that it does hold.
    pub distinct: f64,
    pub is_domain_guessed: bool,
    /// Whether the column is unique in its table, before any filter.
    pub is_key: bool,
    pub scale: Scale,
    pub null_share: f64,
    pub width: Bytes,
    pub lineage: Lineage,
    /// Whose statistics these are, for saying what they lack.
    pub table: Option<TableName>,
}

/// The scan, or other operator, whose rows a column is an attribute of.
#[derive(Clone, Copy)]
pub struct Lineage {
    pub table: NodeId,
    pub rows: f64,
    /// How many of those rows are still represented.
    pub surviving: f64,
    /// The table that was joined to this one's unique key.
    pub looked_up_by: Option<NodeId>,
}

impl Lineage {
    pub fn new(table: NodeId, rows: f64) -> Self {
        Self { table, rows, surviving: rows, looked_up_by: None }
    }
}

/// Of `distinct` values spread evenly over `rows`, how many are left in a random share of those rows.
pub fn left_after(distinct: f64, rows: f64, share: f64) -> f64 {
    let repeats = ratio(rows, distinct).max(1.0);
    if share >= 1.0 { distinct } else { -distinct * (repeats.min(1e30) * (-share.max(0.0)).ln_1p()).exp_m1() }
}

impl Distribution {
    /// Of a column of a table with `lineage.rows` rows.
    pub fn new(shape: Arc<Column>, lineage: Lineage, method: Method) -> Self {
        let shape = shape.unpacked();
        let null_share = shape.nulls.map_or(0.0, |nulls| (nulls.0 / lineage.rows.max(1.0)).min(1.0));
        let shape_rows = lineage.rows * (1.0 - null_share);
        let guess = || {
            possible_values(&shape)
                .unwrap_or(UNKNOWN_DISTINCT.max(shape_rows.sqrt()))
                .max(shape.most_common.len() as f64)
        };
        let domain = shape.distinct.map_or_else(guess, |distinct| distinct.0).min(shape_rows);
        let is_domain_guessed = shape.distinct.is_none() && shape.data_type != DataType::Boolean;
        Self {
            shape_rows,
            method,
            domain,
            distinct: domain,
            is_domain_guessed,
            is_key: !is_domain_guessed && domain > 0.95 * shape_rows,
            scale: shape.scale,
            null_share,
            width: shape.width(),
            lineage,
            table: None,
            shape,
        }
    }

    /// With these values, each at its share of the rows; they are rising, and may start with null.
    pub fn with_counts(&self, mut counts: Vec<ValueCount>) -> Self {
        let all: Rows = counts.iter().map(|count| count.rows).sum();
        counts.retain(|count| !count.value.is_null() && count.rows > Rows::ZERO);
        let present: Rows = counts.iter().map(|count| count.rows).sum();
        let [min, max] = [counts.first(), counts.last()].map(|count| count.map(|count| count.value.clone()));
        let domain = counts.len() as f64;
        let shape = Arc::new(Column { min, max, exact_counts: Some(counts), ..self.bare_shape() });
        let null_share = if all > Rows::ZERO { 1.0 - present / all } else { 0.0 };
        Self {
            shape,
            shape_rows: present.0,
            domain,
            distinct: domain,
            is_domain_guessed: false,
            null_share,
            method: Method::Sampled,
            ..self.clone()
        }
    }

    /// Of the greatest of `draws` independent values, or of the least.
    pub fn extremes(&self, draws: f64, greatest: bool) -> Self {
        let bound = |index: usize| {
            let share = index as f64 / BUCKETS as f64;
            self.quantile(if greatest { share.powf(1.0 / draws) } else { 1.0 - (1.0 - share).powf(1.0 / draws) })
        };
        let histogram = (0..=BUCKETS).map(bound).collect::<Option<_>>().unwrap_or_default();
        let shape = Column { histogram, min: self.shape.min.clone(), max: self.shape.max.clone(), ..self.bare_shape() };
        Self { shape: Arc::new(shape), null_share: self.null_share.powf(draws), ..self.clone() }
    }

    /// With every value as common as any other.
    pub fn evened(&self) -> Self {
        let once = |count: &ValueCount| ValueCount { value: count.value.clone(), rows: Rows(1.0) };
        if let Some(counts) = self.counts() {
            return Self { distinct: self.distinct, ..self.with_counts(counts.iter().map(once).collect()) };
        }
        let Column { min, max, histogram, .. } = &*self.shape;
        let shape = Column { min: min.clone(), max: max.clone(), histogram: histogram.clone(), ..self.bare_shape() };
        Self { shape: Arc::new(shape), ..self.clone() }
    }

    /// A shape that says nothing of values.
    pub fn bare_shape(&self) -> Column {
        Column {
            average_items: self.shape.average_items,
            ..Column::new(&self.shape.name, self.shape.data_type.clone())
        }
    }

    /// Every value but null, rising.
    pub fn counts(&self) -> Option<&[ValueCount]> {
        self.shape.exact_counts.as_deref().filter(|_| self.method == Method::Sampled)
    }

    /// The values whose counts are known.
    pub fn common(&self) -> &[ValueCount] {
        self.counts().unwrap_or(&self.shape.most_common)
    }

    pub fn share_of_count(&self, count: &ValueCount) -> f64 {
        ratio(count.rows.0, self.shape_rows)
    }

    pub fn constant(&self) -> Option<&Value> {
        self.shape.min.as_ref().filter(|min| self.shape.max.as_ref() == Some(min))
    }

    pub fn hottest_share(&self) -> f64 {
        let hottest = self.common().iter().map(|count| self.share_of_count(count)).fold(0.0, f64::max);
        hottest.max(1.0 / self.distinct.max(1.0)).min(1.0) * (1.0 - self.null_share)
    }

    /// Where the number of values is not known, a join takes a column to be its table's key.
    pub fn domain_as_key(&self) -> f64 {
        if self.is_domain_guessed {
            possible_values(&self.shape).unwrap_or(f64::MAX).min(self.lineage.rows)
        } else {
            self.domain
        }
    }

    pub fn is_unique(&self) -> bool {
        !self.is_domain_guessed && self.distinct > 0.95 * self.lineage.surviving * (1.0 - self.null_share)
    }

    /// Whether scaling the table changed the column's set of values, of which its samples hold only the old one.
    pub fn has_scaled_values(&self) -> bool {
        self.scale.distinct != 1.0
    }

    /// Keeps a share of so many `rows`, chosen without regard to this column.
    pub fn thin(&mut self, rows: f64, share: f64) {
        self.distinct = left_after(self.distinct, rows * (1.0 - self.null_share), share);
        self.lineage.surviving = left_after(self.lineage.surviving, rows, share);
    }

    /// Brings the figures down to what so many rows can hold.
    pub fn fit(&mut self, rows: f64) {
        self.distinct = self.distinct.max(1.0).min(rows * (1.0 - self.null_share)).min(self.domain);
        self.lineage.surviving = self.lineage.surviving.min(rows);
    }

    /// Some rows were added in which this column is null.
    pub fn pad(&mut self, share_of_all: f64) {
        self.null_share += (1.0 - self.null_share) * share_of_all.clamp(0.0, 1.0);
    }

    /// Of its histogram, or else of one bucket from the least value to the greatest.
    pub(super) fn bounds(&self) -> Option<Cow<'_, [Value]>> {
        if self.shape.histogram.len() >= 2 {
            return Some(Cow::Borrowed(&self.shape.histogram));
        }
        Some(Cow::Owned(vec![self.shape.min.clone()?, self.shape.max.clone()?]))
    }

    pub fn quantile(&self, share: f64) -> Option<Value> {
        // The histogram is quicker, but knows nothing of its outer buckets.
        let is_inner = !self.shape.histogram.is_empty() && (0.01..0.99).contains(&share);
        let (Some(counts), false) = (self.counts(), is_inner) else {
            return Some(Histogram(&self.bounds()?).quantile(share));
        };
        let mut left = share * self.shape_rows;
        let reaches = |count: &&ValueCount| {
            left -= count.rows.0;
            left <= 0.0
        };
        counts.iter().find(reaches).or(counts.last()).map(|count| count.value.clone())
    }
}

/// How many values the type and range of a column leave room for.
fn possible_values(column: &Column) -> Option<f64> {
    let min = column.min.as_ref().or(column.histogram.first());
    let max = column.max.as_ref().or(column.histogram.last());
    match (&column.data_type, min, max) {
        (DataType::Boolean, ..) => Some(2.0),
        (_, Some(min @ (Value::Int(_) | Value::Date(_))), Some(max)) => Some(max.as_number()? - min.as_number()? + 1.0),
        _ => None,
    }
}
