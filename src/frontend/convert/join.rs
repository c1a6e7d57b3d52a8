//! Joins. A logical one gives a condition and hints; a physical one its keys, and the strategy that Spark chose.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{Context, uncast};
use super::value::is_lost;
use super::{Converter, Output, hint};
use crate::frontend::builder::relation::join;
use crate::frontend::builder::{Bound, typing};
use crate::frontend::parse::printed::{Attribute, Operator, Text, invalid};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::plan::{ColumnId, JoinHint, JoinKind, Node, Op};
use crate::types::DataType;

pub fn is_join(name: &str) -> bool {
    let physical = ["BroadcastHashJoin", "SortMergeJoin", "ShuffledHashJoin", "BroadcastNestedLoopJoin"];
    matches!(name, "Join" | "CartesianProduct") || physical.contains(&name)
}

/// A join's arguments, which its kinds print in different orders.
#[derive(Default)]
struct Arguments<'t> {
    keys: Vec<Text<'t>>,
    kind: &'t str,
    builds_left: bool,
    hints: [Option<JoinHint>; 2],
    condition: Text<'t>,
    is_null_aware: bool,
}

impl<'t> Arguments<'t> {
    fn of(mut rest: Text<'t>) -> Self {
        const KINDS: [&str; 7] = ["Inner", "Cross", "Left", "RightOuter", "FullOuter", "ExistenceJoin(", "Build"];
        let mut arguments = Self::default();
        rest = rest.after("(skew=true) ").unwrap_or(rest);
        while let Some([_, keys, after]) = rest.first_list().filter(|_| rest.is_list()) {
            arguments.keys.push(keys);
            rest = after.after(", ").unwrap_or(after);
        }
        while KINDS.iter().any(|kind| rest.masked.starts_with(kind)) {
            let word;
            (word, rest) = rest.split_once(", ").unwrap_or((rest, Text::default()));
            match word.raw.strip_prefix("Build") {
                Some(side) => arguments.builds_left = side == "Left",
                None => arguments.kind = word.raw,
            }
        }
        // The condition may hold any punctuation, so what follows it is taken off from the end.
        loop {
            let start = rest.masked.rfind(", ").map_or(0, |comma| comma + 2);
            match rest.tail(start..).raw {
                flag @ ("true" | "false") => arguments.is_null_aware = flag == "true",
                side @ ("BuildLeft" | "BuildRight") => arguments.builds_left = side == "BuildLeft",
                last if last.starts_with("leftHint=") => arguments.hints[0] = hint(last),
                last if last.starts_with("rightHint=") => arguments.hints[1] = hint(last),
                _ => return Self { condition: rest, ..arguments },
            }
            rest = rest.slice(0..start.saturating_sub(2));
        }
    }
}

impl Converter<'_, '_> {
    pub(super) fn join(&mut self, operator: &Operator, inputs: Vec<Output>) -> Bound<Output> {
        let count = inputs.len();
        let [left, right] = <[Output; 2]>::try_from(inputs)
            .map_err(|_| invalid(format!("`{}` has {count} inputs, and needs two", operator.name)))?;
        let Output { relation: mut left, mut attributes, .. } = left;
        let Output { relation: mut right, attributes: of_right, .. } = right;
        self.builder.charge((attributes.len() + of_right.len()) / 16)?;
        let anchors = [&left, &right].map(|side| side.scope.names().first().map(|name| name.column));
        // Columns are made in rising order, and the right input is bound after the left.
        let first_of_right = right.node.descendants().flat_map(|node| node.op.made_columns()).min();
        self.builder.charge(right.node.descendants().count() / 16)?;
        let is_right = |column: ColumnId| first_of_right.is_some_and(|first| column >= first);
        let shadowed = attributes.absorb(of_right);

        let masked = attributes.mask(&operator.args);
        let arguments = Arguments::of(Text { raw: &operator.args, masked: &masked });
        let mut condition = Vec::new();
        if let [left_keys, right_keys] = arguments.keys[..] {
            for (left_key, right_key) in left_keys.list().items.into_iter().zip(right_keys.list().items) {
                let [left, right] = [left_key, right_key].map(|key| self.expr(key, &attributes, Context::JoinKeys));
                add_key(&mut condition, [uncast(left?), uncast(right?)]);
            }
        }
        if !arguments.condition.is_empty() {
            let place = if arguments.condition.masked.contains(" OR ") { Context::Row } else { Context::JoinKeys };
            condition.extend(self.expr(arguments.condition, &attributes, place)?.into_conjuncts());
        }
        for predicate in &mut condition {
            self.anchor(predicate, anchors, &is_right);
        }
        // The mode `formatted` prints the null-aware flag only on the broadcast exchange.
        let broadcast = operator.inputs.last().map(|right| &self.printed.operators[*right].args);
        let is_null_aware =
            arguments.is_null_aware || broadcast.is_some_and(|args| args.contains("),true), [plan_id="));
        let kind = match arguments.kind {
            "LeftOuter" | "LeftSingle" => JoinKind::Left,
            "RightOuter" => JoinKind::Right,
            "FullOuter" => JoinKind::Full,
            "LeftSemi" => JoinKind::Semi,
            "LeftAnti" if is_null_aware | without_null_tests(&mut condition) => JoinKind::NullAwareAnti,
            "LeftAnti" => JoinKind::Anti,
            other if other.starts_with("ExistenceJoin(") => {
                JoinKind::Mark(self.builder.new_column("exists", DataType::Boolean))
            }
            _ => JoinKind::Inner,
        };
        if kind != JoinKind::NullAwareAnti {
            let is_dropped = |test: &Expr| test.columns().all(|it| !kind.keeps_unmatched()[usize::from(is_right(it))]);
            self.implied.extend(condition.iter().flat_map(implied_by).filter(is_dropped));
        }
        if let (JoinKind::Semi, [equality]) = (kind, &condition[..])
            && equality.kind == Kind::Compare(Comparison::Equal)
            && let Some(member) = equality.columns().find(|column| is_right(*column))
            && let Some(id) = attributes.id_of(member)
        {
            self.members.entry(id).or_default().push(member);
        }
        (left.hint, right.hint) = (arguments.hints[0].or(left.hint), arguments.hints[1].or(right.hint));
        let mut relation = join(left, right, kind, condition);
        if let Op::Join(join) = &mut relation.node.op {
            join.has_unhashable_keys = kind == JoinKind::NullAwareAnti && operator.name.contains("NestedLoop");
            join.planned[usize::from(!arguments.builds_left)] = strategy(&operator.name);
        }
        if kind.only_probes() {
            attributes.carry(|name| Some(name.column).filter(|column| !is_right(*column)));
            shadowed.into_iter().for_each(|(id, name)| attributes.insert(id, name));
        }
        let exists = arguments.kind.trim_start_matches("ExistenceJoin(").trim_end_matches(')');
        if let (JoinKind::Mark(column), Some(exists)) = (kind, Attribute::of(exists)) {
            relation.scope.names_mut().push(attributes.bind(exists, column));
        }
        Ok(Output { relation, attributes, partial: Default::default() })
    }

    /// A key whose definition was not printed must still belong to a side, or its join would look like a cross join.
    fn anchor(&self, predicate: &mut Expr, anchors: [Option<ColumnId>; 2], is_right: &dyn Fn(ColumnId) -> bool) {
        if !matches!(predicate.kind, Kind::Compare(Comparison::Equal | Comparison::NullSafeEqual)) {
            return;
        }
        for place in 0..2 {
            let other = &predicate.args[1 - place];
            let side = other.columns().next().map(|column| usize::from(!is_right(column)));
            let side = side.or(is_lost(other).then_some(place)).filter(|_| is_lost(&predicate.args[place]));
            predicate.args[place]
                .args
                .extend(side.and_then(|side| anchors[side]).map(|it| self.builder.columns.reference(it)));
        }
    }
}

/// Spark copies `IN (subquery)`, with its ids, to the other side of a join. Marks such semi joins, by their `members`,
/// so that the one test does not count twice.
pub fn mark_copies(mut pending: Vec<&mut Node>, members: FxHashMap<u64, Vec<ColumnId>>) {
    let copied: FxHashSet<ColumnId> = members.into_values().filter(|copies| copies.len() > 1).flatten().collect();
    while let Some(node) = pending.pop() {
        if let Op::Join(join) = &mut node.op {
            let is_copied = join.residual.iter().flat_map(Expr::columns).any(|column| copied.contains(&column));
            join.is_predicate = join.kind == JoinKind::Semi && is_copied;
        }
        pending.extend(&mut node.inputs);
    }
}

fn strategy(name: &str) -> Option<JoinHint> {
    match name {
        "BroadcastHashJoin" | "BroadcastNestedLoopJoin" => Some(JoinHint::Broadcast),
        "SortMergeJoin" => Some(JoinHint::Merge),
        "ShuffledHashJoin" => Some(JoinHint::ShuffleHash),
        "CartesianProduct" => Some(JoinHint::ReplicateNestedLoop),
        _ => None,
    }
}

/// Spark runs `a <=> b` as two keys: `coalesce(a, 0)`, then `isnull(a)`.
fn add_key(condition: &mut Vec<Expr>, mut keys: [Expr; 2]) {
    if keys.iter().all(|key| key.kind == Kind::IsNull) && condition.pop().is_some() {
        let [left, right] = [0, 1].map(|side| keys[side].args.remove(0));
        return condition.push(typing::compare(Comparison::NullSafeEqual, left, right));
    }
    let [left, right] = keys;
    condition.push(typing::compare(Comparison::Equal, left, right));
}

/// `NOT IN` is printed as `a = b OR isnull(a = b)`. Leaves the equalities, and says whether there were such.
fn without_null_tests(condition: &mut [Expr]) -> bool {
    let mut found = false;
    for predicate in condition.iter_mut().filter(|predicate| predicate.kind == Kind::Or) {
        if matches!(&predicate.args[..], [equal, test] if test.kind == Kind::IsNull && test.args[0] == *equal) {
            (*predicate, found) = (predicate.args.swap_remove(0), true);
        }
    }
    found
}

/// The `isnotnull` tests that Spark infers from a predicate.
pub fn implied_by(predicate: &Expr) -> Vec<Expr> {
    let (mut tests, mut pending) = (Vec::new(), vec![predicate]);
    while let Some(part) = pending.pop() {
        match part.kind {
            Kind::Column(_) => tests.push(part.clone().tested_for_value()),
            Kind::Compare(Comparison::NullSafeEqual) | Kind::Function("coalesce") => {}
            Kind::Compare(_) | Kind::In(_) | Kind::Like(_) | Kind::Not | Kind::Cast | Kind::Function(_) => {
                pending.extend(&part.args);
            }
            _ => {}
        }
    }
    tests
}
