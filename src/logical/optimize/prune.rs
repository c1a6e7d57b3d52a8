//! Column pruning: drops what nothing reads, and sets each node's `output`.

use crate::logical::expr::Expr;
use crate::logical::limits;
use crate::logical::plan::{ColumnId, Columns, Node, Op, sorted};
use crate::types::refusal::Refusal;

#[derive(Default)]
pub struct Pruner {
    /// For each column, how many operators above the current one read it.
    readers: Vec<u32>,
    /// The length of all outputs so far.
    size: usize,
}

impl Pruner {
    pub fn prune(&mut self, root: Node, result: &[ColumnId], columns: &Columns) -> Result<Node, Refusal> {
        self.readers.resize(columns.len(), 0);
        self.count(result, 1);
        let root = self.node(root, false);
        self.count(result, -1);
        root
    }

    fn count(&mut self, columns: &[ColumnId], change: i32) {
        for column in columns {
            let readers = &mut self.readers[column.0 as usize];
            *readers = readers.wrapping_add_signed(change);
        }
    }

    fn is_read(&self, column: ColumnId) -> bool {
        self.readers[column.0 as usize] > 0
    }

    /// `loses_order` says that an operator above shuffles the rows, so that sorting them is in vain.
    fn node(&mut self, mut node: Node, loses_order: bool) -> Result<Node, Refusal> {
        if !self.trim(&mut node.op, loses_order) {
            return self.node(node.inputs.remove(0), loses_order);
        }
        let mut read = node.op.keys();
        read.extend(node.op.expressions().into_iter().flat_map(Expr::columns));
        if let Op::Union(union) = &node.op {
            read.extend(union.sources.iter().flatten());
        }
        let loses_order = match node.op {
            Op::Filter(_) | Op::Compute(_) => loses_order,
            _ => matches!(node.op, Op::Join(_) | Op::Aggregate(_) | Op::Sort { .. }),
        };
        self.count(&read, 1);
        for input in std::mem::take(&mut node.inputs) {
            node.inputs.push(self.node(input, loses_order)?);
        }
        self.count(&read, -1);
        self.finish(&mut node, read);
        self.size += node.output.len();
        if self.size > 2 * limits::PLAN_SIZE { Err(limits::too_complex()) } else { Ok(node) }
    }

    /// Drops the unread columns that `op` makes, and says whether it still does anything.
    fn trim(&self, op: &mut Op, loses_order: bool) -> bool {
        match op {
            Op::Compute(columns) => {
                columns.retain(|(column, _)| self.is_read(*column));
                !columns.is_empty()
            }
            Op::Window(window) => {
                window.calls.retain(|call| self.is_read(call.output));
                !window.calls.is_empty()
            }
            Op::Aggregate(aggregate) => {
                aggregate.calls.retain(|call| self.is_read(call.output));
                true
            }
            Op::Union(union) => {
                for list in &mut union.sources {
                    *list = list
                        .iter()
                        .zip(&union.columns)
                        .filter(|(_, column)| self.is_read(**column))
                        .map(|(source, _)| *source)
                        .collect();
                }
                union.columns.retain(|column| self.is_read(*column));
                true
            }
            Op::Filter(predicates) => !predicates.is_empty(),
            Op::Sort { .. } => !loses_order,
            _ => true,
        }
    }

    fn finish(&self, node: &mut Node, read: Vec<ColumnId>) {
        if let Op::Scan(scan) = &mut node.op {
            let read = sorted(read);
            scan.columns.retain(|(column, _)| self.is_read(*column) || read.binary_search(column).is_ok());
        }
        node.derive_output();
        node.output.retain(|column| self.is_read(*column));
    }
}

impl Node {
    /// Sets `output` to all that this node could hand on.
    pub(super) fn derive_output(&mut self) {
        self.output = self.op.made_columns();
        match &self.op {
            Op::Aggregate(aggregate) => self.output.extend(&aggregate.keys),
            Op::Union(_) => {}
            Op::Join(join) if join.kind.only_probes() => self.output.extend(&self.inputs[0].output),
            _ => self.output.extend(self.inputs.iter().flat_map(|input| &input.output)),
        }
        self.output = sorted(std::mem::take(&mut self.output));
    }

    pub(super) fn with_output(mut self) -> Self {
        self.derive_output();
        self
    }

    pub(super) fn covers(&self, expr: &Expr) -> bool {
        expr.columns().all(|column| self.has(column))
    }
}
