//! From a URL to a database that is up to date.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
use sqlx::{AnyPool, ConnectOptions, Connection as _, Executor};

use super::{Connection, Engine, Error, Result, Store};

/// How long a statement waits for its turn among those that cannot run side by side.
const TURN_PATIENCE: Duration = Duration::from_secs(30);
/// Shorter, since this is also how long it takes to find that the server is gone.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(5);
/// Of readers, and of PostgreSQL's writers.
const CONNECTIONS: u32 = 8;
/// The driver would pass over any other, a misspelt `sslmode` too.
const POSTGRES_PARAMETERS: [&str; 12] = [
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

/// None of these repeats a PostgreSQL URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("a database's URL is sqlite://PATH or postgres://USER:PASSWORD@HOST:PORT/NAME")]
    UnknownKind,
    #[error("the database's URL has the parameter `{0}`, which is none of {known}", known = POSTGRES_PARAMETERS.join(", "))]
    UnknownParameter(String),
    #[error("a newer version of dagcast wrote this database (its schema is number {0}); it has been left untouched")]
    Newer(i64),
    #[error("cannot open {database}: {cause}")]
    Unusable { database: String, cause: Error },
}

impl Store {
    /// Creates the tables if there are none, and brings older ones up to date.
    pub async fn open(url: &str) -> std::result::Result<Self, OpenError> {
        sqlx::any::install_default_drivers();
        let (database, opened) = match url.split_once(':') {
            Some(("sqlite", file)) => (format!("the database {url}"), Self::open_sqlite(file).await),
            Some(("postgres" | "postgresql", _)) => {
                ("the PostgreSQL database".to_owned(), Self::open_postgres(&as_libpq_reads(url)?).await)
            }
            _ => return Err(OpenError::UnknownKind),
        };
        opened.map_err(|cause| match &cause {
            Error::Migrate(error) if let MigrateError::VersionMissing(version) = **error => OpenError::Newer(version),
            _ => OpenError::Unusable { database, cause },
        })
    }

    async fn open_sqlite(file: &str) -> Result<Self> {
        let engine = Engine::Sqlite;
        let (path, parameters) = file.split_once('?').unwrap_or((file, ""));
        // Escaped, so that no part of the path is read as a host, or tidied away.
        let path = path.trim_start_matches("//").replace('/', "%2F").replace('#', "%23");
        let options: AnyConnectOptions = format!("sqlite:{path}?mode=rwc&{parameters}").parse()?;
        connect(engine, &options, TURN_PATIENCE).await?.close().await?;

        // An in-memory database lasts only while its connection is open.
        let lasting = AnyPoolOptions::new().idle_timeout(None).max_lifetime(None).test_before_acquire(false);
        let lasting = lasting.acquire_timeout(TURN_PATIENCE);
        // One connection makes the writers queue fairly, where several would poll the lock.
        let writer = pool(engine, &options, lasting.clone().max_connections(1));
        engine.migrator().run(&writer).await?;
        // Only a write-ahead log lets readers work beside the writer.
        let journal: String = sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(&writer).await?;
        let reader = if journal == "wal" {
            pool(engine, &options, lasting.max_connections(CONNECTIONS))
        } else {
            writer.clone()
        };
        Ok(Self { engine, reader, teacher: writer.clone(), writer })
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        let (engine, options) = (Engine::Postgres, url.parse()?);
        let mut first = connect(engine, &options, POSTGRES_PATIENCE * 4).await?;
        let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            return Err(Error::Configuration(format!("its encoding is {encoding}, and names need UTF8").into()));
        }
        engine.migrator().run(&mut first).await?;
        first.close().await?;
        let sizes = AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(POSTGRES_PATIENCE);
        let in_turn = AnyPoolOptions::new().max_connections(2).acquire_timeout(TURN_PATIENCE);
        let [reader, writer, teacher] = [sizes.clone(), sizes, in_turn].map(|sizes| pool(engine, &options, sizes));
        Ok(Self { engine, reader, writer, teacher })
    }
}

/// The driver is laxer than libpq in two ways, either of which could leave the server's certificate unchecked.
fn as_libpq_reads(url: &str) -> std::result::Result<String, OpenError> {
    // What cannot be parsed is reported when it is opened.
    let Ok(options) = url.parse::<AnyConnectOptions>() else { return Ok(url.to_owned()) };
    let mut url = options.database_url;
    let parameters: HashMap<String, String> = url.query_pairs().into_owned().collect();
    if let Some(unknown) = parameters.keys().filter(|name| !POSTGRES_PARAMETERS.contains(&name.as_str())).min() {
        // It may be the rest of a password that has an ampersand.
        let name = if parameters.contains_key("password") { "…" } else { unknown };
        return Err(OpenError::UnknownParameter(name.to_owned()));
    }
    if parameters.contains_key("sslrootcert") && parameters.get("sslmode").is_some_and(|mode| mode == "require") {
        url.query_pairs_mut().append_pair("sslmode", "verify-ca");
    }
    Ok(url.into())
}

/// A pool would try again until its time is up, and then hide the cause.
async fn connect(engine: Engine, options: &AnyConnectOptions, patience: Duration) -> Result<Connection> {
    let connected = tokio::time::timeout(patience, options.connect()).await;
    let mut connection = connected.map_err(|_| Error::Io(std::io::ErrorKind::TimedOut.into()))??;
    connection.execute(engine.greeting()).await?;
    Ok(connection)
}

fn pool(engine: Engine, options: &AnyConnectOptions, sizes: AnyPoolOptions) -> AnyPool {
    sizes
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(engine.greeting()).await.map(drop) })
        })
        .connect_lazy_with(options.clone().disable_statement_logging())
}
