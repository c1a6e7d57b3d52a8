//! Opens the database that a URL names, and migrates it.

use std::time::{Duration, Instant};

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::MigrateError;
#[cfg(unix)]
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Connection as _, Executor};

use super::migrate::{MaskSecrets, migrate};
use super::postgres_url::{self, PostgresUrl};
use super::{Connection, Engine, Error, Result, Store};

/// How long a write waits for a connection of a pool whose writes are serialized.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// This wait is short, since it is also the time to detect that PostgreSQL is down.
const POSTGRES_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a server waits for another that is migrating the same SQLite file.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(600);
/// The size of the pool of readers, and of PostgreSQL's pool of writers.
const CONNECTIONS: u32 = 8;
/// None of these repeats a PostgreSQL URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("a database's URL is sqlite://PATH or postgres://USER:PASSWORD@HOST:PORT/NAME")]
    UnknownKind,
    #[error("the database's URL has the parameter `{0}`, which is none of {known}", known = postgres_url::PARAMETERS.join(", "))]
    UnknownParameter(String),
    #[error("sslmode=verify-ca needs the authority's certificate: give sslrootcert, or use verify-full")]
    NoRootCertificate,
    #[error("a newer version of dagcast wrote this database (its schema is number {0}); it has been left untouched")]
    Newer(i64),
    #[error("cannot open {database}: {cause}")]
    Unusable { database: String, cause: Error },
}

impl Store {
    /// The only root certificate that connections to this database may trust, if the URL gives one.
    pub fn root_certificate(url: &str) -> Option<String> {
        url.starts_with("postgres").then(|| PostgresUrl::parse(url).ok()?.root)?
    }

    /// Creates the tables if there are none, and brings older ones up to date.
    pub async fn open(url: &str, mask: MaskSecrets) -> std::result::Result<Self, OpenError> {
        sqlx::any::install_default_drivers();
        let (database, opened) = match url.split_once(':') {
            Some(("sqlite", file)) => (format!("the database {url}"), Self::open_sqlite(file, mask).await),
            Some(("postgres" | "postgresql", _)) => {
                ("the PostgreSQL database".to_owned(), Self::open_postgres(&PostgresUrl::parse(url)?.url, mask).await)
            }
            _ => return Err(OpenError::UnknownKind),
        };
        opened.map_err(|cause| match &cause {
            Error::Migrate(error) if let MigrateError::VersionMissing(version) = **error => OpenError::Newer(version),
            _ => OpenError::Unusable { database, cause },
        })
    }

    async fn open_sqlite(file: &str, mask: MaskSecrets) -> Result<Self> {
        let engine = Engine::Sqlite;
        let (path, parameters) = file.split_once('?').unwrap_or((file, ""));
        // Escaped, so that no part of the path is read as a host, or tidied away.
        let path = path.trim_start_matches("//").replace('/', "%2F").replace('#', "%23");
        let options: AnyConnectOptions = format!("sqlite:{path}?mode=rwc&{parameters}").parse()?;
        #[cfg(unix)]
        if !file.contains(":memory:") && !parameters.contains("mode=memory") {
            super::sqlite_file::create_private(SqliteConnectOptions::try_from(&options)?.get_filename());
        }
        retry_while_busy(async || connect(engine, &options, LOCK_TIMEOUT).await?.close().await).await?;

        // An in-memory database lasts only while its connection is open.
        let lasting = AnyPoolOptions::new().idle_timeout(None).max_lifetime(None).test_before_acquire(false);
        let lasting = lasting.acquire_timeout(LOCK_TIMEOUT);
        // One connection makes the writers queue fairly, where several would poll the lock.
        let writer = pool(engine, &options, lasting.clone().max_connections(1));
        #[cfg(unix)]
        {
            let sql = "SELECT file FROM pragma_database_list WHERE name = 'main' AND file <> ''";
            let path: Option<String> =
                retry_while_busy(async || sqlx::query_scalar(sql).fetch_optional(&writer).await).await?;
            path.inspect(|path| super::sqlite_file::make_private(path));
        }
        retry_while_busy(async || migrate(engine, &mut *writer.acquire().await?, mask).await).await?;
        // Only a write-ahead log lets readers work beside the writer.
        let set_journal = async || sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(&writer).await;
        let journal: String = retry_while_busy(set_journal).await?;
        let reader = if journal == "wal" {
            pool(engine, &options, lasting.max_connections(CONNECTIONS))
        } else {
            writer.clone()
        };
        Ok(Self { engine, reader, observation_writer: writer.clone(), writer })
    }

    async fn open_postgres(url: &str, mask: MaskSecrets) -> Result<Self> {
        let (engine, options) = (Engine::Postgres, url.parse()?);
        let mut first = connect(engine, &options, POSTGRES_TIMEOUT * 4).await?;
        let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
        if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
            return Err(Error::Configuration(format!("its encoding is {encoding}, and names need UTF8").into()));
        }
        migrate(engine, &mut first, mask).await?;
        first.close().await?;
        let sizes = AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(POSTGRES_TIMEOUT);
        let in_turn = AnyPoolOptions::new().max_connections(2).acquire_timeout(LOCK_TIMEOUT);
        let [reader, writer, observation_writer] =
            [sizes.clone(), sizes, in_turn].map(|sizes| pool(engine, &options, sizes));
        Ok(Self { engine, reader, writer, observation_writer })
    }
}

/// Runs a step that SQLite may refuse while another server has the file, until it does not.
///
/// `busy_timeout` is not enough: a change of journal mode ignores it, and a migration may outlast it.
async fn retry_while_busy<T>(mut step: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    const SQLITE_BUSY: i32 = 5;
    let is_busy = |error: &Error| {
        let cause = match error {
            Error::Migrate(error) if let MigrateError::Execute(cause) = &**error => cause,
            error => error,
        };
        let code = cause.as_database_error().and_then(|error| error.code()?.parse::<i32>().ok());
        code.is_some_and(|code| code & 0xff == SQLITE_BUSY)
    };
    let began = Instant::now();
    loop {
        match step().await {
            Err(error) if is_busy(&error) && began.elapsed() < MIGRATION_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(rand::random_range(5..50))).await;
            }
            result => return result,
        }
    }
}

/// Connects without a pool, which would retry until its timeout and then hide the cause.
async fn connect(engine: Engine, options: &AnyConnectOptions, timeout: Duration) -> Result<Connection> {
    let connected = tokio::time::timeout(timeout, options.connect()).await;
    let mut connection = connected.map_err(|_| Error::Io(std::io::ErrorKind::TimedOut.into()))??;
    connection.execute(engine.connection_setup()).await?;
    Ok(connection)
}

fn pool(engine: Engine, options: &AnyConnectOptions, sizes: AnyPoolOptions) -> AnyPool {
    sizes
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(engine.connection_setup()).await.map(drop) })
        })
        .connect_lazy_with(options.clone().disable_statement_logging())
}
