//! How many rows leave each operator, and what their columns hold.
//!
//! Every operator is estimated twice. `statistics` reasons from each column's distribution and takes columns to be
//! independent; that alone is the paper's method. `sample` then runs the operator on the rows kept from the tables,
//! and the two figures are weighed by how much the sample can tell. So `l_shipdate > x AND l_receiptdate < y` gets its
//! correlation from the sample, while `l_orderkey = k`, which no sampled row meets, keeps the statistics' answer.

mod filter;
mod grouping;
mod guesses;
mod join;
mod node;
mod output;
mod partitions;
mod rowwise;
mod sample;
mod scan;
mod statistics;
mod uses;
mod written;

use chrono::{DateTime, Utc};

use self::guesses::Guesses;
pub use self::node::{Basis, NodeEstimate};
use self::sample::Draw;
pub use self::scan::{STORED_SHARE, row_width, table_extent};
use self::statistics::Reasoner;
use self::uses::{Use, Uses};
pub use self::written::{appended, replacing};
use crate::cancel::Cancel;
use crate::finding::Finding;
use crate::frontend::Query;
use crate::logical::eval::Fuel;
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{ColumnId, LogicalPlan, Node, Op};
use crate::refusal::Refusal;
use crate::stats::{Table, Value};
use crate::units::Rows;

/// For all that one query evaluates on samples and counts: about half a second, and ten times what TPC-H needs.
const STEPS: usize = 60_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Xu et al. 2021: histograms, the sketch and independence.
    Classic,
    Sampled,
}

pub struct Estimates {
    nodes: Vec<NodeEstimate>,
    /// What was missing or guessed.
    pub findings: Vec<Finding>,
    /// The statistics of the result, for its readers.
    pub output: Table,
}

impl Estimates {
    pub fn of(&self, node: &Node) -> &NodeEstimate {
        &self.nodes[node.id.0]
    }

    /// Frees the histograms, sketches and value counts. No public figure of an operator changes.
    pub fn drop_distributions(&mut self) {
        node::drop_distributions(&mut self.nodes);
    }
}

pub fn estimate(query: &Query, method: Method, cancel: &Cancel) -> Result<Estimates, Refusal> {
    let plan = &query.plan;
    let mut estimator = Estimator {
        plan,
        method,
        now: query.now(),
        uses: Uses::new(plan),
        subquery_values: Vec::new(),
        guesses: Guesses::default(),
        fuel: Fuel::new(STEPS),
    };
    let mut nodes: Vec<NodeEstimate> = Vec::with_capacity(plan.node_count);
    // Samples are large, so only those of operators whose reader is still to come are kept.
    let mut pending: Vec<Vec<Draw>> = Vec::new();
    for node in plan.nodes() {
        cancel.check()?;
        let draws = pending.split_off(pending.len() - node.inputs.len());
        let inputs =
            node.inputs.iter().zip(draws).map(|(input, draws)| Flow { estimate: nodes[input.id.0].clone(), draws });
        let mut flow = estimator.operator(node, inputs.collect());
        // Nothing comes of nothing, however little is known of the operator or its other input.
        if flow.estimate.rows == Rows::ZERO && node.inputs.iter().any(|input| nodes[input.id.0].is_empty()) {
            flow.estimate.make_exact();
            estimator.guesses.end_operator();
        }
        let flow = estimator.finish(node, flow);
        if plan.subqueries.get(estimator.subquery_values.len()).is_some_and(|subquery| subquery.id == node.id) {
            estimator.subquery_values.push(node.output.first().and_then(|column| flow.only_value(*column)));
        }
        nodes.push(flow.estimate);
        pending.push(flow.draws);
    }
    let output = output::table(plan, &nodes[plan.root.id.0], &pending.pop().unwrap_or_default());
    Ok(Estimates { nodes, findings: estimator.guesses.into_findings(), output })
}

struct Estimator<'q> {
    plan: &'q LogicalPlan,
    method: Method,
    now: DateTime<Utc>,
    uses: Uses,
    subquery_values: Vec<Option<Value>>,
    guesses: Guesses,
    fuel: Fuel,
}

/// What is known of the rows between two operators.
struct Flow {
    estimate: NodeEstimate,
    /// Samples of those rows, each drawn in another way.
    draws: Vec<Draw>,
}

impl Estimator<'_> {
    fn operator(&mut self, node: &Node, mut inputs: Vec<Flow>) -> Flow {
        match &node.op {
            Op::Scan(scan) => self.scan(node, scan),
            Op::Filter(predicates) => self.filter(node, inputs.remove(0), predicates),
            Op::Compute(columns) => self.compute(node, inputs.remove(0), columns),
            Op::Join(join) => self.join(node, join, [inputs.remove(0), inputs.remove(0)]),
            Op::Aggregate(aggregate) => self.aggregate(node, aggregate, inputs.remove(0)),
            Op::Window(window) => self.window(node, window, inputs.remove(0)),
            Op::Generate(generate) => self.generate(node, generate, inputs.remove(0)),
            Op::Union(union) => self.union(node, union, &inputs),
            Op::Limit { count, offset } => rowwise::limit(inputs.remove(0), *count, *offset),
            Op::Sort { .. } | Op::Repartition(_) | Op::Write { .. } => inputs.remove(0),
        }
    }

    /// Keeps what the operators above can use.
    fn finish(&mut self, node: &Node, mut flow: Flow) -> Flow {
        if self.guesses.end_operator() {
            flow.estimate.weaken(Basis::Guess, node::GUESS_SPREAD);
        }
        // The rows themselves overrule all reasoning about them, unless a subquery's value was only estimated.
        if let Some(all) = flow.draws.iter().find(|draw| draw.is_exact()).filter(|_| self.plan.subqueries.is_empty()) {
            flow.estimate.rows = Rows(all.len as f64);
            flow.estimate.make_exact();
        }
        flow.estimate.keep(node);
        let is_wanted = |column: &ColumnId| node.has(*column) && self.is_drawn_by(*column);
        let general = sample::best(&flow.draws).map(std::ptr::from_ref);
        let kept = flow.draws.iter().filter(|draw| general == Some(*draw) || draw.whole_keys().iter().any(is_wanted));
        flow.draws = kept.map(|draw| draw.keeping(&|column| node.has(column))).collect();
        flow
    }

    fn reasoner<'a>(&'a mut self, node: &Node, input: &'a NodeEstimate) -> Reasoner<'a> {
        Reasoner { input, node: node.id, method: self.method, guesses: &mut self.guesses, fuel: &self.fuel }
    }

    /// Whether a sample drawn by this column's values would serve an operator above, or a reader of the result.
    fn is_drawn_by(&self, column: ColumnId) -> bool {
        self.uses.of(column) == Use::Key || self.plan.root.has(column)
    }

    /// With the values of scalar subqueries filled in, where they could be estimated.
    fn resolved(&self, expr: &Expr) -> Expr {
        if !expr.parts().any(|part| matches!(part.kind, Kind::Subquery(_))) {
            return expr.clone();
        }
        expr.replacing(&|part| match part.kind {
            Kind::Subquery(index) => {
                Some(Expr::literal(self.subquery_values.get(index)?.clone()?, part.data_type.clone()))
            }
            _ => None,
        })
    }
}

impl Flow {
    /// The value of a column in a result of one row.
    fn only_value(&self, column: ColumnId) -> Option<Value> {
        let sampled = || {
            let values = sample::best(&self.draws)?.column(column)?;
            Some(values.dictionary[*values.codes.first()? as usize].clone())
        };
        let values = self.estimate.get(column)?;
        if self.estimate.basis == Basis::Exact && (self.estimate.is_empty() || values.null_share >= 1.0) {
            return Some(Value::Null);
        }
        values.constant().cloned().or_else(sampled).or_else(|| values.quantile(0.5))
    }
}

/// `part / whole`, where nothing of nothing is 0.
fn ratio(part: f64, whole: f64) -> f64 {
    part / whole.max(f64::MIN_POSITIVE)
}
