//! The mode `formatted`, which event logs hold: a tree of numbered names, then each number's fields. The fields are put
//! back on their operators' lines, so that all modes are bound alike.

use rustc_hash::FxHashMap;

use super::tree::plans_named;
use super::{Operator, Tree};
use crate::logical::limits;
use crate::types::refusal::Refusal;

#[derive(Default)]
struct Details<'t> {
    /// What follows the number.
    heading: &'t str,
    /// The fields, by their keys without counts: `Output [3]` is `Output`.
    fields: Vec<(&'t str, String)>,
}

/// The lines of the main tree or of a subquery's.
#[derive(Default)]
struct Outline<'t> {
    subquery: Option<u64>,
    lines: Vec<(u64, &'t str)>,
}

pub fn is_formatted(lines: &[(u64, &str)]) -> bool {
    lines.first().is_some_and(|(_, line)| numbered(line).is_some()) && lines.iter().any(|(_, it)| heading(it).is_some())
}

pub(super) fn read(lines: &[(u64, &str)], tree: &mut Tree) -> Result<(), Refusal> {
    let (mut outlines, mut details) = (vec![Outline::default()], FxHashMap::<u64, Details>::default());
    let mut current = None;
    for &(number, line) in lines {
        let trimmed = line.trim_start();
        if let Some((id, heading)) = heading(line) {
            details.insert(id, Details { heading, fields: Vec::new() });
            current = Some(id);
        } else if trimmed.starts_with("Subquery:") || trimmed.starts_with("Subplan:") {
            outlines.push(Outline { subquery: plans_named(line).flatten().next(), lines: Vec::new() });
            current = None;
        } else if trimmed.starts_with("=====") {
            continue;
        } else if let Some(details) = current.and_then(|id| details.get_mut(&id)) {
            details.add(line);
        } else if let Some(outline) = outlines.last_mut() {
            outline.lines.push((number, line));
        }
    }
    for outline in outlines.iter().filter(|outline| !outline.lines.is_empty()) {
        let root = tree.read(&outline.lines)?;
        tree.subqueries.extend(outline.subquery.map(|id| (id, root)));
    }
    // One number may stand in many trees, and is written out in each.
    let mut bytes = 0;
    for operator in &mut tree.operators {
        if let Some((label, id)) = numbered(&operator.args) {
            operator.args = details.get(&id).unwrap_or(&Details::default()).on_one_line(operator, label, id);
        }
        bytes += operator.args.len();
        if bytes > 4 * limits::PLAN_TEXT_BYTES {
            return Err(limits::plan_too_complex());
        }
    }
    Ok(())
}

/// `(5) Filter`.
fn heading(line: &str) -> Option<(u64, &str)> {
    let (id, rest) = line.trim_start().strip_prefix('(')?.split_once(") ")?;
    Some((id.parse().ok()?, rest))
}

/// `Inner BuildRight (5)`, perhaps with remarks after it.
fn numbered(label: &str) -> Option<(&str, u64)> {
    label.rmatch_indices('(').take(3).find_map(|(at, _)| {
        let id = label[at + 1..].split_once(')')?.0.parse().ok()?;
        (at == 0 || label[..at].ends_with(' ')).then(|| (label[..at].trim(), id))
    })
}

impl<'t> Details<'t> {
    fn add(&mut self, line: &'t str) {
        let field = line.trim_start().split_once(": ").and_then(|(key, value)| {
            let key = key.split_once(" [").map_or(key, |(key, _)| key).trim_end();
            let is_key = key.starts_with(char::is_uppercase) && key.chars().all(|c| c.is_alphabetic() || c == ' ');
            is_key.then(|| (key, value.to_owned()))
        });
        match (field, self.fields.last_mut()) {
            (Some(field), _) => self.fields.push(field),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }

    fn get(&self, key: &str) -> &str {
        self.fields.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value)
    }

    fn on_one_line(&self, operator: &Operator, label: &str, id: u64) -> String {
        let [output, arguments] = ["Output", "Arguments"].map(|key| self.get(key));
        let labelled = |keys: &[&str]| -> String {
            let present = keys.iter().filter(|key| !self.get(key).is_empty());
            present.map(|key| format!(", {key}: {}", self.get(key))).collect()
        };
        match operator.name.as_str() {
            "Filter" if arguments.is_empty() => self.get("Condition").to_owned(),
            "Project" if arguments.is_empty() => output.to_owned(),
            "HashAggregate" | "ObjectHashAggregate" | "SortAggregate" if arguments.is_empty() => {
                let [keys, functions, attributes, results] =
                    ["Keys", "Functions", "Aggregate Attributes", "Results"].map(|key| self.get(key));
                let [keys, functions] = [keys, functions].map(|list| if list.is_empty() { "[]" } else { list });
                format!("(keys={keys}, functions={functions}, attributes={attributes}, results={results})")
            }
            "BroadcastHashJoin"
            | "SortMergeJoin"
            | "ShuffledHashJoin"
            | "BroadcastNestedLoopJoin"
            | "CartesianProduct"
                if arguments.is_empty() =>
            {
                let words = label.split(' ').filter(|word| !word.starts_with('('));
                let parts = [self.get("Left keys"), self.get("Right keys")].into_iter().chain(words);
                let parts = parts.chain([self.get("Join condition")]).filter(|part| !["", "None"].contains(part));
                parts.collect::<Vec<_>>().join(", ")
            }
            "Scan" if label.starts_with("hive") => format!("{label} {arguments}"),
            "Scan" | "BatchScan" => format!(
                "{label} {output}{}",
                labelled(&[
                    "Location",
                    "PartitionFilters",
                    "PushedFilters",
                    "RequiredDataFilters",
                    "ReadSchema",
                    "SelectedBucketsCount"
                ])
            )
            .trim_start()
            .to_owned(),
            "Exchange" | "BroadcastExchange" => format!("{arguments}, [plan_id=@{id}]"),
            "ReusedExchange" => {
                let reused = self.heading.rsplit_once("id: ").map_or("", |(_, id)| id.trim_end());
                format!("{output}, [plan_id=@{reused}")
            }
            _ => arguments.to_owned(),
        }
    }
}
