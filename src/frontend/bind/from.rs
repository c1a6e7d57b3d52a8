//! The things that `FROM` can name: tables, subqueries and table functions.

use std::sync::Arc;

use sqlparser::ast::{self, TableFactor};

use super::hints::Hints;
use super::scope::Scope;
use super::{Binder, Bound, Env, Outer, Relation, UNKNOWN_COLUMNS, invalid, unsupported};
use crate::frontend::{Source, parse};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::logical::limits;
use crate::logical::plan::{Node, Op, Origin, Scan};
use crate::refusal::Refusal;
use crate::stats::{Column, DataType, Table, TableName, Value};

impl<'q> Binder<'q> {
    pub(super) fn factor(&mut self, factor: &'q TableFactor, hints: &Hints, outer: Outer) -> Bound<Relation> {
        self.charge(limits::PLAN_SIZE / limits::OPERATORS)?;
        let (mut relation, alias) = match factor {
            TableFactor::Table { name, alias, args: None, sample, .. } => {
                let table = self.table(name, outer)?;
                (self.sampled(table, sample.as_ref())?, alias)
            }
            TableFactor::Table { name, alias, args: Some(ast::TableFunctionArgs { args, .. }), .. }
            | TableFactor::Function { name, alias, args, .. } => {
                let one_row = self.one_row();
                (self.table_function(one_row, name, args, alias.as_ref(), outer)?, &None)
            }
            TableFactor::Derived { subquery, alias, sample, .. } => {
                let derived = self.query(subquery, outer)?;
                (self.sampled(derived, sample.as_ref())?, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.from(std::slice::from_ref(table_with_joins), hints, outer)?, alias)
            }
            TableFactor::Pivot { table, aggregate_functions, value_column, value_source, alias, .. } => {
                let ast::PivotValueSource::List(values) = value_source else { return Err(unsupported(factor)) };
                let input = self.factor(table, hints, outer)?;
                (self.pivot(input, aggregate_functions, value_column, values)?, alias)
            }
            TableFactor::Unpivot { table, value, name, columns, alias, null_inclusion, .. } => {
                let input = self.factor(table, hints, outer)?;
                let skips_nulls = *null_inclusion != Some(ast::NullInclusion::IncludeNulls);
                (self.unpivot(input, value, name, columns, skips_nulls)?, alias)
            }
            _ => return Err(unsupported(factor)),
        };
        relation.scope.alias(alias.as_ref())?;
        self.charge(relation.scope.names().len())?;
        relation.hint = hints.for_table(&relation.scope).or(relation.hint);
        Ok(relation)
    }

    pub(super) fn table(&mut self, syntax: &ast::ObjectName, outer: Outer) -> Bound<Relation> {
        let (name, at) = (parse::table_name(syntax)?, parse::start(syntax));
        if let Some(cte) = self.cte(name.as_str(), outer) {
            return cte.map_err(|refusal| refusal.at(at));
        }
        let (mut relation, full_name) = match self.definition.sources.get(&name) {
            Some(Source::View(view)) => (self.view(&view.definition).map_err(|refusal| refusal.at(at))?, &name),
            Some(Source::Stored { name: full_name, table }) => {
                (self.known_table(Origin::Stored(full_name.clone()), full_name, table), full_name)
            }
            Some(Source::Held { name: full_name, table }) => {
                (self.known_table(Origin::Held(full_name.clone()), full_name, table), full_name)
            }
            None => return Err(Refusal::wrong("unknown_table", format!("there is no table `{name}`")).at(at)),
        };
        // The longer name serves both: a column may be qualified by any tail of it.
        let longer = if full_name.as_str().ends_with(&format!(".{name}")) { full_name } else { &name };
        relation.scope.qualify(longer.as_str());
        Ok(relation)
    }

    pub(super) fn known_table(&mut self, origin: Origin, name: &TableName, table: &Arc<Table>) -> Relation {
        let has = |name: &str| table.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        if !table.columns.is_empty() && !has(UNKNOWN_COLUMNS) {
            return self.scan(origin, Arc::clone(table));
        }
        let assumed = self.assumed.columns.get(name).into_iter().flatten().map(String::as_str).chain([UNKNOWN_COLUMNS]);
        let added = assumed.filter(|name| !has(name)).map(|name| Arc::new(Column::new(name, DataType::Unknown)));
        let columns = table.columns.iter().cloned().chain(added).collect();
        let relation = self.scan(origin, Arc::new(Table { columns, ..Table::clone(table) }));
        let unknown = relation.scope.names().iter().filter(|name| &*name.key == UNKNOWN_COLUMNS);
        self.open_tables.extend(unknown.map(|unknown| (unknown.column, name.clone())));
        relation
    }

    pub(super) fn scan(&mut self, origin: Origin, table: Arc<Table>) -> Relation {
        let ids: Vec<_> =
            table.columns.iter().map(|column| self.new_column(&column.name, column.data_type.clone())).collect();
        let scope = Scope::of(table.columns.iter().map(|column| &column.name).zip(ids.iter().copied()));
        let scan = Scan { origin, columns: ids.into_iter().zip(0..).collect(), table, partition_filter: Vec::new() };
        Relation::new(Node::new(Op::Scan(scan), Vec::new()), scope)
    }

    /// `TABLESAMPLE`.
    fn sampled(&mut self, relation: Relation, sample: Option<&'q ast::TableSampleKind>) -> Bound<Relation> {
        use ast::TableSampleKind::{AfterTableAlias, BeforeTableAlias};
        let Some(BeforeTableAlias(sample) | AfterTableAlias(sample)) = sample else { return Ok(relation) };
        let share = match (&sample.quantity, &sample.bucket) {
            (Some(ast::TableSampleQuantity { value, unit: Some(ast::TableSampleUnit::Rows), .. }), _) => {
                return Ok(relation.under(Op::Limit { count: Some(self.count(value)?), offset: 0 }));
            }
            (Some(percent), _) => {
                let percent = self.expr(&percent.value, &Env::new(&Scope::default(), None))?;
                percent.as_literal().and_then(Value::as_number).map(|percent| percent / 100.0)
            }
            (None, bucket) => bucket.as_ref().and_then(|bucket| {
                Some(bucket.bucket.to_string().parse::<f64>().ok()? / bucket.total.to_string().parse::<f64>().ok()?)
            }),
        };
        let share = share.ok_or_else(|| invalid("TABLESAMPLE needs a constant").at(parse::start(sample)))?;
        Ok(relation.filtered(sampled_share(share)))
    }
}

/// A test that this share of the rows pass.
pub fn sampled_share(share: f64) -> Expr {
    let random = Expr::random(DataType::Double);
    Expr::predicate(Kind::Compare(Comparison::Less), vec![random, Expr::literal(Value::Float(share), DataType::Double)])
}
