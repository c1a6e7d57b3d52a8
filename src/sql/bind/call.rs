//! Calls of scalar, aggregate and window functions.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::nested::structure;
use super::select::{WindowCall, default_name, is_descending};
use super::typing::{self, compare};
use super::{Binder, Bound, Env, invalid};
use crate::finding::{Finding, Severity};
use crate::sql::eval::{Builtin, Interval};
use crate::sql::expr::{Comparison, Expr, Kind};
use crate::sql::parse::{self, shortened};
use crate::sql::plan::{Call, ColumnId, Reducer};
use crate::stats::{DataType, Value};

impl<'q> Binder<'q> {
    pub(super) fn function(&mut self, function: &'q ast::Function, env: &Env) -> Bound<Expr> {
        let name = function_name(&function.name);
        let reducer = match (reducer(&name), &function.over) {
            (Some((known, _)), _) => known,
            (None, None) if !is_distinct(function) => return self.scalar(&name, function, env),
            (None, _) => {
                self.note_unknown(&name);
                Reducer::Other
            }
        };
        let is_window = function.over.is_some();
        // In `HAVING sum(x) > 0`, `x` is the column even if the select list has an `x` too.
        let inner = &Env { prefers_aliases: false, ..*env };
        let mut args = if name == "count" && is_star(function) { Vec::new() } else { self.arguments(function, inner)? };
        args.splice(..0, self.exprs(function.within_group.iter().map(|key| &key.expr), inner)?);
        let mut conditions = self.exprs(function.filter.as_deref(), inner)?;
        if name == "count_if" {
            conditions.append(&mut args);
        }
        if args.is_empty() && reducer == Reducer::Count {
            args.push(Expr::integer(1));
        }
        let args = only_where(args, Expr::predicate(Kind::And, conditions));
        let call = self.reduction(&name, args, is_distinct(function));
        self.needs.position = self.needs.position.or(parse::start(&function.name));
        let output = if is_window { self.window_call(call, function, inner)? } else { self.aggregate_call(call)? };
        Ok(self.columns.reference(output))
    }

    /// A call of an aggregate or window function, with a new column for its result.
    pub(super) fn reduction(&mut self, name: &str, args: Vec<Expr>, is_distinct: bool) -> Call {
        let (function, result_type) = reducer(name).unwrap_or((Reducer::Other, Returns::Unknown));
        let data_type = result_type.given(args.first().map_or(&DataType::Unknown, |arg| &arg.data_type));
        Call {
            output: self.new_column(name, data_type),
            function,
            args,
            distinct: is_distinct || name == "collect_set",
        }
    }

    pub(super) fn aggregate_call(&mut self, call: Call) -> Bound<ColumnId> {
        self.charge(self.needs.aggregates.len() / 64)?;
        // Other reducers stand for several functions each, so equal calls of those need not be one.
        let is_exact =
            matches!(call.function, Reducer::Count | Reducer::Sum | Reducer::Average | Reducer::Min | Reducer::Max);
        let is_same =
            |other: &&Call| (other.function, other.distinct, &other.args) == (call.function, call.distinct, &call.args);
        let output = self.needs.aggregates.iter().filter(|_| is_exact).find(is_same).unwrap_or(&call).output;
        if output == call.output {
            self.needs.aggregates.push(call);
        }
        Ok(output)
    }

    fn window_call(&mut self, call: Call, function: &'q ast::Function, env: &Env) -> Bound<ColumnId> {
        self.charge(self.needs.windows.len())?;
        let mut window = WindowCall { call, partition: Vec::new(), order: Vec::new() };
        let (mut spec, mut base) = match &function.over {
            Some(ast::WindowType::WindowSpec(spec)) => (Some(spec), spec.window_name.as_ref()),
            Some(ast::WindowType::NamedWindow(name)) => (None, Some(name)),
            None => (None, None),
        };
        // A window may build on a named one, and that on another.
        for _ in 0..=self.named_windows.len() {
            if let Some(spec) = spec {
                window.partition.extend(self.exprs(&spec.partition_by, env)?);
                for key in &spec.order_by {
                    window.order.push((self.expr(&key.expr, env)?, is_descending(&key.options)));
                }
            }
            let Some(name) = base else { break };
            (spec, base) = match self.named_window(name)? {
                ast::NamedWindowExpr::WindowSpec(spec) => (Some(spec), spec.window_name.as_ref()),
                ast::NamedWindowExpr::NamedWindow(name) => (None, Some(name)),
            };
        }
        let output = window.call.output;
        self.needs.windows.push(window);
        Ok(output)
    }

    fn named_window(&mut self, name: &ast::Ident) -> Bound<&'q ast::NamedWindowExpr> {
        self.charge(1 + self.named_windows.len() / 64)?;
        let found = self.named_windows.iter().find(|window| window.0.value.eq_ignore_ascii_case(&name.value));
        found.map(|window| &window.1).ok_or_else(|| {
            let refusal = invalid(format!("there is no window `{}`", shortened(&name.value)));
            refusal
                .suggesting(&name.value, self.named_windows.iter().map(|window| &window.0.value))
                .at(parse::position(name.span))
        })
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

    /// Functions that are another way to write something simpler.
    pub(super) fn rewritten(&mut self, name: &str, mut args: Vec<Expr>) -> Bound<Expr> {
        let is_null = |value| Expr::predicate(Kind::IsNull, vec![value]);
        let now = Expr::literal(Value::Timestamp(self.definition.now.timestamp_micros()), DataType::Timestamp);
        Ok(match (name, args.len()) {
            ("current_timestamp" | "now" | "localtimestamp", 0) => now,
            ("current_date" | "curdate", 0) => now.cast(DataType::Date),
            ("unix_timestamp", 0) => now.cast(DataType::Long),
            ("rand" | "random" | "randn" | "uniform", _) => Expr::new(Kind::Random, Vec::new(), DataType::Double),
            ("uuid" | "randstr", _) => Expr::new(Kind::Random, Vec::new(), DataType::String),
            ("monotonically_increasing_id", 0) => Expr::new(Kind::Random, Vec::new(), DataType::Long),
            ("window" | "session_window", 2..) => self.time_window(args)?,
            ("shuffle", 1) => args.remove(0),
            ("if" | "iff", 3) => typing::case(args),
            ("nvl" | "ifnull", 2) => typing::call("coalesce", args),
            ("zeroifnull", 1) => typing::call("coalesce", vec![args.remove(0), Expr::integer(0)]),
            ("nvl2", 3) => typing::case([vec![is_null(args.remove(0)).negated()], args].concat()),
            ("nullif", 2) | ("nullifzero", 1) => {
                let value = args.remove(0);
                let is_same = compare(Comparison::Equal, self.copy(&value)?, args.pop().unwrap_or(Expr::integer(0)));
                typing::case(vec![is_same, Expr::null(), value])
            }
            ("isnull", 1) => is_null(args.remove(0)),
            ("isnotnull", 1) => is_null(args.remove(0)).negated(),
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

    /// The period that a time falls in. Sliding and session windows are taken to be fixed ones of the same length.
    fn time_window(&mut self, mut args: Vec<Expr>) -> Bound<Expr> {
        const MICROS: i64 = 1_000_000;
        let length = args.swap_remove(1).cast(DataType::Interval);
        let seconds =
            Expr::integer(length.as_literal().and_then(Interval::of).map_or(1, |length| length.micros / MICROS).max(1));
        let time = typing::call("unix_timestamp", vec![args.swap_remove(0)]);
        let period = typing::call("div", vec![time, seconds.clone()]);
        let start = typing::call("timestamp_seconds", vec![typing::call("*", vec![period, seconds])]);
        let end = typing::call("+", vec![self.copy(&start)?, length]);
        Ok(structure(vec![("start".to_owned(), start), ("end".to_owned(), end)]))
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
        self.note(Finding::new(Severity::Info, "unknown_function", message));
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

/// The arguments of an aggregate that sees only the rows where `condition` holds: aggregates skip nulls.
pub fn only_where(mut args: Vec<Expr>, condition: Expr) -> Vec<Expr> {
    if condition != Expr::truth(true) && !args.is_empty() {
        let first = args.remove(0);
        args.insert(0, typing::case(vec![condition, first, Expr::null()]));
    }
    args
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

fn is_star(function: &ast::Function) -> bool {
    argument_list(function).iter().any(|arg| plain(arg).is_none())
}

fn is_distinct(function: &ast::Function) -> bool {
    matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct))
}

#[derive(Clone, Copy)]
enum Returns {
    Int,
    Long,
    Double,
    Text,
    Sum,
    Average,
    Same,
    Array,
    Unknown,
}

impl Returns {
    fn given(self, argument: &DataType) -> DataType {
        let decimal = typing::digits(argument).filter(|_| !argument.is_integer());
        match (self, decimal) {
            (Self::Sum, Some((whole, scale))) => typing::decimal(whole + 10, scale),
            (Self::Average, Some((whole, scale))) => typing::decimal(whole, scale + 4),
            (Self::Sum, _) if argument.is_integer() => DataType::Long,
            (Self::Sum | Self::Average | Self::Double, _) => DataType::Double,
            (Self::Int, _) => DataType::Int,
            (Self::Long, _) => DataType::Long,
            (Self::Text, _) => DataType::String,
            (Self::Same, _) => argument.clone(),
            (Self::Array, _) => typing::array_of(argument.clone()),
            (Self::Unknown, _) => DataType::Unknown,
        }
    }
}

pub fn is_reducer(name: &str) -> bool {
    reducer(name).is_some()
}

/// Spark's aggregate and window functions.
fn reducer(name: &str) -> Option<(Reducer, Returns)> {
    Some(match name {
        "count" | "count_if" | "regr_count" => (Reducer::Count, Returns::Long),
        "sum" | "try_sum" => (Reducer::Sum, Returns::Sum),
        "avg" | "mean" | "try_avg" => (Reducer::Average, Returns::Average),
        "min" | "bool_and" | "every" => (Reducer::Min, Returns::Same),
        "max" | "bool_or" | "any" | "some" => (Reducer::Max, Returns::Same),
        "first" | "first_value" | "last" | "last_value" | "any_value" | "max_by" | "min_by" | "lag" | "lead"
        | "nth_value" => (Reducer::Pick, Returns::Same),
        "collect_list" | "collect_set" | "array_agg" => (Reducer::Collect, Returns::Array),
        "listagg" | "string_agg" => (Reducer::Collect, Returns::Text),
        "percentile" | "percentile_cont" | "percentile_disc" | "median" => (Reducer::Collect, Returns::Double),
        "mode" | "approx_percentile" | "percentile_approx" => (Reducer::Collect, Returns::Same),
        "row_number" => (Reducer::RowNumber, Returns::Int),
        "rank" => (Reducer::Rank, Returns::Int),
        "dense_rank" => (Reducer::DenseRank, Returns::Int),
        "ntile" | "grouping" => (Reducer::Other, Returns::Int),
        "approx_count_distinct" | "grouping_id" => (Reducer::Other, Returns::Long),
        "bit_and" | "bit_or" | "bit_xor" => (Reducer::Other, Returns::Same),
        "std" | "stddev" | "stddev_pop" | "stddev_samp" | "variance" | "var_pop" | "var_samp" | "skewness"
        | "kurtosis" | "corr" | "covar_pop" | "covar_samp" | "percent_rank" | "cume_dist" => {
            (Reducer::Other, Returns::Double)
        }
        _ if name.starts_with("regr_") => (Reducer::Other, Returns::Double),
        "histogram_numeric"
        | "count_min_sketch"
        | "hll_sketch_agg"
        | "hll_union_agg"
        | "bitmap_construct_agg"
        | "bitmap_or_agg"
        | "approx_top_k" => (Reducer::Other, Returns::Unknown),
        _ => return None,
    })
}
