//! Views that several tasks read, each of which computes them anew.

use super::findings::Findings;
use crate::engine::risk::Risk;
use crate::engine::spark::NOTABLE_TIME;
use crate::planner::{Costs, Schedule, ViewCost};
use crate::types::finding::{FindingCode, Verdict};
use crate::types::units::Seconds;

/// The repeats are reported only if they take at least this share of the readers' time.
const NOTABLE_SHARE: f64 = 0.1;

pub fn check<'a>(costs: &Costs<'a>, schedule: &Schedule<'a>, findings: &mut Findings) {
    if costs.tasks.iter().all(|cost| cost.shared_view.is_none()) {
        return;
    }
    let (workflow, cluster, steps) = (&costs.problem.workflow, costs.cluster, schedule.layout.steps());
    let readers = workflow.view_readers();
    // By task: the time of the steps that compute it, and the place of the last of them.
    let mut paid = vec![(Seconds::ZERO, 0); readers.len()];
    for (place, step) in steps.iter().enumerate() {
        paid[step.task] = (schedule.platforms.duration(step.task, costs).expected, place);
    }
    for &id in workflow.order().iter().rev().filter(|id| !readers[**id].is_empty()) {
        let by_reader = || readers[id].iter().map(|reader| paid[*reader]);
        let all = by_reader().fold((Seconds::ZERO, 0), |all, one| (all.0 + one.0, all.1.max(one.1)));
        if let Some(ViewCost { time, output }) = costs.tasks[id].shared_view {
            // A reader's filters and choice of columns may spare it most of the view.
            let each = by_reader().map(|(reader, _)| reader.min(time));
            let again = each.sum::<Seconds>() - time;
            let keeping =
                output / cluster.disk_write.at(cluster.slots_per_node()) / cluster.slots() * readers[id].len() as f64;
            if again >= NOTABLE_TIME.max(all.0 * NOTABLE_SHARE).max(keeping * 2.0) {
                let (view, last) = (&workflow.task(id).id, &workflow.task(steps[all.1].task).id);
                let count = readers[id].len();
                let message = format!(
                    "{count} tasks read the view `{view}`, and each computes it anew: \
                     once takes {time}, and the repeats {again}"
                );
                let advice = if output <= cluster.unified_memory() * f64::from(cluster.nodes) / 2.0 {
                    format!(
                        "cache its {output} (a task that is no `view`), and release it after `{last}`; \
                         or write it to a table"
                    )
                } else {
                    format!("write its {output} to a table once, which can be dropped after `{last}`")
                };
                findings.add_risks(
                    id,
                    vec![Risk::new(Verdict::Slow, FindingCode::RecomputedView, message, advice).sized(again.0)],
                );
            }
        }
        paid[id] = all;
    }
}
