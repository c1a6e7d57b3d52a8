//! Typed expressions over a plan's columns.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use super::plan::ColumnId;
use crate::types::{DataType, Value};

/// The name of a constant array whose items a printed plan does not show.
pub const UNREAD_ARRAY: &str = "array";

/// Every expression has the same shape, so that one walk serves all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: Kind,
    pub args: Vec<Expr>,
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Column(ColumnId),
    Literal(Value),
    /// The value of one of the plan's subqueries, by index.
    Subquery(usize),
    /// `AND` of any number of arguments.
    And,
    Or,
    Not,
    /// A constant, if there is one, stands on the right.
    Compare(Comparison),
    /// `IN` a list of sorted, distinct constants.
    In(Arc<[Value]>),
    IsNull,
    /// `LIKE` a pattern, with `\` as its escape.
    Like(Arc<str>),
    /// Conditions and results in turn, then the result for all else.
    Case,
    /// A cast to the expression's type.
    Cast,
    /// A built-in function or operator, by its name in Spark: `+`, `substring`, `rlike`.
    Function(&'static str),
    /// A non-deterministic function such as `rand()`. It is never moved or folded.
    Random,
    /// A function that cannot be evaluated here, such as a UDF or a lambda.
    Opaque(Arc<str>),
    /// An opaque function whose arguments are sent to a Python worker.
    Python(PythonUdf),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PythonUdf {
    pub name: Arc<str>,
    /// Spark's id of the call. Many functions are named `<lambda>`.
    pub id: u64,
    /// Set if its rows are pickled, and not sent through Arrow.
    pub is_pickled: bool,
}

/// A hash that is stable only within one build, so it must never be stored.
pub fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NullSafeEqual,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Expr {
    pub fn new(kind: Kind, args: Vec<Expr>, data_type: DataType) -> Self {
        Self { kind, args, data_type }
    }

    pub fn column(column: ColumnId, data_type: DataType) -> Self {
        Self::new(Kind::Column(column), Vec::new(), data_type)
    }

    /// A function of `args` whose results, and their type, are unknown.
    pub fn opaque(name: impl Into<Arc<str>>, args: Vec<Expr>) -> Self {
        Self::new(Kind::Opaque(name.into()), args, DataType::Unknown)
    }

    /// Code that we do not read, such as a lambda's body. A hash of its `source` keeps it apart from other code.
    pub fn unread(name: &str, source: &str, mut args: Vec<Expr>) -> Self {
        args.push(Self::literal(Value::Int(hash_of(source).cast_signed()), DataType::Long));
        Self::opaque(name, args)
    }

    pub fn random(data_type: DataType) -> Self {
        Self::new(Kind::Random, Vec::new(), data_type)
    }

    /// This expression and all within it.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let (mut next, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let part = next.take().or_else(|| pending.pop())?;
            pending.extend(part.args.iter().rev());
            Some(part)
        })
    }

    pub fn depth(&self) -> usize {
        1 + self.args.iter().map(Self::depth).max().unwrap_or(0)
    }

    /// The columns that it reads, with repeats.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.parts().filter_map(Self::as_column)
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let Kind::Column(column) = self.kind { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Kind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// The one column that this expression depends on, if it depends on just one.
    pub fn only_column(&self) -> Option<ColumnId> {
        let mut columns = self.columns();
        columns.next().filter(|first| columns.all(|column| column == *first))
    }

    pub fn is_deterministic(&self) -> bool {
        self.parts().all(|part| part.kind != Kind::Random)
    }

    /// The predicates that must all hold for this one to.
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.kind {
            Kind::And => self.args,
            Kind::Literal(Value::Bool(true)) => Vec::new(),
            _ => vec![self],
        }
    }

    /// With each outermost part for which `replacement` gives one replaced, and what became constant folded.
    pub fn replacing(&self, replacement: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
        replacement(self).unwrap_or_else(|| {
            let args = self.args.iter().map(|arg| arg.replacing(replacement)).collect();
            Self::new(self.kind.clone(), args, self.data_type.clone()).simplified()
        })
    }
}

impl Comparison {
    /// The same comparison with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::NullSafeEqual => return None,
        })
    }
}
