//! Python workers that exceed their memory. Each running task has one, which holds a batch of rows or a whole group.

use std::sync::Arc;

use super::{CostedPlan, describe};
use crate::cluster::WorkerMemory;
use crate::engine::risk::{Need, Payload, Risk};
use crate::engine::spark::physical::{PhysicalNode, PhysicalOp, Stage};
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{AggregateFunction, Call, ColumnId, Node, Op, sorted};
use crate::stats::{Column, Table};
use crate::types::finding::FindingCode;
use crate::types::units::{Bytes, Rows};

/// The memory of an idle worker. It is forked, and shares much of its libraries with the others.
const WORKER: Need = Need { low: Bytes(30e6), expected: Bytes(60e6), high: Bytes(100e6) };
const ARROW_BATCH: &str = "spark.sql.execution.arrow.maxRecordsPerBatch";
const PYSPARK_MEMORY: &str = "spark.executor.pyspark.memory";
const OVERHEAD: &str = "spark.executor.memoryOverhead";

/// The rows that an operator sends to Python at once.
struct WorkerInput {
    columns: Vec<ColumnId>,
    largest: Rows,
    usual: Rows,
    kind: WorkerInputKind,
}

#[derive(Clone, Copy, PartialEq)]
enum WorkerInputKind {
    Group,
    ArrowBatch,
    PickledBatch,
}

pub fn check(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> Option<Risk> {
    let (given, cluster) = (worker_input(plan, node, stage)?, plan.cluster);
    let input = &node.node.inputs[0];
    let table = as_table(plan, input, &given.columns);
    let interval = if given.kind == WorkerInputKind::Group { plan.bounds.interval(input) } else { [1.0; 2] };
    let width: Bytes = table.columns.iter().map(|column| column.width()).sum();
    let worker = |rows: Rows| {
        let payload = Payload::of(&table, rows * width, interval);
        WORKER
            + if given.kind == WorkerInputKind::PickledBatch {
                payload.through_pickle()
            } else {
                payload.through_arrow()
            }
    };
    let (need, limit, shortage, more_memory) = match cluster.worker_memory() {
        WorkerMemory::Divided { total, workers } => {
            let (need, limit) = (worker(given.largest), total / workers);
            let text = format!("its worker needs {need}, and gets {limit}, one core's part of `{PYSPARK_MEMORY}`");
            (need, limit, text, (need * workers).setting().map(|size| (PYSPARK_MEMORY, size)))
        }
        WorkerMemory::Shared(limit) => {
            let need = worker(given.largest) + worker(given.usual) * (stage.tasks.at_once_on_a_node(cluster) - 1.0);
            let text = format!("the Python workers of an executor need {need}, and `{OVERHEAD}` allows {limit}");
            (need, limit, text, need.setting().map(|size| (OVERHEAD, size)))
        }
        WorkerMemory::Each(limit) => {
            let need = worker(given.largest);
            (need, limit, format!("its worker needs {need}, and `python_memory_bytes` allows {limit}"), None)
        }
    };
    let verdict = need.against(limit)?;
    let (what, advice) = if given.kind == WorkerInputKind::Group {
        let keys = if let Op::Window(window) = &node.node.op { window.partition.clone() } else { node.node.op.keys() };
        (
            format!("its largest group{}", describe::columns(plan, " by ", keys)),
            "group by a finer key, or send fewer columns",
        )
    } else {
        ("a batch".to_owned(), "send fewer columns, or run fewer tasks on each executor")
    };
    let (tables, rows) = (describe::tables(input), given.largest);
    let message = format!("a Python function on {tables} gets {what}, {rows} rows, at once: {shortage}");
    let batch_key = match given.kind {
        WorkerInputKind::Group => None,
        WorkerInputKind::ArrowBatch => Some(ARROW_BATCH),
        WorkerInputKind::PickledBatch => cluster.pickled_batch().1,
    };
    let fewer = (rows.0 * (limit / need.high) / 4.0).floor().max(1.0);
    let risk = Risk::new(verdict, FindingCode::PythonMemory, message, advice).sized(need.high.0);
    Some(risk.or_set(batch_key.map(|key| (key, fewer.to_string()))).or_set(more_memory))
}

fn worker_input(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> Option<WorkerInput> {
    let group = |keys: &[ColumnId], calls: &[Call]| {
        let (input, calls) =
            (&node.node.inputs[0], calls.iter().filter(|call| call.function == AggregateFunction::Python));
        let estimate = plan.estimates.of(input);
        let usual = Rows(estimate.rows / estimate.groups(keys).max(Rows(1.0)));
        let columns = sent(calls.flat_map(|call| &call.args))?;
        Some(WorkerInput { columns, largest: plan.largest_group(input, keys), usual, kind: WorkerInputKind::Group })
    };
    match (&node.op, &node.node.op) {
        (PhysicalOp::Window, Op::Window(window)) => group(&window.partition, &window.calls),
        (PhysicalOp::Aggregate(_), Op::Aggregate(aggregate)) => group(&aggregate.keys, &aggregate.calls),
        (
            PhysicalOp::Compute | PhysicalOp::Filter | PhysicalOp::Generate,
            Op::Compute(_) | Op::Filter(_) | Op::Generate(_),
        ) => batch(plan, node, stage),
        _ => None,
    }
}

fn batch(plan: &CostedPlan, node: &PhysicalNode, stage: &Stage) -> Option<WorkerInput> {
    let parts = || node.node.op.expressions().into_iter().flat_map(Expr::parts);
    let columns = sent(parts().filter(|part| matches!(part.kind, Kind::Python(_))))?;
    let (kind, most) = if parts().any(|part| matches!(&part.kind, Kind::Python(udf) if !udf.is_pickled)) {
        let (spark, input) = (&plan.cluster.spark, plan.estimates.of(&node.node.inputs[0]));
        let width: Bytes = columns.iter().map(|column| input.column(*column).width).sum();
        let by_bytes = (spark.arrow_batch_bytes.on(plan.cluster.spark_version) / width.max(Bytes(1.0))).ceil();
        (WorkerInputKind::ArrowBatch, spark.arrow_batch_rows.map_or(by_bytes, |rows| by_bytes.min(rows.into())))
    } else {
        (WorkerInputKind::PickledBatch, plan.cluster.pickled_batch().0.into())
    };
    let rows = (plan.physical.input_of(node, 0)?.rows * stage.tasks.largest_share()).min(Rows(most));
    Some(WorkerInput { columns, largest: rows, usual: rows, kind })
}

fn as_table(plan: &CostedPlan, node: &Node, columns: &[ColumnId]) -> Table {
    let column = |id: &ColumnId| {
        let (figures, data_type) = (plan.estimates.of(node).column(*id), plan.logical.columns.data_type(*id));
        let distinct = (!figures.is_guessed).then_some(Rows(figures.distinct));
        Arc::new(Column { distinct, average_bytes: Some(figures.width), ..Column::new("", data_type.clone()) })
    };
    Table { columns: columns.iter().map(column).collect(), ..Table::default() }
}

/// The columns that some expressions read, each once; `None` if there are none.
fn sent<'e>(expressions: impl Iterator<Item = &'e Expr>) -> Option<Vec<ColumnId>> {
    Some(sorted(expressions.flat_map(Expr::columns))).filter(|columns| !columns.is_empty())
}
