//! Building and taking apart structs, arrays and maps.

use sqlparser::ast::{self, AccessExpr, Expr as Syntax, Ident};

use super::names::Env;
use super::select::default_name;
use super::{Binder, unsupported};
use crate::frontend::builder::nested::structure;
use crate::frontend::builder::{Bound, typing};
use crate::logical::expr::Expr;
use crate::types::{DataType, Value};

impl<'q> Binder<'q> {
    pub(super) fn structure(&mut self, values: Vec<&'q Syntax>, env: &Env) -> Bound<Expr> {
        let name = |place: usize, value: &Syntax| match value {
            Syntax::Named { name, .. } => name.value.clone(),
            Syntax::Value(_) | Syntax::Function(_) | Syntax::BinaryOp { .. } => format!("col{place}"),
            column => default_name(column),
        };
        let fields = (1..).zip(values).map(|(place, value)| Ok((name(place, value), self.expr(value, env)?)));
        Ok(structure(fields.collect::<Bound<_>>()?))
    }

    /// `a.b[0].c`.
    pub(super) fn access(&mut self, root: &'q Syntax, chain: &'q [AccessExpr], env: &Env) -> Bound<Expr> {
        let names = chain.iter().map_while(|step| match step {
            AccessExpr::Dot(Syntax::Identifier(name)) => Some(name.clone()),
            _ => None,
        });
        let (mut value, taken) = match root {
            // `db.udf(x).a`.
            Syntax::Identifier(_)
                if let Some(AccessExpr::Dot(Syntax::Function(function))) = chain.get(names.clone().count()) =>
            {
                (self.function(function, env)?, names.count() + 1)
            }
            Syntax::Identifier(first) => {
                let path: Vec<Ident> = [first.clone()].into_iter().chain(names).collect();
                (self.column(&path, env)?, path.len() - 1)
            }
            other => (self.expr(other, env)?, 0),
        };
        for step in &chain[taken..] {
            value = match step {
                AccessExpr::Dot(Syntax::Identifier(name)) => self.builder.field(value, name)?,
                AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    let index = self.expr(index, env)?;
                    match (&value.data_type, index.as_literal()) {
                        (DataType::Map(..), _) => typing::call("map[]", vec![value, index]),
                        (DataType::Struct(_), Some(Value::Text(name))) => {
                            self.builder.field(value, &Ident::new(&**name))?
                        }
                        _ => typing::call("get", vec![value, index]),
                    }
                }
                _ => return Err(unsupported(step)),
            };
        }
        Ok(value)
    }
}
