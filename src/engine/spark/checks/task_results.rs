//! A last stage with so many tasks that their results alone exceed the driver's limit.

use super::CostedPlan;
use crate::engine::risk::{Need, Risk};
use crate::types::finding::FindingCode;
use crate::types::units::{Bytes, Rows};

/// The metrics that a task reports, within a factor of two.
const TASK_REPORT: Bytes = Bytes(4.0 * Bytes::KIB.0);

pub fn check(plan: &CostedPlan) -> Vec<Risk> {
    too_many_results(plan).into_iter().collect()
}

/// The limit on results counts the reports of the last stage's tasks, even where they return no rows.
fn too_many_results(plan: &CostedPlan) -> Option<Risk> {
    let (tasks, limit) = (plan.physical.result_stage().tasks.count, plan.cluster.spark.max_result_size?);
    let reports = Need::around(TASK_REPORT * tasks, 2.0);
    let verdict = reports.against(limit)?;
    let message = format!(
        "the {} tasks of the last stage report {reports} to the driver, and `spark.driver.maxResultSize` is {limit}",
        Rows(tasks)
    );
    let risk =
        Risk::new(verdict, FindingCode::ResultTooLarge, message, "run fewer and larger tasks").sized(reports.high.0);
    Some(risk.or_set(reports.setting().map(|size| ("spark.driver.maxResultSize", size))))
}
