//! Builds one summary from the batches of any number of files.
//!
//! Files whose columns fit the same schema share one scan, so a folder of small files costs what one large file does.
//! A file that does not fit ends that scan, whose summary is merged with the others.

use std::collections::BTreeMap;

use arrow_array::ArrayRef;

use super::column::ColumnSummary;
use super::layout::Layout;
use super::partition::{self, Partition};
use super::scan::{Scan, ScanOptions};
use super::widen::wider;
use super::{Redaction, Summary};
use crate::stats::cells::Cells;
use crate::stats::{arrow, hash};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;
use crate::types::units::{Bytes, Rows};
use crate::types::{DataType, Field, Value};

/// What is known of a file before its rows are read.
pub struct FileInfo {
    /// For refusals.
    pub name: String,
    /// A column that is all null may have the type `Unknown`.
    pub fields: Vec<Field>,
    pub rows: u64,
    pub size: u64,
    pub format: String,
    pub compression: Option<String>,
    /// Set for a columnar format.
    pub layout: Option<Layout>,
    /// The names and values of its partition columns.
    pub partition: Vec<(String, String)>,
}

pub struct SummaryBuilder<'a> {
    earlier: Option<&'a Summary>,
    redaction: &'a Redaction,
    /// The rows of a single file are known in advance, which spares the scan rows that it would not keep.
    has_one_file: bool,
    cancel: &'a Cancel,
    added_files: u64,
    /// The summary of the groups that have ended.
    done: Option<Summary>,
    group: Option<Group>,
}

/// The files that share a scan.
struct Group {
    scan: Scan,
    /// The first file's description, with the totals of all, and with the partition columns among its fields.
    info: FileInfo,
    /// Of the fields, by name in lower case.
    positions: BTreeMap<String, usize>,
    files: u64,
    /// Of the last file.
    partitions: Vec<Partition>,
}

/// Takes the batches of one file, from any thread.
pub struct FileSink<'a> {
    group: &'a Group,
    /// For each of the file's columns, its position in the group.
    positions: Vec<usize>,
    seed: u64,
    /// The rows of the group's earlier files.
    rows_before: u64,
}

impl<'a> SummaryBuilder<'a> {
    /// `earlier` is the summary that the result will be merged into.
    pub fn new(earlier: Option<&'a Summary>, redaction: &'a Redaction, files: usize, cancel: &'a Cancel) -> Self {
        Self { earlier, redaction, has_one_file: files == 1, cancel, added_files: 0, done: None, group: None }
    }

    /// The columns so far, or fewer.
    pub fn width(&self) -> usize {
        let done = self.done.iter().map(|done| done.columns.len());
        done.chain(self.group.iter().map(|group| group.info.fields.len())).max().unwrap_or(0)
    }

    pub fn add_file(&mut self, mut file: FileInfo) -> Result<FileSink<'_>, Refusal> {
        self.cancel.check()?;
        let partitions = partition::columns(&file, |name| self.known_type(name))?;
        let own_columns = file.fields.len();
        file.fields.extend(partitions.iter().filter(|it| !it.is_in_file).map(|it| it.field.clone()));
        let file_number = self.earlier.map_or(0, |earlier| earlier.files) + self.added_files;
        self.added_files += 1;
        // Partitions are often sent side by side, and then all see the same earlier files.
        let values = file.partition.iter().map(|(_, value)| hash::of_bytes(value.as_bytes()) as i64);
        let seed = values.fold(hash::of_integer(file_number as i64), hash::chained);

        let (mut positions, mut rows_before) = (Vec::from_iter(0..own_columns), 0);
        if let Some(group) = &mut self.group
            && let Some(found) = group.positions_of(&file)
        {
            (positions, rows_before) = (found[..own_columns].to_vec(), group.info.rows);
            group.add(file, &positions);
            group.partitions = partitions;
        } else {
            self.end_group()?;
            self.group = Some(self.new_group(file, partitions));
        }
        let group = self.group.as_ref().expect("a group was found or begun");
        Ok(FileSink { group, positions, seed, rows_before })
    }

    /// With `total_rows`, the files are a uniform sample of so many rows. `size` is that of all that they stand for.
    pub fn finish(mut self, total_rows: Option<Rows>, size: Option<Bytes>) -> Result<Summary, Refusal> {
        self.end_group()?;
        let no_files = || Refusal::unreadable("unreadable_file", "there is no data file");
        let mut summary = self.done.ok_or_else(no_files)?;
        summary.apply_totals(total_rows, size)?;
        summary.kept = summary.kept.map(|kept| kept.without_long_values(&summary.columns));
        self.redaction.check(summary.columns.iter().chain(self.earlier.iter().flat_map(|it| &it.columns)))?;
        let redaction = self.earlier.map_or_else(|| self.redaction.clone(), |it| it.redaction.and(self.redaction));
        summary.redact(&redaction, self.earlier);
        summary.fitted(self.cancel)
    }

    /// The type that the files so far give a column.
    fn known_type(&self, name: &str) -> Option<DataType> {
        let in_group = self.group.iter().flat_map(|group| &group.info.fields);
        let columns = self.done.iter().chain(self.earlier).flat_map(|summary| &summary.columns);
        let typed = columns.filter(|column| column.values > 0.0).map(|column| &column.field);
        in_group
            .chain(typed)
            .find(|field| field.is_called(name) && field.data_type != DataType::Unknown)
            .map(|field| field.data_type.clone())
    }

    fn new_group(&self, info: FileInfo, partitions: Vec<Partition>) -> Group {
        let summaries = || self.done.iter().chain(self.earlier);
        let keys = summaries().flat_map(|summary| {
            let by_key = summary.kept.iter().flat_map(|kept| &kept.samples.by_key);
            by_key.map(|key| summary.columns[key.column].field.name.as_str())
        });
        let partitioned_by =
            summaries().flat_map(|it| &it.partitioned_by).chain(partitions.iter().map(|it| &it.field.name));
        let options = ScanOptions {
            samples_by_key: self.redaction.keeps_sample() && summaries().all(|it| it.redaction.keeps_sample()),
            keys: keys.collect(),
            partitioned_by: partitioned_by.map(String::as_str).collect(),
        };
        let scan = Scan::new(&info.fields, self.has_one_file.then_some(info.rows), &options);
        let positions = info.fields.iter().map(|field| field.name.to_lowercase()).zip(0..).collect();
        Group { scan, info, positions, files: 1, partitions }
    }

    fn end_group(&mut self) -> Result<(), Refusal> {
        let Some(group) = self.group.take() else { return Ok(()) };
        let name = group.info.name.clone();
        let part = group.finish();
        let merged = match &self.done {
            Some(done) => done.merge_unfitted(&part, self.cancel),
            None => Ok(part),
        };
        let merged =
            merged.and_then(|merged| self.earlier.map(|it| it.merged_fields(&merged)).transpose().map(|_| merged));
        self.done = Some(merged.map_err(|refusal| refusal.in_file(&name))?);
        Ok(())
    }
}

impl Group {
    /// The position of each of the file's fields, if it can join the group. It may lack columns, or have narrower numbers.
    fn positions_of(&self, file: &FileInfo) -> Option<Vec<usize>> {
        let partitioned_by = |info: &FileInfo| info.partition.iter().map(|it| it.0.to_lowercase()).collect::<Vec<_>>();
        if file.format != self.info.format || partitioned_by(file) != partitioned_by(&self.info) {
            return None;
        }
        let position = |field: &Field| {
            let position = *self.positions.get(&field.name.to_lowercase())?;
            let (from, to) = (&field.data_type, &self.info.fields[position].data_type);
            let widens = from.is_integer() && (to.is_integer() || *to == DataType::Double) && wider(from, to)? == *to;
            (from == to || *from == DataType::Unknown || widens).then_some(position)
        };
        file.fields.iter().map(position).collect()
    }

    fn add(&mut self, file: FileInfo, positions: &[usize]) {
        if file.size > self.info.size {
            self.info.compression = file.compression;
        }
        self.files += 1;
        self.info.rows = self.info.rows.saturating_add(file.rows);
        self.info.size += file.size;
        if let Some((layout, more)) = self.info.layout.as_mut().zip(file.layout) {
            layout.add(&more, positions);
        }
    }

    fn finish(self) -> Summary {
        let Self { scan, info, positions, files, partitions } = self;
        let (rows, mut columns, kept) = scan.finish();
        for (index, column) in columns.iter_mut().enumerate() {
            describe_storage(column, index, info.layout.as_ref());
        }
        for partition in partitions.iter().filter(|partition| !partition.is_in_file) {
            columns[positions[&partition.field.name.to_lowercase()]].disk_bytes.get_or_insert(0.0);
        }
        Summary {
            rows,
            size: info.size as f64,
            files,
            blocks: info.layout.map(|layout| layout.blocks),
            format: info.format,
            compression: info.compression,
            partitioned_by: partitions.into_iter().map(|partition| partition.field.name).collect(),
            columns,
            kept: Some(kept),
            measured_rows: rows,
            redaction: Redaction::default(),
        }
    }
}

fn describe_storage(column: &mut ColumnSummary, index: usize, layout: Option<&Layout>) {
    match layout.map(|layout| layout.columns.get(index)) {
        Some(Some(stored)) => {
            (column.disk_bytes, column.block_span) =
                (Some(stored.bytes as f64), stored.ranges.and_then(|it| it.span()));
        }
        // Spark reads a column of nulls as strings, in a text file and in the names of folders.
        _ if column.field.data_type == DataType::Unknown => column.field.data_type = DataType::String,
        _ => {}
    }
}

impl FileSink<'_> {
    pub fn add(&self, first_row: u64, columns: &[ArrayRef]) -> Result<(), Refusal> {
        let Group { scan, info, positions, partitions, .. } = self.group;
        let rows = columns.first().map_or(0, |column| column.len());
        let mut batch: Vec<Option<Cells>> = info.fields.iter().map(|_| None).collect();
        for (column, &position) in columns.iter().zip(&self.positions) {
            let cells = arrow::cells_as(column, &info.fields[position].data_type);
            let unreadable =
                |error| Refusal::unreadable("unreadable_file", format!("the file cannot be read: {error}"));
            batch[position] = Some(cells.map_err(unreadable)?);
        }
        for partition in partitions {
            let position = positions[&partition.field.name.to_lowercase()];
            match &batch[position] {
                Some(cells) => partition.check(cells)?,
                None => batch[position] = Some(partition.cells(&info.fields[position].data_type, rows)),
            }
        }
        let cells = batch.into_iter().map(|cells| cells.unwrap_or_else(|| Cells::Values(vec![Value::Null; rows])));
        scan.add(self.seed, first_row, self.rows_before, &cells.collect::<Vec<_>>());
        Ok(())
    }
}
