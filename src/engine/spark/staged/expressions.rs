//! The work of evaluating an expression.

use super::{Term, Work};
use crate::cardinality::Estimates;
use crate::logical::expr::{Expr, Kind};
use crate::logical::plan::{ColumnId, Node};
use crate::types::{DataType, Value};

/// Beyond so many items, Spark looks a value up in a set.
const LONGEST_SCANNED_LIST: usize = 10;

/// Counts the work of expressions over the inputs of a node.
pub struct Evaluation<'a> {
    pub node: &'a Node,
    pub estimates: &'a Estimates,
}

impl Evaluation<'_> {
    /// Predicates that must all hold, of which each is evaluated only on the rows that have passed those before.
    pub fn conjunction(&self, work: &mut Work, predicates: &[Expr], rows: f64, passing: f64) {
        let each_passes = (passing / rows.max(1.0)).min(1.0).powf(1.0 / predicates.len().max(1) as f64);
        predicates.iter().fold(rows, |rows, predicate| {
            self.add(work, predicate, rows);
            rows * each_passes
        });
    }

    /// Adds the work of `rows` evaluations, and returns the bytes of text in the result.
    pub fn add(&self, work: &mut Work, expr: &Expr, rows: f64) -> f64 {
        // On average, half of the branches are never reached.
        let is_lazy = matches!(expr.kind, Kind::And | Kind::Or | Kind::Case | Kind::Function("coalesce"));
        let reached = |place: usize| if is_lazy && place > 0 { rows / 2.0 } else { rows };
        let arguments = expr.args.iter().enumerate().map(|(place, argument)| self.add(work, argument, reached(place)));
        let text: f64 = arguments.sum();
        let takes = |is_such: fn(&DataType) -> bool| expr.args.iter().any(|argument| is_such(&argument.data_type));
        let comparison = if takes(is_text) { Term::TextOperation } else { Term::Operation };

        match &expr.kind {
            Kind::Column(column) if is_text(&expr.data_type) => return self.width(*column),
            Kind::Literal(Value::Text(text)) => return text.len().min(16) as f64,
            Kind::Column(_) | Kind::Literal(_) | Kind::Subquery(_) | Kind::And | Kind::Or | Kind::Not => {}
            Kind::Compare(_) => work.add(comparison, rows),
            Kind::In(values) => {
                work.add(comparison, rows * (values.len().min(LONGEST_SCANNED_LIST) as f64 + 1.0) / 2.0)
            }
            Kind::IsNull | Kind::Case | Kind::Random | Kind::Function("coalesce") => work.add(Term::Operation, rows),
            Kind::Like(pattern) => like(work, pattern, rows, text),
            Kind::Opaque(_) | Kind::Python(_) => work.add(Term::UnknownCall, rows),
            // A search for a pattern does not backtrack as the leading `%` of a LIKE does.
            Kind::Function("rlike" | "regexp_extract") => work.add(Term::PatternByte, rows * text / 3.0),
            Kind::Function("contains") => like(work, "%part%", rows, text),
            Kind::Function(name) if runs_an_automaton(name) => work.add(Term::PatternByte, rows * text.max(32.0)),
            Kind::Function("*" | "%" | "round" | "bround") if is_decimal(&expr.data_type) => {
                work.add(Term::DecimalOperation, rows);
            }
            Kind::Function("/") if is_decimal(&expr.data_type) => work.add(Term::DecimalOperation, rows * 3.0),
            Kind::Cast if takes(is_decimal) && !is_decimal(&expr.data_type) => work.add(Term::DecimalOperation, rows),
            Kind::Function(_) | Kind::Cast if takes(is_text) || is_text(&expr.data_type) => {
                work.add(Term::TextOperation, rows);
                work.add(Term::TextByte, rows * text);
            }
            Kind::Function(_) if takes(|taken| is_decimal(taken) || is_temporal(taken)) => {
                work.add(Term::TextOperation, rows);
            }
            Kind::Function(_) | Kind::Cast => work.add(Term::Operation, rows),
        }
        if is_text(&expr.data_type) { text.max(8.0) } else { 0.0 }
    }

    fn width(&self, column: ColumnId) -> f64 {
        self.node.input_with(column).map_or(0.0, |input| self.estimates.of(input).column(column).width.0)
    }
}

/// Spark turns the simple patterns into tests of a start, an end or a part.
fn like(work: &mut Work, pattern: &str, rows: f64, text: f64) {
    let is_open = [pattern.starts_with('%'), pattern.ends_with('%')];
    let inner_wildcards = pattern.trim_matches('%').matches('%').count();
    work.add(Term::TextOperation, rows);
    match (is_open, inner_wildcards) {
        _ if pattern.contains('_') => work.add(Term::PatternByte, rows * text),
        ([true, true], 0) => work.add(Term::SearchedByte, rows * text),
        (_, 0) | ([false, false], 1) => {}
        _ => work.add(Term::PatternByte, rows * text),
    }
}

/// Regular expressions, parsers, formatters and digests.
fn runs_an_automaton(function: &str) -> bool {
    let families = ["regexp", "json", "xml", "xpath", "csv", "url", "format", "sha", "aes_", "to_", "unixtime"];
    matches!(function, "rlike" | "like" | "ilike" | "md5" | "levenshtein" | "str_to_map")
        || families.iter().any(|family| function.contains(family))
}

pub fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::String | DataType::Binary) || data_type.is_nested()
}

pub fn is_decimal(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal { .. })
}

fn is_temporal(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Date | DataType::Timestamp)
}
