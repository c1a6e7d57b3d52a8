//! Builds expressions in one normal form: constants folded and on the right, `AND` and `OR` flat, `NOT` pushed inwards.

use rustc_hash::FxHashSet;

use super::eval::{Fuel, Program};
use super::expr::{Comparison, Expr, Kind};
use super::plan::ColumnId;
use crate::types::{DataType, Value};

const STEPS_TO_FOLD: usize = 20_000;

impl Expr {
    pub fn literal(value: Value, data_type: DataType) -> Self {
        Self::new(Kind::Literal(value), Vec::new(), data_type)
    }

    pub fn null() -> Self {
        Self::literal(Value::Null, DataType::Unknown)
    }

    pub fn truth(truth: bool) -> Self {
        Self::literal(Value::Bool(truth), DataType::Boolean)
    }

    pub fn integer(number: i64) -> Self {
        Self::literal(Value::Int(number), if i32::try_from(number).is_ok() { DataType::Int } else { DataType::Long })
    }

    pub fn text(text: &str) -> Self {
        Self::literal(Value::Text(text.into()), DataType::String)
    }

    pub fn predicate(kind: Kind, args: Vec<Self>) -> Self {
        Self::new(kind, args, DataType::Boolean).simplified()
    }

    /// `AND`.
    pub fn all(predicates: Vec<Self>) -> Self {
        connect(Kind::And, predicates)
    }

    /// `OR`, with what all terms share taken out (it is often a join's key), and equalities on one operand as an `IN`.
    pub fn any(terms: Vec<Self>) -> Self {
        let whole = connect(Kind::Or, terms);
        if whole.kind != Kind::Or {
            return whole;
        }
        if let Some(list) = as_in_list(&whole.args) {
            return list;
        }
        let mut shared: Vec<&Expr> = conjuncts(&whole.args[0]).iter().filter(|part| part.is_deterministic()).collect();
        for term in &whole.args[1..] {
            let parts: FxHashSet<&Expr> = conjuncts(term).iter().collect();
            shared.retain(|part| parts.contains(part));
            if shared.is_empty() {
                return whole;
            }
        }
        let taken_out: FxHashSet<&Expr> = shared.iter().copied().collect();
        let rest = |term| Self::all(conjuncts(term).iter().filter(|part| !taken_out.contains(part)).cloned().collect());
        let rest = connect(Kind::Or, whole.args.iter().map(rest).collect());
        Self::all(shared.into_iter().cloned().chain([rest]).collect())
    }

    /// `IS NULL`.
    pub fn tested_for_null(self) -> Self {
        Self::predicate(Kind::IsNull, vec![self])
    }

    /// `IS NOT NULL`.
    pub fn tested_for_value(self) -> Self {
        self.tested_for_null().negated()
    }

    pub fn negated(self) -> Self {
        Self::predicate(Kind::Not, vec![self])
    }

    pub fn cast(self, to: DataType) -> Self {
        if self.data_type == to { self } else { Self::new(Kind::Cast, vec![self], to).simplified() }
    }

    /// What an `OR` of `AND`s says of some columns alone: `(a = 1 AND b = 2) OR (a = 3 AND b = 4)` gives `a IN (1, 3)`.
    pub fn implied_on(&self, is_wanted: &dyn Fn(ColumnId) -> bool) -> Option<Self> {
        let of_term = |term| {
            let parts = conjuncts(term).iter().filter(|part| part.is_deterministic() && part.columns().all(is_wanted));
            Some(parts.cloned().collect::<Vec<_>>()).filter(|parts| !parts.is_empty()).map(Self::all)
        };
        let terms = Some(&self.args).filter(|_| self.kind == Kind::Or)?;
        Some(Self::any(terms.iter().map(of_term).collect::<Option<_>>()?))
    }

    /// Normalises the top of an expression whose arguments are normal.
    pub fn simplified(mut self) -> Self {
        let is_constant = |arg: &Self| arg.as_literal().is_some();
        match &self.kind {
            Kind::Column(_) | Kind::Literal(_) => self,
            Kind::And => Self::all(self.args),
            Kind::Or => Self::any(self.args),
            _ if self.args.iter().all(is_constant) => {
                let fuel = Fuel::new(STEPS_TO_FOLD);
                let value =
                    Program::compile(&self, &[], &fuel).and_then(|program| Some(program.run(&[], &fuel)?.into_owned()));
                match value {
                    Some(value) => Self::literal(value, self.data_type),
                    None => self,
                }
            }
            Kind::Compare(comparison) if self.args.first().is_some_and(is_constant) => {
                self.kind = Kind::Compare(comparison.mirrored());
                self.args.reverse();
                self
            }
            Kind::Not => self.args.pop().map_or(self, opposite),
            _ => self,
        }
    }
}

fn opposite(mut predicate: Expr) -> Expr {
    match predicate.kind {
        Kind::Not if predicate.args.len() == 1 => predicate.args.remove(0),
        Kind::And => Expr::any(predicate.args.into_iter().map(Expr::negated).collect()),
        Kind::Or => Expr::all(predicate.args.into_iter().map(Expr::negated).collect()),
        Kind::Compare(comparison) if let Some(negated) = comparison.negated() => {
            Expr { kind: Kind::Compare(negated), ..predicate }
        }
        _ => Expr::new(Kind::Not, vec![predicate], DataType::Boolean),
    }
}

/// `AND` or `OR` of `terms`, without the constants that change nothing.
fn connect(kind: Kind, terms: Vec<Expr>) -> Expr {
    let decisive = kind == Kind::Or;
    let mut flat = Vec::with_capacity(terms.len());
    for term in terms {
        match &term.kind {
            Kind::Literal(Value::Bool(truth)) if *truth == decisive => return Expr::truth(decisive),
            Kind::Literal(Value::Bool(_)) => {}
            inner if *inner == kind => flat.extend(term.args),
            _ => flat.push(term),
        }
    }
    if flat.len() > 1 { Expr::new(kind, flat, DataType::Boolean) } else { flat.pop().unwrap_or(Expr::truth(!decisive)) }
}

pub fn conjuncts(predicate: &Expr) -> &[Expr] {
    if predicate.kind == Kind::And { &predicate.args } else { std::slice::from_ref(predicate) }
}

fn as_in_list(terms: &[Expr]) -> Option<Expr> {
    let operand = terms.first()?.args.first()?;
    let mut values = Vec::new();
    for term in terms {
        match (&term.kind, &term.args[..]) {
            (Kind::Compare(Comparison::Equal), [left, right]) if left == operand => {
                values.push(right.as_literal()?.clone())
            }
            (Kind::In(list), [left]) if left == operand => values.extend_from_slice(list),
            _ => return None,
        }
    }
    Some(in_list(operand.clone(), values))
}

pub fn in_list(operand: Expr, mut values: Vec<Value>) -> Expr {
    values.sort_unstable();
    values.dedup();
    Expr::predicate(Kind::In(values.into()), vec![operand])
}
