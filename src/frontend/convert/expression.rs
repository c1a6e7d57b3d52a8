//! Expressions as Spark prints them. Nearly every operator stands in brackets of its own.

use sqlparser::ast::Ident;

use super::Converter;
use super::attributes::Attributes;
use super::functions::is_function;
use super::literal::{Until, typed};
use crate::frontend::builder::nested::opaque_field;
use crate::frontend::builder::typing;
use crate::frontend::parse::printed::{KNOWN, LOST, MASK, Text};
use crate::logical::expr::{Comparison, Expr, Kind};
use crate::types::DataType;
use crate::types::refusal::Refusal;

/// The limit on operators chained without brackets, as in `a.b.c`. They nest in the result, but not in the parser.
const MAX_LINKS: usize = 1_000;

/// The binary operators, with their precedence.
const OPERATORS: [(&str, u8); 20] = [
    (" AND ", 0),
    (" OR ", 0),
    (" = ", 1),
    (" <=> ", 1),
    (" < ", 1),
    (" <= ", 1),
    (" > ", 1),
    (" >= ", 1),
    (" IN (", 1),
    (" INSET ", 1),
    (" LIKE ", 1),
    (" + ", 2),
    (" - ", 2),
    (" * ", 2),
    (" / ", 2),
    (" % ", 2),
    (" div ", 2),
    (" & ", 2),
    (" | ", 2),
    (" ^ ", 2),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Row,
    /// Where `a#1 = b#2` compares two attributes, even if the second is not known.
    JoinKeys,
    /// Where aggregate and window functions may stand.
    Group,
}

pub enum ReadError {
    Unreadable,
    Refused(Refusal),
}

pub type Read<T> = Result<T, ReadError>;

/// A constant stays text until the other operand gives it a type.
pub enum Term<'t> {
    Expr(Expr),
    Constant(&'t str),
}

pub struct Parser<'p, 'b, 'q, 't> {
    pub converter: &'p mut Converter<'b, 'q>,
    pub attributes: &'p Attributes,
    pub place: Context,
    pub rest: Text<'t>,
    pub links: usize,
}

impl From<Refusal> for ReadError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Term<'_> {
    pub fn beside(self, like: &DataType) -> Expr {
        match self {
            Self::Expr(expr) => expr,
            Self::Constant(text) => typed(text, like),
        }
    }

    pub fn alone(self) -> Expr {
        self.beside(&DataType::Unknown)
    }

    fn data_type(&self) -> DataType {
        if let Self::Expr(expr) = self { expr.data_type.clone() } else { DataType::Unknown }
    }
}

/// The masked attribute or subquery with which `text` starts.
pub fn mark(text: Text) -> Text {
    text.slice(0..1 + text.masked.bytes().skip(1).take_while(|byte| *byte == MASK as u8).count())
}

impl<'t> Parser<'_, '_, '_, 't> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.after(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Read<()> {
        if self.eat(prefix) { Ok(()) } else { Err(ReadError::Unreadable) }
    }

    pub fn take(&mut self, length: usize) -> Text<'t> {
        let taken = self.rest.slice(0..length);
        self.rest = self.rest.tail(length..);
        taken
    }

    /// Up to the closing bracket, which is dropped.
    pub fn take_enclosed(&mut self) -> Read<Text<'t>> {
        let enclosed = self.take(self.rest.enclosed((b'(', b')')).ok_or(ReadError::Unreadable)?);
        self.expect(")").map(|()| enclosed)
    }

    /// An operand, and the operators after it of at least the `least` precedence.
    pub fn term(&mut self, least: u8, until: Until) -> Read<Term<'t>> {
        self.converter.descend()?;
        let mut left = self.operand(until)?;
        let mut is_first = true;
        while let Some(&(operator, precedence)) = OPERATORS
            .iter()
            .find(|(operator, precedence)| *precedence >= least && self.rest.masked.starts_with(operator))
        {
            self.link(std::mem::take(&mut is_first))?;
            self.eat(operator);
            left = Term::Expr(self.operation(left, operator.trim(), precedence)?);
        }
        self.converter.depth -= 1;
        Ok(left)
    }

    fn link(&mut self, is_first: bool) -> Read<()> {
        self.links += usize::from(!is_first);
        if self.links > MAX_LINKS { Err(ReadError::Unreadable) } else { Ok(()) }
    }

    fn operation(&mut self, left: Term, operator: &str, precedence: u8) -> Read<Expr> {
        let like = left.data_type();
        match operator {
            "IN (" | "INSET" => return self.membership(left.alone(), operator == "INSET"),
            "LIKE" => {
                return Ok(match self.operand(Until::CONNECTIVE)? {
                    Term::Constant(pattern) => Expr::predicate(Kind::Like(pattern.into()), vec![left.alone()]),
                    Term::Expr(pattern) => typing::call("like", vec![left.alone(), pattern]),
                });
            }
            _ => {}
        }
        let is_text = like == DataType::String && self.place != Context::JoinKeys;
        let right = self.term(precedence + 1, Until::BRACKET.text_if(is_text))?;
        let (left, right) = (left.beside(&right.data_type()), right.beside(&like));
        let comparison = match operator {
            "AND" | "OR" => {
                self.converter.builder.charge((left.args.len() + right.args.len()) / 8)?;
                return Ok(Expr::predicate(if operator == "OR" { Kind::Or } else { Kind::And }, vec![left, right]));
            }
            "=" => Comparison::Equal,
            "<=>" => Comparison::NullSafeEqual,
            "<" => Comparison::Less,
            "<=" => Comparison::LessOrEqual,
            ">" => Comparison::Greater,
            ">=" => Comparison::GreaterOrEqual,
            _ => {
                let is_widened = |expr: &Expr| expr.args.first().is_some_and(|arg| arg.data_type.is_integer());
                let operands = [left, right].map(|expr| if is_widened(&expr) { uncast(expr) } else { expr });
                return Ok(typing::call(operator, operands.into()));
            }
        };
        Ok(typing::compare(comparison, uncast(left), uncast(right)))
    }

    /// `IN (a,b)`, or `INSET a, b` for a long list.
    fn membership(&mut self, operand: Expr, is_set: bool) -> Read<Expr> {
        let (operand, mut items) = (uncast(operand), Vec::new());
        if is_set {
            let Term::Constant(values) = self.operand(Until::CONNECTIVE)? else { return Err(ReadError::Unreadable) };
            self.converter.builder.charge(values.len() / 8)?;
            items.extend(values.split(", ").map(|value| typed(value, &operand.data_type)));
        } else {
            while items.is_empty() || self.eat(",") {
                items.push(self.term(0, Until::any(&[","]).text_if(true))?.beside(&operand.data_type));
            }
            self.expect(")")?;
        }
        Ok(self.converter.builder.membership(operand, items)?)
    }

    fn operand(&mut self, until: Until) -> Read<Term<'t>> {
        self.converter.descend()?;
        let operand = match self.form(until)? {
            Some(expr) => Term::Expr(expr),
            None => match until.constant(self.rest.masked, is_function) {
                Ok(length) => {
                    self.converter.builder.charge(length / 16)?;
                    Term::Constant(self.take(length).raw)
                }
                Err(read) => {
                    self.converter.builder.charge(read / 4)?;
                    let value = self.compound(until)?;
                    Term::Expr(self.accessed(value)?)
                }
            },
        };
        self.converter.depth -= 1;
        self.converter.builder.charge(1)?;
        Ok(operand)
    }

    /// `CASE`, `if` and intervals, whose first words would pass for a constant.
    fn form(&mut self, until: Until) -> Read<Option<Expr>> {
        const RESULT: Until = Until::any(&[" WHEN ", " ELSE ", " END"]);
        let mut branches = Vec::new();
        if self.eat("CASE WHEN ") {
            while branches.is_empty() || self.eat(" WHEN ") {
                branches.push(self.term(0, Until::OPERATOR)?.alone());
                self.expect(" THEN ")?;
                branches.push(self.term(0, RESULT)?.alone());
            }
            branches.push(if self.eat(" ELSE ") { self.term(0, RESULT)?.alone() } else { Expr::null() });
            self.expect(" END")?;
        } else if self.eat("if (") {
            branches.push(self.term(0, Until::OPERATOR)?.alone());
            self.expect(") ")?;
            branches.push(self.term(0, Until::any(&[" else "]))?.alone());
            self.expect(" else ")?;
            branches.push(self.operand(until)?.alone());
        } else if self.eat("INTERVAL '") || self.eat("-INTERVAL '") {
            return self.interval().map(Some);
        } else {
            return Ok(None);
        }
        Ok(Some(typing::case(branches)))
    }

    fn interval(&mut self) -> Read<Expr> {
        let (amount, rest) = self.rest.split_once("' ").ok_or(ReadError::Unreadable)?;
        self.rest = rest;
        let unit = self.word();
        if self.eat(" TO ") {
            self.word();
        }
        Ok(Expr::text(&crate::frontend::parse::spell_fields(amount.raw, unit)).cast(DataType::Interval))
    }

    fn word(&mut self) -> &'t str {
        let rest = self.rest.masked.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        self.take(self.rest.masked.len() - rest.len()).raw
    }

    fn compound(&mut self, until: Until) -> Read<Expr> {
        if self.rest.masked.starts_with([KNOWN, LOST]) {
            let mark = self.take(mark(self.rest).raw.len());
            Ok(self.converter.meaning(mark, self.attributes)?)
        } else if self.eat("NOT ") {
            Ok(self.term(1, Until::OPERATOR)?.alone().negated())
        } else if self.eat("-") {
            Ok(typing::call("negative", vec![self.operand(until)?.alone()]))
        } else if self.eat("(") {
            let inner = self.term(0, Until::OPERATOR)?.alone();
            self.expect(")").map(|()| inner)
        } else {
            self.call()
        }
    }

    /// `value.field[0]`.
    fn accessed(&mut self, mut value: Expr) -> Read<Expr> {
        let mut is_first = true;
        loop {
            if self.eat("[") {
                value = match (value.data_type.clone(), self.term(0, Until::BRACKET)?) {
                    (DataType::Map(key, _), index) => typing::call("map[]", vec![value, index.beside(&key)]),
                    (_, index) => typing::call("get", vec![value, index.alone()]),
                };
                self.expect("]")?;
            } else if self.eat(".") {
                let fields = if let DataType::Struct(fields) = &value.data_type { &fields[..] } else { &[] };
                let known = fields.iter().map(|field| &field.name).filter(|name| self.rest.raw.starts_with(*name));
                let name = match known.map(String::len).max() {
                    Some(length) => self.take(length).raw,
                    None => self.word(),
                };
                let value_again = self.converter.builder.copy(&value)?;
                let opaque = |_| opaque_field(name, vec![value_again], DataType::Unknown);
                value = self.converter.builder.field(value, &Ident::new(name)).unwrap_or_else(opaque);
            } else {
                return Ok(value);
            }
            self.link(std::mem::take(&mut is_first))?;
        }
    }
}

/// Without the cast that Spark adds to compare or combine two kinds of number: here they all compare alike.
pub fn uncast(mut expr: Expr) -> Expr {
    let is_lossless = |from: &DataType| from.is_numeric() && (from.is_integer() || !expr.data_type.is_integer());
    match &expr.args[..] {
        [value] if expr.kind == Kind::Cast && expr.data_type.is_numeric() && is_lossless(&value.data_type) => {
            expr.args.remove(0)
        }
        _ => expr,
    }
}
