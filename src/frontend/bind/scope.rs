//! Names of columns, and how one in an expression finds its meaning.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sqlparser::ast::{self, Ident};

use super::{Binder, Bound, Env, UNKNOWN_COLUMNS, invalid};
use crate::frontend::parse::{position, shortened};
use crate::logical::expr::Expr;
use crate::logical::limits;
use crate::logical::plan::ColumnId;
use crate::refusal::Refusal;
use crate::stats::DataType;

/// After so many searches a scope gets an index. One that grows by join after join never does, and needs none.
const SEARCHES_BEFORE_INDEX: usize = 32;

#[derive(Clone, Default)]
pub struct Scope {
    names: Vec<Name>,
    searches: Cell<usize>,
    /// The places of the names with each key.
    index: OnceCell<FxHashMap<Rc<str>, Vec<usize>>>,
}

/// The items of a select list, by their names in lower case. Of two with one name, the first counts.
#[derive(Default)]
pub struct Aliases(BTreeMap<String, Expr>);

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
        columns.into_iter().map(|(name, column)| Name::new(name.as_ref(), column)).collect()
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    pub fn names_mut(&mut self) -> &mut Vec<Name> {
        (self.searches, self.index) = Default::default();
        &mut self.names
    }

    pub fn into_names(self) -> Vec<Name> {
        self.names
    }

    pub fn append(&mut self, other: Self) {
        self.names_mut().extend(other.names);
    }

    /// The names with this key, and how many were looked at to find them.
    fn search(&self, key: &str) -> (Vec<&Name>, usize) {
        if self.searches.replace(self.searches.get() + 1) < SEARCHES_BEFORE_INDEX {
            return (self.names.iter().filter(|name| &*name.key == key).collect(), self.names.len());
        }
        let index = self.index.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<usize>>::default();
            (0..).zip(&self.names).for_each(|(place, name)| index.entry(Rc::clone(&name.key)).or_default().push(place));
            index
        });
        let places = index.get(key).map_or(&[][..], Vec::as_slice);
        (places.iter().map(|place| &self.names[*place]).collect(), places.len())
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
        self.names_mut().retain(|name| !name.is_hidden);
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

impl FromIterator<Name> for Scope {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Self {
        Self { names: names.into_iter().collect(), ..Self::default() }
    }
}

impl Aliases {
    pub const NONE: &Self = &Self(BTreeMap::new());

    pub fn of(items: &[(String, Expr)]) -> Self {
        let mut aliases = Self::default();
        aliases.add(items);
        aliases
    }

    pub fn add(&mut self, items: &[(String, Expr)]) {
        for (name, expr) in items {
            self.0.entry(name.to_lowercase()).or_insert_with(|| expr.clone());
        }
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
            let has_table = |env: &Env| env.scope.names.iter().any(|name| name.belongs_to(qualifier));
            if self.assume(qualifier, name, env) {
                return Ok(Expr::null());
            }
            if envs().any(has_table) {
                break;
            }
        }
        Err(unknown_column(path, env))
    }

    fn look_up(&mut self, qualifier: &str, key: &str, env: &Env) -> Bound<Option<Expr>> {
        let (namesakes, searched) = env.scope.search(key);
        self.charge(searched / 256)?;
        let alias = env.aliases.0.get(key).filter(|_| qualifier.is_empty());
        let mut found = namesakes.into_iter().filter(|name| name.belongs_to(qualifier));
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
            (_, Some(expr)) if expr.depth() > limits::CHAIN => {
                Err(limits::too_deep("operators in one chain", limits::CHAIN))
            }
            (_, alias) => alias.map(|expr| self.copy(expr)).transpose(),
        }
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
    let known = columns.chain(env.aliases.0.keys().cloned());
    Refusal::wrong("unknown_column", format!("there is no column `{written}`"))
        .suggesting(&written, known.filter(|name| !name.ends_with(UNKNOWN_COLUMNS)))
        .at(position(path[0].span))
}
