//! A real server on a port and a database of its own, and a client for it.

mod client;
mod database;
mod server;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

pub use client::{Client, Reply, answer_on};
pub use database::{Database, Postgres};
pub use server::Server;

/// The binary, deaf to the settings of whoever runs the tests.
pub fn dagcast() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dagcast"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("DAGCAST_")) {
        command.env_remove(name);
    }
    command
}

/// A file of the repository, such as `examples/fig1.json`.
pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Polls until `probe` has a result. The patience is for loaded machines; no test waits it out.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(result) = probe() {
            return result;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("text")
}
