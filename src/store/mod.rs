//! Everything that outlives the process, behind one interface. The store keeps documents and never reads them.
//!
//! Each method is one transaction. The SQL is common to SQLite and PostgreSQL; only this file knows which it talks to.

mod clusters;
mod idempotency;
mod runs;
mod tables;
mod workflows;

use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::migrate::MigrateError;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Pool};

pub use clusters::{ClusterRow, NewObservation, ObservationRow};
pub use idempotency::{Idempotency, Scope};
pub use runs::{RunFilter, RunRow, RunState, RunTaskRow, RunUpdate};
pub use tables::{Replacing, TableDocuments, TableEntryRow, TableWrite};
pub use workflows::{Lease, Outcome, WorkflowFilter, WorkflowRow};

type Database = sqlx::Sqlite;
type Connection = <Database as sqlx::Database>::Connection;
pub type Error = sqlx::Error;
type Result<T> = std::result::Result<T, Error>;

/// How long a statement waits for its turn.
const PATIENCE: Duration = Duration::from_secs(30);
const READERS: u32 = 8;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("this version of dagcast stores its data in SQLite only; give a URL such as sqlite://dagcast.db")]
    NotSqlite,
    #[error("a newer version of dagcast wrote this database (its schema is number {0}); it has been left untouched")]
    Newer(i64),
    #[error("cannot open the database {url}: {cause}")]
    Unusable { url: String, cause: sqlx::Error },
}

pub struct Store {
    reader: Pool<Database>,
    /// SQLite has one writer at a time. One connection makes them queue fairly, where several would poll the lock.
    writer: Pool<Database>,
}

/// A stretch of a list: at most `limit` entries, from the one that follows the key `after`.
pub struct Window {
    pub after: Option<String>,
    pub limit: u32,
}

impl Window {
    fn rising_from(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }

    /// For lists of ids, which all sort before `g`.
    fn falling_from(&self) -> &str {
        self.after.as_deref().unwrap_or("g")
    }

    /// One more than the limit, which tells whether the list goes on.
    fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }
}

impl Store {
    /// Creates the database if there is none, and brings an older one up to date.
    pub async fn open(url: &str) -> std::result::Result<Self, OpenError> {
        // Another database's URL may hold a password, so it is not repeated.
        if !url.starts_with("sqlite:") {
            return Err(OpenError::NotSqlite);
        }
        Self::open_sqlite(url).await.map_err(|cause| match &cause {
            Error::Migrate(error) if let MigrateError::VersionMissing(version) = **error => OpenError::Newer(version),
            _ => OpenError::Unusable { url: url.to_owned(), cause },
        })
    }

    async fn open_sqlite(url: &str) -> Result<Self> {
        let options = SqliteConnectOptions::from_str(url)?
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Full)
            // Or the log would keep the size of the largest workflow for good.
            .pragma("journal_size_limit", (64 << 20).to_string())
            .busy_timeout(PATIENCE)
            .disable_statement_logging();
        let pool = |connections| {
            // An in-memory database lasts only while a connection is open.
            let lasting = SqlitePoolOptions::new().idle_timeout(None).max_lifetime(None).test_before_acquire(false);
            lasting.max_connections(connections).acquire_timeout(PATIENCE).connect_with(options.clone())
        };
        let writer = pool(1).await?;
        sqlx::migrate!().run(&writer).await?;
        // Only a write-ahead log lets readers work beside the writer.
        let journal: String = sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(&writer).await?;
        let reader = if journal == "wal" { pool(READERS).await? } else { writer.clone() };
        Ok(Self { reader, writer })
    }

    pub async fn ping(&self) -> Result<()> {
        sqlx::query("SELECT 1 FROM clusters LIMIT 1").execute(&self.reader).await.map(drop)
    }

    /// The last connection to close folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.reader.close().await;
        self.writer.close().await;
    }
}

/// A moment, as the database holds it.
#[derive(Clone, Copy, Debug, sqlx::Type)]
#[sqlx(transparent)]
pub struct Millis(i64);

impl Millis {
    pub fn now() -> Self {
        Utc::now().into()
    }

    fn after(self, wait: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(wait.as_millis() as u64))
    }
}

impl From<DateTime<Utc>> for Millis {
    fn from(moment: DateTime<Utc>) -> Self {
        Self(moment.timestamp_millis())
    }
}

impl From<Millis> for DateTime<Utc> {
    fn from(moment: Millis) -> Self {
        Self::from_timestamp_millis(moment.0).unwrap_or_default()
    }
}

/// Unique, and greater than every earlier one.
fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}
