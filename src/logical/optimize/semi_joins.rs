//! Semi and anti joins are filters, and move like filters.

use super::push_down::PushDown;
use crate::logical::expr::Expr;
use crate::logical::plan::{ColumnId, Join, JoinKey, JoinKind, Node, Op};

/// Of copying an operator, in expression nodes: high, because copies of nested subqueries multiply.
const COPY_COST: usize = 2_000;

impl PushDown<'_> {
    /// The join of two optimised inputs. If it only filters, it goes down to the input of `left` that it reads.
    pub(super) fn sunk(&mut self, join: Join, mut left: Node, right: Node) -> Node {
        let is_filter = matches!(join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::NullAwareAnti);
        let read = || join.keys.iter().map(|key| key.left).chain(join.residual.iter().flat_map(Expr::columns));
        let holds_all = |input: &Node| read().all(|column| input.has(column) || right.has(column));
        let open_inputs = match &left.op {
            _ if !is_filter || join.matches_once || join.hints[0].is_some() => 0,
            Op::Join(Join { kind: JoinKind::Inner, .. }) => 2,
            Op::Join(Join { kind: JoinKind::Left, .. }) | Op::Compute(_) => 1,
            Op::Aggregate(aggregate) => {
                usize::from(join.is_predicate && aggregate.sets.is_empty() && !aggregate.keys.is_empty())
            }
            _ => 0,
        };
        let joined = match left.inputs.iter().take(open_inputs).position(holds_all) {
            Some(index) => {
                let input = left.inputs.remove(index);
                left.inputs.insert(index, self.sunk(join, input, right));
                left
            }
            None => Node::new(Op::Join(join), vec![left, right]).with_output(),
        };
        self.with_inferred(joined)
    }

    /// From `a = b` and `a IN (subquery)` follows `b IN (subquery)`.
    fn with_inferred(&mut self, mut node: Node) -> Node {
        let Op::Join(Join { kind: JoinKind::Inner, keys, .. }) = &node.op else { return node };
        for (pair, from) in keys.iter().flat_map(|key| [0, 1].map(|from| (key.columns(), from))) {
            let Some((join, subquery)) = membership(&node.inputs[from], pair[from]) else { continue };
            let to = 1 - from;
            // The copy keeps the subquery's column ids: none of them leaves the join.
            let size = || subquery.descendants().map(|node| COPY_COST + node.output.len()).sum();
            if membership(&node.inputs[to], pair[to]).is_none() && self.afford(size()) {
                let copy = Join { keys: vec![JoinKey { left: pair[to], ..join.keys[0] }], ..join.clone() };
                let (subquery, input) = (subquery.clone(), node.inputs.remove(to));
                node.inputs.insert(to, self.sunk(copy, input, subquery));
            }
        }
        node
    }
}

/// An `IN (subquery)` on `column` that holds for all rows of `node`.
fn membership(node: &Node, column: ColumnId) -> Option<(&Join, &Node)> {
    const DEEPEST: usize = 16;
    let below = |node: &Node| match &node.op {
        Op::Join(join) if join.kind == JoinKind::Inner => (0..2).find(|side| node.inputs[*side].has(column)),
        Op::Join(join) => (!join.kind.keeps_unmatched()[1]).then_some(0),
        Op::Filter(_) | Op::Compute(_) => Some(0),
        Op::Aggregate(aggregate) => aggregate.sets.is_empty().then_some(0),
        _ => None,
    };
    let mut chain = std::iter::successors(Some(node), |node| node.inputs.get(below(node)?)).take(DEEPEST);
    chain.find_map(|node| match &node.op {
        Op::Join(join) if join.is_predicate && matches!(join.keys[..], [key] if key.left == column) => {
            Some((join, &node.inputs[1]))
        }
        _ => None,
    })
}
