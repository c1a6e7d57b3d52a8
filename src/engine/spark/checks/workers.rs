//! The Python workers of executors: one for each running task, which holds a batch of rows or a whole group.

use std::sync::Arc;

use super::Inspector;
use crate::cluster::WorkerMemory;
use crate::engine::risk::{Need, Payload, Risk};
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::finding::FindingCode;
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{AggregateFunction, Call, ColumnId, Node, Op, sorted};
use crate::stats::{Column, Table};
use crate::units::{Bytes, Rows};

/// An idle worker. It is forked, and shares much of its libraries with the others.
const WORKER: Need = Need { low: Bytes(30e6), expected: Bytes(60e6), high: Bytes(100e6) };
const ARROW_BATCH: &str = "spark.sql.execution.arrow.maxRecordsPerBatch";
const PYSPARK_MEMORY: &str = "spark.executor.pyspark.memory";
const OVERHEAD: &str = "spark.executor.memoryOverhead";

/// The rows that a step sends to Python at once.
struct Portion {
    columns: Vec<ColumnId>,
    largest: Rows,
    usual: Rows,
    kind: PortionKind,
}

#[derive(Clone, Copy, PartialEq)]
enum PortionKind {
    Group,
    ArrowBatch,
    PickledBatch,
}

impl Inspector<'_> {
    pub(super) fn worker_shortage(&self, step: &PhysicalNode, stage: &Stage) -> Option<Risk> {
        let (portion, cluster) = (self.portion(step, stage)?, self.cluster);
        let input = &step.node.inputs[0];
        let table = self.as_table(input, &portion.columns);
        let doubt = if portion.kind == PortionKind::Group { self.bounds.doubt(input) } else { [1.0; 2] };
        let width: Bytes = table.columns.iter().map(|column| column.width()).sum();
        let worker = |rows: Rows| {
            let payload = Payload::of(&table, rows * width, doubt);
            WORKER
                + if portion.kind == PortionKind::PickledBatch {
                    payload.through_pickle()
                } else {
                    payload.through_arrow()
                }
        };
        let (need, limit, shortage, more_memory) = match cluster.worker_memory() {
            WorkerMemory::Divided { total, workers } => {
                let (need, limit) = (worker(portion.largest), total / workers);
                let text = format!("its worker needs {need}, and gets {limit}, one core's part of `{PYSPARK_MEMORY}`");
                (need, limit, text, (need * workers).setting().map(|size| (PYSPARK_MEMORY, size)))
            }
            WorkerMemory::Shared(limit) => {
                let need =
                    worker(portion.largest) + worker(portion.usual) * (stage.tasks.at_once_on_a_node(cluster) - 1.0);
                let text = format!("the Python workers of an executor need {need}, and `{OVERHEAD}` allows {limit}");
                (need, limit, text, need.setting().map(|size| (OVERHEAD, size)))
            }
            WorkerMemory::Each(limit) => {
                let need = worker(portion.largest);
                (need, limit, format!("its worker needs {need}, and `python_memory_bytes` allows {limit}"), None)
            }
        };
        let verdict = need.against(limit)?;
        let (what, advice) = if portion.kind == PortionKind::Group {
            let keys =
                if let Op::Window(window) = &step.node.op { window.partition.clone() } else { step.node.op.keys() };
            (format!("its largest group{}", self.columns(" by ", keys)), "group by a finer key, or send fewer columns")
        } else {
            ("a batch".to_owned(), "send fewer columns, or run fewer tasks on each executor")
        };
        let (tables, rows) = (self.tables(input), portion.largest);
        let message = format!("a Python function on {tables} gets {what}, {rows} rows, at once: {shortage}");
        let batch_key = match portion.kind {
            PortionKind::Group => None,
            PortionKind::ArrowBatch => Some(ARROW_BATCH),
            PortionKind::PickledBatch => cluster.pickled_batch().1,
        };
        let fewer = (rows.0 * (limit / need.high) / 4.0).floor().max(1.0);
        let risk = Risk::new(verdict, FindingCode::PythonMemory, message, advice).sized(need.high.0);
        Some(risk.or_set(batch_key.map(|key| (key, fewer.to_string()))).or_set(more_memory))
    }

    fn portion(&self, step: &PhysicalNode, stage: &Stage) -> Option<Portion> {
        let group = |keys: &[ColumnId], calls: &[Call]| {
            let (input, calls) =
                (&step.node.inputs[0], calls.iter().filter(|call| call.function == AggregateFunction::Python));
            let estimate = self.estimates.of(input);
            let usual = Rows(estimate.rows / estimate.groups(keys).max(Rows(1.0)));
            let columns = sent(calls.flat_map(|call| &call.args))?;
            Some(Portion { columns, largest: self.largest_group(input, keys), usual, kind: PortionKind::Group })
        };
        match (&step.action, &step.node.op) {
            (PhysicalOp::Window, Op::Window(window)) => group(&window.partition, &window.calls),
            (PhysicalOp::Aggregate(_), Op::Aggregate(aggregate)) => group(&aggregate.keys, &aggregate.calls),
            (
                PhysicalOp::Compute | PhysicalOp::Filter | PhysicalOp::Generate,
                Op::Compute(_) | Op::Filter(_) | Op::Generate(_),
            ) => self.batch(step, stage),
            _ => None,
        }
    }

    fn batch(&self, step: &PhysicalNode, stage: &Stage) -> Option<Portion> {
        let parts = || step.node.op.expressions().into_iter().flat_map(Expr::parts);
        let columns = sent(parts().filter(|part| matches!(part.kind, Kind::Python(_))))?;
        let (kind, most) = if parts().any(|part| matches!(&part.kind, Kind::Python(udf) if !udf.is_pickled)) {
            let (spark, input) = (&self.cluster.spark, self.estimates.of(&step.node.inputs[0]));
            let width: Bytes = columns.iter().map(|column| input.column(*column).width).sum();
            let by_bytes = (spark.arrow_batch_bytes.on(self.cluster.spark_version) / width.max(Bytes(1.0))).ceil();
            (PortionKind::ArrowBatch, spark.arrow_batch_rows.map_or(by_bytes, |rows| by_bytes.min(rows.into())))
        } else {
            (PortionKind::PickledBatch, self.cluster.pickled_batch().0.into())
        };
        let rows = (self.execution.input_of(step, 0)?.rows * stage.tasks.largest_share()).min(Rows(most));
        Some(Portion { columns, largest: rows, usual: rows, kind })
    }

    fn as_table(&self, node: &Node, columns: &[ColumnId]) -> Table {
        let column = |id: &ColumnId| {
            let (figures, data_type) = (self.estimates.of(node).column(*id), self.plan.columns.data_type(*id));
            let distinct = (!figures.is_guessed).then_some(Rows(figures.distinct));
            Arc::new(Column { distinct, average_bytes: Some(figures.width), ..Column::new("", data_type.clone()) })
        };
        Table { columns: columns.iter().map(column).collect(), ..Table::default() }
    }
}

/// The columns that some expressions read, each once; `None` if there are none.
fn sent<'e>(expressions: impl Iterator<Item = &'e Expr>) -> Option<Vec<ColumnId>> {
    Some(sorted(expressions.flat_map(Expr::columns))).filter(|columns| !columns.is_empty())
}
