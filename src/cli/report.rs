//! Prints a plan as tables for a terminal.

use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use std::borrow::Borrow;

use super::printable;
use crate::api::json;
use crate::api::plan::{Baseline, Plan, PlanAnswer, Step};
use crate::types::finding::Finding;
use crate::types::units::Bytes;

/// The tasks that a row names as released, or a finding as its own. The rest are counted.
const MAX_NAMED: usize = 4;

/// A column's heading and alignment, and its cell for a step. A column with nothing in it is left out.
type Column = (&'static str, CellAlignment, fn(&Step) -> Option<String>);

const COLUMNS: [Column; 11] = {
    use CellAlignment::{Left, Right};
    [
        ("task", Left, |step| Some(step.task.to_string())),
        ("platform", Left, |step| Some(step.platform.clone())),
        ("resource", Left, |step| step.resource.clone()),
        ("start", Right, |step| Some(step.start_seconds.to_string())),
        ("time", Right, |step| Some(step.seconds.map_or("?".to_owned(), |seconds| seconds.to_string()))),
        ("rows", Right, |step| Some(step.estimate.as_ref()?.rows?.to_string())),
        ("output", Right, |step| some_bytes(step.output_bytes)),
        ("live", Right, |step| some_bytes(step.live_bytes)),
        ("needs", Right, |step| some_bytes(step.memory_bytes?)),
        ("release", Left, |step| some_names(&step.release, MAX_NAMED)),
        ("spill", Left, |step| some_names(&step.spill, usize::MAX)),
    ]
};

pub fn of(answer: &PlanAnswer) -> String {
    let findings: Vec<String> = answer.findings.iter().map(finding).collect();
    let verdict = format!("Verdict: {}", json::word(&answer.verdict));
    let parts = [steps(&answer.plan.steps), totals(&answer.plan), findings.join("\n"), verdict];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn steps(steps: &[Step]) -> String {
    let columns: Vec<_> = COLUMNS.iter().filter(|(_, _, cell)| steps.iter().any(|step| cell(step).is_some())).collect();
    let header = columns.iter().map(|&&(heading, alignment, _)| (heading, alignment));
    let rows = steps.iter().enumerate().map(|(index, step)| {
        let cells = columns.iter().map(|(_, _, cell)| printable(&cell(step).unwrap_or_default()));
        [(index + 1).to_string()].into_iter().chain(cells).collect()
    });
    table([("#", CellAlignment::Right)].into_iter().chain(header).collect(), rows)
}

/// The plan beside its baselines.
fn totals(plan: &Plan) -> String {
    let row = |name: &str, Baseline { switches, peak_bytes, seconds }: &Baseline| {
        vec![name.to_owned(), seconds.to_string(), switches.to_string(), peak_bytes.to_string()]
    };
    let (time, scheduler) = (&plan.time, json::word(&plan.scheduler));
    let ours = Baseline { switches: plan.switches, peak_bytes: plan.peak_bytes, seconds: time.seconds };
    let mut ours = row(&format!("this plan ({scheduler})"), &ours);
    let interval = format!("80% between {} and {}", time.seconds_low, time.seconds_high);
    let remarks = [(time.seconds_low < time.seconds_high, &*interval), (plan.details.optimal == Some(true), "optimal")];
    ours.push(remarks.iter().filter(|(holds, _)| *holds).map(|(_, remark)| *remark).collect::<Vec<_>>().join("; "));
    let baselines = [("platform_first", &plan.baselines.platform_first), ("kahn", &plan.baselines.kahn)];
    let baselines = baselines.into_iter().filter(|(name, _)| *name != scheduler).map(|(name, it)| row(name, it));
    let figures = ["time", "switches", "peak"].map(|heading| (heading, CellAlignment::Right));
    table([("order", CellAlignment::Left)].into_iter().chain(figures).collect(), [ours].into_iter().chain(baselines))
}

pub fn finding(finding: &Finding) -> String {
    let task = finding.task.clone().or_else(|| some_names(&finding.tasks, MAX_NAMED));
    let task = task.map(|task| format!(" in {task}")).unwrap_or_default();
    let mut lines = vec![format!("{}[{}]{task}: {}", json::word(&finding.severity), finding.code, finding.message)];
    if let Some(fix) = &finding.fix {
        lines.push(format!("  fix: {}", fix.text));
        lines.extend(fix.spark_conf.iter().map(|(key, value)| format!("       --conf {key}={value}")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn table(header: Vec<(&str, CellAlignment)>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header.iter().map(|(heading, _)| heading)).add_rows(rows);
    for (column, (_, alignment)) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2)).set_cell_alignment(alignment);
    }
    table.trim_fmt()
}

fn some_bytes(bytes: Bytes) -> Option<String> {
    (bytes > Bytes::ZERO).then(|| bytes.to_string())
}

fn some_names(names: &[impl Borrow<str>], most: usize) -> Option<String> {
    match names.split_at_checked(most) {
        Some((shown, rest)) if !rest.is_empty() => Some(format!("{} and {} more", shown.join(", "), rest.len())),
        _ => (!names.is_empty()).then(|| names.join(", ")),
    }
}
