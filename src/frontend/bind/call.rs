//! Calls of functions: their arguments, and those scalar ones that are another way to write something simpler.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::nested::structure;
use super::reducers::is_reducer;
use super::select::default_name;
use super::typing::{self, compare};
use super::{Binder, Bound, Env};
use crate::finding::{Finding, FindingCode, Severity};
use crate::frontend::parse::{self, shortened};
use crate::logical::eval::{Builtin, Interval};
use crate::logical::expr::{Comparison, Expr};

use crate::stats::{DataType, Value};

impl<'q> Binder<'q> {
    pub(super) fn function(&mut self, function: &'q ast::Function, env: &Env) -> Bound<Expr> {
        let name = function_name(&function.name);
        if is_reducer(&name) || function.over.is_some() || is_distinct(function) {
            self.reducer_call(&name, function, env)
        } else {
            self.scalar(&name, function, env)
        }
    }

    fn scalar(&mut self, name: &str, function: &'q ast::Function, env: &Env) -> Bound<Expr> {
        let written = argument_list(function);
        match (name, written.first().and_then(plain)) {
            ("struct", _) if !is_star(function) => {
                return self.structure(written.iter().filter_map(plain).collect(), env);
            }
            (
                "timestampadd" | "dateadd" | "date_add" | "timestampdiff" | "datediff" | "date_diff" | "timediff",
                Some(unit),
            ) if written.len() == 3 && Interval::unit(&default_name(unit)).is_some() => {
                let args = [vec![Expr::text(&default_name(unit))], self.argument_values(&written[1..], env)?].concat();
                return Ok(typing::call(if name.ends_with("add") { "timestampadd" } else { "timestampdiff" }, args));
            }
            _ => {}
        }
        let args = self.arguments(function, env)?;
        self.rewritten(name, args).map_err(|refusal| refusal.at(parse::start(&function.name)))
    }

    /// A call by name, of a built-in function or an unknown one.
    pub(super) fn rewritten(&mut self, name: &str, mut args: Vec<Expr>) -> Bound<Expr> {
        let now = Expr::literal(Value::Timestamp(self.definition.now.timestamp_micros()), DataType::Timestamp);
        Ok(match (name, args.len()) {
            ("current_timestamp" | "now" | "localtimestamp", 0) => now,
            ("current_date" | "curdate", 0) => now.cast(DataType::Date),
            ("unix_timestamp", 0) => now.cast(DataType::Long),
            ("rand" | "random" | "randn" | "uniform", _) => Expr::random(DataType::Double),
            ("uuid" | "randstr", _) => Expr::random(DataType::String),
            ("monotonically_increasing_id", 0) => Expr::random(DataType::Long),
            ("window" | "session_window", 2..) => self.time_window(args)?,
            ("shuffle", 1) => args.remove(0),
            ("if" | "iff", 3) => typing::case(args),
            ("nvl" | "ifnull", 2) => typing::call("coalesce", args),
            ("zeroifnull", 1) => typing::call("coalesce", vec![args.remove(0), Expr::integer(0)]),
            ("nvl2", 3) => typing::case([vec![args.remove(0).tested_for_value()], args].concat()),
            ("nullif", 2) | ("nullifzero", 1) => {
                let value = args.remove(0);
                let is_same = compare(Comparison::Equal, self.copy(&value)?, args.pop().unwrap_or(Expr::integer(0)));
                typing::case(vec![is_same, Expr::null(), value])
            }
            ("isnull", 1) => args.remove(0).tested_for_null(),
            ("isnotnull", 1) => args.remove(0).tested_for_value(),
            ("equal_null", 2) => compare(Comparison::NullSafeEqual, args.remove(0), args.remove(0)),
            ("regexp" | "regexp_like", 2) => typing::call("rlike", args),
            ("to_date", 1) => args.remove(0).cast(DataType::Date),
            ("element_at" | "try_element_at", 2) if matches!(args[0].data_type, DataType::Map(..)) => {
                typing::call("map[]", args)
            }
            ("struct", _) => structure(args.into_iter().map(|arg| (self.name_of(&arg), arg)).collect()),
            ("named_struct", _) => {
                let name = |name: &Expr| name.as_literal().map_or_else(String::new, Value::to_string);
                let mut args = args.into_iter();
                structure(std::iter::from_fn(|| Some((name(&args.next()?), args.next()?))).collect())
            }
            ("from_json" | "from_csv", 2..) => {
                let schema = args[1].as_literal().map(Value::to_string).unwrap_or_default();
                let data_type = DataType::parse(&schema).or_else(|_| DataType::parse(&format!("struct<{schema}>")));
                Expr { data_type: data_type.unwrap_or(DataType::Unknown), ..typing::call(name, args) }
            }
            _ if Builtin::named(name).is_some() => typing::call(name, args),
            (_, 1) if let Ok(data_type) = DataType::parse(name) => args.remove(0).cast(data_type),
            _ => {
                self.note_unknown(name);
                typing::call(name, args)
            }
        })
    }

    fn name_of(&self, expr: &Expr) -> String {
        expr.as_column().map_or("col", |column| self.columns.name(column)).to_owned()
    }

    pub(super) fn note_unknown(&mut self, name: &str) {
        let message = format!(
            "`{}` is not a built-in function, so its results are guessed: a third of the rows pass a test on it, \
             and it has as many distinct values as its arguments",
            shortened(name)
        );
        self.note(Finding::new(Severity::Info, FindingCode::UnknownFunction, message));
    }

    pub(super) fn arguments(&mut self, function: &'q ast::Function, env: &Env) -> Bound<Vec<Expr>> {
        match &function.args {
            FunctionArguments::Subquery(query) => Ok(vec![self.scalar_subquery(query, env)?]),
            _ => self.argument_values(argument_list(function), env),
        }
    }

    pub(super) fn argument_values(&mut self, args: &'q [FunctionArg], env: &Env) -> Bound<Vec<Expr>> {
        let mut values = Vec::new();
        for arg in args {
            let starred = match argument(arg) {
                FunctionArgExpr::Expr(expr) => vec![(String::new(), self.expr(expr, env)?)],
                FunctionArgExpr::Wildcard => self.star(None, None, env)?,
                FunctionArgExpr::WildcardWithOptions(options) => self.star(None, Some(options), env)?,
                FunctionArgExpr::QualifiedWildcard(table) => self.star(Some(table), None, env)?,
            };
            values.extend(starred.into_iter().map(|(_, value)| value));
        }
        Ok(values)
    }
}

pub fn function_name(name: &ast::ObjectName) -> String {
    parse::name_parts(name).iter().map(|part| part.value.to_lowercase()).collect::<Vec<_>>().join(".")
}

pub fn argument_list(function: &ast::Function) -> &[FunctionArg] {
    if let FunctionArguments::List(list) = &function.args { &list.args } else { &[] }
}

fn argument(arg: &FunctionArg) -> &FunctionArgExpr {
    let (FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg)) = arg;
    arg
}

fn plain(arg: &FunctionArg) -> Option<&ast::Expr> {
    if let FunctionArgExpr::Expr(expr) = argument(arg) { Some(expr) } else { None }
}

pub fn is_star(function: &ast::Function) -> bool {
    argument_list(function).iter().any(|arg| plain(arg).is_none())
}

pub fn is_distinct(function: &ast::Function) -> bool {
    let FunctionArguments::List(list) = &function.args else { return false };
    list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)
}
