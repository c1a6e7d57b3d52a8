//! Turning values into rows and rows into columns: `explode` and its kin, `PIVOT` and `UNPIVOT`.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sqlparser::ast::{self, Ident};

use super::assemble::Clauses;
use super::call::{argument_list, function_name};
use super::expression::tuple;
use super::grouping::Grouping;
use super::reducers::only_where;
use super::scope::Scope;
use super::select::default_name;
use super::{Binder, Bound, Env, Outer, Relation, UNKNOWN_COLUMNS, invalid, typing, unsupported};
use crate::frontend::parse;
use crate::logical::expr::{Comparison, Expr};
use crate::logical::plan::{Call, ColumnId, Generate, Op, Origin};
use crate::stats::{Column, DataType, Table, Value};

pub fn is_generator(name: &ast::ObjectName) -> bool {
    let name = function_name(name);
    ["explode", "posexplode", "inline", "stack", "json_tuple"].contains(&name.trim_end_matches("_outer"))
}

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
            self.generator(&function.name, args, &view.lateral_col_alias.iter().collect::<Vec<_>>())?;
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
        if is_generator(name) {
            let (generate, mut scope) = self.generator(name, args, &[])?;
            scope.alias(alias)?;
            return Ok(generated(input, generate, scope));
        }
        let mut relation = match function_name(name).as_str() {
            "range" => self.range(&args).map_err(|refusal| refusal.at(parse::start(name)))?,
            unknown => {
                self.note_unknown(unknown);
                let name = parse::table_name(name)?;
                let columns = vec![Arc::new(Column::new(UNKNOWN_COLUMNS, DataType::Unknown))];
                self.known_table(Origin::Inline, &name, &Arc::new(Table { columns, ..Table::default() }))
            }
        };
        relation.scope.alias(alias)?;
        Ok(relation)
    }

    /// The columns of a generator in the select list, if `item` is one. Several names imply that it is.
    pub(super) fn select_generator(&mut self, item: &'q ast::Expr, names: &[Ident], env: &Env) -> Bound<Option<Scope>> {
        let ast::Expr::Function(function) = item else { return Ok(None) };
        if !is_generator(&function.name) && names.len() < 2 {
            return Ok(None);
        }
        let args = self.argument_values(argument_list(function), env)?;
        let (generate, scope) = self.generator(&function.name, args, &names.iter().collect::<Vec<_>>())?;
        self.needs.generators.push(generate);
        Ok(Some(scope))
    }

    pub(super) fn generator(
        &mut self,
        function: &ast::ObjectName,
        args: Vec<Expr>,
        names: &[&Ident],
    ) -> Bound<(Generate, Scope)> {
        let full_name = function_name(function);
        let name = full_name.trim_end_matches("_outer");
        let numbered =
            |prefix: &str, types: Vec<DataType>| (0..).map(|index| format!("{prefix}{index}")).zip(types).collect();
        let mut copies = None;
        let mut columns: Vec<(String, DataType)> =
            match (name, args.first().map(|first| (&first.data_type, first.as_literal()))) {
                ("stack", Some((_, Some(&Value::Int(rows @ 1..))))) => {
                    copies = Some(rows.unsigned_abs());
                    let width = (args.len() - 1).div_ceil(rows as usize);
                    numbered("col", args[1..=width].iter().map(|value| value.data_type.clone()).collect())
                }
                ("json_tuple", Some(_)) => {
                    copies = Some(1);
                    numbered("c", vec![DataType::String; args.len() - 1])
                }
                ("inline", Some((DataType::Array(item), _))) if let DataType::Struct(fields) = &**item => {
                    fields.iter().map(|field| (field.name.clone(), field.data_type.clone())).collect()
                }
                (_, Some((DataType::Map(key, value), _))) => {
                    vec![("key".into(), (**key).clone()), ("value".into(), (**value).clone())]
                }
                (_, Some((DataType::Array(item), _))) => vec![("col".into(), (**item).clone())],
                _ => vec![("col".into(), DataType::Unknown)],
            };
        if name == "posexplode" {
            columns.insert(0, ("pos".into(), DataType::Int));
        }
        if !is_generator(function) {
            self.note_unknown(&full_name);
        }
        if !names.is_empty() {
            let types = columns.into_iter().map(|(_, data_type)| data_type).chain(std::iter::repeat(DataType::Unknown));
            columns = names.iter().map(|name| name.value.clone()).zip(types).collect();
        }
        let scope = self.new_columns(columns);
        Ok((Generate { copies, outer: full_name != name, ..Generate::exploding(args, scope.columns()) }, scope))
    }

    fn new_columns(&mut self, columns: Vec<(String, DataType)>) -> Scope {
        Scope::of(columns.into_iter().map(|(name, data_type)| {
            let column = self.new_column(&name, data_type);
            (name, column)
        }))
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
        let (results, mut needs) =
            self.collecting(|binder| binder.exprs(functions.iter().map(|function| &function.expr), &env))?;
        if needs.aggregates.is_empty() {
            return Err(invalid("PIVOT needs an aggregate function").at(functions.first().and_then(parse::start)));
        }
        let calls = std::mem::take(&mut needs.aggregates);
        let mut items = self.others(&input.scope, by.iter().chain(calls.iter().flat_map(|call| &call.args)));
        let keys = items.iter().map(|(_, key)| key.clone()).collect();
        for value in values {
            let pairs = by.iter().cloned().zip(self.exprs(tuple(&value.expr), &env)?);
            let matches = Expr::all(pairs.map(|(a, b)| typing::compare(Comparison::NullSafeEqual, a, b)).collect());
            let mut outputs = FxHashMap::default();
            for call in &calls {
                let args = call.args.iter().map(|arg| self.copy(arg)).collect::<Bound<_>>()?;
                let output = self.new_column(&alias_or_name(value), self.columns.data_type(call.output).clone());
                outputs.insert(call.output, self.columns.reference(output));
                let args = only_where(args, self.copy(&matches)?);
                needs.aggregates.push(Call { output, args, ..*call });
            }
            for (function, result) in functions.iter().zip(&results) {
                let suffix = if functions.len() > 1 { format!("_{}", alias_or_name(function)) } else { String::new() };
                let result = self.copy(result)?.replacing(&|part| outputs.get(&part.as_column()?).cloned());
                items.push((alias_or_name(value) + &suffix, result));
            }
        }
        self.assemble(input, Clauses { items, ..Clauses::default() }, Some(Grouping { keys, sets: Vec::new() }), needs)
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
        let scope = self.new_columns(columns.collect());
        let unpivoted: FxHashSet<ColumnId> = args.iter().flat_map(Expr::columns).collect();
        input.scope.names_mut().retain(|name| !unpivoted.contains(&name.column));
        let generate =
            Generate { copies: Some(groups.len() as u64), skips_nulls, ..Generate::exploding(args, scope.columns()) };
        Ok(generated(input, generate, scope))
    }

    /// The columns of `scope` that none of `exprs` reads.
    fn others<'e>(&self, scope: &Scope, exprs: impl Iterator<Item = &'e Expr>) -> Vec<(String, Expr)> {
        let read: FxHashSet<ColumnId> = exprs.flat_map(Expr::columns).collect();
        self.items_of(scope.visible().filter(|name| !read.contains(&name.column)))
    }
}

fn generated(mut input: Relation, generate: Generate, made: Scope) -> Relation {
    input.scope.append(made);
    input.under(Op::Generate(generate))
}

fn alias_or_name(item: &ast::ExprWithAlias) -> String {
    item.alias.as_ref().map_or_else(|| default_name(&item.expr), |alias| alias.value.clone())
}
