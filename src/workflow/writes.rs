//! Orders the writers of each table, and decides which version of it each reader sees.
//!
//! A table's writers run one after another, in the request's order unless the graph orders them otherwise. A reader
//! sees the table after the last write that it is not ordered before:
//!
//! ```text
//! backup ──after──▶ load_1 ──▶ load_2 ──▶ report
//! reads t           writes t   writes t   reads t
//! (stored)                                (after load_2)
//! ```

use std::collections::BTreeMap;

use super::task::Mention;
use super::{Links, Origin, StoredTable, Task, TaskId, about, order};
use crate::schedule::Dag;
use crate::stats::{Spellings, TableName};
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// Finding who is ordered before whom is linear for each table, so thousands of tables, each read long before it is
/// written, make it quadratic.
const MAX_EDGES_VISITED: usize = 200_000_000;

pub struct WrittenTable<'a> {
    stored: Option<StoredTable>,
    pub writers: Vec<TaskId>,
    pub reads: Vec<Read<'a>>,
}

pub struct Read<'a> {
    pub task: TaskId,
    pub name: &'a TableName,
    pub mention: Mention,
}

impl WrittenTable<'_> {
    pub fn new(stored: Option<StoredTable>) -> Self {
        Self { stored, writers: Vec::new(), reads: Vec::new() }
    }

    fn after_writes(&self, writes: usize) -> Option<Origin> {
        match writes.checked_sub(1) {
            Some(last) => Some(Origin::Task(self.writers[last])),
            None => self.stored.clone().map(Origin::Stored),
        }
    }
}

pub fn link(tables: Vec<WrittenTable>, tasks: &[Task], links: &mut [Links], cancel: &Cancel) -> Result<(), Refusal> {
    // The edges through tables with one writer help to order the writers of the others, so they are added first.
    let (simple, contested): (Vec<_>, Vec<_>) = tables.into_iter().partition(|table| table.writers.len() == 1);
    for mut tables in [simple, contested].into_iter().filter(|tables| !tables.is_empty()) {
        let mut ancestors = Ancestors::new(&order_for(&tables, tasks, links)?);
        for table in &mut tables {
            table.writers.sort_by_key(|&writer| ancestors.ranks[writer]);
            for (earlier, &writer) in table.writers.iter().enumerate() {
                links[writer].changes = table.after_writes(earlier);
                links[writer].after.extend(table.writers[..earlier].last());
            }
        }

        // All reads are decided on the same graph, so that the outcome does not depend on the tables' names.
        let mut found = Vec::new();
        for table in &tables {
            cancel.check()?;
            for (read, writes) in table.reads.iter().zip(ancestors.writes_seen(table, links)?) {
                let origin = table.after_writes(writes).ok_or_else(|| too_early(read, table.writers[0], tasks))?;
                found.push((read, origin));
            }
        }
        for (read, origin) in found {
            links[read.task].read(read.name, origin);
        }
    }
    Ok(())
}

/// Keeps the request's order between tasks whose tables have different names, but may be the same.
pub fn order_spellings(
    tasks: &[Task],
    links: &mut [Links],
    database: Option<&str>,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    if links.iter().all(|links| links.defines.is_none()) {
        return Ok(());
    }
    let mut written = Spellings::new(links.iter().flat_map(|it| &it.defines).map(|name| name.qualified(database)));
    let mut last_writers = BTreeMap::<TableName, TaskId>::new();
    let mut readers = BTreeMap::<TableName, Vec<TaskId>>::new();
    for id in order::topological(tasks, links)? {
        cancel.check()?;
        let read = links[id].sources.values().filter_map(|origin| match origin {
            Origin::Stored(stored) => Some(&stored.name),
            Origin::Task(writer) => links[*writer].defines.as_ref(),
        });
        let mut after = Vec::new();
        for name in read.chain(&links[id].defines).map(|name| name.qualified(database)) {
            for other in written.of(&name)?.into_iter().filter(|other| *other != name) {
                after.extend(last_writers.get(&other));
                readers.entry(other).or_default().push(id);
            }
        }
        if let Some(name) = links[id].defines.as_ref().map(|name| name.qualified(database)) {
            after.extend(readers.remove(&name).into_iter().flatten().filter(|reader| *reader != id));
            last_writers.insert(name, id);
        }
        links[id].after.append(&mut after);
    }
    Ok(())
}

/// An order in which each table's writers come as in the request, if the graph allows one.
fn order_for(tables: &[WrittenTable], tasks: &[Task], links: &[Links]) -> Result<Vec<TaskId>, Refusal> {
    let in_turn = tables.iter().flat_map(|table| table.writers.windows(2)).map(|pair| (pair[0], pair[1]));
    match Dag::new(tasks.len(), order::edges(links).chain(in_turn)) {
        Ok(dag) => Ok(dag.order().to_vec()),
        Err(_) => order::topological(tasks, links),
    }
}

fn too_early(read: &Read, writer: TaskId, tasks: &[Task]) -> Refusal {
    let message = format!("there is no table `{}` until `{}` has written it", read.name, tasks[writer].id);
    about(read.task, &tasks[read.task])(read.mention.place(Refusal::wrong("unknown_table", message)))
}

struct Ancestors {
    /// Each task's place in a topological order.
    ranks: Vec<usize>,
    /// For each task, the first writer of the current table that is the task itself or one of its descendants.
    first_writer: Vec<Option<usize>>,
    edges_visited: usize,
}

impl Ancestors {
    fn new(order: &[TaskId]) -> Self {
        let mut ranks = vec![0; order.len()];
        for (rank, &id) in order.iter().enumerate() {
            ranks[id] = rank;
        }
        Self { ranks, first_writer: vec![None; order.len()], edges_visited: 0 }
    }

    /// For each read of the table, how many of its writes come first.
    fn writes_seen(&mut self, table: &WrittenTable, links: &[Links]) -> Result<Vec<usize>, Refusal> {
        let earliest_read = table.reads.iter().map(|read| self.ranks[read.task]).min().unwrap_or(usize::MAX);
        let mut marked = Vec::new();
        for (number, &writer) in table.writers.iter().enumerate() {
            let mut pending = vec![writer];
            while let Some(id) = pending.pop() {
                self.edges_visited += 1;
                if self.ranks[id] >= earliest_read && self.first_writer[id].is_none() {
                    self.first_writer[id] = Some(number);
                    marked.push(id);
                    pending.extend(links[id].parents());
                }
            }
        }
        if self.edges_visited > MAX_EDGES_VISITED {
            let message = "too many tables are read long before they are written; split the workflow";
            return Err(Refusal::too_large("too_many_edges", message).within("tasks"));
        }
        let seen = table.reads.iter().map(|read| self.first_writer[read.task].unwrap_or(table.writers.len())).collect();
        for id in marked {
            self.first_writer[id] = None;
        }
        Ok(seen)
    }
}
