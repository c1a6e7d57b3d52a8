//! `LATERAL VIEW`, table functions, `PIVOT` and `UNPIVOT`.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, Ident};

use super::call::{argument_list, function_name};
use super::expression::tuple;
use super::names::{Env, Outer};
use super::select::default_name;
use super::{Binder, unsupported};
use crate::frontend::builder::aggregate::Grouping;
use crate::frontend::builder::aggregate_functions::filtered_arguments;
use crate::frontend::builder::assemble::Clauses;
use crate::frontend::builder::generators::{generated, is_generator};
use crate::frontend::builder::relation::Relation;
use crate::frontend::builder::scope::Scope;
use crate::frontend::builder::{Bound, invalid, typing};
use crate::frontend::parse;
use crate::logical::UNKNOWN_COLUMNS;
use crate::logical::expr::{Comparison, Expr};
use crate::logical::plan::{Call, ColumnId, Generate, Origin};
use crate::stats::{Column, Table};
use crate::types::DataType;

impl<'q> Binder<'q> {
    pub(super) fn lateral_view(
        &mut self,
        input: Relation,
        view: &'q ast::LateralView,
        outer: Outer,
    ) -> Bound<Relation> {
        let ast::Expr::Function(function) = &view.lateral_view else { return Err(unsupported(&view.lateral_view)) };
        let args = self.arguments(function, &Env::new(&input.scope, outer))?;
        let (generate, mut scope) =
            self.builder.generator(&function_name(&function.name), args, &spelled(&view.lateral_col_alias))?;
        scope.qualify(&function_name(&view.lateral_view_name));
        Ok(generated(input, Generate { outer: generate.outer || view.outer, ..generate }, scope))
    }

    /// A function in `FROM`. A generator may read the columns of `input`; other functions take its place.
    pub(super) fn table_function(
        &mut self,
        input: Relation,
        name: &ast::ObjectName,
        args: &'q [ast::FunctionArg],
        alias: Option<&ast::TableAlias>,
        outer: Outer,
    ) -> Bound<Relation> {
        let args = self.argument_values(args, &Env::new(&input.scope, outer))?;
        if is_generator(&function_name(name)) {
            let (generate, mut scope) = self.builder.generator(&function_name(name), args, &[])?;
            scope.alias(alias)?;
            return Ok(generated(input, generate, scope));
        }
        let mut relation = match function_name(name).as_str() {
            "range" => self.builder.range(&args).map_err(|refusal| refusal.at(parse::start(name)))?,
            unknown => {
                self.builder.note_unknown(unknown);
                let name = parse::table_name(name)?;
                let columns = vec![Arc::new(Column::new(UNKNOWN_COLUMNS, DataType::Unknown))];
                self.schemaless.scan(
                    self.builder,
                    Origin::Inline,
                    &name,
                    &Arc::new(Table { columns, ..Table::default() }),
                )
            }
        };
        relation.scope.alias(alias)?;
        Ok(relation)
    }

    /// The columns of a generator in the select list, if `item` is one. Several names imply that it is.
    pub(super) fn select_generator(&mut self, item: &'q ast::Expr, names: &[Ident], env: &Env) -> Bound<Option<Scope>> {
        let ast::Expr::Function(function) = item else { return Ok(None) };
        if !is_generator(&function_name(&function.name)) && names.len() < 2 {
            return Ok(None);
        }
        let args = self.argument_values(argument_list(function), env)?;
        let (generate, scope) = self.builder.generator(&function_name(&function.name), args, &spelled(names))?;
        self.builder.pending.generators.push(generate);
        Ok(Some(scope))
    }

    /// Groups by all other columns, with one copy of each aggregate for each value.
    pub(super) fn pivot(
        &mut self,
        input: Relation,
        functions: &'q [ast::ExprWithAlias],
        by: &'q [ast::Expr],
        values: &'q [ast::ExprWithAlias],
    ) -> Bound<Relation> {
        let env = Env::new(&input.scope, None);
        let by = self.exprs(by.iter().flat_map(tuple), &env)?;
        let (results, mut pending) =
            self.collecting(|binder| binder.exprs(functions.iter().map(|function| &function.expr), &env))?;
        if pending.aggregates.is_empty() {
            return Err(invalid("PIVOT needs an aggregate function").at(functions.first().and_then(parse::start)));
        }
        let calls = std::mem::take(&mut pending.aggregates);
        let mut items = self.others(&input.scope, by.iter().chain(calls.iter().flat_map(|call| &call.args)));
        let keys = items.iter().map(|(_, key)| key.clone()).collect();
        for value in values {
            let pairs = by.iter().cloned().zip(self.exprs(tuple(&value.expr), &env)?);
            let matches = Expr::all(pairs.map(|(a, b)| typing::compare(Comparison::NullSafeEqual, a, b)).collect());
            let mut outputs = FxHashMap::default();
            for call in &calls {
                let args = call.args.iter().map(|arg| self.builder.copy(arg)).collect::<Bound<_>>()?;
                let output =
                    self.builder.new_column(&alias_or_name(value), self.builder.columns.data_type(call.output).clone());
                outputs.insert(call.output, self.builder.columns.reference(output));
                let args = filtered_arguments(args, self.builder.copy(&matches)?);
                pending.aggregates.push(Call { output, args, ..*call });
            }
            for (function, result) in functions.iter().zip(&results) {
                let suffix = if functions.len() > 1 { format!("_{}", alias_or_name(function)) } else { String::new() };
                let result = self.builder.copy(result)?.replacing(&|part| outputs.get(&part.as_column()?).cloned());
                items.push((alias_or_name(value) + &suffix, result));
            }
        }
        self.builder.assemble(
            input,
            Clauses { items, ..Clauses::default() },
            Some(Grouping { keys, sets: Vec::new() }),
            pending,
        )
    }

    pub(super) fn unpivot(
        &mut self,
        mut input: Relation,
        values: &ast::Expr,
        name: &Ident,
        groups: &'q [ast::ExprWithAlias],
        skips_nulls: bool,
    ) -> Bound<Relation> {
        let args = self.exprs(groups.iter().flat_map(|group| tuple(&group.expr)), &Env::new(&input.scope, None))?;
        let types = args.iter().map(|arg| arg.data_type.clone());
        let columns = [(name.value.clone(), DataType::String)]
            .into_iter()
            .chain(tuple(values).iter().map(default_name).zip(types));
        let scope = self.builder.new_columns(columns.collect());
        let unpivoted: FxHashSet<ColumnId> = args.iter().flat_map(Expr::columns).collect();
        input.scope.names_mut().retain(|name| !unpivoted.contains(&name.column));
        let generate =
            Generate { copies: Some(groups.len() as u64), skips_nulls, ..Generate::exploding(args, scope.columns()) };
        Ok(generated(input, generate, scope))
    }

    /// The columns of `scope` that none of `exprs` reads.
    fn others<'e>(&self, scope: &Scope, exprs: impl Iterator<Item = &'e Expr>) -> Vec<(String, Expr)> {
        let read: FxHashSet<ColumnId> = exprs.flat_map(Expr::columns).collect();
        self.builder.items_of(scope.visible().filter(|name| !read.contains(&name.column)))
    }
}

fn alias_or_name(item: &ast::ExprWithAlias) -> String {
    item.alias.as_ref().map_or_else(|| default_name(&item.expr), |alias| alias.value.clone())
}

fn spelled(names: &[Ident]) -> Vec<&str> {
    names.iter().map(|name| name.value.as_str()).collect()
}
