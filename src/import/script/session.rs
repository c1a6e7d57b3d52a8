//! What `USE`, `SET`, `DECLARE` and `CREATE FUNCTION` leave behind for the statements that follow.

use std::collections::{BTreeMap, BTreeSet};

use super::names::name_at;
use super::tokens::{Token, replaced, statements, tokens};
use crate::cluster::{Cluster, SparkConf, SparkSettings};
use crate::frontend::Parameters;
use crate::stats::TableName;
use crate::types::refusal::Refusal;

pub const STATEMENTS: &[&str] = &["declare", "reset", "set", "use"];

/// Variables can double a text with each `SET`.
const MAX_SUBSTITUTED_BYTES: usize = 64 << 20;
/// A SQL variable with a longer expression is taken as unknown.
const MAX_VARIABLE_BYTES: usize = 1024;
/// In one statement. With the limit above, this bounds what a statement grows to.
const MAX_VARIABLE_USES: usize = 64;

#[derive(Default)]
pub struct Session {
    pub database: Option<String>,
    /// Only the settings that can change an estimate, and so no secret.
    pub conf: SparkConf,
    /// Temporary views, which are in no database.
    pub temporary: BTreeSet<TableName>,
    /// The tables that each SQL function reads, by the last part of its name.
    pub functions: BTreeMap<String, Vec<TableName>>,
    /// Values for `${name}`.
    substitutions: BTreeMap<String, String>,
    /// The expression of each SQL variable whose value is known, by its name in lower case.
    variables: BTreeMap<String, String>,
    substituted_bytes: usize,
}

/// The settings that some SQL leaves in force. Statements that cannot be read, as with Jinja in them, set nothing.
pub fn settings_of<'a>(scripts: impl IntoIterator<Item = &'a str>) -> SparkConf {
    let mut session = Session::default();
    for (_, sql) in scripts.into_iter().flat_map(statements).flatten() {
        let start: Vec<Token> = tokens(sql).flatten().take(1).filter(|it| it.is_any(&["set", "reset"])).collect();
        _ = session.apply(sql, &start);
    }
    session.conf
}

impl Session {
    pub fn new(parameters: &Parameters) -> Self {
        let substitutions = parameters.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        Self { substitutions, ..Self::default() }
    }

    /// Replaces each `${name}` that has a value, as Spark does: as text, inside quotes too.
    pub fn substituted(&mut self, sql: &str) -> Result<String, Refusal> {
        let mut pieces = sql.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.substitutions.get(bare(name))?, rest))) {
                Some((value, rest)) => {
                    self.substituted_bytes += value.len();
                    result.extend([value, rest]);
                }
                None => result.extend(["${", piece]),
            }
            if self.substituted_bytes > MAX_SUBSTITUTED_BYTES {
                return Err(Refusal::too_large("sql_too_long", "the script's variables expand to too much"));
            }
        }
        Ok(result)
    }

    /// `sql` with the value of each SQL variable in its place. `None` if it names none.
    pub fn with_variables(&self, sql: &str) -> Option<String> {
        let tokens: Vec<Token> = (!self.variables.is_empty()).then(|| tokens(sql).flatten().collect())?;
        let runs = tokens.iter().enumerate().filter_map(|(at, token)| {
            let is_other_name = at > 0 && tokens[at - 1].is_any(&[".", "as", ":"])
                || tokens.get(at + 1).is_some_and(|next| next.is_any(&[".", "("]));
            let value = self.variables.get(&token.name().filter(|_| !is_other_name)?.to_lowercase())?;
            Some((*token, *token, format!("({value})")))
        });
        Some(replaced(sql, runs.take(MAX_VARIABLE_USES))).filter(|filled| filled != sql)
    }

    /// The value of strings, `:parameters` and variables that are joined by `||` or `concat`.
    pub fn constant_text(&self, expression: &[Token]) -> Option<String> {
        let is_operand = |token: &Token| !token.is_any(&["(", ")", ",", ":", "||", "concat"]);
        let operands = expression.iter().enumerate().filter(|(_, token)| is_operand(token));
        let texts = operands.map(|(at, token)| match token.string() {
            Some(text) => Some(text.to_owned()),
            None if at > 0 && expression[at - 1].is(":") => self.substitutions.get(token.name()?).cloned(),
            None => {
                let value = tokens(self.variables.get(&token.name()?.to_lowercase())?).flatten();
                value.filter(is_operand).map(|token| token.string()).collect()
            }
        });
        texts.collect()
    }

    /// Runs `DECLARE` or `SET VAR`. Returns the query that gives the value, if one does: the value is then unknown.
    fn assign<'a>(&mut self, sql: &'a str, rest: &[Token]) -> Option<&'a str> {
        let rest = &rest[rest.iter().take_while(|it| it.is_any(&["or", "replace", "var", "variable"])).count()..];
        let sign = rest.iter().position(|token| token.is_any(&["=", "default"]));
        let (targets, value) = rest.split_at(sign.unwrap_or(rest.len()));
        let expression = value.get(1).map_or("NULL", |first| &sql[first.start..]);
        let filled = self.with_variables(expression).unwrap_or_else(|| expression.to_owned());
        for name in targets.iter().filter_map(Token::name) {
            self.variables.remove(&name.to_lowercase());
        }
        if value.iter().any(|token| token.is("from")) && value.iter().any(|token| token.is("select")) {
            return Some(expression);
        }
        let is_single = !value.iter().skip(1).any(|token| token.is("="));
        if is_single && filled.len() <= MAX_VARIABLE_BYTES {
            self.variables.insert(name_at(targets, 0)?.table.table().to_owned(), filled);
        }
        None
    }

    /// Takes the default of `CREATE WIDGET TEXT name DEFAULT 'value'` for `${name}`, unless that has a value.
    pub fn add_widget(&mut self, tokens: &[Token]) {
        if let [_, _, _, name, _, value, ..] = tokens
            && let Some((name, value)) = name.name().zip(value.string())
        {
            self.substitutions.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    /// Runs one of the [`STATEMENTS`]. Returns the subquery that it runs, if it has one.
    pub fn apply<'a>(&mut self, sql: &'a str, tokens: &[Token]) -> Result<Option<&'a str>, Refusal> {
        let [first, rest @ ..] = tokens else { return Ok(None) };
        let argument = sql[first.end()..].trim();
        let sets_variable = matches!(rest, [kind, name, ..] if kind.is_any(&["var", "variable"]) && !name.is("="));
        if first.is("declare") || first.is("set") && sets_variable {
            return Ok(self.assign(sql, rest));
        } else if first.is("use") {
            match rest {
                [kind, _, ..] if kind.is_any(&["role", "warehouse"]) => {}
                [kind, name, ..] if kind.is("catalog") => self.enter_catalog(name),
                [kind, _, ..] if kind.is_any(&["database", "namespace", "schema"]) => self.enter(&rest[1..]),
                _ => self.enter(rest),
            }
        } else if let [kind, name] = rest
            && kind.is("catalog")
        {
            self.enter_catalog(name);
        } else if first.is("reset") {
            self.conf.retain(|key, _| !argument.is_empty() && key != argument);
        } else if let Some((key, value)) = argument.split_once('=') {
            let (key, value) = (key.trim().trim_matches('`'), value.trim());
            self.substitutions.insert(bare(key).to_owned(), value.to_owned());
            if SparkSettings::KEYS.contains(&key) && key.starts_with("spark.sql.") {
                let setting = SparkConf::from([(key.to_owned(), value.trim_matches(['\'', '"', '`']).to_owned())]);
                // A value with a variable that was not given leaves the setting as it was.
                if !value.contains("${") {
                    Cluster::default().with_conf(&setting).map_err(|no| Refusal::wrong(no.code, no.message))?;
                    self.conf.extend(setting);
                }
            }
        }
        Ok(None)
    }

    /// A database that is named alone is in the current catalog.
    fn enter(&mut self, name: &[Token]) {
        let Some(name) = name_at(name, 0).map(|name| name.table) else { return };
        let catalog = self.database.as_deref().and_then(|it| it.split_once('.')).filter(|_| name.is_bare());
        self.database = Some(catalog.map_or(name.to_string(), |(catalog, _)| format!("{catalog}.{name}")));
    }

    fn enter_catalog(&mut self, name: &Token) {
        let catalog = name.name().or(name.string());
        let database = catalog.and_then(|catalog| TableName::parse(&format!("{catalog}.default")).ok());
        self.database = database.map(|it| it.to_string()).or(self.database.take());
    }
}

/// A variable's name without a namespace such as `hivevar:`.
fn bare(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name).trim()
}
