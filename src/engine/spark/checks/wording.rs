//! How a finding names a place in a query.

use super::Inspector;
use crate::logical::plan::{ColumnId, Node, Op};

/// A message names so many tables at most.
const MOST_TABLES: usize = 3;

impl Inspector<'_> {
    /// Such as "the inner join on `id`".
    pub(super) fn operator(&self, node: &Node) -> String {
        match &node.op {
            Op::Scan(_) => format!("the scan of {}", self.tables(node)),
            Op::Join(join) => format!("the {} join{}", join.kind.name(), self.columns(" on ", node.op.keys())),
            Op::Aggregate(aggregate) => format!("the aggregate{}", self.columns(" by ", aggregate.keys.clone())),
            Op::Window(window) => format!("the window{}", self.columns(" partitioned by ", window.partition.clone())),
            Op::Sort { .. } => format!("the sort{}", self.columns(" by ", node.op.keys())),
            Op::Repartition(_) => format!("the repartitioning{}", self.columns(" by ", node.op.keys())),
            Op::Write { .. } => format!("the write{}", self.columns(" partitioned by ", node.op.keys())),
            Op::Limit { .. } => "the limit".to_owned(),
            Op::Union(_) => "the union".to_owned(),
            Op::Filter(_) | Op::Compute(_) | Op::Generate(_) => format!("the work on {}", self.tables(node)),
        }
    }

    /// After `prefix`; nothing if there are none.
    pub(super) fn columns(&self, prefix: &str, columns: Vec<ColumnId>) -> String {
        let names = self.plan.columns.listed(columns);
        if names.is_empty() { names } else { format!("{prefix}`{names}`") }
    }

    /// The tables from which a node's rows come.
    pub(super) fn tables(&self, node: &Node) -> String {
        let mut names = Vec::new();
        for node in node.descendants() {
            let Op::Scan(scan) = &node.op else { continue };
            let Some(name) = scan.origin.name() else { continue };
            let name = format!("`{name}`");
            if names.contains(&name) {
                continue;
            }
            if names.len() == MOST_TABLES {
                return format!("{} and more", names.join(", "));
            }
            names.push(name);
        }
        if names.is_empty() { "inline rows".to_owned() } else { names.join(", ") }
    }
}
