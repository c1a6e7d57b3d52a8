//! Reads a PostgreSQL URL as libpq does. The driver is laxer, in ways that leave the server's certificate unchecked.

use std::collections::HashMap;
use std::env;

use sqlx::any::AnyConnectOptions;

use super::open::OpenError;

/// The driver would ignore any other, a misspelt `sslmode` too.
pub const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "application_name",
];

pub struct PostgresUrl {
    /// What to give the driver.
    pub url: String,
    /// The only root certificate to trust, if one is given.
    pub root: Option<String>,
}

impl PostgresUrl {
    pub fn parse(url: &str) -> Result<Self, OpenError> {
        // What cannot be parsed is reported when it is opened.
        let Ok(options) = url.parse::<AnyConnectOptions>() else { return Ok(Self { url: url.to_owned(), root: None }) };
        let mut url = options.database_url;
        let parameters: HashMap<String, String> = url.query_pairs().into_owned().collect();
        if let Some(unknown) = parameters.keys().filter(|name| !PARAMETERS.contains(&name.as_str())).min() {
            // It may be the rest of a password that has an ampersand.
            let name = if parameters.contains_key("password") { "…" } else { unknown };
            return Err(OpenError::UnknownParameter(name.to_owned()));
        }
        let setting = |name: &str, variable| parameters.get(name).cloned().or_else(|| env::var(variable).ok());
        let root = setting("sslrootcert", "PGSSLROOTCERT").filter(|root| !root.is_empty()).or_else(default_root);
        let mode = setting("sslmode", "PGSSLMODE").unwrap_or_default().to_ascii_lowercase();
        match (mode.as_str(), &root) {
            ("verify-ca", None) => return Err(OpenError::NoRootCertificate),
            ("require" | "verify-ca" | "verify-full", Some(root)) => {
                let mode = if mode == "require" { "verify-ca" } else { &mode };
                url.query_pairs_mut().append_pair("sslmode", mode).append_pair("sslrootcert", root);
            }
            _ => return Ok(Self { url: url.into(), root: None }),
        }
        Ok(Self { url: url.into(), root })
    }
}

fn default_root() -> Option<String> {
    let path = env::home_dir()?.join(".postgresql/root.crt");
    path.exists().then(|| path.to_string_lossy().into_owned())
}
