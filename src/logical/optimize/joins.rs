//! Joins: their order, their keys, and the predicates that pass through or follow from them.

use rustc_hash::FxHashSet;

use super::push_down::{PushDown, filtered, size};
use crate::logical::eval::Builtin;
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{Join, JoinKey, JoinKind, Node, Op};

impl PushDown<'_> {
    pub(super) fn join(&mut self, node: Node, mut predicates: Vec<Expr>) -> Node {
        let (mut join, [left, right]) = match self.reordered(node, &mut predicates) {
            Ok(parts) => parts,
            Err(node) => return filtered(*node, predicates),
        };
        join.kind = narrowed(
            join.kind,
            [&left, &right].map(|side| predicates.iter().any(|predicate| rejects_nulls(predicate, side))),
        );
        if join.kind == JoinKind::Inner {
            join.residual.append(&mut predicates);
        }
        // A predicate from above passes to a side that is never padded with nulls; a part of the condition, to a side
        // whose rows are not kept without a partner.
        let keeps = join.kind.keeps_unmatched();
        let is_padded = [keeps[1], keeps[0]];
        let mut below = [0, 1].map(|index| {
            let side = [&left, &right][index];
            let from_above = predicates.extract_if(.., |predicate| !is_padded[index] && side.covers(predicate));
            let mut moved: Vec<Expr> = from_above.collect();
            let passes = |predicate: &mut Expr| !keeps[index] && predicate.is_deterministic() && side.covers(predicate);
            moved.extend(join.residual.extract_if(.., passes));
            moved
        });
        for (index, side) in [&left, &right].into_iter().enumerate().filter(|(index, _)| !keeps[*index]) {
            let implied = join.residual.iter().filter_map(|predicate| predicate.implied_on(&|column| side.has(column)));
            below[index].extend(implied.flat_map(Expr::into_conjuncts));
        }
        let mut sides = [left, right];
        self.find_keys(&mut join, &mut sides);
        if join.kind != JoinKind::NullAwareAnti {
            for index in (0..2).filter(|index| !keeps[*index]) {
                let inferred = self.inferred(&join.keys, index, &below[1 - index], &sides[1 - index]);
                below[index].extend(inferred);
            }
        }
        let ([left, right], [to_left, to_right]) = (sides, below);
        let (left, right) = (self.push(left, to_left), self.push(right, to_right));
        filtered(self.sunk(join, left, right), predicates)
    }

    /// Spark's `ReorderJoin`: in a run of inner joins without hints, the next table is the first that a predicate
    /// ties to those before it.
    fn reordered(&mut self, node: Node, predicates: &mut Vec<Expr>) -> Result<(Join, [Node; 2]), Box<Node>> {
        let is_free = |node: &Node| {
            matches!(&node.op, Op::Join(Join { kind: JoinKind::Inner, hints: [None, None], planned: [None, None], .. }))
        };
        let run = || std::iter::successors(Some(&node), |node| node.inputs.first()).take_while(|node| is_free(node));
        let is_tied = |node: &Node| {
            node.op.expressions().into_iter().any(|predicate| ties(predicate, &node.inputs[0], &node.inputs[1]))
        };
        let length = run().count();
        if length < 2 || run().all(is_tied) || !self.afford(length * (length + size(predicates))) {
            return parts(node);
        }
        let (mut joined, mut tables) = (node, Vec::new());
        for _ in 0..length {
            let (join, [left, right]) = parts(joined)?;
            predicates.splice(..0, join.residual);
            tables.push(right);
            joined = left;
        }
        while !tables.is_empty() {
            let is_tied = |table: &Node| predicates.iter().any(|predicate| ties(predicate, &joined, table));
            let next = tables.remove(tables.iter().rposition(is_tied).unwrap_or(tables.len() - 1));
            let residual = predicates.extract_if(.., |predicate| ties(predicate, &joined, &next)).collect();
            let join = Join::new(JoinKind::Inner, residual, [None, None]);
            joined = Node::new(Op::Join(join), vec![joined, next]).with_output();
        }
        parts(joined)
    }

    /// Moves the equalities between the two sides from the residual to the keys, computing those that are expressions.
    fn find_keys(&mut self, join: &mut Join, sides: &mut [Node; 2]) {
        let mut computed = [Vec::new(), Vec::new()];
        let mut known: FxHashSet<JoinKey> = join.keys.iter().copied().collect();
        for predicate in std::mem::take(&mut join.residual) {
            let is_on = |operand: &Expr, side: &Node| {
                operand.columns().next().is_some() && side.covers(operand) && operand.is_deterministic()
            };
            let operands = match (&predicate.kind, &predicate.args[..]) {
                (Kind::Compare(Comparison::Equal | Comparison::NullSafeEqual), [a, b]) => {
                    [[a, b], [b, a]].into_iter().find(|[a, b]| is_on(a, &sides[0]) && is_on(b, &sides[1]))
                }
                _ => None,
            };
            let Some(operands) = operands else {
                join.residual.push(predicate);
                continue;
            };
            let [left, right] = [0, 1].map(|index| {
                operands[index].as_column().unwrap_or_else(|| {
                    let column = self.columns.add("key", operands[index].data_type.clone());
                    computed[index].push((column, operands[index].clone()));
                    column
                })
            });
            let key = JoinKey { left, right, null_safe: predicate.kind == Kind::Compare(Comparison::NullSafeEqual) };
            if known.insert(key) {
                join.keys.push(key);
            }
        }
        for (side, columns) in sides.iter_mut().zip(computed).filter(|(_, columns)| !columns.is_empty()) {
            let input = std::mem::replace(side, Node::new(Op::Compute(columns), Vec::new()));
            side.inputs.push(input);
            side.derive_output();
        }
    }

    /// From `a = b` and `a > 5` follows `b > 5`: the predicates on side `to` that those on the other side imply.
    fn inferred(&mut self, keys: &[JoinKey], to: usize, on_other: &[Expr], other: &Node) -> Vec<Expr> {
        let known: Vec<&Expr> = on_other.iter().chain(other.enforced()).collect();
        if !self.afford(known.len() * (keys.len() + 1)) {
            return Vec::new();
        }
        let carried = |predicate: &Expr| {
            let from =
                predicate.only_column().filter(|_| predicate.is_deterministic() && predicate.kind != Kind::IsNull)?;
            let pair = keys.iter().map(|key| key.columns()).find(|pair| pair[1 - to] == from)?;
            let [a, b] = pair.map(|column| self.columns.data_type(column));
            let is_alike = a == b || (a.is_numeric() && b.is_numeric());
            is_alike.then(|| predicate.replacing(&|part| part.as_column().map(|_| self.columns.reference(pair[to]))))
        };
        known.into_iter().filter_map(carried).collect()
    }
}

/// A join and its two inputs, or the node back if it is none.
fn parts(node: Node) -> Result<(Join, [Node; 2]), Box<Node>> {
    match (node.op, <[Node; 2]>::try_from(node.inputs)) {
        (Op::Join(join), Ok(sides)) => Ok((join, sides)),
        (op, inputs) => Err(Box::new(Node { op, inputs: inputs.map_or_else(|inputs| inputs, Vec::from), ..node })),
    }
}

/// Whether `predicate` reads both sides, and nothing else.
fn ties(predicate: &Expr, left: &Node, right: &Node) -> bool {
    let (mut on_left, mut on_right) = (false, false);
    let is_within = predicate.columns().all(|column| {
        let (is_left, is_right) = (left.has(column), right.has(column));
        (on_left, on_right) = (on_left || is_left, on_right || is_right);
        is_left || is_right
    });
    is_within && on_left && on_right
}

/// An outer join whose padded rows are rejected above it needs no padding.
fn narrowed(kind: JoinKind, rejects_nulls_of: [bool; 2]) -> JoinKind {
    match (kind, rejects_nulls_of) {
        (JoinKind::Left, [_, true]) | (JoinKind::Right, [true, _]) | (JoinKind::Full, [true, true]) => JoinKind::Inner,
        (JoinKind::Full, [true, false]) => JoinKind::Left,
        (JoinKind::Full, [false, true]) => JoinKind::Right,
        _ => kind,
    }
}

/// Whether `predicate` cannot be true for a row in which all columns of `side` are null.
fn rejects_nulls(predicate: &Expr, side: &Node) -> bool {
    match (&predicate.kind, &predicate.args[..]) {
        (Kind::And, parts) => parts.iter().any(|part| rejects_nulls(part, side)),
        (Kind::Or, parts) => parts.iter().all(|part| rejects_nulls(part, side)),
        (Kind::Not, [test]) if test.kind == Kind::IsNull => becomes_null(&test.args[0], side),
        _ => becomes_null(predicate, side),
    }
}

fn becomes_null(expr: &Expr, side: &Node) -> bool {
    let is_strict = match &expr.kind {
        Kind::Column(column) => return side.has(*column),
        Kind::Compare(comparison) => *comparison != Comparison::NullSafeEqual,
        Kind::Function(name) => *name == "rlike" || Builtin::named(name).is_some_and(|builtin| builtin.is_strict),
        kind => matches!(kind, Kind::Not | Kind::In(_) | Kind::Like(_) | Kind::Cast),
    };
    is_strict && expr.args.iter().any(|arg| becomes_null(arg, side))
}
