//! Converts an expression's text, or replaces it with an opaque value and a finding.

use super::Converter;
use super::attributes::Attributes;
use super::expression::{Context, Parser, ReadError, mark};
use super::literal::Until;
use crate::frontend::builder::Bound;
use crate::frontend::builder::relation::Relation;
use crate::frontend::parse::printed::{Attribute, KNOWN, LOST, Text, invalid};
use crate::frontend::parse::shortened;
use crate::logical::expr::{Expr, Kind};
use crate::types::finding::{Finding, FindingCode, Severity};

impl Converter<'_, '_> {
    /// What cannot be read becomes an unknown function of the columns that it names.
    pub(super) fn expr(&mut self, text: Text, attributes: &Attributes, place: Context) -> Bound<Expr> {
        Ok(self.parsed(text, attributes, place)?.unwrap_or_else(|| {
            self.note_unreadable(text.raw);
            Expr::unread("expression", text.raw, self.columns_in(text, attributes))
        }))
    }

    /// A string such as `:)` spoils only the predicate that holds it, where the others can be told apart.
    pub(super) fn condition(&mut self, text: Text, attributes: &Attributes) -> Bound<Expr> {
        if text.masked.contains(" OR ") {
            return self.expr(text, attributes, Context::Row);
        }
        if let Some(condition) = self.parsed(text, attributes, Context::Row)? {
            return Ok(condition);
        }
        let (mut predicates, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let predicate;
            (predicate, rest) = rest.split_once(" AND ").unwrap_or((rest, Text::default()));
            predicates.push(self.expr(balanced(predicate), attributes, Context::Row)?);
        }
        Ok(Expr::all(predicates))
    }

    fn parsed(&mut self, text: Text, attributes: &Attributes, place: Context) -> Bound<Option<Expr>> {
        let (depth, calls) = (self.depth, self.builder.pending.aggregates.len());
        let mut parser = Parser { converter: self, attributes, place, rest: text, links: 0 };
        match parser.term(0, Until::BRACKET) {
            // A filter on a bare column is printed with its type.
            Ok(term) if parser.rest.is_empty() || parser.rest.raw == ": boolean" => Ok(Some(term.alone())),
            Err(ReadError::Refused(refusal)) => Err(refusal),
            _ => {
                self.depth = depth;
                self.builder.pending.aggregates.truncate(calls);
                Ok(None)
            }
        }
    }

    pub(super) fn columns_in(&self, text: Text, attributes: &Attributes) -> Vec<Expr> {
        let marks = text.masked.match_indices(KNOWN).map(|(at, _)| mark(text.tail(at..)));
        let columns = marks.filter_map(|mark| attributes.get(Attribute::of(mark.raw)?));
        columns.map(|column| self.builder.columns.reference(column)).collect()
    }

    /// The value of a masked attribute or subquery.
    pub(super) fn meaning(&mut self, mark: Text, attributes: &Attributes) -> Bound<Expr> {
        if let Some(column) = Attribute::of(mark.raw).and_then(|attribute| attributes.get(attribute)) {
            return Ok(self.builder.columns.reference(column));
        }
        let digits = mark.raw.split_once("subquery#").and_then(|(_, rest)| rest.split([' ', ',']).next());
        let id = digits.and_then(|digits| digits.parse().ok());
        if let Some((id, root)) = id.and_then(|id| Some((id, *self.printed.subqueries.get(&id)?))) {
            return self.subquery(id, root);
        }
        if mark.raw.starts_with("dynamicpruning") {
            return Ok(Expr::truth(true));
        }
        if !mark.masked.starts_with(LOST) {
            self.note_unreadable(mark.raw);
        }
        Ok(self.lost(Attribute::of(mark.raw).map_or(mark.raw, |attribute| attribute.name)))
    }

    fn subquery(&mut self, id: u64, root: usize) -> Bound<Expr> {
        if let Some(value) = self.subqueries.get(&id) {
            return Ok(value.clone());
        }
        let around = std::mem::take(&mut self.builder.pending);
        let Relation { node, scope, .. } = self.operator(root)?.relation;
        self.builder.pending = around;
        let column = *scope.columns().first().ok_or_else(|| invalid("a subquery here has no column"))?;
        let value = self.builder.uncorrelated(node, column);
        Ok(self.subqueries.entry(id).or_insert(value).clone())
    }

    /// Stands for a column whose definition was not printed.
    pub(super) fn lost(&mut self, name: &str) -> Expr {
        if self.printed.is_cut {
            let message = "Spark cut the plan's lists of columns short, so the columns that they hide are guessed";
            self.builder.note(
                Finding::new(Severity::Info, FindingCode::TruncatedPlan, message).with_fix(
                    "print the plan in the mode `formatted`, or with spark.sql.debug.maxToStringFields=10000",
                ),
            );
        }
        Expr::opaque(format!("#{name}"), Vec::new())
    }

    fn note_unreadable(&mut self, expression: &str) {
        let message = format!(
            "the expression `{}` cannot be read, so its results are guessed: a third of the rows pass a test on it",
            shortened(expression)
        );
        self.builder.note(Finding::new(Severity::Info, FindingCode::UnknownFunction, message));
    }
}

pub fn is_lost(expr: &Expr) -> bool {
    matches!(&expr.kind, Kind::Opaque(name) if name.starts_with('#'))
}

/// Without the brackets at its ends that belong to the expression around it.
fn balanced(text: Text) -> Text {
    let [opened, closed] = ['(', ')'].map(|bracket| text.masked.matches(bracket).count());
    let leading = text.masked.len() - text.masked.trim_start_matches('(').len();
    let trailing = text.masked.len() - text.masked.trim_end_matches(')').len();
    text.slice(
        opened.saturating_sub(closed).min(leading)..text.masked.len() - closed.saturating_sub(opened).min(trailing),
    )
}
