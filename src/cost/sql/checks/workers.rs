//! The Python workers of executors: one for each running task, which holds a batch of rows or a whole group.

use std::sync::Arc;

use super::Inspector;
use crate::cost::risk::{Need, Payload, Risk};
use crate::finding::FindingCode;
use crate::sql::expr::{Expr, Kind};
use crate::sql::physical::{Action, Stage, Step};
use crate::sql::plan::{Call, ColumnId, Node, Op, Reducer, sorted};
use crate::stats::{Column, Table};
use crate::units::{Bytes, Rows};

/// An idle worker. It is forked, and shares much of its libraries with the others.
const WORKER: Need = Need { low: Bytes(30e6), expected: Bytes(60e6), high: Bytes(100e6) };
const BATCH_SETTING: &str = "spark.sql.execution.arrow.maxRecordsPerBatch";

/// The rows that a step sends to Python at once.
struct Portion {
    columns: Vec<ColumnId>,
    largest: Rows,
    usual: Rows,
    is_group: bool,
}

impl Inspector<'_> {
    pub(super) fn worker_shortage(&self, step: &Step, stage: &Stage) -> Option<Risk> {
        let (portion, cluster) = (self.portion(step, stage)?, self.cluster);
        let input = &step.node.inputs[0];
        let table = self.as_table(input, &portion.columns);
        let doubt = if portion.is_group { self.bounds.doubt(input) } else { [1.0; 2] };
        let width: Bytes = table.columns.iter().map(|column| column.width()).sum();
        let worker = |rows: Rows| Payload::of(&table, rows * width, doubt).through_arrow() + WORKER;
        let (need, limit, who, key) = match cluster.worker_memory() {
            Some((limit, key)) => {
                let others = worker(portion.usual) * (stage.tasks.at_once_on_a_node(cluster) - 1.0);
                (worker(portion.largest) + others, limit, "the Python workers of an executor need", Some(key))
            }
            None => (worker(portion.largest), cluster.python_memory, "its worker needs", None),
        };
        let verdict = need.against(limit)?;
        let (what, advice) = if portion.is_group {
            let keys =
                if let Op::Window(window) = &step.node.op { window.partition.clone() } else { step.node.op.keys() };
            (format!("its largest group{}", self.columns(" by ", keys)), "group by a finer key, or send fewer columns")
        } else {
            ("a batch".to_owned(), "send fewer columns, or run fewer tasks on each executor")
        };
        let message = format!(
            "a Python function on {} gets {what}, {} rows, at once: {who} {need}, and `{}` allows {limit}",
            self.tables(input),
            portion.largest,
            key.unwrap_or("python_memory_bytes"),
        );
        let fewer = (portion.largest.0 * (limit / need.high) / 4.0).floor().max(1.0);
        let risk = Risk::new(verdict, FindingCode::PythonMemory, message, advice).sized(need.high.0);
        Some(
            risk.or_set((!portion.is_group).then(|| (BATCH_SETTING, fewer.to_string())))
                .or_set(key.zip(need.setting())),
        )
    }

    fn portion(&self, step: &Step, stage: &Stage) -> Option<Portion> {
        let group = |keys: &[ColumnId], calls: &[Call]| {
            let (input, calls) = (&step.node.inputs[0], calls.iter().filter(|call| call.function == Reducer::Python));
            let estimate = self.estimates.of(input);
            let usual = Rows(estimate.rows / estimate.groups(keys).max(Rows(1.0)));
            let columns = sent(calls.flat_map(|call| &call.args))?;
            Some(Portion { columns, largest: self.largest_group(input, keys), usual, is_group: true })
        };
        match (&step.action, &step.node.op) {
            (Action::Window, Op::Window(window)) => group(&window.partition, &window.calls),
            (Action::Aggregate(_), Op::Aggregate(aggregate)) => group(&aggregate.keys, &aggregate.calls),
            (
                Action::Compute | Action::Filter | Action::Generate,
                op @ (Op::Compute(_) | Op::Filter(_) | Op::Generate(_)),
            ) => {
                let calls = op.expressions().into_iter().flat_map(Expr::parts);
                let columns = sent(calls.filter(|part| matches!(part.kind, Kind::Python(_))))?;
                let in_a_task = self.execution.input_of(step, 0)?.rows * stage.tasks.largest_share();
                let batch = self.cluster.spark.arrow_batch.map_or(in_a_task, |batch| in_a_task.min(Rows(batch.into())));
                Some(Portion { columns, largest: batch, usual: batch, is_group: false })
            }
            _ => None,
        }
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
