//! YAML as JSON values, within limits on what its aliases expand to.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::Value as Json;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{UserMessageFormatter, budget, options};

use crate::types::limits::Limits;
use crate::types::refusal::{Position, Refusal};

const MAX_NODES: usize = 2_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

/// Reads several files under one budget.
#[derive(Default)]
pub struct YamlReader {
    /// The nodes and the bytes of text read so far, with every alias written out.
    used: Rc<Cell<(usize, usize)>>,
}

impl YamlReader {
    pub fn read(&self, text: &str, limits: Limits) -> Result<Json, Refusal> {
        let (used, (nodes, bytes)) = (Rc::clone(&self.used), self.used.get());
        let max_bytes = MAX_TEXT_BYTES.min(usize::try_from(limits.unpacked_bytes).unwrap_or(usize::MAX));
        let options = options! {
            budget: budget! {
                max_nodes: MAX_NODES.saturating_sub(nodes),
                max_total_scalar_bytes: max_bytes.saturating_sub(bytes),
                // The two limits above bound these, and many tasks may well share one anchor.
                max_events: usize::MAX,
                max_aliases: usize::MAX,
                max_merge_keys: usize::MAX,
                enforce_alias_anchor_ratio: false,
                // Above the scanner's lookahead, so that deep brackets meet the limit on depth first.
                flow_nesting_limit: 2048,
            },
            // As in YAML 1.2, `no` is text. So is `007`.
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            reject_unsupported_tags: true,
            with_snippet: false,
        };
        let options = options.with_budget_report(move |it| used.set((nodes + it.nodes, bytes + it.total_scalar_bytes)));
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            if let Some(&BudgetBreach::ScalarBytes { total_scalar_bytes }) = error.budget_breach()
                && let Err(refusal) = limits.check_unpacked_bytes((bytes + total_scalar_bytes) as u64)
            {
                return refusal;
            }
            refusal(&error)
        })
    }
}

fn refusal(error: &serde_saphyr::Error) -> Refusal {
    use serde_saphyr::Error::{AliasReplayLimitExceeded, Budget};
    if matches!(error.original_error(), Budget { .. } | AliasReplayLimitExceeded { .. }) {
        let message = "with its aliases written out, this YAML is too large or nested too deeply; send JSON";
        return Refusal::too_large("file_too_complex", message);
    }
    let position = error.location().map(|at| Position { line: at.line(), column: at.column() });
    let place = position.map(|at| format!(" at {at}")).unwrap_or_default();
    let cause = error.render_with_formatter(&UserMessageFormatter).replacen(&place, "", 1);
    Refusal::unreadable("invalid_yaml", format!("the YAML is broken: {cause:.300}")).at(position)
}
