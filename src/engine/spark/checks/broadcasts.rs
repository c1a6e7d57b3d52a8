//! What passes through the driver: broadcast tables, and the reports of a stage's tasks.

use super::Inspector;
use crate::engine::risk::{Need, Risk, Setting, heap_holding, packed_width, verdict};
use crate::engine::spark::physical::{HASH_ENTRY, PhysicalNode, PhysicalNodeId, PhysicalOp, StageId};
use crate::finding::{FindingCode, Verdict};
use crate::learn;
use crate::logical::plan::{ColumnId, Join, JoinHint, JoinKind, Op};
use crate::units::{Bytes, Rows, Seconds};

/// `BroadcastExchangeExec.MAX_BROADCAST_TABLE_ROWS`: for a hash table of bytes, and for one long key or none.
const MOST_HASHED_ROWS: f64 = 357_913_941.0;
const MOST_ROWS: f64 = 512_000_000.0;
/// What a task reports of its metrics, within a factor of two.
const TASK_REPORT: Bytes = Bytes(4.0 * Bytes::KIB.0);
/// Of a predicted time.
const TIME_SPREAD: f64 = 0.5;

/// One side of a join, which the driver collects, hashes and sends to every executor.
struct Broadcast<'a> {
    id: PhysicalNodeId,
    step: &'a PhysicalNode<'a>,
    join: &'a Join,
    side: usize,
    /// Its pages double as they fill, so up to half of them is empty.
    table: Need,
    /// As the tasks send it, and as the driver sends it on.
    packed: Need,
}

impl<'a> Inspector<'a> {
    pub(super) fn broadcasts(&self) -> Vec<Risk> {
        let mut all = self.planned_broadcasts();
        all.sort_by(|a, b| b.table.expected.0.total_cmp(&a.table.expected.0));
        // They all stay until the query ends. The largest is the one to drop, so it answers for the sum.
        let mut others = all.iter().skip(1).fold(Need::default(), |sum, other| sum + other.table);
        let too_large = |it: &Broadcast| self.too_large(it, std::mem::take(&mut others)).or_else(|| self.too_slow(it));
        all.iter().filter_map(too_large).collect()
    }

    /// Without those that adaptive execution makes: it has measured them.
    fn planned_broadcasts(&self) -> Vec<Broadcast<'a>> {
        let of_join = |step: &'a PhysicalNode<'a>| {
            let (PhysicalOp::Join(joining), Op::Join(join)) = (&step.action, &step.node.op) else { return None };
            let side = joining.choice.broadcast_side().filter(|_| !joining.is_adapted)?;
            let (id, built) =
                (step.inputs[side], self.execution.input_of(step, side).filter(|built| !built.inputs.is_empty())?);
            let (row, estimate) = (built.shape.in_memory(), self.estimates.of(&step.node.inputs[side]));
            let packed = |id: &ColumnId| {
                let column = estimate.column(*id);
                let distinct = if column.is_guessed { built.rows.0 } else { column.distinct };
                packed_width(self.plan.columns.data_type(*id), column.width, distinct, row)
            };
            let table = if join.keys.is_empty() { row } else { row + HASH_ENTRY };
            let doubt = self.bounds.doubt(&step.node.inputs[side]);
            Some(Broadcast {
                id,
                step: built,
                join,
                side,
                table: Need::exactly(built.rows * table).widened([row / table, 1.4]).widened(doubt),
                packed: Need::around(built.rows * step.node.inputs[side].output.iter().map(packed).sum::<Bytes>(), 1.3)
                    .widened(doubt),
            })
        };
        self.execution.running_steps().filter_map(of_join).collect()
    }

    fn too_large(&self, broadcast: &Broadcast, others: Need) -> Option<Risk> {
        let (&Broadcast { step, join, side, table, packed, .. }, cluster) = (broadcast, self.cluster);
        let is_long = |column| self.plan.columns.data_type(column).is_integer();
        let most_rows = match &join.keys[..] {
            [] => MOST_ROWS,
            [key] if is_long(key.left) => MOST_ROWS,
            _ => MOST_HASHED_ROWS,
        };
        let [fewest, most] = self.bounds.doubt(&step.node.inputs[side]).map(|factor| step.rows.0 * factor);
        let by_rows = verdict(fewest, most, most_rows - 1.0);
        let refused = [
            table
                .against(cluster.broadcast_limit())
                .map(|it| (it, format!("Spark refuses {} or more", cluster.broadcast_limit()))),
            by_rows.map(|it| (it, format!("Spark refuses {} rows or more", Rows(most_rows)))),
        ];

        // At its peak the driver holds the rows, the table with the page that it has outgrown, and a packed copy.
        let on_driver = heap_holding(table * 2.0 + packed * 2.0 + others);
        let on_executor = heap_holding(table + packed + others);
        let limits = [
            cluster.spark.max_result_size.map(|limit| ("spark.driver.maxResultSize", "the tasks send", packed, limit)),
            Some(("spark.driver.memory", "the driver needs", on_driver, cluster.driver_memory)),
            (!cluster.is_local()).then_some((
                "spark.executor.memory",
                "each executor needs",
                on_executor,
                cluster.executor_memory,
            )),
        ];
        let (mut causes, mut settings): (Vec<(Verdict, String)>, _) =
            (refused.into_iter().flatten().collect(), Vec::new());
        let is_refused = causes.iter().any(|(verdict, _)| *verdict == Verdict::Fails);
        for (key, who, need, limit) in limits.into_iter().flatten().filter(|_| !is_refused) {
            let Some(verdict) = need.against(limit) else { continue };
            causes.push((verdict, format!("{who} {need} against a `{key}` of {limit}")));
            settings.extend(need.setting().map(|size| (key, size)));
        }
        let verdict = causes.iter().map(|(verdict, _)| *verdict).max()?;
        let causes: Vec<String> = causes.into_iter().filter(|(of, _)| *of == verdict).map(|(_, cause)| cause).collect();

        let (reason, advice) = self.origin(broadcast);
        let message = format!(
            "{} broadcasts {}, {reason}: {} rows, and {table} in memory, but {}",
            self.operator(step.node),
            self.tables(&step.node.inputs[side]),
            step.rows,
            causes.join(", and "),
        );
        let advice = if is_refused { format!("{advice}; more memory does not help") } else { advice.to_owned() };
        let risk = Risk::new(verdict, FindingCode::BroadcastTooLarge, message, advice).sized(table.high.0);
        Some(risk.or_set(self.without_broadcast(broadcast)).or_set(settings))
    }

    /// Under adaptive execution a broadcast has no deadline, from Spark 3.2.
    fn too_slow(&self, broadcast: &Broadcast) -> Option<Risk> {
        let has_deadline = self.cluster.adaptive().is_none() || self.cluster.spark_version < (3, 2);
        let limit = self.cluster.spark.broadcast_timeout.filter(|limit| has_deadline && self.total > *limit / 2.0)?;
        let stage = self.execution.stages.iter().position(|stage| stage.last_step() == broadcast.id)?;
        let time = learn::interval(self.time_until(stage), TIME_SPREAD);
        let verdict = verdict(time.low.0, time.high.0, limit.0)?;
        let message = format!(
            "the broadcast of {} takes {} with the work before it, and `spark.sql.broadcastTimeout` is {limit}",
            self.tables(&broadcast.step.node.inputs[broadcast.side]),
            time.expected,
        );
        let risk =
            Risk::new(verdict, FindingCode::BroadcastTimeout, message, self.origin(broadcast).1).sized(time.high.0);
        Some(risk.or_set([("spark.sql.broadcastTimeout", ((time.high.0 / 150.0).ceil() * 300.0).min(1e9).to_string())]))
    }

    fn time_until(&self, stage: StageId) -> Seconds {
        let (mut time, mut pending) = (Seconds::ZERO, vec![stage]);
        while let Some(stage) = pending.pop().map(|stage| &self.execution.stages[stage]) {
            time += self.time_in_tasks(stage);
            pending.extend(&stage.inputs);
        }
        time
    }

    /// Why Spark broadcasts it, and how to keep it from that.
    fn origin(&self, broadcast: &Broadcast) -> (String, &'static str) {
        let Broadcast { step, join, side, .. } = broadcast;
        let believed = self.joins.spark_size(&step.node.inputs[*side]);
        match join {
            Join { kind: JoinKind::NullAwareAnti, .. } => (
                "as `NOT IN` always does".to_owned(),
                "write it as `NOT EXISTS` (which changes the result only if a key is null)",
            ),
            _ if join.hints[*side] == Some(JoinHint::Broadcast) => {
                ("as a hint asks".to_owned(), "drop the broadcast hint")
            }
            _ if join.planned[*side] == Some(JoinHint::Broadcast) && !join.keys.is_empty() => (
                "as its plan shows".to_owned(),
                "drop its broadcast hint or, if it has none, give that side a `MERGE` hint",
            ),
            _ if join.keys.is_empty() => ("for want of an equality".to_owned(), "give the join an equality to hash on"),
            _ => (format!("which Spark takes for {believed}"), "give that side a `MERGE` hint"),
        }
    }

    /// Adaptive execution can still broadcast what proves small.
    fn without_broadcast(&self, broadcast: &Broadcast) -> Vec<Setting> {
        let threshold =
            self.cluster.spark.broadcast_threshold.filter(|_| broadcast.join.hints[broadcast.side].is_none());
        let inherits = self.cluster.adaptive().is_some_and(|it| it.aqe_broadcast_threshold.is_none());
        let adapts = inherits && self.cluster.spark_version >= (3, 2);
        let measured = adapts.then(|| ("spark.sql.adaptive.autoBroadcastJoinThreshold", "10m".to_owned()));
        let off = ("spark.sql.autoBroadcastJoinThreshold", "-1".to_owned());
        if threshold.is_some() { [off].into_iter().chain(measured).collect() } else { Vec::new() }
    }

    /// The limit on results counts the reports of the last stage's tasks, even where they return no rows.
    pub(super) fn too_many_results(&self) -> Option<Risk> {
        let (tasks, limit) = (self.execution.result_stage().tasks.count, self.cluster.spark.max_result_size?);
        let reports = Need::around(TASK_REPORT * tasks, 2.0);
        let verdict = reports.against(limit)?;
        let message = format!(
            "the {} tasks of the last stage report {reports} to the driver, and `spark.driver.maxResultSize` is {limit}",
            Rows(tasks)
        );
        let risk = Risk::new(verdict, FindingCode::ResultTooLarge, message, "run fewer and larger tasks")
            .sized(reports.high.0);
        Some(risk.or_set(reports.setting().map(|size| ("spark.driver.maxResultSize", size))))
    }
}
