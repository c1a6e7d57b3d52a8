//! Predicate push-down: each predicate goes as near to the scans as it can without changing the result.

use std::cell::Cell;

use rustc_hash::FxHashSet;

use crate::logical::expr::{Expr, Kind};
use crate::logical::limits;
use crate::logical::plan::{ColumnId, Columns, Node, Op};

/// The size of all the predicates that grow by passing one projection. Any further one stays where it is.
const MAX_GROWN: usize = 2_000;

pub struct PushDown<'a> {
    pub columns: &'a mut Columns,
    /// Expression nodes that may still be looked at. Past that, predicates stay where they are: slower, but right.
    budget: usize,
}

impl<'a> PushDown<'a> {
    pub fn new(columns: &'a mut Columns) -> Self {
        Self { columns, budget: 4 * limits::PLAN_SIZE }
    }

    pub(super) fn afford(&mut self, size: usize) -> bool {
        self.budget = self.budget.saturating_sub(size);
        self.budget > 0
    }

    /// `node`, optimised, and filtered by `predicates`.
    pub fn push(&mut self, mut node: Node, mut predicates: Vec<Expr>) -> Node {
        let is_affordable = self.afford(size(&predicates) * node.inputs.len());
        let mut staying: Vec<Expr> =
            predicates.extract_if(.., |predicate| !(is_affordable && predicate.is_deterministic())).collect();
        let below = match &mut node.op {
            Op::Filter(own) if own.iter().all(Expr::is_deterministic) => {
                own.append(&mut predicates);
                let pushed = self.push(node.inputs.remove(0), std::mem::take(own));
                return filtered(pushed, staying);
            }
            Op::Filter(own) => {
                let movable = own.extract_if(.., |predicate| predicate.is_deterministic()).collect();
                staying.append(&mut predicates);
                vec![movable]
            }
            Op::Join(_) => return filtered(self.join(node, predicates), staying),
            op => {
                let below = through(op, &mut predicates, &node.inputs, self.columns);
                staying.splice(..0, predicates);
                below
            }
        };
        let inputs = std::mem::take(&mut node.inputs).into_iter().zip(below);
        node.inputs = inputs.map(|(input, predicates)| self.push(input, predicates)).collect();
        filtered(node, staying)
    }
}

/// Takes out the predicates that can pass `op`, and returns them for each input.
fn through(op: &mut Op, predicates: &mut Vec<Expr>, inputs: &[Node], columns: &Columns) -> Vec<Vec<Expr>> {
    let mut take =
        |passes: &dyn Fn(&Expr) -> bool| predicates.extract_if(.., |predicate| passes(predicate)).collect::<Vec<_>>();

    match op {
        Op::Scan(scan) => {
            let is_of_partitions = reads_only(&scan.partition_columns());
            scan.partition_filter =
                distinct(take(&|predicate| predicate.columns().next().is_some() && is_of_partitions(predicate)));
            Vec::new()
        }
        Op::Compute(computed) => {
            // Columns are made in rising order.
            let definition =
                |column| computed.binary_search_by_key(&column, |(id, _)| *id).ok().map(|index| &computed[index].1);
            let room = Cell::new(MAX_GROWN);
            let moved = take(&|predicate| {
                let definitions: Vec<&Expr> = predicate.columns().filter_map(definition).collect();
                if definitions.iter().all(|value| value.parts().nth(1).is_none() && value.kind != Kind::Random) {
                    return true;
                }
                let parts = || predicate.parts().chain(definitions.iter().flat_map(|value| value.parts()));
                let size = parts().take(room.get()).count();
                let passes = size < room.get() && parts().all(|part| part.kind != Kind::Random);
                room.update(|room| if passes { room - size } else { room });
                passes
            });
            let rewritten =
                moved.iter().map(|predicate| predicate.replacing(&|part| definition(part.as_column()?).cloned()));
            vec![rewritten.flat_map(Expr::into_conjuncts).collect()]
        }
        Op::Union(union) => {
            let moved = take(&|_| true);
            let for_input = |sources: &Vec<ColumnId>| {
                let source = |part: &Expr| {
                    Some(columns.reference(sources[union.columns.binary_search(&part.as_column()?).ok()?]))
                };
                moved.iter().map(|predicate| predicate.replacing(&source)).collect()
            };
            union.sources.iter().map(for_input).collect()
        }
        Op::Aggregate(aggregate) if aggregate.sets.is_empty() && !aggregate.keys.is_empty() => {
            vec![take(&reads_only(&aggregate.keys))]
        }
        Op::Window(window) => vec![take(&reads_only(&window.partition))],
        Op::Generate(_) | Op::Sort { .. } | Op::Repartition(_) => vec![take(&|predicate| inputs[0].covers(predicate))],
        _ => vec![Vec::new(); inputs.len()],
    }
}

fn reads_only(columns: &[ColumnId]) -> impl Fn(&Expr) -> bool + use<> {
    let columns: FxHashSet<ColumnId> = columns.iter().copied().collect();
    move |predicate| predicate.columns().all(|column| columns.contains(&column))
}

pub fn filtered(node: Node, predicates: Vec<Expr>) -> Node {
    if predicates.is_empty() { node } else { node.under(Op::Filter(distinct(predicates))).with_output() }
}

fn distinct(predicates: Vec<Expr>) -> Vec<Expr> {
    let mut seen = FxHashSet::default();
    let is_first: Vec<bool> =
        predicates.iter().map(|predicate| seen.insert(predicate) || !predicate.is_deterministic()).collect();
    predicates.into_iter().zip(is_first).filter_map(|(predicate, is_first)| is_first.then_some(predicate)).collect()
}

pub fn size(predicates: &[Expr]) -> usize {
    predicates.iter().flat_map(Expr::parts).count()
}
