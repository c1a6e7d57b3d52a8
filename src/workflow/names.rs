//! Resolves the names in SQL and `reads`: to a table that another task writes, a task's id, or a stored table.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::task::Mention;
use super::writes::{self, Read, WrittenTable};
use super::{Links, Origin, Scope, Task, TaskId, about};
use crate::stats::TableName;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// Every stored table that the tasks may mean.
pub fn table_names(tasks: &[Task], database: Option<&str>) -> BTreeSet<TableName> {
    let ids = LowerCaseIds::new(tasks);
    let mut names = BTreeSet::new();
    for (id, task) in tasks.iter().enumerate() {
        let read = task.mentions().flat_map(|(fuller, name, _)| fuller.iter().chain([name]));
        let read = read.filter(|name| ids.others(name, id).next().is_none());
        names.extend(read.chain(task.delivery.name()).flat_map(|name| name.meanings(database)));
    }
    names
}

/// Fills in what each task reads and changes, and adds the edges that this implies.
pub fn resolve(tasks: &[Task], links: &mut [Links], scope: &Scope, cancel: &Cancel) -> Result<(), Refusal> {
    let (ids, database) = (LowerCaseIds::new(tasks), scope.database());
    let written_names = tasks.iter().filter_map(|task| task.delivery.name());
    let read_names = tasks.iter().flat_map(Task::mentions).map(|(_, name, _)| name);
    let read_names = read_names.filter(|name| !ids.numbers.contains_key(name.as_str()));
    let named: LazyCell<BTreeSet<TableName>, _> =
        LazyCell::new(|| written_names.chain(read_names).map(|name| name.qualified(database)).collect());

    let mut written: BTreeMap<TableName, WrittenTable> = BTreeMap::new();
    for (id, task) in tasks.iter().enumerate() {
        let Some(name) = task.delivery.name() else { continue };
        let stored = scope.find(name);
        let full_name = stored.as_ref().map(|stored| stored.name.clone()).unwrap_or_else(|| {
            // A new table takes the shortest spelling that any task uses, as the longer ones find it too.
            let full = name.qualified(database);
            full.meanings(None).filter(|it| named.contains(it)).min_by_key(|it| it.as_str().len()).unwrap_or(full)
        });
        written.entry(full_name.clone()).or_insert_with(|| WrittenTable::new(stored)).writers.push(id);
        links[id].defines = Some(full_name);
    }

    // As a last resort, `shop.orders` means a `main.shop.orders` that a task writes.
    let shortened: BTreeMap<TableName, TableName> =
        written.keys().flat_map(|full| full.meanings(None).skip(1).map(|short| (short, full.clone()))).collect();

    for (id, task) in tasks.iter().enumerate() {
        cancel.check()?;
        for (fuller_names, name, mention) in task.mentions() {
            let is_written = |name: &TableName| {
                name.meanings(database).any(|full| written.get(&full).is_some_and(|it| it.writers != [id]))
            };
            let exists = |name: &&TableName| {
                is_written(name) || ids.others(name, id).next().is_some() || scope.find(name).is_some()
            };
            let name = fuller_names.iter().find(exists).unwrap_or(name);
            let refuse = |refusal| about(id, task)(mention.place(refusal));
            let stored = scope.find(name);
            let is_known = |it: &TableName| written.contains_key(it) || stored.as_ref().is_some_and(|s| s.name == *it);
            let longer = || shortened.get(&name.qualified(database)).filter(|_| !exists(&name)).cloned();
            let full_name = longer().or_else(|| name.meanings(database).find(is_known));
            if let Some(table) = full_name.and_then(|name| written.get_mut(&name)).filter(|it| it.writers != [id]) {
                table.reads.push(Read { task: id, name, mention });
            } else if let Some(other) = ids.only_other(name, id).map_err(refuse)? {
                links[id].read(name, Origin::Task(other));
            } else if let Some(stored) = stored {
                links[id].read(name, Origin::Stored(stored));
            } else if !matches!(mention, Mention::Plan(_)) {
                let others = tasks.iter().filter(|other| other.id != task.id);
                let known = others.flat_map(|other| other.delivery.name().map(TableName::as_str).or(Some(&other.id)));
                return Err(refuse(scope.unknown(name, known)));
            }
        }
    }
    writes::link(written.into_values().collect(), tasks, links, cancel)?;
    writes::order_spellings(tasks, links, database, cancel)
}

impl Links {
    pub(super) fn read(&mut self, name: &TableName, origin: Origin) {
        if let Origin::Task(input) = origin {
            self.inputs.push(input);
        }
        self.sources.insert(name.clone(), origin);
    }
}

impl Mention {
    pub(super) fn place(self, refusal: Refusal) -> Refusal {
        match self {
            Self::Sql(position) => refusal.at(position).within("sql"),
            Self::Plan(position) => refusal.at(position).within("spark_plan"),
            Self::Reads(index) => refusal.within(index).within("reads"),
        }
    }
}

/// Finds tasks by id without regard to letter case, as SQL names them.
struct LowerCaseIds<'a> {
    tasks: &'a [Task],
    numbers: HashMap<String, Vec<TaskId>>,
}

impl<'a> LowerCaseIds<'a> {
    fn new(tasks: &'a [Task]) -> Self {
        let mut numbers: HashMap<String, Vec<TaskId>> = HashMap::new();
        if tasks.iter().any(|task| task.mentions().next().is_some()) {
            for (id, task) in tasks.iter().enumerate() {
                numbers.entry(task.id.to_lowercase()).or_default().push(id);
            }
        }
        Self { tasks, numbers }
    }

    fn others(&self, name: &TableName, reader: TaskId) -> impl Iterator<Item = TaskId> {
        self.numbers.get(name.as_str()).into_iter().flatten().copied().filter(move |&id| id != reader)
    }

    fn only_other(&self, name: &TableName, reader: TaskId) -> Result<Option<TaskId>, Refusal> {
        let mut others = self.others(name, reader);
        match (others.next(), others.next()) {
            (Some(first), Some(second)) => {
                let (first, second) = (&*self.tasks[first].id, &*self.tasks[second].id);
                let message = format!("`{name}` may mean the task `{first}` or `{second}`: names ignore letter case");
                Err(Refusal::wrong("ambiguous_name", message).about_tasks([first, second]))
            }
            (only, _) => Ok(only),
        }
    }
}
