//! A database for one test: in SQLite, or in the PostgreSQL that `TEST_POSTGRES_URL` names.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::{env, fs, thread};

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

use super::{output_of, project_file};

/// Deleted when dropped.
pub struct Database {
    pub url: String,
    home: Home,
}

enum Home {
    Sqlite(TempDir),
    Postgres { server: String, name: String },
}

impl Database {
    pub fn new() -> Arc<Self> {
        env::var("TEST_POSTGRES_URL").map_or_else(|_| Self::sqlite(), |server| Self::postgres(&server))
    }

    pub fn sqlite() -> Arc<Self> {
        let folder = TempDir::new().expect("a temporary folder");
        let url = format!("sqlite://{}", folder.path().join("dagcast.db").display());
        Arc::new(Self { url, home: Home::Sqlite(folder) })
    }

    /// `server` is the URL of its `postgres` database.
    pub fn postgres(server: &str) -> Arc<Self> {
        let name = format!("test_{}", uuid::Uuid::now_v7().simple());
        output_of(psql(server).args(["--command", &format!("CREATE DATABASE {name}")]));
        let url = format!("{server}{}dbname={name}", if server.contains('?') { '&' } else { '?' });
        Arc::new(Self { url, home: Home::Postgres { server: server.to_owned(), name } })
    }

    /// Of its backups.
    pub fn extension(&self) -> &'static str {
        match self.home {
            Home::Sqlite(_) => "sqlite",
            Home::Postgres { .. } => "sql",
        }
    }

    pub fn execute(&self, sql: &str) {
        match self.home {
            Home::Sqlite(_) => {
                let execute = async {
                    let mut connection = SqliteConnection::connect(&self.url).await?;
                    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
                    connection.close().await
                };
                tokio::runtime::Runtime::new().expect("a runtime").block_on(execute).expect(sql);
            }
            Home::Postgres { .. } => drop(output_of(psql(&self.url).args(["--command", sql]))),
        }
    }

    /// Runs a statement in PostgreSQL, in a transaction that lasts until the result is dropped.
    pub fn hold(&self, sql: &str) -> ChildStdin {
        #[expect(clippy::zombie_processes, reason = "it ends with its input")]
        let session = psql(&self.url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("psql");
        let (mut input, output) = session.stdin.zip(session.stdout).expect("pipes");
        writeln!(input, "BEGIN; {sql};\n\\echo held").expect("psql reads");
        assert!(BufReader::new(output).lines().any(|line| line.is_ok_and(|line| line == "held")), "{sql} failed");
        input
    }

    /// As docs/operations.md says, while servers use it.
    pub fn back_up(&self, file: &Path) {
        match self.home {
            Home::Sqlite(_) => self.execute(&format!("VACUUM INTO '{}'", file.display())),
            Home::Postgres { .. } => {
                let dump = output_of(Command::new("pg_dump").args(["--no-owner", &self.url]));
                // These lines hold a random key, and only recent versions of psql know them.
                let is_kept = |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
                fs::write(file, dump.split_inclusive('\n').filter(is_kept).collect::<String>()).expect("a backup");
            }
        }
    }

    /// Into a database that no server has used yet.
    pub fn restore(&self, file: &Path) {
        match &self.home {
            Home::Sqlite(folder) => drop(fs::copy(file, folder.path().join("dagcast.db")).expect("a backup")),
            Home::Postgres { .. } => {
                drop(output_of(psql(&self.url).args(["--single-transaction", "--file"]).arg(file)))
            }
        }
    }

    /// All that it holds.
    pub fn contents(&self) -> Vec<u8> {
        let folder = TempDir::new().expect("a temporary folder");
        self.back_up(&folder.path().join("backup"));
        fs::read(folder.path().join("backup")).expect("the backup")
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Home::Postgres { server, name } = &self.home {
            // Its server may be gone, and then so is the database.
            psql(server).args(["--command", &format!("DROP DATABASE {name} WITH (FORCE)")]).output().ok();
        }
    }
}

fn psql(url: &str) -> Command {
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--quiet", "--set", "ON_ERROR_STOP=1", url]);
    command
}

/// A PostgreSQL server for a test that would disturb the others. Stopped when dropped.
pub struct Postgres {
    pub url: String,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let mut server = Self { url: String::new(), folder: TempDir::new().expect("a temporary folder") };
        server.url = server.run("start");
        server
    }

    /// A command of tests/postgres.sh.
    pub fn run(&self, command: &str) -> String {
        output_of(&mut self.script(command)).trim().to_owned()
    }

    fn script(&self, command: &str) -> Command {
        let mut script = Command::new(project_file("tests/postgres.sh"));
        script.arg(self.folder.path()).arg(command);
        script
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let stopped = self.script("crash").status().is_ok_and(|status| status.success());
        assert!(stopped || thread::panicking(), "PostgreSQL is left running");
    }
}
