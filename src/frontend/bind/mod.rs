//! Syntax to operators: resolves names, infers types, and turns subqueries into joins.
//!
//! Names are checked strictly, since a wrong one is a mistake that the user wants to hear of. Types are not: an
//! estimate is still useful where our rules and Spark's differ.

mod assemble;
mod call;
mod change;
mod expression;
mod from;
mod grouping;
mod hints;
mod inline;
mod join;
mod literal;
mod nested;
mod printed;
mod query;
mod reducers;
mod reshape;
mod schemaless;
mod scope;
mod select;
mod statement;
mod subquery;
mod time_window;
mod typing;

use std::collections::BTreeMap;
use std::rc::Rc;

use sqlparser::ast;

use self::assemble::Needs;
use self::schemaless::Assumed;
use self::scope::{Aliases, Scope};
use super::query::Definition;
use crate::finding::Finding;
use crate::logical::expr::Expr;
use crate::logical::plan::{ColumnId, Columns, JoinHint, LogicalPlan, Node, Op};
use crate::logical::{UNKNOWN_COLUMNS, eval, limits};
use crate::refusal::Refusal;
use crate::stats::{DataType, TableName};

type Bound<T> = Result<T, Refusal>;

pub fn bind(definition: &Definition) -> Bound<(LogicalPlan, Vec<Finding>)> {
    let (mut assumed, mut size) = (Assumed::default(), 0);
    // A table without a schema has whatever columns the query asks of it, and those are known only after a pass.
    loop {
        let mut binder = Binder::new(definition, assumed.clone(), size);
        let relation = binder.statement();
        if binder.assumed != assumed && binder.size <= limits::PLAN_SIZE {
            (assumed, size) = (binder.assumed, binder.size);
            continue;
        }
        return Ok((relation?.into_plan(binder.subqueries, binder.columns), binder.findings));
    }
}

struct Binder<'q> {
    /// Of the statement, or of the view that is being written out.
    definition: &'q Definition,
    ctes: Option<Rc<query::Cte<'q>>>,
    columns: Columns,
    subqueries: Vec<Node>,
    findings: Vec<Finding>,
    /// Columns that tables without a schema are taken to have.
    assumed: Assumed,
    /// The table behind each [`UNKNOWN_COLUMNS`].
    open_tables: BTreeMap<ColumnId, TableName>,
    /// Of the clause that is being bound.
    needs: Needs,
    named_windows: &'q [ast::NamedWindowDefinition],
    depth: usize,
    size: usize,
}

/// Rows, and the names by which a query can speak of their columns.
struct Relation {
    node: Node,
    scope: Scope,
    /// For the next join above.
    hint: Option<JoinHint>,
}

/// What the names in an expression can mean.
#[derive(Clone, Copy)]
struct Env<'a> {
    scope: &'a Scope,
    aliases: &'a Aliases,
    /// In `ORDER BY` and `HAVING` an alias hides a column; elsewhere a column hides an alias.
    prefers_aliases: bool,
    outer: Outer<'a>,
}

/// The query around a subquery.
type Outer<'a> = Option<&'a Env<'a>>;

impl<'a> Env<'a> {
    fn new(scope: &'a Scope, outer: Outer<'a>) -> Self {
        Self { scope, aliases: Aliases::NONE, prefers_aliases: false, outer }
    }
}

impl Relation {
    fn new(node: Node, scope: Scope) -> Self {
        Self { node, scope, hint: None }
    }

    fn under(self, op: Op) -> Self {
        Self { node: self.node.under(op), ..self }
    }

    /// Still to be optimised, which also numbers its nodes.
    fn into_plan(self, subqueries: Vec<Node>, columns: Columns) -> LogicalPlan {
        let result = self.scope.visible().map(|name| (name.name.to_string(), name.column)).collect();
        LogicalPlan { root: self.node, subqueries, result, columns, node_count: 0 }
    }

    fn filtered(self, predicate: Expr) -> Self {
        let predicates = predicate.into_conjuncts();
        if predicates.is_empty() { self } else { self.under(Op::Filter(predicates)) }
    }
}

impl<'q> Binder<'q> {
    fn new(definition: &'q Definition, assumed: Assumed, size: usize) -> Self {
        Self {
            definition,
            ctes: None,
            columns: Columns::default(),
            subqueries: Vec::new(),
            findings: Vec::new(),
            assumed,
            open_tables: BTreeMap::new(),
            needs: Needs::default(),
            named_windows: &[],
            depth: 0,
            size,
        }
    }

    /// Counts work against the limit: a few lines of CTEs or aliases can stand for an exponential plan.
    fn charge(&mut self, size: usize) -> Bound<()> {
        self.size += size;
        if self.size > limits::PLAN_SIZE { Err(limits::too_complex()) } else { Ok(()) }
    }

    fn copy(&mut self, expr: &Expr) -> Bound<Expr> {
        self.charge(expr.parts().map(|part| 1 + part.as_literal().map_or(0, eval::size) / 64).sum())?;
        Ok(expr.clone())
    }

    fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.size += 1;
        self.columns.add(name, data_type)
    }

    /// A column for each named expression, computed on top of `node` unless it is a column already.
    fn compute<N: AsRef<str>>(
        &mut self,
        node: Node,
        exprs: impl IntoIterator<Item = (N, Expr)>,
    ) -> (Node, Vec<ColumnId>) {
        let mut computed = Vec::new();
        let column_for = |(name, expr): (N, Expr)| {
            expr.as_column().unwrap_or_else(|| {
                let column = self.new_column(name.as_ref(), expr.data_type.clone());
                computed.push((column, expr));
                column
            })
        };
        let columns = exprs.into_iter().map(column_for).collect();
        (if computed.is_empty() { node } else { node.under(Op::Compute(computed)) }, columns)
    }

    /// `relation` with these columns in place of its own.
    fn project(&mut self, relation: Relation, items: Vec<(String, Expr)>) -> Relation {
        let (names, exprs): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let (node, columns) = self.compute(relation.node, names.iter().zip(exprs));
        Relation { node, scope: Scope::of(names.iter().zip(columns)), hint: relation.hint }
    }

    fn note(&mut self, finding: Finding) {
        const MOST: usize = 50;
        if self.findings.len() < MOST && !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::wrong("invalid_sql", message)
}

fn unsupported(syntax: &(impl ast::Visit + ToString)) -> Refusal {
    let text = super::parse::shortened(&syntax.to_string());
    Refusal::wrong("unsupported_sql", format!("`{text}` is not Spark SQL that can be estimated"))
        .at(super::parse::start(syntax))
}
