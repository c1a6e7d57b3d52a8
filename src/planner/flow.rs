//! What each task passes to its readers, on a walk down the graph.

use std::borrow::Cow;
use std::sync::Arc;

use super::Problem;
use crate::cancel::Cancel;
use crate::cardinality;
use crate::cluster::Cluster;
use crate::frontend::{Query, Source, Target};
use crate::logical::WriteMode;
use crate::refusal::Refusal;
use crate::schedule::TaskId;
use crate::stats::{Column, Table, TableName, ValueCount};
use crate::units::Rows;
use crate::workflow::{Delivery, Origin, Task, Work, Workflow};

/// While more than this waits for its readers, further outputs go without samples and distributions.
const DETAILED_BYTES: usize = 256 << 20;
const MOST_BYTES: usize = 2 << 30;

/// Tasks must be finished in the workflow's order.
pub struct Flow<'a> {
    problem: &'a Problem,
    /// A table may carry samples of some megabytes, so it is dropped after its last reader.
    outputs: Vec<Option<Output>>,
    unfinished_children: Vec<usize>,
    waiting_bytes: usize,
}

struct Output {
    /// After a write, the whole table.
    table: Arc<Table>,
    /// Of a view that SQL takes into its own query.
    query: Option<Arc<Query>>,
}

impl<'a> Flow<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        let tasks = problem.workflow.tasks().len();
        let mut unfinished_children = vec![0; tasks];
        for parent in (0..tasks).flat_map(|id| problem.workflow.links(id).parents()) {
            unfinished_children[parent] += 1;
        }
        Self { problem, outputs: (0..tasks).map(|_| None).collect(), unfinished_children, waiting_bytes: 0 }
    }

    /// The query of a SQL task, over its inputs as they are known now.
    pub fn bind(&self, id: TaskId) -> Result<Option<Query>, Refusal> {
        let (task, links) = (self.workflow().task(id), self.workflow().links(id));
        let Work::Sql(sql) = &task.work else { return Ok(None) };
        let resolve = |name: &TableName| {
            // An INSERT does not read its target, but names its columns after it.
            let target = links.changes.as_ref().filter(|_| task.delivery.name() == Some(name));
            let origin = links.sources.get(name).or(target);
            let unknown = || Refusal::wrong("unknown_table", format!("there is no table `{name}`"));
            origin.map(|origin| self.source(name, origin)).ok_or_else(unknown)
        };
        let query = sql.parse().and_then(|statement| statement.bind(&resolve, self.problem.as_of));
        let query = query.map_err(|refusal| refusal.within(task.query_field()))?;
        let Delivery::Written { table, mode, partitioned_by } = &task.delivery else { return Ok(Some(query)) };
        // A statement knows how its own target is partitioned, but not the table of a task's `writes`.
        let existing = links.changes.as_ref().filter(|_| sql.target.is_none());
        let partitioned_by = existing.map_or(partitioned_by, |origin| &self.table(origin).partitioned_by).clone();
        Ok(Some(query.written_to(Target::Table { name: table.clone(), mode: *mode, partitioned_by })))
    }

    /// Every table that a task reads: other tasks' outputs, then stored tables.
    pub fn inputs(&self, id: TaskId) -> impl Iterator<Item = (Option<TaskId>, &Table)> {
        let links = self.workflow().links(id);
        let stored = links.sources.values().filter_map(|origin| match origin {
            Origin::Stored(stored) => Some((None, &*stored.table)),
            Origin::Task(_) => None,
        });
        links.inputs.iter().map(|&input| (Some(input), &*self.output(input).table)).chain(stored)
    }

    /// Passes on what a task `made`.
    pub fn finish(&mut self, id: TaskId, made: Table, query: Option<Query>, cancel: &Cancel) -> Result<(), Refusal> {
        if self.unfinished_children[id] > 0 {
            let estimated = query.as_ref().filter(|_| made.rows.is_some());
            let replaced = estimated.map(|query| rows_replaced(query, cancel)).transpose()?.flatten();
            let query = query.filter(|_| self.workflow().task(id).is_plain_view()).map(Arc::new);
            let table = self.whole_table(id, made, replaced);
            let table = if self.waiting_bytes > DETAILED_BYTES { outline(table) } else { table };
            let output = Output { table: Arc::new(table), query };
            self.waiting_bytes += output.footprint();
            self.outputs[id] = Some(output);
        }
        for parent in self.workflow().links(id).parents() {
            self.unfinished_children[parent] -= 1;
            if self.unfinished_children[parent] == 0 {
                self.waiting_bytes -= self.outputs[parent].take().map_or(0, |output| output.footprint());
            }
        }
        if self.waiting_bytes > MOST_BYTES {
            let message = "too many columns and views wait for their readers here; list readers nearer to their inputs";
            return Err(Refusal::too_large("workflow_too_wide", message));
        }
        Ok(())
    }

    fn whole_table(&self, id: TaskId, mut made: Table, replaced: Option<Rows>) -> Table {
        let task = self.workflow().task(id);
        let Delivery::Written { mode, partitioned_by, .. } = &task.delivery else { return made };
        if made.partitioned_by.is_empty() {
            made.partitioned_by.clone_from(partitioned_by);
        }
        // Nobody can supply the size on disk of what is not yet written, so readers must not report it as missing.
        if made.rows.is_some() && !made.columns.is_empty() {
            made.size = Some(cardinality::table_extent(&made).1);
        }
        // The query of a MERGE, UPDATE or DELETE already yields the table, or some partitions, as it ends up.
        let is_whole = *mode == WriteMode::Merge && matches!(&task.work, Work::Sql(sql) if sql.target.is_some());
        match (&self.workflow().links(id).changes, replaced) {
            (Some(before), Some(replaced)) => cardinality::replacing(self.table(before), &made, replaced),
            (Some(before), None) if !is_whole => cardinality::appended(self.table(before), &made, *mode),
            _ => made,
        }
    }

    fn source(&self, name: &TableName, origin: &Origin) -> Source {
        let table = Arc::clone(self.table(origin));
        let id = match origin {
            Origin::Stored(stored) => return Source::Stored { name: stored.name.clone(), table },
            Origin::Task(id) => *id,
        };
        let written =
            self.workflow().links(id).defines.as_ref().filter(|_| !self.workflow().task(id).delivery.is_view());
        match (&self.output(id).query, written) {
            (Some(query), _) => Source::View(Arc::clone(query)),
            (None, Some(name)) => Source::Stored { name: name.clone(), table },
            (None, None) => Source::Held { name: name.clone(), table },
        }
    }

    fn table<'b>(&'b self, origin: &'b Origin) -> &'b Arc<Table> {
        match origin {
            Origin::Stored(stored) => &stored.table,
            Origin::Task(id) => &self.output(*id).table,
        }
    }

    fn output(&self, id: TaskId) -> &Output {
        self.outputs[id].as_ref().expect("a parent is finished before its children, and kept until they are")
    }

    fn workflow(&self) -> &'a Workflow {
        &self.problem.workflow
    }
}

impl Output {
    /// Roughly, in this process's memory.
    fn footprint(&self) -> usize {
        /// With its part of the syntax tree.
        const OPERATOR_BYTES: usize = 8 << 10;
        let values =
            |it: &Column| it.most_common.len() + it.histogram.len() + it.exact_counts.as_ref().map_or(0, Vec::len);
        let columns = self.table.columns.iter().map(|it| size_of::<Column>() + values(it) * size_of::<ValueCount>());
        let samples =
            self.table.samples.iter().flat_map(|all| all.by_key.iter().map(|it| &it.sample).chain([&all.uniform]));
        let codes = samples.map(|sample| sample.rows * sample.columns.iter().flatten().count() * size_of::<u32>());
        columns.chain(codes).chain(self.query.iter().map(|query| query.plan.node_count * OPERATOR_BYTES)).sum()
    }
}

/// What the partitions held that a statement rewrites, if it spares others. Its result cannot tell: it may empty them.
fn rows_replaced(query: &Query, cancel: &Cancel) -> Result<Option<Rows>, Refusal> {
    let Some(before) = query.changed_partitions()? else { return Ok(None) };
    Ok(Some(cardinality::estimate(&before, cardinality::Method::Sampled, cancel)?.of(&before.plan.root).rows))
}

/// A table's rows, and its columns' ranges, distinct counts and widths.
fn outline(table: Table) -> Table {
    let plain = |column: &Arc<Column>| {
        Arc::new(Column { most_common: Vec::new(), histogram: Vec::new(), exact_counts: None, ..Column::clone(column) })
    };
    Table { columns: table.columns.iter().map(plain).collect(), samples: None, ..table }
}

/// The cluster with the task's own settings laid over it.
pub fn cluster_for<'a>(task: &Task, cluster: &'a Cluster) -> Result<Cow<'a, Cluster>, Refusal> {
    if task.spark_conf.is_empty() {
        return Ok(Cow::Borrowed(cluster));
    }
    cluster.with_conf(&task.spark_conf).map(Cow::Owned).map_err(|refusal| refusal.within("spark_conf"))
}
