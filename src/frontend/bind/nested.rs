//! Building and taking apart structs, arrays and maps.

use sqlparser::ast::{self, AccessExpr, Expr as Syntax, Ident};

use super::select::default_name;
use super::{Binder, Bound, Env, invalid, typing, unsupported};
use crate::frontend::parse::{position, shortened};
use crate::logical::expr::{Expr, Kind};
use crate::refusal::Refusal;
use crate::stats::{DataType, Field, Value};

impl<'q> Binder<'q> {
    pub(super) fn structure(&mut self, values: Vec<&'q Syntax>, env: &Env) -> Bound<Expr> {
        let name = |value: &Syntax| {
            if let Syntax::Named { name, .. } = value { name.value.clone() } else { default_name(value) }
        };
        let fields = values.into_iter().map(|value| Ok((name(value), self.expr(value, env)?)));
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
                AccessExpr::Dot(Syntax::Identifier(name)) => self.field(value, name)?,
                AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    let index = self.expr(index, env)?;
                    match (&value.data_type, index.as_literal()) {
                        (DataType::Map(..), _) => typing::call("map[]", vec![value, index]),
                        (DataType::Struct(_), Some(Value::Text(name))) => self.field(value, &Ident::new(&**name))?,
                        _ => typing::call("get", vec![value, index]),
                    }
                }
                _ => return Err(unsupported(step)),
            };
        }
        Ok(value)
    }

    pub(super) fn field(&mut self, value: Expr, name: &Ident) -> Bound<Expr> {
        let opaque = |value, data_type| opaque_field(&name.value, vec![value], data_type);
        let missing = |of: &DataType| {
            let message = format!("a {} has no field `{}`", shortened(&of.to_string()), shortened(&name.value));
            Refusal::wrong("unknown_column", message).at(position(name.span))
        };
        let find = |fields: &[Field], of: &DataType| {
            let index = fields.iter().position(|field| field.name.eq_ignore_ascii_case(&name.value));
            let found = index.map(|index| (index, fields[index].data_type.clone()));
            found.ok_or_else(|| missing(of).suggesting(&name.value, fields.iter().map(|field| &field.name)))
        };
        Ok(match &value.data_type.clone() {
            of @ DataType::Struct(fields) => {
                let (index, data_type) = find(fields, of)?;
                Expr::new(Kind::Function("get"), vec![value, Expr::integer(index as i64)], data_type).simplified()
            }
            DataType::Array(item) if let DataType::Struct(fields) = &**item => {
                opaque(value, typing::array_of(find(fields, item)?.1))
            }
            DataType::Map(..) => typing::call("map[]", vec![value, Expr::text(&name.value)]),
            DataType::Array(_) | DataType::Unknown => opaque(value, DataType::Unknown),
            other => return Err(missing(other)),
        })
    }

    /// `struct.*`.
    pub(super) fn fields(&mut self, value: Expr) -> Bound<Vec<(String, Expr)>> {
        match &value.data_type {
            DataType::Struct(fields) => {
                let named = |field: &Field| {
                    let value = self.copy(&value)?;
                    Ok((field.name.clone(), self.field(value, &Ident::new(&field.name))?))
                };
                fields.iter().map(named).collect()
            }
            DataType::Unknown => Ok(vec![(super::UNKNOWN_COLUMNS.to_owned(), value)]),
            other => Err(invalid(format!("`.*` needs a table or a struct, not a {}", shortened(&other.to_string())))),
        }
    }
}

/// A field of something that we cannot look into.
pub fn opaque_field(name: &str, of: Vec<Expr>, data_type: DataType) -> Expr {
    Expr { data_type, ..Expr::opaque(format!(".{name}"), of) }
}

pub fn structure(fields: Vec<(String, Expr)>) -> Expr {
    let field = |(name, value): &(String, Expr)| Field { name: name.clone(), data_type: value.data_type.clone() };
    let data_type = Some(DataType::Struct(fields.iter().map(field).collect())).filter(typing::is_small);
    let values = fields.into_iter().map(|(_, value)| value).collect();
    Expr::new(Kind::Function("struct"), values, data_type.unwrap_or(DataType::Unknown)).simplified()
}
