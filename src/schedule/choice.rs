//! Platforms for the tasks that leave the choice open.

use super::{Costs, Effort, Graph, PlatformId, TaskId};
use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::units::Seconds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub platform: PlatformId,
    pub seconds: Seconds,
}

#[derive(Clone, Debug)]
pub struct Open {
    pub task: TaskId,
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    pub chosen: usize,
    pub runner_up: Option<(usize, Seconds)>,
}

/// The fastest candidate of each task.
pub fn choose_platforms(
    graph: &mut Graph,
    open: &[Open],
    _: &Costs,
    _: Effort,
    cancel: &Cancel,
) -> Result<Vec<Choice>, Refusal> {
    cancel.check()?;
    let choose = |Open { task, candidates }: &Open| {
        let mut ranked: Vec<usize> = (0..candidates.len()).collect();
        ranked.sort_by(|&a, &b| candidates[a].seconds.0.total_cmp(&candidates[b].seconds.0));
        let best = candidates[ranked[0]];
        (graph.tasks[*task].platform, graph.tasks[*task].seconds) = (Some(best.platform), best.seconds);
        let runner_up = ranked.get(1).map(|&next| (next, candidates[next].seconds - best.seconds));
        Choice { chosen: ranked[0], runner_up }
    };
    Ok(open.iter().map(choose).collect())
}
