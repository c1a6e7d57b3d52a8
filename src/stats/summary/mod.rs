//! A table's summary: bounded whatever its rows, mergeable across files, and the same whatever the threads.
//!
//! One pass (`scan`) counts every column (`tally`) and draws rows by hashed priority (`reservoir`): by row number for
//! the uniform sample, by value for the key samples (`keys`). The result holds a [`ColumnSummary`] for each column and
//! the [`KeptRows`]. Summaries combine (`merge`), are cut to their size and stored (`stored`), and are read as a
//! [`Table`]. All sizes are in `limits`. A table that Spark has counted and sampled needs no pass (`profile`).

mod column;
mod distribution;
mod extrapolate;
mod kept;
mod keys;
mod limits;
mod merge;
mod partition;
mod profile;
mod redaction;
mod reservoir;
mod scan;
mod stored;
mod tally;
mod widen;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::column::ColumnSummary;
use self::kept::KeptRows;
pub(super) use self::keys::is_key_name;
use self::limits::Detail;
pub use self::partition::{NULL_PARTITION, inferred_type as partition_type};
pub use self::redaction::Redaction;
use self::scan::{Scan, Setting};
use super::files::{self, Detected, TextOptions};
use super::{DataType, Field, Table, hash};
use crate::cancel::Cancel;
use crate::limits::Limits;
use crate::refusal::Refusal;
use crate::units::{Bytes, Rows};

// Its fields, in order, are the stored format: a change needs a new version in `stored`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    rows: f64,
    /// Not a number if unknown, and so is its sum with any other.
    size: f64,
    /// 0 if unknown.
    files: u64,
    blocks: Option<u64>,
    format: String,
    compression: Option<String>,
    partitioned_by: Vec<String>,
    /// At least one.
    columns: Vec<ColumnSummary>,
    kept: Option<KeptRows>,
    /// The rows that were really read: fewer than `rows` if a file was a sample. Stored after the fields above.
    #[serde(skip)]
    measured_rows: f64,
    /// Stored last.
    #[serde(skip)]
    redaction: Redaction,
}

/// What the sender of a file says about it.
#[derive(Clone, Debug, Default)]
pub struct Upload {
    /// The names and values of columns that the file lacks.
    pub partition: Vec<(String, String)>,
    /// The file is a uniform sample of so many rows.
    pub total_rows: Option<Rows>,
    /// The size on disk of all that the file stands for.
    pub size: Option<Bytes>,
    pub redaction: Redaction,
    pub text: TextOptions,
}

impl Summary {
    pub const KEY_SAMPLES: usize = limits::KEY_SAMPLES;

    /// Summarises this file alone. With the `earlier` summary that it will join, it is read and sampled to match.
    pub fn of_file(
        path: &Path,
        upload: &Upload,
        earlier: Option<&Self>,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<(Self, Detected), Refusal> {
        partition::check(&upload.partition)?;
        let redaction = earlier.map_or_else(|| upload.redaction.clone(), |it| it.redaction.and(&upload.redaction));
        let setting = scan_setting(upload, earlier, &redaction);
        let typed = earlier.iter().flat_map(|earlier| &earlier.columns).filter(|column| column.values > 0.0);
        let known: BTreeMap<String, DataType> =
            typed.map(|column| (column.field.name.to_lowercase(), column.field.data_type.clone())).collect();
        let file =
            files::read(path, &upload.text, &known, limits, cancel, |fields, rows| Scan::new(fields, rows, &setting))?;

        let (rows, mut columns, kept) = file.sink.finish();
        if let Some(layout) = &file.layout {
            for ((column, &bytes), &span) in columns.iter_mut().zip(&layout.disk_bytes).zip(&layout.block_spans) {
                (column.disk_bytes, column.block_span) = (Some(bytes as f64), span);
            }
        }
        let mut summary = Self {
            rows,
            size: file.size as f64,
            files: 1,
            blocks: file.layout.map(|layout| layout.blocks),
            format: file.detected.format.clone(),
            compression: file.detected.compression.clone(),
            partitioned_by: Vec::new(),
            columns,
            kept: Some(kept),
            measured_rows: rows,
            redaction: Redaction::default(),
        };
        summary.stand_for(upload.total_rows, upload.size)?;
        for (name, value) in &upload.partition {
            summary.add_partition(name, value, known.get(&name.to_lowercase()))?;
        }
        files::check_width(summary.columns.len(), limits)?;
        summary.kept = summary.kept.map(|kept| kept.without_long_values(&summary.columns));
        upload.redaction.check(summary.columns.iter().chain(earlier.iter().flat_map(|earlier| &earlier.columns)))?;
        summary.redact(&redaction, earlier);
        Ok((summary.fitted(cancel)?, file.detected))
    }

    pub fn table(&self) -> Table {
        let detail = Detail::among(self.columns.len());
        let uniform = self.kept.as_ref().map(|kept| &kept.samples.uniform);
        let columns = self.columns.iter().enumerate().map(|(index, column)| {
            let sampled = uniform.and_then(|sample| sample.columns[index].as_ref());
            Arc::new(self.redaction.correct(column, column.read_model(sampled, detail)))
        });
        Table {
            rows: Some(Rows(self.rows)),
            measured_rows: Some(Rows(self.measured_rows)),
            size: (!self.size.is_nan()).then_some(Bytes(self.size)),
            format: Some(self.format.clone()),
            compression: self.compression.clone(),
            files: (self.files > 0).then_some(self.files),
            blocks: self.blocks,
            partitioned_by: self.partitioned_by.clone(),
            columns: columns.collect(),
            samples: self.kept.as_ref().map(|kept| Arc::new(kept.samples.clone())),
            is_what_if: false,
        }
    }

    fn stand_for(&mut self, total_rows: Option<Rows>, size: Option<Bytes>) -> Result<(), Refusal> {
        match total_rows.map(|total| total.0.round()) {
            Some(total) if total < self.rows || total > 0.0 && self.rows == 0.0 => {
                let fault = format!("a file of {} rows is no sample of `total_rows={total}`", Rows(self.rows));
                return Err(Refusal::wrong("inconsistent_statistics", fault));
            }
            Some(total) if total > self.rows => self.extrapolate(total),
            _ => {}
        }
        if let Some(Bytes(size)) = size {
            for column in &mut self.columns {
                column.disk_bytes = column.disk_bytes.map(|bytes| bytes * size / self.size);
            }
            self.size = size;
        }
        Ok(())
    }

    fn is_partitioned_by(&self, name: &str) -> bool {
        self.partitioned_by.iter().any(|partition| partition.to_lowercase() == name.to_lowercase())
    }

    fn detail_of(&self, field: &Field, columns: usize) -> Detail {
        if self.is_partitioned_by(&field.name) { Detail::PARTITION } else { Detail::among(columns) }
    }

    /// By name in lower case.
    fn positions(&self) -> BTreeMap<String, usize> {
        self.columns.iter().map(|column| column.field.name.to_lowercase()).zip(0..).collect()
    }
}

fn scan_setting<'a>(upload: &Upload, earlier: Option<&'a Summary>, redaction: &Redaction) -> Setting<'a> {
    let file_number = hash::of_integer(earlier.map_or(0, |earlier| earlier.files as i64));
    // Partitions are often sent side by side, and then all see the same earlier files.
    let partition = upload.partition.iter().map(|(_, value)| hash::of_bytes(value.as_bytes()) as i64);
    let keys = earlier.iter().flat_map(|earlier| {
        let by_key = earlier.kept.iter().flat_map(|kept| &kept.samples.by_key);
        by_key.map(|key| earlier.columns[key.column].field.name.as_str())
    });
    Setting {
        seed: partition.fold(file_number, hash::chained),
        samples_by_key: redaction.keeps_sample(),
        keys: keys.collect(),
        partitioned_by: earlier.iter().flat_map(|earlier| &earlier.partitioned_by).map(String::as_str).collect(),
    }
}
