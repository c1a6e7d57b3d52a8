//! What the names in SQL and `reads` mean: what another task writes, else another task's id, else a stored table.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::task::Mention;
use super::writes::{self, Read, WrittenTable};
use super::{Links, Origin, Scope, Task, TaskId, about};
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::stats::TableName;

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
    let mut written: BTreeMap<TableName, WrittenTable> = BTreeMap::new();
    for (id, task) in tasks.iter().enumerate() {
        if let Some(name) = task.delivery.name() {
            let full_name = scope.written_name(name);
            let table = written.entry(full_name.clone()).or_insert_with(|| WrittenTable::new(scope.find(name)));
            table.writers.push(id);
            links[id].defines = Some(full_name);
        }
    }

    let ids = LowerCaseIds::new(tasks);
    for (id, task) in tasks.iter().enumerate() {
        cancel.check()?;
        for (fuller_names, name, mention) in task.mentions() {
            let is_written = |name: &TableName| {
                name.meanings(scope.database()).any(|full| written.get(&full).is_some_and(|it| it.writers != [id]))
            };
            let exists = |name: &&TableName| {
                is_written(name) || ids.others(name, id).next().is_some() || scope.find(name).is_some()
            };
            let name = fuller_names.iter().find(exists).unwrap_or(name);
            let refuse = |refusal| about(id, task)(mention.place(refusal));
            let full_name = name.meanings(scope.database()).find(|meaning| written.contains_key(meaning));
            if let Some(table) = full_name.and_then(|name| written.get_mut(&name)).filter(|it| it.writers != [id]) {
                table.reads.push(Read { task: id, name, mention });
            } else if let Some(other) = ids.only_other(name, id).map_err(refuse)? {
                links[id].read(name, Origin::Task(other));
            } else if let Some(stored) = scope.find(name) {
                links[id].read(name, Origin::Stored(stored));
            } else if !matches!(mention, Mention::Plan(_)) {
                let others = tasks.iter().filter(|other| other.id != task.id);
                let known = others.flat_map(|other| other.delivery.name().map(TableName::as_str).or(Some(&other.id)));
                return Err(refuse(scope.unknown(name, known)));
            }
        }
    }
    writes::link(written.into_values().collect(), tasks, links, cancel)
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

/// Ids keep their letter case, but a name that stands for one ignores it.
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
