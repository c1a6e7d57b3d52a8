//! An order in which every task follows its parents, or the cycle that rules one out.

use super::{Links, Origin, Task, TaskId, about};
use crate::schedule::{Cycle, Dag};
use crate::types::refusal::Refusal;

/// The message names at most so many tasks of a cycle. The refusal's `tasks` lists them all.
const MAX_NAMED: usize = 12;

pub fn edges(links: &[Links]) -> impl Iterator<Item = (TaskId, TaskId)> {
    links.iter().enumerate().flat_map(|(id, links)| links.parents().map(move |parent| (parent, id)))
}

pub fn topological(tasks: &[Task], links: &[Links]) -> Result<Vec<TaskId>, Refusal> {
    let dag = Dag::new(tasks.len(), edges(links)).map_err(|Cycle(cycle)| refuse(&cycle, tasks, links))?;
    Ok(dag.order().to_vec())
}

fn refuse(cycle: &[TaskId], tasks: &[Task], links: &[Links]) -> Refusal {
    let first = &tasks[cycle[0]];
    let mut chain: Vec<String> = cycle.iter().take(MAX_NAMED).map(|&id| format!("`{}`", tasks[id].id)).collect();
    if cycle.len() > MAX_NAMED {
        chain.push(format!("({} more)", cycle.len() - MAX_NAMED));
    }
    let mut message = format!("tasks wait for one another in a cycle: {} -> `{}`", chain.join(" -> "), first.id);

    let through_table = cycle.iter().zip(cycle.iter().cycle().skip(1)).find_map(|(&writer, &reader)| {
        let reads_it = |origin: &Origin| matches!(origin, Origin::Task(id) if *id == writer);
        let table = links[writer].defines.as_ref().filter(|_| links[reader].sources.values().any(reads_it))?;
        Some((&tasks[writer].id, &tasks[reader].id, table))
    });
    if let Some((writer, reader, table)) = through_table {
        message += &format!("; if `{reader}` should read `{table}` as it was before `{writer}` writes it, ");
        message += &format!("add `{reader}` to the `after` of `{writer}`");
    }
    about(cycle[0], first)(Refusal::wrong("cycle", message).about_tasks(cycle.iter().map(|&id| &*tasks[id].id)))
}
