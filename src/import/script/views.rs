//! A view is computed when it is read, so its reader must see the tables beneath it as they are by then.
//!
//! A workflow binds a view where it is defined. So a view whose tables have been written since is defined again, by a
//! free task, just before its next reader.

use std::collections::{BTreeMap, BTreeSet};

use crate::import::pipeline::{ImportedTask, Pipeline};
use crate::stats::TableName;

#[derive(Default)]
pub struct Views {
    /// The index of the task that last defined each view, by the view's qualified name.
    definitions: BTreeMap<TableName, usize>,
    /// The tables and views that current views read, each with those readers.
    readers: BTreeMap<TableName, BTreeSet<TableName>>,
    stale: BTreeSet<TableName>,
}

impl Views {
    /// Notes what the pipeline's last task defines, drops or writes.
    pub fn note_last(&mut self, pipeline: &Pipeline) {
        let (database, index) = (pipeline.database.as_deref(), pipeline.tasks.len() - 1);
        let task = &pipeline.tasks[index];
        for name in task.changes().map(|name| name.qualified(database)) {
            let old_reads = self.definitions.remove(&name).into_iter().flat_map(|old| &pipeline.tasks[old].reads);
            for table in old_reads.flat_map(|table| table.meanings(database)) {
                self.readers.entry(table).or_default().remove(&name);
            }
            self.stale.remove(&name);
        }
        let Some(destination) = &task.destination else { return };
        let mut pending = vec![destination.name.clone()];
        while let Some(changed) = pending.pop() {
            let readers = changed.meanings(database).filter_map(|name| self.readers.remove(&name)).flatten();
            pending.extend(readers.filter(|view| self.stale.insert(view.clone())));
        }
        if destination.mode.is_none() && task.sql.is_some() {
            let view = destination.name.qualified(database);
            for table in task.reads.iter().flat_map(|name| name.meanings(database)) {
                self.readers.entry(table).or_default().insert(view.clone());
            }
            self.stale.remove(&view);
            self.definitions.insert(view, index);
        }
    }

    /// The definitions to repeat before `reader`, each after those of the views that it reads.
    pub fn take_stale(&mut self, reader: &ImportedTask, pipeline: &Pipeline) -> Vec<usize> {
        let database = pipeline.database.as_deref();
        let (mut order, mut path) = (Vec::new(), vec![(None, reader.reads.iter())]);
        while let Some((index, reads)) = path.last_mut() {
            let Some(name) = reads.next() else {
                order.extend(*index);
                path.pop();
                continue;
            };
            let view = name.meanings(database).find(|view| self.stale.remove(view));
            if let Some(&index) = view.and_then(|view| self.definitions.get(&view)) {
                path.push((Some(index), pipeline.tasks[index].reads.iter()));
            }
        }
        order
    }
}
