//! Tasks that sort or group more than their memory holds.

use super::stage_load::TARGET_FILL;
use super::{CostedPlan, StageLoad, describe, low_parallelism, settings};
use crate::engine::risk::{Need, Risk};
use crate::engine::spark::physical::Cap;
use crate::types::finding::{FindingCode, Verdict};
use crate::types::units::Rows;

pub fn check(plan: &CostedPlan, load: &StageLoad) -> Option<Risk> {
    let tasks = load.stage.tasks;
    if !load.spills(tasks.usual_share()) {
        return None;
    }
    // Where no setting adds tasks, the spill only follows from the low parallelism.
    if matches!(tasks.cap, Cap::Keys | Cap::Asked | Cap::WholeFiles) && low_parallelism::check(plan, load).is_some() {
        return None;
    }
    let largest = plan.nodes_of(load.stage).max_by(|a, b| a.spillable().0.total_cmp(&b.spillable().0))?;
    let (each, shared) = (load.memory * tasks.usual_share(), plan.cluster.task_memory());
    let message = format!(
        "each of the {} tasks of {} needs {each} and may have {}, so {} is spilled to disk",
        Rows(tasks.pieces.ceil()),
        describe::operator(plan, largest.node),
        load.task_memory,
        tasks.spill(load.memory, plan.cluster),
    );
    let advice = match tasks.cap {
        Cap::Keys => "add a finer key, or carry fewer columns through it".to_owned(),
        _ => format!(
            "repartition its input into {} or more, or carry fewer columns through it",
            Rows((load.memory / shared).ceil())
        ),
    };
    let risk = Risk::new(Verdict::Slow, FindingCode::Spill, message, advice).sized(each / shared);
    Some(
        risk.or_set(settings::more_tasks(plan, load.stage, each / shared / TARGET_FILL))
            .or_set(settings::more_memory(plan, Need::exactly(each))),
    )
}
