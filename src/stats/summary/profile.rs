//! The summary of a table that was counted and sampled where it lies, as by a Spark job.

use super::column::{ColumnSummary, Sketches, value_hits};
use super::distribution::{CdfStep, Distribution};
use super::limits::{Detail, KEY_ROWS, KEY_SAMPLES, UNIFORM_ROWS};
use super::samples::SampledRows;
use super::{Redaction, Summary};
use crate::stats::{Column, KeySample, Sample, SampleColumn, Samples, Table, hash};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::{Field, Value};

impl Summary {
    /// `table` has the counts. The rate of the uniform sample follows from them, and its rows may be in any order.
    pub fn of_profile(
        table: &Table,
        mut samples: Samples,
        redaction: &Redaction,
        cancel: &Cancel,
    ) -> Result<Self, Refusal> {
        let rows = table.rows.ok_or_else(|| missing("rows").within("table"))?.0.round();
        if table.columns.is_empty() {
            return Err(missing("columns").within("table"));
        }
        check_samples(&samples, table, rows)?;
        let drawn = samples.uniform.rows as f64;
        samples.uniform.rate = if drawn == rows { 1.0 } else { drawn / rows };

        let mut summary = Self {
            rows,
            size: table.size.map_or(f64::NAN, |size| size.0),
            files: table.files.unwrap_or(0),
            blocks: None,
            format: table.format.clone().unwrap_or_else(|| "parquet".to_owned()),
            compression: table.compression.clone(),
            partitioned_by: table.partitioned_by.clone(),
            columns: Vec::new(),
            kept: None,
            measured_rows: rows,
            redaction: Redaction::default(),
        };
        for (index, (column, sampled)) in table.columns.iter().zip(&samples.uniform.columns).enumerate() {
            cancel.check()?;
            let field = Field { name: column.name.clone(), data_type: column.data_type.clone() };
            let detail = summary.detail_of(&field, table.columns.len());
            let column = summarised(field, column, sampled.as_ref(), rows, detail);
            summary.columns.push(column.map_err(|no| no.within(index).within("columns").within("table"))?);
        }
        if drawn > 0.0 || rows == 0.0 {
            summary.kept = Some(SampledRows::drawn(samples, rows).without_long_values(&summary.columns));
        }
        redaction.check(summary.columns.iter()).map_err(|refusal| refusal.within("withhold"))?;
        summary.redact(redaction, None);
        summary.fitted(cancel)
    }
}

fn missing(field: &str) -> Refusal {
    Refusal::wrong("missing_field", format!("a profile needs `{field}`")).within(field)
}

fn check_samples(samples: &Samples, table: &Table, rows: f64) -> Result<(), Refusal> {
    check_rows(&samples.uniform, UNIFORM_ROWS, rows).map_err(|refusal| refusal.within("sample"))?;
    if samples.by_key.len() > KEY_SAMPLES {
        let message = format!("a profile has at most {KEY_SAMPLES} key samples");
        return Err(Refusal::too_large("sample_too_large", message).within("key_samples"));
    }
    for (index, keyed) in samples.by_key.iter().enumerate() {
        let name = &table.columns[keyed.column].name;
        let checked = if samples.by_key[..index].iter().any(|earlier| earlier.column == keyed.column) {
            Err(Refusal::wrong("duplicate_column", format!("`{name}` has two key samples")).within("key"))
        } else {
            check_rows(&keyed.sample, KEY_ROWS, rows).and(check_keys(keyed, name)).map_err(|no| no.within("sample"))
        };
        checked.map_err(|refusal| refusal.within(index).within("key_samples"))?;
    }
    Ok(())
}

fn check_rows(sample: &Sample, most: usize, table_rows: f64) -> Result<(), Refusal> {
    let rows = sample.rows;
    if rows > most {
        Err(Refusal::too_large("sample_too_large", format!("the sample has {rows} rows, but may have {most}")))
    } else if rows as f64 > table_rows {
        let message = format!("the sample has {rows} rows, but the table has {table_rows}");
        Err(Refusal::wrong("inconsistent_statistics", message))
    } else {
        Ok(())
    }
}

/// Keys that were sampled by another hash would not match other tables' samples, and every join would seem empty.
fn check_keys(keyed: &KeySample, name: &str) -> Result<(), Refusal> {
    let Some(keys) = &keyed.sample.columns[keyed.column] else {
        return Err(Refusal::wrong("missing_field", format!("a sample by `{name}` needs that column")));
    };
    let rate = keyed.sample.rate;
    match keys.dictionary.iter().find(|key| key.is_null() || key.key_fraction() >= rate) {
        Some(key) => {
            let key = key.to_string();
            let message = format!("the key {key:.60} has no `xxhash64` priority under the sample's rate of {rate}");
            Err(Refusal::wrong("inconsistent_statistics", message).within(name))
        }
        None => Ok(()),
    }
}

fn summarised(
    field: Field,
    column: &Column,
    sampled: Option<&SampleColumn>,
    rows: f64,
    detail: Detail,
) -> Result<ColumnSummary, Refusal> {
    let nulls = column.nulls.ok_or_else(|| missing("nulls"))?.0.min(rows);
    let values = rows - nulls;
    let distinct = column.distinct.ok_or_else(|| missing("distinct"))?.0.max(1.0).min(values);
    let hits = sampled.map(value_hits).unwrap_or_default();
    let mut summary = ColumnSummary {
        nulls,
        values,
        distinct,
        bytes: values * column.width().0,
        items: values * column.average_items.unwrap_or(0.0),
        disk_bytes: column.disk_bytes.map(|bytes| bytes.0),
        block_span: None,
        distribution: Distribution::default(),
        sketches: None,
        field,
    };

    let listed = column.most_common.iter().map(|count| CdfStep::counted(count.value.shortened(), count.rows.0));
    let listed: Distribution = listed.collect();
    let seen: Distribution = hits.iter().map(|&(value, hits)| CdfStep::counted(value.clone(), hits)).collect();
    let has_every_row = |counts: &&Distribution| counts.steps().iter().map(|step| step.equal).sum::<f64>() == values;
    match [&listed, &seen].into_iter().find(has_every_row).filter(|_| !column.data_type.is_nested()) {
        Some(counts) => {
            (summary.distinct, summary.distribution) = (counts.steps().len() as f64, counts.clone());
            if !summary.is_small(detail) {
                summary.coarsen(detail.steps, detail);
            }
        }
        None => {
            summary.sketches = Some(sketches_of(&hits, values, detail));
            if let (Some(min), Some(max)) = (&column.min, &column.max) {
                let sampled = Distribution::from_sample(&hits, values, distinct).steps().to_vec();
                summary.distribution =
                    Distribution::between(min.shortened(), max.shortened(), sampled, values).coarsened(detail.steps);
            }
        }
    }
    Ok(summary)
}

/// The sketches of the sample, scaled up to the column's `values`.
fn sketches_of(hits: &[(&Value, f64)], values: f64, detail: Detail) -> Sketches {
    let drawn: f64 = hits.iter().map(|(_, hits)| hits).sum();
    let mut sketches = Sketches::new(detail);
    hits.iter().for_each(|&(value, hits)| sketches.add(hash::of_value(value), (hits * values / drawn).round() as u64));
    sketches
}
