//! The `dagcast serve` process.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::thread;

use serde_json::Value;
use tempfile::TempDir;

use super::{Client, Database, dagcast, eventually, output_of};

/// Killed when dropped.
pub struct Server {
    pub database: Arc<Database>,
    client: Client,
    process: Child,
    folder: TempDir,
    command: Command,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With these environment variables.
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        Self::on(&Database::new(), settings)
    }

    pub fn on(database: &Arc<Database>, settings: &[(&str, &str)]) -> Self {
        Self::through(dagcast(), database, settings)
    }

    /// `command` must end by becoming the binary, with the arguments that it is given.
    pub fn through(mut command: Command, database: &Arc<Database>, settings: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(folder.path());
        command.env("DAGCAST_DATABASE_URL", &database.url).envs(settings.iter().copied());
        let (process, client) = spawn(&mut command, folder.path());
        Self { database: Arc::clone(database), client, process, folder, command }
    }

    /// Kills the process as a crash would, and starts another on the same database.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.client) = spawn(&mut self.command, self.folder.path());
    }

    pub fn kill(&mut self) {
        // It may have ended by itself.
        self.process.kill().ok();
        self.process.wait().ok();
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        output_of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server exits", || self.process.try_wait().expect("the server's status"))
    }

    /// Since it last started.
    pub fn log(&self) -> Vec<Value> {
        log_lines(self.folder.path())
    }

    #[track_caller]
    pub fn logs(&self, is_awaited: impl Fn(&Value) -> bool) {
        eventually("the log tells of it", || self.log().iter().any(&is_awaited).then_some(()));
    }

    /// Waits until it plans the workflow at this path.
    #[track_caller]
    pub fn starts_attempt(&self, workflow: &str, attempt: u32) {
        let id = workflow.trim_start_matches("/v1/workflows/");
        self.logs(|line| line["span"]["id"] == id && line["span"]["attempt"] == attempt);
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            self.log().iter().filter(|line| line["level"] != "INFO").for_each(|line| eprintln!("server: {line}"));
        }
    }
}

fn spawn(command: &mut Command, folder: &Path) -> (Child, Client) {
    let log = File::create(folder.join("log")).expect("a log file");
    let mut process = command.stderr(log).spawn().expect("the binary starts");
    let address = eventually("the server listens", || {
        let ended = process.try_wait().expect("the server's status");
        let lines = log_lines(folder);
        assert_eq!(ended, None, "the server ended: {lines:?}");
        lines.iter().find_map(|line| line["address"].as_str().map(str::to_owned))
    });
    (process, Client::of(address))
}

/// A line that is not JSON is given as a string.
fn log_lines(folder: &Path) -> Vec<Value> {
    let log = fs::read_to_string(folder.join("log")).expect("the log");
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| line.into())).collect()
}
