//! The distribution of a union of columns: for `UNION ALL`, or a table and the rows appended to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Distribution;
use super::distribution::{BUCKETS, StoredColumn};
use crate::cardinality::lineage::Lineage;
use crate::stats::{Column, ValueCount};
use crate::types::Value;
use crate::types::units::{Bytes, Rows};

/// Counts are not merged beyond this many values, because the gain is not worth the time.
const MAX_VALUES: usize = 32_768;

impl Distribution {
    /// Merges distributions, each given with its rows. Returns `None` if there are none.
    pub fn union_of(parts: &[(&Self, f64)], lineage: Lineage) -> Option<Self> {
        let (largest, _) = *parts.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let rows = parts.iter().map(|(_, rows)| rows).sum::<f64>().max(f64::MIN_POSITIVE);
        let width: Bytes = parts.iter().map(|(part, own)| part.width * (own / rows)).sum();
        let null_fraction = parts.iter().map(|(part, own)| part.null_fraction * own / rows).sum();
        let filled: Vec<(&Self, f64)> = parts
            .iter()
            .map(|(part, own)| (*part, own * (1.0 - part.null_fraction)))
            .filter(|(_, own)| *own > 0.0)
            .collect();

        let mut counts: BTreeMap<&Value, f64> = BTreeMap::new();
        let are_few = filled.iter().map(|(part, _)| part.common().len()).sum::<usize>() <= MAX_VALUES;
        for (part, own) in filled.iter().filter(|_| are_few) {
            part.common()
                .iter()
                .for_each(|count| *counts.entry(&count.value).or_default() += part.frequency(count) * own);
        }
        let mut counts: Vec<_> =
            counts.into_iter().map(|(value, rows)| ValueCount { value: value.clone(), rows: Rows(rows) }).collect();
        if are_few && filled.iter().all(|(part, _)| part.counts().is_some()) {
            let exact = largest.with_counts(counts);
            let distinct = exact.distinct.min(filled.iter().map(|(part, _)| part.distinct).sum());
            return Some(Self { width, null_fraction, lineage, distinct, period: None, ..exact });
        }

        counts.sort_by(|a, b| b.rows.0.total_cmp(&a.rows.0));
        counts.truncate(BUCKETS);
        let ranges: Option<Vec<_>> =
            filled.iter().map(|(part, _)| part.stats.min.as_ref().zip(part.stats.max.as_ref())).collect();
        let mut ranges = ranges.unwrap_or_default();
        ranges.sort();
        let (min, max) =
            (ranges.first().map(|range| range.0.clone()), ranges.iter().map(|range| range.1).max().cloned());
        let stats = Column {
            min,
            max,
            histogram: pooled(&filled).unwrap_or_default(),
            most_common: counts,
            ..largest.empty_stats()
        };
        // Parts whose ranges overlap are taken to draw on the same values.
        let are_apart = ranges.len() > 1 && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0);
        let domains = filled.iter().map(|(part, _)| part.domain);
        let domain = if are_apart { domains.sum() } else { domains.fold(1.0, f64::max) };
        let absent: f64 = filled.iter().map(|(part, _)| 1.0 - (part.distinct / domain).min(1.0)).product();
        let distinct =
            if are_apart { filled.iter().map(|(part, _)| part.distinct).sum() } else { domain * (1.0 - absent) };
        let is_domain_guessed = filled.iter().any(|(part, _)| part.is_domain_guessed);
        let stats_rows = rows * (1.0 - null_fraction);
        Some(Self {
            stats: Arc::new(stats),
            stats_rows,
            domain,
            distinct,
            is_domain_guessed,
            null_fraction,
            width,
            lineage,
            stored: StoredColumn { distinct: domain, density: None, ..largest.stored },
            period: None,
            ..largest.clone()
        })
    }
}

/// The histogram of all parts together, from evenly spaced values of each.
fn pooled(parts: &[(&Distribution, f64)]) -> Option<Vec<Value>> {
    const MAX_PARTS: usize = 64;
    let mut points = Vec::new();
    for (part, rows) in Some(parts).filter(|parts| parts.len() <= MAX_PARTS)? {
        for index in 0..=BUCKETS {
            points.push((part.quantile(index as f64 / BUCKETS as f64)?, *rows));
        }
    }
    points.sort_by(|a, b| a.0.cmp(&b.0));
    let mut total = 0.0;
    for (_, weight) in &mut points {
        total += *weight;
        *weight = total;
    }
    let bound = |index| {
        points
            .get(points.partition_point(|(_, before)| *before < total * index as f64 / BUCKETS as f64))
            .or(points.last())
    };
    (0..=BUCKETS).map(|index| Some(bound(index)?.0.clone())).collect()
}
