//! The rows that a statement makes. For `MERGE`, `UPDATE` and `DELETE`, that is the table afterwards, or
//! the partitions of it that the statement can touch.

use sqlparser::ast::{self, MergeAction, MergeClauseKind};

use super::hints::Hints;
use super::select::Clauses;
use super::{Binder, Bound, Env, Relation, typing};
use crate::sql::Target;
use crate::sql::expr::{Comparison, Expr, Kind};
use crate::sql::parse::{self, Body, Change, Insert};
use crate::sql::plan::{ColumnId, JoinKind, Node, Op};
use crate::sql::simplify::conjuncts;
use crate::stats::DataType;

type Items = Vec<(String, Expr)>;

impl<'q> Binder<'q> {
    pub(super) fn statement(&mut self) -> Bound<Relation> {
        let syntax = &self.definition.syntax;
        self.with(syntax.with.as_ref(), None, |binder| match &syntax.body {
            Body::Query { query, names } => {
                let mut relation = binder.query(query, None)?;
                relation.scope.rename(&names.iter().collect::<Vec<_>>())?;
                Ok(relation)
            }
            Body::Insert(insert) => binder.insert(insert),
            Body::Printed(printed) => binder.printed(printed),
            Body::Change(change) => {
                let table = binder.factor(change.table(), &Hints::default(), None)?;
                match &**change {
                    Change::Merge(merge) => binder.merge(table, merge),
                    Change::Update(update) => binder.update(table, update),
                    Change::Delete { condition, .. } => binder.delete(table, condition.as_ref()),
                }
            }
        })
    }

    /// The query's columns go by position, under the names of the table's.
    fn insert(&mut self, insert: &'q Insert) -> Bound<Relation> {
        let relation = self.query(&insert.query, None)?;
        let mut items = self.items_of(relation.scope.visible());
        let (fixed, dynamic): (Vec<_>, Vec<_>) = insert.partition.iter().partition(|(_, value)| value.is_some());
        let stored = match &self.definition.syntax.target {
            Some(Target::Table { name, .. }) => self.definition.sources.get(name).and_then(|source| source.table()),
            _ => None,
        };
        let stored = stored.map_or(&[][..], |(_, table)| &table.columns);
        let is_fixed = |name: &&String| fixed.iter().any(|(column, _)| column.value.eq_ignore_ascii_case(name));
        let candidates: [Vec<&String>; 2] = [
            insert.names.iter().map(|name| &name.value).collect(),
            stored.iter().map(|column| &column.name).filter(|name| !is_fixed(name)).collect(),
        ];
        // A table may be declared with only some of its columns; then just the partition columns' places are known.
        let names = candidates.into_iter().find(|names| names.len() == items.len());
        let names = names.unwrap_or_else(|| dynamic.iter().map(|(column, _)| &column.value).collect());
        if !insert.by_name && !relation.scope.is_open() {
            items.iter_mut().rev().zip(names.into_iter().rev()).for_each(|((item, _), name)| item.clone_from(name));
        }
        for (column, value) in fixed {
            let values = self.exprs(value, &Env::new(&relation.scope, None))?;
            let data_type = stored
                .iter()
                .find(|stored| stored.name.eq_ignore_ascii_case(&column.value))
                .map(|stored| &stored.data_type);
            let typed =
                values.into_iter().map(|value| data_type.into_iter().fold(value, |value, to| value.cast(to.clone())));
            items.extend(typed.map(|value| (column.value.clone(), value)));
        }
        Ok(self.project(relation, items))
    }

    fn delete(&mut self, mut table: Relation, condition: Option<&'q ast::Expr>) -> Bound<Relation> {
        let Some(condition) = condition else { return Ok(table.filtered(Expr::truth(false))) };
        let (condition, lookups) = self.row_expr(condition, &Env::new(&table.scope, None))?;
        let touched = touched_partitions(&table.node, conjuncts(&condition));
        // Inside those partitions their own tests hold, and must not be counted twice.
        let open =
            Vec::from_iter(conjuncts(&condition).iter().filter(|test| !conjuncts(&touched).contains(test)).cloned());
        let condition = if open.is_empty() { condition } else { Expr::predicate(Kind::And, open) };
        table = table.filtered(touched);
        table.node = super::subquery::filtered(table.node, Some(fails(condition)), lookups);
        Ok(table)
    }

    fn update(&mut self, table: Relation, update: &'q ast::Update) -> Bound<Relation> {
        let env = Env::new(&table.scope, None);
        let ((items, touched), needs) = self.collecting(|binder| {
            let condition = binder.exprs(&update.selection, &env)?.pop().unwrap_or(Expr::truth(true));
            let mut items = binder.items_of(env.scope.visible());
            binder.assign(&mut items, &update.assignments, &condition, &env, &env)?;
            Ok((items, touched_partitions(&table.node, conjuncts(&condition))))
        })?;
        self.assemble(table.filtered(touched), Clauses { items, ..Clauses::default() }, None, needs)
    }

    /// A join of table and source that keeps the table's rows and, if a clause inserts, the source's too.
    fn merge(&mut self, mut table: Relation, merge: &'q ast::Merge) -> Bound<Relation> {
        let mut source = self.factor(&merge.source, &Hints::read(&merge.optimizer_hints), None)?;
        let (in_table, in_source);
        (table.node, in_table) = self.compute(table.node, [("in_table", Expr::truth(true))]);
        (source.node, in_source) = self.compute(source.node, [("in_source", Expr::truth(true))]);
        let (table_scope, source_scope) = (table.scope.clone(), source.scope.clone());
        let inserts = merge.clauses.iter().any(|clause| matches!(clause.action, MergeAction::Insert(_)));
        let mut joined = self.join_on(
            table,
            source,
            if inserts { JoinKind::Full } else { JoinKind::Left },
            &merge.on,
            Vec::new(),
            None,
        )?;
        // A clause for the rows that the source lacks touches every partition.
        if let Op::Join(join) = &joined.node.op
            && merge.clauses.iter().all(|clause| clause.clause_kind != MergeClauseKind::NotMatchedBySource)
        {
            let touched = touched_partitions(&joined.node, &join.residual).into_conjuncts();
            let table = joined.node.inputs.remove(0).under(Op::Filter(touched));
            joined.node.inputs.insert(0, table);
        }
        let (of_table, of_source, of_both) =
            (Env::new(&table_scope, None), Env::new(&source_scope, None), Env::new(&joined.scope, None));
        let (clauses, needs) = self.collecting(|binder| {
            let (mut items, mut kept) = (binder.items_of(table_scope.visible()), Vec::new());
            let mut inserted = vec![binder.has(in_table[0])];
            for clause in &merge.clauses {
                let (sides, env) = match clause.clause_kind {
                    MergeClauseKind::Matched => (vec![binder.has(in_table[0]), binder.has(in_source[0])], &of_both),
                    MergeClauseKind::NotMatchedBySource => (vec![binder.has(in_source[0]).negated()], &of_table),
                    _ => (vec![binder.has(in_table[0]).negated()], &of_source),
                };
                let applies = Expr::predicate(Kind::And, [sides, binder.exprs(&clause.predicate, env)?].concat());
                match &clause.action {
                    MergeAction::Update(ast::MergeUpdateExpr {
                        kind: ast::MergeUpdateKind::Set(assignments), ..
                    }) => {
                        binder.assign(&mut items, assignments, &applies, &of_table, env)?;
                    }
                    MergeAction::Insert(ast::MergeInsertExpr {
                        kind: ast::MergeInsertKind::Values(values),
                        columns,
                        ..
                    }) => {
                        for (column, value) in columns.iter().zip(values.rows.iter().flat_map(|row| &row.content)) {
                            let value = binder.expr(value, env)?;
                            binder.set(&mut items, column, value, &applies, &of_table)?;
                        }
                    }
                    MergeAction::Update(_) | MergeAction::Insert(_) => {
                        for (name, value) in binder.items_of(source_scope.visible()) {
                            binder.overwrite(&mut items, &name, value, &applies)?;
                        }
                    }
                    MergeAction::Delete { .. } => kept.push(fails(applies.clone())),
                    MergeAction::DoNothing { .. } => {}
                }
                if let MergeAction::Insert(_) = clause.action {
                    inserted.push(if clause.predicate.is_some() { applies } else { Expr::truth(true) });
                }
            }
            kept.extend(inserts.then(|| Expr::predicate(Kind::Or, inserted)));
            Ok(Clauses { items, having: Some(Expr::predicate(Kind::And, kept)), ..Clauses::default() })
        })?;
        self.assemble(joined, clauses, None, needs)
    }

    fn has(&self, marker: ColumnId) -> Expr {
        Expr::predicate(Kind::IsNull, vec![self.columns.reference(marker)]).negated()
    }

    fn assign(
        &mut self,
        items: &mut Items,
        assignments: &'q [ast::Assignment],
        condition: &Expr,
        table: &Env,
        env: &Env,
    ) -> Bound<()> {
        for assignment in assignments {
            let ast::AssignmentTarget::ColumnName(column) = &assignment.target else {
                return Err(super::unsupported(assignment));
            };
            let value = self.expr(&assignment.value, env)?;
            self.set(items, column, value, condition, table)?;
        }
        Ok(())
    }

    fn set(
        &mut self,
        items: &mut Items,
        column: &ast::ObjectName,
        value: Expr,
        condition: &Expr,
        table: &Env,
    ) -> Bound<()> {
        let path: Vec<ast::Ident> = parse::name_parts(column).into_iter().cloned().collect();
        // A field of a struct is only checked: changing it leaves the column's statistics as they are.
        match self.column(&path, table)?.as_column() {
            Some(column) => {
                let name = self.columns.name(column).to_owned();
                self.overwrite(items, &name, value, condition)
            }
            None => Ok(()),
        }
    }

    fn overwrite(&mut self, items: &mut Items, name: &str, value: Expr, condition: &Expr) -> Bound<()> {
        self.charge(items.len() / 64)?;
        if let Some((_, old)) = items.iter_mut().find(|(item, _)| item.eq_ignore_ascii_case(name)) {
            let data_type = old.data_type.clone();
            let value = if data_type == DataType::Unknown { value } else { value.cast(data_type) };
            *old = typing::case(vec![self.copy(condition)?, value, self.copy(old)?]);
        }
        Ok(())
    }
}

/// What `condition` says of the partition columns alone, of the table that `node` reads first.
fn touched_partitions(node: &Node, condition: &[Expr]) -> Expr {
    let Some(Op::Scan(scan)) = node.descendants().next().map(|first| &first.op) else { return Expr::truth(true) };
    let partition_columns = scan.partition_columns();
    let is_partition = |column| partition_columns.contains(&column);
    let of_partitions = |predicate: &Expr| {
        let is_whole = predicate.is_deterministic() && predicate.columns().all(is_partition);
        if is_whole { Some(predicate.clone()) } else { predicate.implied_on(&is_partition) }
    };
    let tests = condition.iter().filter_map(of_partitions).filter(|test| test.columns().next().is_some());
    Expr::predicate(Kind::And, tests.collect())
}

/// True where `condition` is false or null.
fn fails(condition: Expr) -> Expr {
    let is_never_null = |test: &Expr| matches!(test.kind, Kind::IsNull | Kind::And | Kind::Not | Kind::Column(_));
    if condition.parts().all(is_never_null) {
        return condition.negated();
    }
    typing::compare(Comparison::NullSafeEqual, condition, Expr::truth(true)).negated()
}
