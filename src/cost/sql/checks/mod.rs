//! Holds the plan that Spark would run against the cluster's limits, and finds where its time is wasted.

mod bounds;
mod broadcasts;
mod executors;
mod files;
mod joins;
mod remedies;
mod skew;
mod stages;
mod workers;

pub use bounds::Bounds;

use super::explain::{Explainer, join_kind};
use crate::cluster::Cluster;
use crate::cost::risk::{Need, Risk};
use crate::sql::physical::{Action, Execution, Stage, Step};
use crate::sql::plan::{ColumnId, Node, Op, Origin};
use crate::units::{Bytes, Seconds};

/// Waste is worth a warning from so many seconds, if it is also this share of the query's time.
pub const NOTABLE_TIME: Seconds = Seconds(30.0);
const NOTABLE_SHARE: f64 = 0.2;
/// A message names so many tables at most.
const MOST_TABLES: usize = 3;

pub struct Inspector<'a> {
    pub names: Explainer<'a>,
    pub bounds: &'a Bounds,
    pub execution: &'a Execution<'a>,
    pub cluster: &'a Cluster,
    /// By step, its part of the query's time: in its tasks, and in starting them.
    pub working: Vec<Seconds>,
    pub starting: Vec<Seconds>,
    pub total: Seconds,
}

impl<'a> Inspector<'a> {
    pub fn risks(&self) -> Vec<Risk> {
        let mut risks = self.broadcasts();
        for stage in &self.execution.stages {
            let explosions: Vec<Risk> =
                self.execution.steps_of(stage).filter_map(|step| self.explosion(step)).collect();
            // Whatever else is slow in such a stage follows from the join.
            if explosions.is_empty() {
                risks.extend(self.uneven_work(stage));
            }
            risks.extend(explosions);
            for step in self.execution.steps_of(stage) {
                risks.extend(self.executor_shortage(step, stage));
                risks.extend(self.worker_shortage(step, stage));
                risks.extend(self.small_files(step));
            }
        }
        risks.extend(self.too_many_results());
        risks
    }

    fn is_notable(&self, waste: Seconds) -> bool {
        waste >= NOTABLE_TIME.max(self.total * NOTABLE_SHARE)
    }

    fn time_in_tasks(&self, stage: &Stage) -> Seconds {
        stage.steps.iter().map(|step| self.working[*step]).sum()
    }

    /// `bytes` that grow with the rows of a step, and are known to within `doubt` for given rows.
    fn need(&self, step: &Step, bytes: Bytes, doubt: f64) -> Need {
        Need::around(bytes, doubt).widened(self.bounds.doubt(step.rows_of))
    }

    fn input(&self, step: &Step, index: usize) -> Option<&'a Step<'a>> {
        step.inputs.get(index).map(|input| &self.execution.steps[*input])
    }

    /// Such as "the inner join on `id`".
    fn operator(&self, node: &Node) -> String {
        match &node.op {
            Op::Scan(_) => format!("the scan of {}", self.tables(node)),
            Op::Join(join) => format!("the {} join{}", join_kind(join.kind), self.columns(" on ", node.op.keys())),
            Op::Aggregate(aggregate) => format!("the aggregate{}", self.columns(" by ", aggregate.keys.clone())),
            Op::Window(window) => format!("the window{}", self.columns(" partitioned by ", window.partition.clone())),
            Op::Sort { .. } => format!("the sort{}", self.columns(" by ", node.op.keys())),
            Op::Repartition(_) => format!("the repartitioning{}", self.columns(" by ", node.op.keys())),
            Op::Write { .. } => format!("the write{}", self.columns(" partitioned by ", node.op.keys())),
            Op::Limit { .. } => "the limit".to_owned(),
            Op::Union(_) => "the union".to_owned(),
            Op::Filter(_) | Op::Compute(_) | Op::Generate(_) => format!("the work on {}", self.tables(node)),
        }
    }

    /// After `prefix`; nothing if there are none.
    fn columns(&self, prefix: &str, columns: Vec<ColumnId>) -> String {
        let names = self.names.names("", columns);
        if names.is_empty() { names } else { format!("{prefix}`{names}`") }
    }

    /// The tables from which a node's rows come.
    fn tables(&self, node: &Node) -> String {
        let mut names = Vec::new();
        for node in node.descendants() {
            let Op::Scan(scan) = &node.op else { continue };
            let (Origin::Stored(name) | Origin::Held(name)) = &scan.origin else { continue };
            let name = format!("`{name}`");
            if names.contains(&name) {
                continue;
            }
            if names.len() == MOST_TABLES {
                return format!("{} and more", names.join(", "));
            }
            names.push(name);
        }
        if names.is_empty() { "inline rows".to_owned() } else { names.join(", ") }
    }

    /// The most that the executors hold at once, summed over them.
    pub fn memory(&self) -> Bytes {
        let of_stage = |stage: &Stage| {
            let (tasks, steps) = (stage.tasks, self.execution.steps_of(stage));
            let held: Bytes = steps.clone().map(|step| step.memory).sum();
            let buffers: Bytes = steps.map(|step| buffer(step, stage)).sum();
            let at_once = tasks.pieces.ceil().min(self.cluster.slots());
            held * (tasks.hot_share + tasks.usual_share() * at_once).min(1.0) + buffers * at_once
        };
        let in_tasks = self.execution.stages.iter().map(of_stage).fold(Bytes::ZERO, Bytes::max);
        in_tasks + self.broadcast_tables() * f64::from(self.cluster.nodes)
    }
}

/// What a task holds to read or write a file: a row group, and a batch of rows.
fn buffer(step: &Step, stage: &Stage) -> Bytes {
    const ROW_GROUP: Bytes = Bytes(128.0 * Bytes::MIB.0);
    const BATCH_ROWS: f64 = 4096.0;
    let stored = match step.action {
        Action::Scan(reading) => reading.bytes,
        Action::Write { .. } => step.rows * step.shape.stored(),
        _ => return Bytes::ZERO,
    };
    (stored / stage.tasks.pieces).min(ROW_GROUP) + step.shape.width * (step.rows.0 / stage.tasks.pieces).min(BATCH_ROWS)
}
