//! What `USE` and `SET` leave behind for the statements that follow.

use std::collections::{BTreeMap, BTreeSet};

use super::names::name_at;
use super::words::Word;
use crate::cluster::SparkSettings;
use crate::cluster::{Cluster, SparkConf};
use crate::frontend::Parameters;
use crate::refusal::Refusal;
use crate::stats::TableName;

pub const STATEMENTS: &[&str] = &["reset", "set", "use"];

/// Variables can double a text with each `SET`.
const MOST_SUBSTITUTED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Session {
    pub database: Option<String>,
    /// Only what can change an estimate, and so no secret.
    pub conf: SparkConf,
    /// Views that are in no database.
    pub temporary: BTreeSet<TableName>,
    variables: BTreeMap<String, String>,
    substituted_bytes: usize,
}

impl Session {
    pub fn new(parameters: &Parameters) -> Self {
        let variables = parameters.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        Self { variables, ..Self::default() }
    }

    /// Replaces each `${name}` that has a value, as Spark does: as text, inside quotes too.
    pub fn substituted(&mut self, sql: &str) -> Result<String, Refusal> {
        let mut pieces = sql.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.variables.get(bare(name))?, rest))) {
                Some((value, rest)) => {
                    self.substituted_bytes += value.len();
                    result.extend([value, rest]);
                }
                None => result.extend(["${", piece]),
            }
            if self.substituted_bytes > MOST_SUBSTITUTED_BYTES {
                return Err(Refusal::too_large("sql_too_long", "the script's variables expand to too much"));
            }
        }
        Ok(result)
    }

    /// Runs one of the [`STATEMENTS`].
    pub fn apply(&mut self, sql: &str, words: &[Word]) -> Result<(), Refusal> {
        let [first, rest @ ..] = words else { return Ok(()) };
        let argument = sql[first.end()..].trim();
        if first.is("use") {
            match rest {
                [kind, _, ..] if kind.is_any(&["role", "warehouse"]) => {}
                [kind, _, ..] if kind.is("catalog") => self.enter_catalog(&rest[1..]),
                [kind, _, ..] if kind.is_any(&["database", "namespace", "schema"]) => self.enter(&rest[1..]),
                _ => self.enter(rest),
            }
        } else if let [kind, name] = rest
            && first.is("set")
            && kind.is("catalog")
        {
            self.enter_catalog(&[*name]);
        } else if first.is("reset") {
            self.conf.retain(|key, _| !argument.is_empty() && key != argument);
        } else if let Some((key, value)) = argument.split_once('=') {
            let (key, value) = (key.trim().trim_matches('`'), value.trim());
            self.variables.insert(bare(key).to_owned(), value.to_owned());
            if SparkSettings::KEYS.contains(&key) && key.starts_with("spark.sql.") {
                let setting = SparkConf::from([(key.to_owned(), value.trim_matches(['\'', '"', '`']).to_owned())]);
                // A value that waits for a variable is left at what it was.
                if !value.contains("${") {
                    Cluster::default().with_conf(&setting).map_err(|no| Refusal::wrong(no.code, no.message))?;
                    self.conf.extend(setting);
                }
            }
        }
        Ok(())
    }

    /// A database that is named alone is in the current catalog.
    fn enter(&mut self, name: &[Word]) {
        let Some(name) = name_at(name, 0).map(|name| name.table) else { return };
        let catalog = self.database.as_deref().and_then(|it| it.split_once('.')).filter(|_| name.is_bare());
        self.database = Some(catalog.map_or(name.to_string(), |(catalog, _)| format!("{catalog}.{name}")));
    }

    fn enter_catalog(&mut self, name: &[Word]) {
        let catalog = name.first().map(|word| word.name().unwrap_or(word.text.trim_matches('\'')));
        let database = catalog.and_then(|catalog| TableName::parse(&format!("{catalog}.default")).ok());
        self.database = database.map(|it| it.to_string()).or(self.database.take());
    }
}

/// Without a namespace such as `hivevar:`.
fn bare(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name).trim()
}
