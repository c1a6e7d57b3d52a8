//! The findings of an earlier plan, against which a later one is checked.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::types::finding::{Finding, Verdict};

/// What `dagcast plan --json` printed. Its other fields are ignored, so any version's output will do.
#[derive(Default, Deserialize)]
pub struct Baseline {
    findings: Vec<KnownFinding>,
}

/// The code is text, because another version may have codes that this one lacks.
#[derive(Deserialize)]
struct KnownFinding {
    code: String,
    #[serde(default)]
    verdict: Verdict,
    task: Option<String>,
    #[serde(default)]
    tasks: Vec<String>,
}

impl Baseline {
    /// The findings with one of these `verdicts` that are new, or graver than they were.
    ///
    /// A finding is known by its code and its task. Its message holds figures, which change with the data.
    pub fn lacks(&self, findings: &[Finding], verdicts: &[Verdict]) -> Vec<Finding> {
        let mut worst = BTreeMap::<(&str, Option<&str>), Verdict>::new();
        for finding in &self.findings {
            for task in finding.tasks.iter().map(|task| Some(task.as_str())).chain([finding.task.as_deref()]) {
                let known = worst.entry((finding.code.as_str(), task)).or_insert(finding.verdict);
                *known = finding.verdict.max(*known);
            }
        }
        let new_part = |finding: &Finding| {
            let is_new = |task: Option<&str>| worst.get(&(finding.code.name(), task)) < Some(&finding.verdict);
            // A finding that sums up many counts for each of their tasks.
            let tasks: Vec<String> = finding.tasks.iter().filter(|task| is_new(Some(task))).cloned().collect();
            let has_news = if finding.tasks.is_empty() { is_new(finding.task.as_deref()) } else { !tasks.is_empty() };
            has_news.then(|| Finding { tasks, ..finding.clone() })
        };
        findings.iter().filter(|finding| verdicts.contains(&finding.verdict)).filter_map(new_part).collect()
    }
}
