//! Names of columns, and how one in an expression finds its meaning.

use std::rc::Rc;

use sqlparser::ast::{self, Ident};

use super::{Binder, Bound, Env, UNKNOWN_COLUMNS, invalid};
use crate::refusal::Refusal;
use crate::sql::expr::Expr;
use crate::sql::limits;
use crate::sql::parse::{position, shortened};
use crate::sql::plan::ColumnId;
use crate::stats::DataType;

#[derive(Clone, Default)]
pub struct Scope {
    pub names: Vec<Name>,
}

#[derive(Clone)]
pub struct Name {
    /// The table's dotted name or its alias, in lower case; empty for none.
    pub qualifier: Rc<str>,
    pub name: Rc<str>,
    /// `name` in lower case.
    pub key: Rc<str>,
    pub column: ColumnId,
    /// Found only with its qualifier, as the two sides' copies of a `USING` column are.
    pub is_hidden: bool,
}

impl Name {
    pub fn new(name: &str, column: ColumnId) -> Self {
        Self { qualifier: Rc::default(), name: name.into(), key: name.to_lowercase().into(), column, is_hidden: false }
    }

    /// `db.t.c` may be called `t.c`, and with a catalog in front too.
    pub fn belongs_to(&self, qualifier: &str) -> bool {
        let ends_with = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        match qualifier {
            "" => !self.is_hidden,
            _ => {
                ends_with(&self.qualifier, qualifier)
                    || (self.qualifier.contains('.') && ends_with(qualifier, &self.qualifier))
            }
        }
    }
}

impl Scope {
    pub fn of(columns: impl IntoIterator<Item = (impl AsRef<str>, ColumnId)>) -> Self {
        Self { names: columns.into_iter().map(|(name, column)| Name::new(name.as_ref(), column)).collect() }
    }

    /// What `*` stands for.
    pub fn visible(&self) -> impl Iterator<Item = &Name> {
        self.names.iter().filter(|name| !name.is_hidden)
    }

    pub fn columns(&self) -> Vec<ColumnId> {
        self.visible().map(|name| name.column).collect()
    }

    /// Whether it has columns that we do not know of.
    pub fn is_open(&self) -> bool {
        self.names.iter().any(|name| &*name.key == UNKNOWN_COLUMNS)
    }

    pub fn qualify(&mut self, qualifier: &str) {
        let qualifier: Rc<str> = qualifier.to_lowercase().into();
        self.names.retain(|name| !name.is_hidden);
        self.names.iter_mut().for_each(|name| name.qualifier = Rc::clone(&qualifier));
    }

    pub fn rename(&mut self, names: &[&Ident]) -> Bound<()> {
        let Some(first) = names.first() else { return Ok(()) };
        let count = self.visible().count();
        if names.len() != count && !self.is_open() {
            return Err(
                invalid(format!("there are {} names for {count} columns", names.len())).at(position(first.span))
            );
        }
        let columns = self.columns();
        let last = columns.last().into_iter().cycle();
        *self = Self::of(names.iter().map(|name| &name.value).zip(columns.iter().chain(last).copied()));
        Ok(())
    }

    pub fn alias(&mut self, alias: Option<&ast::TableAlias>) -> Bound<()> {
        if let Some(alias) = alias {
            self.rename(&alias.columns.iter().map(|column| &column.name).collect::<Vec<_>>())?;
            self.qualify(&alias.name.value);
        }
        Ok(())
    }
}

impl Binder<'_> {
    /// A column, perhaps qualified, and perhaps followed by fields of a struct.
    pub(super) fn column(&mut self, path: &[Ident], env: &Env) -> Bound<Expr> {
        const LONGEST_QUALIFIER: usize = 4;
        let keys: Vec<String> = path.iter().take(LONGEST_QUALIFIER + 1).map(|part| part.value.to_lowercase()).collect();
        let readings: Vec<_> =
            (0..keys.len()).rev().map(|at| (keys[..at].join("."), &keys[at], &path[at + 1..])).collect();
        let envs = || std::iter::successors(Some(env), |env| env.outer);
        for env in envs() {
            for (qualifier, key, fields) in &readings {
                if let Some(expr) =
                    self.look_up(qualifier, key, env).map_err(|refusal| refusal.at(position(path[0].span)))?
                {
                    return fields.iter().try_fold(expr, |expr, field| self.field(expr, field));
                }
            }
        }
        for (qualifier, _, fields) in &readings {
            let name = &path[path.len() - fields.len() - 1];
            let has_table = |env: &&Env| env.scope.names.iter().any(|name| name.belongs_to(qualifier));
            if envs().any(|env| self.assume(qualifier, name, env.scope)) {
                return Ok(Expr::null());
            }
            if envs().any(|env| has_table(&env)) {
                break;
            }
        }
        Err(unknown_column(path, env))
    }

    fn look_up(&mut self, qualifier: &str, key: &str, env: &Env) -> Bound<Option<Expr>> {
        self.charge((env.scope.names.len() + env.aliases.len()) / 256)?;
        let alias = env.aliases.iter().find(|(alias, _)| qualifier.is_empty() && alias == key);
        let mut found = env.scope.names.iter().filter(|name| &*name.key == key && name.belongs_to(qualifier));
        match (found.next(), alias) {
            (None, None) => Ok(None),
            (Some(first), _) if alias.is_none() || !env.prefers_aliases => {
                let is_assumed = *self.columns.data_type(first.column) == DataType::Unknown;
                match found.find(|other| other.column != first.column && !is_assumed) {
                    Some(other) => Err(ambiguous(first, other)),
                    None => Ok(Some(self.columns.reference(first.column))),
                }
            }
            // An alias is written out where it is used, so a chain of them could grow deeper than any expression may.
            (_, Some((_, expr))) if expr.depth() > limits::CHAIN => {
                Err(limits::too_deep("operators in one chain", limits::CHAIN))
            }
            (_, alias) => alias.map(|(_, expr)| self.copy(expr)).transpose(),
        }
    }

    /// Gives the column `name` to the first table in `scope` without a schema, from the next pass on.
    fn assume(&mut self, qualifier: &str, name: &Ident, scope: &Scope) -> bool {
        let open = scope.names.iter().filter(|name| &*name.key == UNKNOWN_COLUMNS && name.belongs_to(qualifier));
        let Some(table) = open.into_iter().find_map(|name| self.open_tables.get(&name.column)) else { return false };
        self.assumed.entry(table.clone()).or_default().insert(name.value.to_lowercase());
        true
    }
}

fn qualified(name: &Name) -> String {
    match name.qualifier.rsplit('.').next() {
        Some("") | None => name.name.to_string(),
        Some(table) => format!("{table}.{}", name.name),
    }
}

fn ambiguous(first: &Name, other: &Name) -> Refusal {
    let message = format!("`{}` could be `{}` or `{}`; say which", first.name, qualified(first), qualified(other));
    Refusal::wrong("ambiguous_column", message)
}

fn unknown_column(path: &[Ident], env: &Env) -> Refusal {
    let written = shortened(&path.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join("."));
    let names = std::iter::successors(Some(env), |env| env.outer).flat_map(|env| &env.scope.names);
    let columns = names.map(|name| if path.len() > 1 { qualified(name) } else { name.name.to_string() });
    let known = columns.chain(env.aliases.iter().map(|(alias, _)| alias.clone()));
    Refusal::wrong("unknown_column", format!("there is no column `{written}`"))
        .suggesting(&written, known.filter(|name| !name.ends_with(UNKNOWN_COLUMNS)))
        .at(position(path[0].span))
}
