//! One `SELECT`: its clauses become operators in the order in which SQL evaluates them.

use sqlparser::ast::{self, SelectItem};

use super::grouping::{Grouping, unique};
use super::hints::Hints;
use super::scope::{Name, Scope};
use super::subquery::Lookup;
use super::{Binder, Bound, Env, Outer, Relation, invalid, unsupported};
use crate::refusal::{Position, Refusal};
use crate::sql::expr::Expr;
use crate::sql::parse::{self, shortened};
use crate::sql::plan::{Aggregate, Call, ColumnId, Generate, Node, Op, Repartition, RepartitionKind, SortKey, Window};
use crate::stats::{DataType, Value};

/// The operators that must run before a clause's expressions can. Each is known to them as a column.
#[derive(Default)]
pub struct Needs {
    pub lookups: Vec<Lookup>,
    pub aggregates: Vec<Call>,
    pub windows: Vec<WindowCall>,
    pub generators: Vec<Generate>,
    /// Of the first aggregate or window function.
    pub position: Option<Position>,
}

#[derive(Clone)]
pub struct WindowCall {
    pub call: Call,
    pub partition: Vec<Expr>,
    pub order: Vec<Ordering>,
}

/// An expression, and whether its order is descending.
pub type Ordering = (Expr, bool);

/// The clauses that are evaluated after grouping.
#[derive(Default)]
pub struct Clauses {
    pub items: Vec<(String, Expr)>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub distribution: Vec<Expr>,
    pub order: Vec<Ordering>,
    pub is_distinct: bool,
    pub is_order_global: bool,
}

impl<'q> Binder<'q> {
    pub(super) fn select(
        &mut self,
        select: &'q ast::Select,
        order_by: Option<&'q ast::OrderBy>,
        outer: Outer,
    ) -> Bound<Relation> {
        if select.into.is_some() || matches!(select.distinct, Some(ast::Distinct::On(_))) {
            return Err(unsupported(select));
        }
        let hints = Hints::read(&select.optimizer_hints);
        let mut input = self.from(&select.from, &hints, outer)?;
        for view in &select.lateral_views {
            input = self.lateral_view(input, view, outer)?;
        }
        if let Some(predicate) = &select.selection {
            input = self.filter(input, predicate, outer)?;
        }
        let env = Env::new(&input.scope, outer);
        let around = std::mem::replace(&mut self.named_windows, &select.named_window);
        let ((clauses, grouping), needs) = self.collecting(|binder| binder.clauses(select, order_by, &env))?;
        self.named_windows = around;
        let relation = self
            .assemble(input, clauses, grouping, needs)
            .map_err(|refusal| refusal.at(parse::start(&select.projection)))?;
        Ok(self.hinted(relation, &hints))
    }

    /// `ORDER BY` after a set operation, where only the result's columns are in sight.
    pub(super) fn sorted(
        &mut self,
        relation: Relation,
        order_by: Option<&'q ast::OrderBy>,
        outer: Outer,
    ) -> Bound<Relation> {
        let Some(order_by) = order_by else { return Ok(relation) };
        let items = self.items_of(relation.scope.visible());
        let (order, needs) =
            self.collecting(|binder| binder.order_by(order_by, &items, &Env::new(&relation.scope, outer)))?;
        self.assemble(relation, Clauses { items, order, is_order_global: true, ..Clauses::default() }, None, needs)
    }

    pub(super) fn collecting<T>(&mut self, bind: impl FnOnce(&mut Self) -> Bound<T>) -> Bound<(T, Needs)> {
        let around = std::mem::take(&mut self.needs);
        let bound = bind(self);
        let needs = std::mem::replace(&mut self.needs, around);
        Ok((bound?, needs))
    }

    /// An expression in a place where each row is seen alone.
    pub(super) fn row_expr(&mut self, syntax: &'q ast::Expr, env: &Env) -> Bound<(Expr, Vec<Lookup>)> {
        let (expr, needs) = self.collecting(|binder| binder.expr(syntax, env))?;
        if !(needs.aggregates.is_empty() && needs.windows.is_empty()) {
            return Err(invalid(
                "an aggregate or window function cannot stand in WHERE or ON; use HAVING or a subquery",
            )
            .at(needs.position));
        }
        Ok((expr, needs.lookups))
    }

    pub(super) fn filter(&mut self, mut relation: Relation, predicate: &'q ast::Expr, outer: Outer) -> Bound<Relation> {
        let (predicate, lookups) = self.row_expr(predicate, &Env::new(&relation.scope, outer))?;
        relation.node = super::subquery::filtered(relation.node, Some(predicate), lookups);
        Ok(relation)
    }

    fn clauses(
        &mut self,
        select: &'q ast::Select,
        order_by: Option<&'q ast::OrderBy>,
        env: &Env,
    ) -> Bound<(Clauses, Option<Grouping>)> {
        let (mut items, mut aliases) = (Vec::new(), self.time_windows(&select.group_by, env)?);
        for item in &select.projection {
            let bound = self.item(item, &Env { aliases: &aliases, ..*env })?;
            self.charge(bound.len())?;
            if !matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)) {
                aliases.extend(bound.iter().map(|(name, expr)| (name.to_lowercase(), expr.clone())));
            }
            items.extend(bound);
        }
        if select.projection.is_empty() {
            items = self.items_of(env.scope.visible());
        }
        let grouping = self.grouping(&select.group_by, &items, &Env { aliases: &aliases, ..*env })?;
        let env = &Env { aliases: &aliases, prefers_aliases: true, ..*env };
        let having = select.having.as_ref().map(|having| self.expr(having, env)).transpose()?;
        let qualify = select.qualify.as_ref().map(|qualify| self.expr(qualify, env)).transpose()?;
        let clustering = self.exprs(&select.cluster_by, env)?;
        let mut order: Vec<Ordering> = clustering.iter().map(|key| (key.clone(), false)).collect();
        order.extend(self.orderings(&select.sort_by, &items, env)?);
        if let Some(order_by) = order_by {
            // What `*` brought is in the result too, and there a name may be clear that is not in the input.
            let all: Vec<_> = items.iter().map(|(name, expr)| (name.to_lowercase(), expr.clone())).collect();
            order = self.order_by(order_by, &items, &Env { aliases: &all, ..*env })?;
        }
        let distribution = [clustering, self.exprs(&select.distribute_by, env)?].concat();
        let is_distinct = select.distinct == Some(ast::Distinct::Distinct);
        Ok((
            Clauses { items, having, qualify, distribution, order, is_distinct, is_order_global: order_by.is_some() },
            grouping,
        ))
    }

    fn item(&mut self, item: &'q SelectItem, env: &Env) -> Bound<Vec<(String, Expr)>> {
        let (expr, names) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, &[][..]),
            SelectItem::ExprWithAlias { expr, alias } => (expr, std::slice::from_ref(alias)),
            SelectItem::ExprWithAliases { expr, aliases } => (expr, &aliases[..]),
            SelectItem::Wildcard(options) => return self.star(None, Some(options), env),
            SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                return self.star(Some(name), Some(options), env);
            }
            SelectItem::QualifiedWildcard(..) => return Err(unsupported(item)),
        };
        if let Some(generated) = self.select_generator(expr, names, env)? {
            return Ok(self.items_of(generated.visible()));
        }
        Ok(vec![(names.first().map_or_else(|| default_name(expr), |name| name.value.clone()), self.expr(expr, env)?)])
    }

    pub(super) fn items_of<'n>(&self, names: impl Iterator<Item = &'n Name>) -> Vec<(String, Expr)> {
        names.map(|name| (name.name.to_string(), self.columns.reference(name.column))).collect()
    }

    /// `*`, `table.*` or `struct.*`.
    pub(super) fn star(
        &mut self,
        prefix: Option<&ast::ObjectName>,
        options: Option<&ast::WildcardAdditionalOptions>,
        env: &Env,
    ) -> Bound<Vec<(String, Expr)>> {
        let path: Vec<ast::Ident> = prefix.into_iter().flat_map(parse::name_parts).cloned().collect();
        let qualifier = path.iter().map(|part| part.value.to_lowercase()).collect::<Vec<_>>().join(".");
        let mut items = self.items_of(env.scope.names.iter().filter(|name| name.belongs_to(&qualifier)));
        if items.is_empty() && !path.is_empty() {
            items = self.column(&path, env).and_then(|value| self.fields(value))?;
        }
        self.charge(items.len())?;
        let except = options.and_then(|options| options.opt_except.as_ref());
        for name in
            except.iter().flat_map(|except| [&except.first_element].into_iter().chain(&except.additional_elements))
        {
            let (count, known) = (items.len(), items.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
            self.charge(count / 16)?;
            items.retain(|(item, _)| !item.eq_ignore_ascii_case(&name.value));
            if items.len() == count && !env.scope.is_open() {
                let refusal =
                    Refusal::wrong("unknown_column", format!("there is no column `{}`", shortened(&name.value)));
                return Err(refusal.suggesting(&name.value, known).at(parse::position(name.span)));
            }
        }
        Ok(items)
    }

    fn order_by(&mut self, order_by: &'q ast::OrderBy, items: &[(String, Expr)], env: &Env) -> Bound<Vec<Ordering>> {
        match &order_by.kind {
            ast::OrderByKind::All(options) => {
                Ok(items.iter().map(|(_, expr)| (expr.clone(), is_descending(options))).collect())
            }
            ast::OrderByKind::Expressions(keys) => self.orderings(keys, items, env),
        }
    }

    fn orderings(&mut self, keys: &'q [ast::OrderByExpr], items: &[(String, Expr)], env: &Env) -> Bound<Vec<Ordering>> {
        keys.iter().map(|key| Ok((self.key(&key.expr, items, env)?, is_descending(&key.options)))).collect()
    }

    /// A key of `GROUP BY` or `ORDER BY`, where a number means an item of the select list.
    pub(super) fn key(&mut self, syntax: &'q ast::Expr, items: &[(String, Expr)], env: &Env) -> Bound<Expr> {
        let expr = self.expr(syntax, env)?;
        let (ast::Expr::Value(_), Some(&Value::Int(ordinal)), DataType::Int) =
            (syntax, expr.as_literal(), &expr.data_type)
        else {
            return Ok(expr);
        };
        match usize::try_from(ordinal - 1).ok().and_then(|index| items.get(index)) {
            Some((_, item)) => self.copy(item),
            None => Err(invalid(format!("there is no item {ordinal} in a select list of {}", items.len()))
                .at(parse::start(syntax))),
        }
    }

    pub(super) fn assemble(
        &mut self,
        input: Relation,
        mut clauses: Clauses,
        grouping: Option<Grouping>,
        mut needs: Needs,
    ) -> Bound<Relation> {
        let Relation { mut node, scope, hint } = input;
        if grouping.is_some() || !needs.aggregates.is_empty() {
            node = self.aggregate(node, &scope, grouping.unwrap_or_default(), &mut clauses, &mut needs)?;
        }
        node = super::subquery::filtered(node, clauses.having, needs.lookups);
        node = self.windows(node, needs.windows);
        node = super::subquery::filtered(node, clauses.qualify, Vec::new());
        node = needs.generators.into_iter().fold(node, |node, generate| node.under(Op::Generate(generate)));

        let (names, exprs): (Vec<String>, Vec<Expr>) = clauses.items.into_iter().unzip();
        let (keys, descending): (Vec<Expr>, Vec<bool>) = clauses.order.into_iter().unzip();
        let (item_count, key_count) = (names.len(), keys.len());
        let all = exprs.into_iter().chain(keys).chain(clauses.distribution).collect();
        let (mut node, columns) = self.compute_once(node, all, &names);
        let (result, rest) = columns.split_at(item_count);
        let (keys, distribution) = rest.split_at(key_count);
        if clauses.is_distinct {
            node = node.under(Op::Aggregate(Aggregate {
                keys: unique(columns.clone()),
                sets: Vec::new(),
                calls: Vec::new(),
            }));
        }
        if !distribution.is_empty() {
            let keys = distribution.to_vec();
            node = node.under(Op::Repartition(Repartition { kind: RepartitionKind::Shuffle, keys, partitions: None }));
        }
        if !keys.is_empty() {
            node = node.under(Op::Sort { keys: sort_keys(keys, descending), global: clauses.is_order_global });
        }
        Ok(Relation { node, scope: Scope::of(names.iter().zip(result.iter().copied())), hint })
    }

    /// As `compute`, with one column for equal expressions. Those past the end of `names` are keys.
    pub(super) fn compute_once(&mut self, node: Node, exprs: Vec<Expr>, names: &[String]) -> (Node, Vec<ColumnId>) {
        let mut first_places = rustc_hash::FxHashMap::default();
        let mut distinct = Vec::new();
        let places: Vec<usize> = (exprs.iter().enumerate())
            .map(|(index, expr)| {
                *first_places.entry(expr).or_insert_with(|| {
                    distinct.push((names.get(index).map_or("key", String::as_str), expr.clone()));
                    distinct.len() - 1
                })
            })
            .collect();
        let (node, columns) = self.compute(node, distinct);
        (node, places.into_iter().map(|place| columns[place]).collect())
    }

    /// One operator for the calls that share a window, unless one of them reads another's result.
    fn windows(&mut self, mut node: Node, mut pending: Vec<WindowCall>) -> Node {
        while let Some(WindowCall { partition, order, .. }) = pending.first().cloned() {
            let outputs: rustc_hash::FxHashSet<ColumnId> = pending.iter().map(|window| window.call.output).collect();
            let is_ready =
                |call: &Call| !call.args.iter().flat_map(Expr::columns).any(|column| outputs.contains(&column));
            let mut calls = vec![pending.remove(0).call];
            let alike = pending
                .extract_if(.., |other| other.partition == partition && other.order == order && is_ready(&other.call));
            calls.extend(alike.map(|window| window.call));
            let (keys, descending): (Vec<Expr>, Vec<bool>) = order.into_iter().unzip();
            let (input, mut columns) = self.compute_once(node, [partition, keys].concat(), &[]);
            let order = sort_keys(&columns.split_off(columns.len() - descending.len()), descending);
            node = input.under(Op::Window(Window { partition: unique(columns), order, calls }));
        }
        node
    }
}

fn sort_keys(columns: &[ColumnId], descending: Vec<bool>) -> Vec<SortKey> {
    columns.iter().zip(descending).map(|(&column, descending)| SortKey { column, descending }).collect()
}

pub fn is_descending(options: &ast::OrderByOptions) -> bool {
    options.sort == Some(ast::OrderBySort::Desc)
}

pub fn default_name(expr: &ast::Expr) -> String {
    match expr {
        ast::Expr::Identifier(name) => name.value.clone(),
        ast::Expr::CompoundIdentifier(path) if let Some(last) = path.last() => last.value.clone(),
        ast::Expr::CompoundFieldAccess { access_chain, .. }
            if let Some(ast::AccessExpr::Dot(field)) = access_chain.last() =>
        {
            default_name(field)
        }
        ast::Expr::Cast { expr, .. } | ast::Expr::Nested(expr) => default_name(expr),
        ast::Expr::Subquery(_) => "scalarsubquery()".to_owned(),
        ast::Expr::Value(value) => value.clone().into_string().unwrap_or_else(|| value.to_string()),
        _ => shortened(&expr.to_string().replace("(*)", "(1)")),
    }
}
