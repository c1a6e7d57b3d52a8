//! Steps in the order in which their author runs them, and the edges that keep its result in any other order.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::document::without_gaps;
use crate::api::table::DeclaredTable;
use crate::cancel::Cancel;
use crate::cluster::SparkConf;
use crate::logical::WriteMode;
use crate::refusal::Refusal;
use crate::stats::{Spellings, TableName};
use crate::workflow::Platform;

/// Counting each table that a step reads through views.
const MOST_READS: usize = 10_000_000;

#[derive(Default)]
pub struct Pipeline {
    pub name: Option<String>,
    pub database: Option<String>,
    pub steps: Vec<Step>,
    /// What the files tell of tables. It counts where none of that name is stored.
    pub described: BTreeMap<TableName, DeclaredTable>,
}

#[derive(Default)]
pub struct Step {
    pub id: String,
    /// Where its author finds it, such as `etl.sql, line 12`.
    pub origin: String,
    pub sql: Option<String>,
    /// Why it has no SQL, if it should.
    pub fault: Option<Refusal>,
    pub reads: Vec<TableName>,
    /// The table or view that gets its rows.
    pub product: Option<Product>,
    /// Further tables that it drops or alters.
    pub alters: Vec<TableName>,
    /// It changes only the catalog, and so takes no time.
    pub is_instant: bool,
    /// Nothing is known of what it touches, so no step may pass it.
    pub is_barrier: bool,
    pub output: Option<DeclaredTable>,
    pub spark_conf: SparkConf,
    /// Earlier steps, by index.
    pub depends_on: BTreeSet<usize>,
    pub after: BTreeSet<usize>,
}

pub struct Product {
    pub name: TableName,
    /// `None` for a view.
    pub mode: Option<WriteMode>,
}

/// How a table has been used so far.
#[derive(Default)]
struct Use {
    last_change: Option<usize>,
    readers_since: Vec<usize>,
    /// Of a view, the tables that it reads.
    beneath: BTreeSet<TableName>,
}

impl Pipeline {
    /// Orders each read after the last write, and each write after the last write and the reads since.
    pub fn link(&mut self, cancel: &Cancel) -> Result<(), Refusal> {
        let database = self.database.clone();
        let full = |name: &TableName| name.qualified(database.as_deref());
        let mut changed = Spellings::new(self.steps.iter().flat_map(Step::changes).map(full));
        let mut uses = BTreeMap::<TableName, Use>::new();
        let (mut last_barrier, mut all_reads) = (None, 0);
        for index in 0..self.steps.len() {
            cancel.check()?;
            let step = &self.steps[index];
            let (mut depends_on, mut after) = (step.depends_on.clone(), BTreeSet::from_iter(last_barrier));
            if step.is_barrier {
                after.extend(last_barrier.replace(index).unwrap_or(0)..index);
            }

            let mut reads = BTreeSet::new();
            for name in step.reads.iter().map(full) {
                for table in changed.of(&name)? {
                    // A table that only may be the one that is read gives an order, but no input.
                    let means = |a: &TableName, b: &TableName| a.meanings(None).any(|it| it == *b);
                    let writer = uses.get(&table).and_then(|used| used.last_change);
                    let writer = writer.filter(|&writer| self.steps[writer].product.is_some());
                    depends_on.extend(writer.filter(|_| means(&name, &table) || means(&table, &name)));
                    reads.insert(table);
                }
            }
            // A view is lazy: its reader reads the tables beneath it, as they are now.
            let mut pending: Vec<(TableName, Option<usize>)> = reads.iter().map(|it| (it.clone(), None)).collect();
            let mut seen = reads.clone();
            while let Some((table, view)) = pending.pop() {
                let used = uses.entry(table).or_default();
                after.extend(used.last_change.filter(|&writer| Some(writer) > view));
                used.readers_since.push(index);
                let unseen = used.beneath.iter().filter(|&table| seen.insert(table.clone()));
                pending.extend(unseen.map(|table| (table.clone(), used.last_change)));
                all_reads += 1 + used.beneath.len();
            }
            if all_reads > MOST_READS {
                let message = format!("the steps read over {MOST_READS} tables, counting those beneath views");
                return Err(Refusal::too_large("too_many_edges", message));
            }

            for table in step.changes().map(full) {
                after.extend(changed.of(&table)?.iter().filter_map(|it| uses.get(it)?.last_change));
                let used = uses.entry(table).or_default();
                after.extend(used.readers_since.drain(..));
                used.last_change = Some(index);
                if let Some(product) = &step.product {
                    used.beneath = if product.mode.is_none() { reads.clone() } else { BTreeSet::new() };
                }
            }
            after.retain(|earlier| *earlier != index && !depends_on.contains(earlier));
            (self.steps[index].depends_on, self.steps[index].after) = (depends_on, after);
        }
        Ok(())
    }

    /// The tables that must exist before the first step: those that are read, or added to, before a step makes them.
    pub fn inputs(&self) -> BTreeSet<&TableName> {
        let database = self.database.as_deref();
        let (mut made, mut shortened, mut inputs) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for step in &self.steps {
            let added_to = step.product.iter().filter(|it| it.mode.is_some_and(|mode| mode != WriteMode::Replace));
            let needed = step.reads.iter().chain(added_to.map(|product| &product.name));
            let is_made = |name: &TableName| {
                name.meanings(database).any(|it| made.contains(&it)) || shortened.contains(&name.qualified(database))
            };
            inputs.extend(needed.filter(|name| !is_made(name)));
            if let Some(name) = step.product.as_ref().map(|product| product.name.qualified(database)) {
                shortened.extend(name.meanings(None));
                made.insert(name);
            }
        }
        inputs
    }

    /// A step as the API has it.
    pub fn task(&self, step: &Step) -> Json {
        let ids = |steps: &BTreeSet<usize>| steps.iter().map(|&index| &self.steps[index].id).collect::<Vec<_>>();
        let is_opaque = step.sql.is_none();
        // Only SQL can give a view its name, so one without SQL stands as a table.
        let written = step.product.as_ref().filter(|product| product.mode.is_some() || is_opaque);
        let mode = written.and_then(|product| match product.mode? {
            WriteMode::Replace => None,
            WriteMode::Append => Some("append"),
            WriteMode::ReplacePartitions => Some("replace_partitions"),
            WriteMode::Merge => Some("merge"),
        });
        let task = json!({
            "id": step.id,
            "platform": is_opaque.then_some(Platform::SPARK),
            "depends_on": ids(&step.depends_on),
            "after": ids(&step.after),
            "sql": step.sql,
            "reads": step.reads.iter().filter(|_| is_opaque).map(TableName::as_str).collect::<Vec<_>>(),
            "view": (step.product.is_some() && written.is_none()).then_some(true),
            "writes": written.map(|product| product.name.as_str()),
            "write_mode": mode,
            "cost": step.is_instant.then(|| json!({"seconds": 0})),
            "output": step.output,
            "spark_conf": step.spark_conf,
        });
        without_gaps(task).into()
    }
}

impl Step {
    fn changes(&self) -> impl Iterator<Item = &TableName> {
        self.product.iter().map(|product| &product.name).chain(&self.alters)
    }

    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        self.reads.iter().chain(self.changes())
    }
}
