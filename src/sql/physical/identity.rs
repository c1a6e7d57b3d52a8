//! Hashes that tell when two subtrees, or two queries, do the same work, whatever ids their columns have.

use std::fmt::{self, Debug, Write};
use std::hash::{Hash, Hasher};

use xxhash_rust::xxh64::Xxh64;

use crate::sql::expr::{Comparison, Expr, Kind};
use crate::sql::plan::{Aggregate, ColumnId, JoinKind, Node, Op, Plan, Window};

/// The same for a query with any parameters. It is stored, so it hashes the names of variants and never their numbers:
/// renaming one of the plan's makes every cluster forget its queries' own runs.
pub fn fingerprint(plan: &Plan) -> u64 {
    let identities = Identities::new(plan, false);
    Digest::default().numbers(plan.trees().map(|root| identities.node(root))).finish()
}

pub struct Identities<'a> {
    plan: &'a Plan,
    with_constants: bool,
    nodes: Vec<u64>,
    columns: Vec<u64>,
}

impl<'a> Identities<'a> {
    /// Equal for subtrees that yield the same rows.
    pub fn exact(plan: &'a Plan) -> Self {
        Self::new(plan, true)
    }

    pub fn node(&self, node: &Node) -> u64 {
        self.nodes[node.id.0]
    }

    pub fn column(&self, column: ColumnId) -> u64 {
        self.columns[column.0 as usize]
    }

    fn new(plan: &'a Plan, with_constants: bool) -> Self {
        let mut identities = Self { plan, with_constants, nodes: Vec::new(), columns: vec![0; plan.columns.len()] };
        for node in plan.nodes() {
            let operator = identities.operator(node);
            for (place, column) in node.op.made_columns().into_iter().enumerate() {
                let digest = Digest::default().number(operator);
                let digest = match node.op {
                    Op::Scan(_) => digest.name(&plan.columns.name(column).to_lowercase()),
                    _ => digest.number(place as u64),
                };
                identities.columns[column.0 as usize] = digest.finish();
            }
            let output = in_any_order(node.output.iter().map(|column| identities.column(*column)));
            identities.nodes.push(Digest::default().number(operator).number(output).finish());
        }
        identities
    }

    fn operator(&self, node: &Node) -> u64 {
        let digest = Digest::default()
            .numbers(node.inputs.iter().map(|input| self.node(input)))
            .numbers(node.op.keys().into_iter().map(|key| self.column(key)))
            .number(in_any_order(node.op.expressions().into_iter().map(|expr| self.expression(expr, node))));
        let digest = match &node.op {
            Op::Scan(scan) => match scan.origin.name() {
                Some(name) => digest.name(&name.as_str()),
                None => self.constant(digest, &node.id),
            },
            Op::Join(join) if matches!(join.kind, JoinKind::Mark(_)) => digest,
            Op::Join(join) => digest.name(&join.kind),
            Op::Aggregate(Aggregate { calls, .. }) | Op::Window(Window { calls, .. }) => {
                calls.iter().fold(digest, |digest, call| digest.name(&call.function).number(call.distinct.into()))
            }
            Op::Limit { count, offset } => self.constant(digest, &(count, offset)),
            Op::Repartition(repartition) => digest.name(&repartition.kind),
            Op::Write { mode, .. } => digest.name(mode),
            _ => digest,
        };
        digest.finish()
    }

    fn expression(&self, expr: &Expr, node: &Node) -> u64 {
        let digest = Digest::default();
        let digest = match &expr.kind {
            Kind::Column(column) => return self.column(*column),
            Kind::Literal(_) if !self.with_constants => return 0,
            Kind::Subquery(index) => return self.nodes.get(self.plan.subqueries[*index].id.0).copied().unwrap_or(0),
            Kind::Literal(value) => self.constant(digest, value),
            // A list of one becomes an equality.
            Kind::In(values) => self.constant(digest.name(&Kind::Compare(Comparison::Equal)), values),
            Kind::Like(pattern) => self.constant(digest, pattern),
            Kind::Random => self.constant(digest, &node.id),
            kind => digest.name(kind),
        };
        let arguments = expr.args.iter().map(|argument| self.expression(argument, node));
        digest.numbers(arguments.filter(|hash| *hash != 0)).finish()
    }

    fn constant(&self, mut digest: Digest, constant: &impl Hash) -> Digest {
        if self.with_constants {
            constant.hash(&mut digest.0);
        }
        digest
    }
}

fn in_any_order(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}

#[derive(Default)]
pub struct Digest(Xxh64);

impl Digest {
    pub fn number(mut self, number: u64) -> Self {
        self.0.update(&number.to_le_bytes());
        self
    }

    pub fn numbers(self, numbers: impl IntoIterator<Item = u64>) -> Self {
        numbers.into_iter().fold(self, Self::number)
    }

    fn name(mut self, name: &impl Debug) -> Self {
        // Our `write_str` never fails.
        let _ = write!(self, "{name:?}");
        self
    }

    pub fn finish(self) -> u64 {
        self.0.finish()
    }
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.update(text.as_bytes());
        Ok(())
    }
}
