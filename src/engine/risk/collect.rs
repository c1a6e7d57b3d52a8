//! A result on its way from the executors, through the driver's heap, into a Python process.
//!
//! The sizes were measured on Spark 4.3, CPython 3.11 and pandas 3; `docs/findings.md` lists them.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::{Need, Risk, heap_holding};
use crate::cardinality;
use crate::cluster::Cluster;
use crate::engine::spark::physical::RowShape;
use crate::stats::{Column, Table};
use crate::types::DataType;
use crate::types::finding::FindingCode;
use crate::types::units::{Bytes, Rows};

/// An interpreter that has imported PySpark, pandas and Arrow.
const PYTHON_PROCESS: Bytes = Bytes(127e6);
/// The overhead of a `Row`: a tuple with a dictionary.
const PYTHON_ROW: Bytes = Bytes(270.0);
/// An `UnsafeRow` object, its array's header, and the reference to it.
pub const JVM_ROW: Bytes = Bytes(60.0);
/// LZ4 finds repeats only within one block.
const LZ4_BLOCK: Bytes = Bytes(32.0 * Bytes::KIB.0);
/// How well values compress, and how large objects are, is known to within this factor.
const SIZE_FACTOR: f64 = 1.3;

/// How the driver takes a result: `rows` as `collect()` does, `pandas` as `toPandas()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Collect {
    Rows,
    Pandas,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Rows,
    PandasFromRows,
    PandasFromArrow,
}

/// The size of some rows in each form that they take on their way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Payload {
    rows: Option<Rows>,
    /// The plain sum of the values' widths.
    plain: Bytes,
    /// Arrow batches, which are not compressed.
    arrow: Bytes,
    /// The part of them that pandas copies, whatever its version.
    copied: Bytes,
    /// A pandas frame whose texts are Python objects, as before pandas 3.
    frame: Bytes,
    /// A list of `Row`s.
    objects: Bytes,
    /// `UnsafeRow`s in the driver's heap.
    unsafe_rows: Bytes,
    /// The same rows, compressed as tasks send them.
    compressed: Bytes,
    /// The factors on all of these for the ends of the interval of the rows.
    interval: [f64; 2],
}

impl Transfer {
    /// `toPandas()` goes through Arrow by default from Spark 4.2.
    pub fn of(collect: Collect, cluster: &Cluster) -> Self {
        match collect {
            Collect::Rows => Self::Rows,
            Collect::Pandas => Self::to_pandas(cluster.spark.arrow.on(cluster.spark_version)),
        }
    }

    /// The Python client turns Arrow on to hand one task's output to another.
    pub fn between_tasks(cluster: &Cluster) -> Self {
        Self::to_pandas(cluster.spark.arrow.set.unwrap_or(true))
    }

    fn to_pandas(by_arrow: bool) -> Self {
        if by_arrow { Self::PandasFromArrow } else { Self::PandasFromRows }
    }
}

impl Payload {
    /// A part of `table` with this many `bytes`, counted as the plain sum of its values' widths.
    pub fn of(table: &Table, bytes: Bytes, interval: [f64; 2]) -> Self {
        if table.columns.is_empty() {
            return Self::without_schema(bytes, interval);
        }
        let rows = Rows(bytes / cardinality::row_width(table).max(Bytes(1.0)));
        let shape: RowShape = table.columns.iter().map(|it| RowShape::of_value(&it.data_type, it.width())).sum();
        let all = |size: &dyn Fn(&Column) -> Bytes| rows * table.columns.iter().map(|it| size(it)).sum::<Bytes>();
        let distinct = |column: &Column| column.distinct.unwrap_or(rows).min(rows).0;
        let in_frame = |column: &Column| match &column.data_type {
            // Arrow makes one object of equal texts.
            DataType::String => Bytes(8.0) + python_object(column) * (distinct(column) / rows.0.max(1.0)),
            DataType::Decimal { .. } | DataType::Date => Bytes(8.0) + python_object(column),
            data_type if data_type.varies_in_width() => Bytes(8.0) + python_object(column),
            _ => column.width(),
        };
        Self {
            rows: Some(rows),
            plain: bytes,
            arrow: all(&arrow_width),
            copied: all(&|column| if column.data_type == DataType::String { Bytes::ZERO } else { in_frame(column) }),
            frame: all(&in_frame),
            objects: rows * PYTHON_ROW + all(&|column| Bytes(8.0) + python_object(column)),
            unsafe_rows: rows * (shape.in_memory() + JVM_ROW),
            compressed: all(&|it| compressed_width(&it.data_type, it.width(), distinct(it), shape.in_memory())),
            interval,
        }
    }

    /// Rows of which only the size is known.
    fn without_schema(bytes: Bytes, interval: [f64; 2]) -> Self {
        let [plain, arrow, frame, objects, unsafe_rows, compressed] = [bytes; 6];
        Self { rows: None, plain, arrow, copied: Bytes::ZERO, frame, objects, unsafe_rows, compressed, interval }
    }

    /// A part of these rows, whose values take `plain` bytes.
    pub fn part(&self, plain: Bytes) -> Self {
        if self.plain == Bytes::ZERO {
            return Self::without_schema(plain, [1.0; 2]);
        }
        let share = plain / self.plain;
        let [arrow, copied, frame, objects, unsafe_rows, compressed] =
            [self.arrow, self.copied, self.frame, self.objects, self.unsafe_rows, self.compressed]
                .map(|size| size * share);
        let rows = self.rows.map(|rows| rows * share);
        Self { rows, plain, arrow, copied, frame, objects, unsafe_rows, compressed, interval: [1.0; 2] }
    }

    /// The size of the rows as a pandas frame.
    pub fn in_pandas(&self) -> Need {
        Need::between(self.arrow.min(self.frame), self.arrow.max(self.frame)).widened(self.interval)
    }

    /// The most that Python holds while it takes the rows in.
    pub fn in_python(&self, transfer: Transfer) -> Need {
        if self.rows.is_none() {
            return self.in_pandas();
        }
        let peak = match transfer {
            Transfer::Rows => Need::around(self.objects, SIZE_FACTOR),
            Transfer::PandasFromRows => Need::around(self.objects + self.arrow * 2.0, SIZE_FACTOR),
            Transfer::PandasFromArrow => return self.through_arrow() + Need::exactly(PYTHON_PROCESS),
        };
        peak.widened(self.interval) + Need::exactly(PYTHON_PROCESS)
    }

    /// The pickled bytes, and the Python objects that are made of them.
    pub fn through_pickle(&self) -> Need {
        Need::around(self.plain + self.objects, SIZE_FACTOR).widened(self.interval)
    }

    /// The batches, and the frame that is made of them.
    pub fn through_arrow(&self) -> Need {
        Need::between(self.arrow + self.copied, self.arrow + self.frame).widened([0.9, 1.1]).widened(self.interval)
    }

    /// Checks the rows against the result limit and the driver's heap. `what` names the rows.
    pub fn on_driver(&self, transfer: Transfer, what: impl Display, cluster: &Cluster) -> Option<Risk> {
        let [sent, held] = match transfer {
            // The heap passes batches on as they come, but they may come faster than Python reads them.
            Transfer::PandasFromArrow => {
                [[1.0, 1.05], [0.7, 1.5]].map(|interval| Need::exactly(self.arrow).widened(interval))
            }
            _ => [self.compressed, self.compressed + self.unsafe_rows].map(|size| Need::around(size, SIZE_FACTOR)),
        };
        let (sent, heap) = (sent.widened(self.interval), heap_holding(held.widened(self.interval)));
        let by_limit = cluster.spark.max_result_size.and_then(|limit| Some((sent.against(limit)?, limit)));
        let by_heap = heap.against(cluster.driver_memory);
        let verdict = by_limit.map(|(verdict, _)| verdict).max(by_heap)?;

        let (mut causes, mut settings) = (Vec::new(), Vec::new());
        if let Some((_, limit)) = by_limit {
            causes.push(format!("the tasks send {sent}, and `spark.driver.maxResultSize` is {limit}"));
            settings.extend(sent.setting().map(|size| ("spark.driver.maxResultSize", size)));
        }
        if by_heap.is_some() {
            causes.push(format!("the driver needs a heap of {heap}, and has {}", cluster.driver_memory));
            settings.extend(heap.setting().map(|size| ("spark.driver.memory", size)));
        }
        let rows = self.rows.map(|rows| format!(", {rows} rows,")).unwrap_or_default();
        let message = format!("{what}{rows} goes to the driver: {}", causes.join("; "));
        let advice = "write it to a table, or aggregate, filter or limit it first (which changes the result)";
        Some(Risk::new(verdict, FindingCode::ResultTooLarge, message, advice).sized(sent.high.0).or_set(settings))
    }
}

/// Checks `need` against the driver's Python process. `what` says what it holds.
pub fn python_shortage(need: Need, what: impl Display, cluster: &Cluster) -> Option<Risk> {
    let limit = cluster.python_memory;
    let verdict = need.against(limit)?;
    let message = format!("Python needs {need} for {what}, and may use {limit}");
    let advice = format!(
        "keep the step on Spark, take fewer columns or a sample (which changes the result), \
         or give Python {} (`python_memory_bytes`; in a container, `spark.driver.memoryOverhead`)",
        need.high
    );
    // Outside a container, the setting would clear the finding but have no real effect.
    let overhead = cluster.driver_overhead().and(need.setting()).map(|size| ("spark.driver.memoryOverhead", size));
    Some(Risk::new(verdict, FindingCode::PythonMemory, message, advice).sized(need.high.0).or_set(overhead))
}

/// What LZ4 leaves of a value in a row of `row` bytes. It keeps every byte that varies, and three for each match.
pub fn compressed_width(data_type: &DataType, width: Bytes, distinct: f64, row: Bytes) -> Bytes {
    let new_share = -(-distinct / (LZ4_BLOCK / row.max(Bytes(8.0))).max(1.0) * 2.0).exp_m1();
    let varying = Bytes(distinct.max(1.0).log2() / 8.0);
    match data_type {
        _ if data_type.varies_in_width() => Bytes(4.0) + width * 0.7 * new_share,
        DataType::Double | DataType::Float => (Bytes(3.0) + varying).max((width + Bytes(0.7)) * new_share),
        _ => Bytes(3.0) + varying,
    }
}

fn arrow_width(column: &Column) -> Bytes {
    match &column.data_type {
        DataType::Decimal { .. } => Bytes(16.0),
        data_type if data_type.varies_in_width() => column.width() + Bytes(4.0),
        _ => column.width(),
    }
}

/// The size of a value in CPython, without the reference to it.
fn python_object(column: &Column) -> Bytes {
    match &column.data_type {
        DataType::Boolean | DataType::Byte => Bytes::ZERO,
        DataType::Decimal { .. } => Bytes(112.0),
        DataType::Timestamp => Bytes(48.0),
        data_type if data_type.is_nested() => Bytes(64.0) + column.width() * 4.0,
        data_type if data_type.varies_in_width() => Bytes(56.0) + column.width(),
        _ => Bytes(32.0),
    }
}
