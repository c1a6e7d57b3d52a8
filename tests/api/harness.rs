//! A real server on a port and a database of its own, and a client for it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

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

/// Killed when dropped.
pub struct Server {
    /// Such as `127.0.0.1:40123`.
    pub address: String,
    process: Child,
    folder: TempDir,
    settings: Vec<(String, String)>,
    agent: ureq::Agent,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With these environment variables.
    pub fn start_with(settings: &[(&str, &str)]) -> Self {
        let settings: Vec<_> = settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let folder = TempDir::new().expect("a temporary folder");
        let (process, address) = spawn(folder.path(), &settings);
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        Self { address, process, folder, settings, agent: config.build().into() }
    }

    /// Kills the process as a crash would, and starts another on the same database.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.address) = spawn(self.folder.path(), &self.settings);
    }

    pub fn kill(&mut self) {
        // It may have ended by itself.
        self.process.kill().ok();
        self.process.wait().ok();
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        let sent = Command::new("sh").args(["-c", &format!("kill -TERM {}", self.process.id())]).status();
        assert!(sent.expect("a shell").success());
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server exits", || self.process.try_wait().expect("the server's status"))
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("dagcast.db")
    }

    pub fn log(&self) -> Vec<Value> {
        log_lines(self.folder.path())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], "")
    }

    pub fn put(&self, path: &str, body: &Value) -> Reply {
        self.send("PUT", path, &[], body.to_string())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], body.to_string())
    }

    pub fn patch(&self, path: &str, body: &Value) -> Reply {
        self.send("PATCH", path, &[], body.to_string())
    }

    /// Builds a table's statistics from a file, and returns them.
    #[track_caller]
    pub fn upload(&self, table: &str, file: impl AsRef<[u8]>) -> Value {
        self.send("PUT", &format!("/v1/tables/{table}/data"), &[], file).ok()
    }

    /// The answer to a dry run of a workflow that must be accepted.
    #[track_caller]
    pub fn plan(&self, workflow: &Value) -> Value {
        self.post("/v1/workflows?dry_run=true", workflow).ok()
    }

    /// The answer to a SQL estimate that must be accepted.
    #[track_caller]
    pub fn estimate(&self, request: &Value) -> Value {
        self.post("/v1/estimates/sql", request).ok()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = self.agent.run(request.body(body.as_ref()).expect("a valid request"));
        let (head, body) = response.unwrap_or_else(|error| panic!("{method} {path}: {error}")).into_parts();
        let text = body.into_with_config().limit(u64::MAX).read_to_string().expect("a text for an answer");
        Reply { status: head.status.as_u16(), headers: head.headers, text }
    }

    /// A request that the server has begun to handle, and whose body of `length` bytes the caller is to write.
    pub fn begin(&self, method: &str, path: &str, length: usize) -> TcpStream {
        let mut connection = TcpStream::connect(&self.address).expect("a connection");
        let headers =
            format!("Host: localhost\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Length: {length}");
        write!(connection, "{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n").expect("a request");
        let mut go_on = [0; 25];
        connection.read_exact(&mut go_on).expect("an interim answer");
        assert_eq!(String::from_utf8_lossy(&go_on), "HTTP/1.1 100 Continue\r\n\r\n");
        connection
    }
}

/// The whole answer to a request from [`Server::begin`], from its status line on.
pub fn answer_on(mut connection: TcpStream) -> String {
    let mut answer = String::new();
    connection.read_to_string(&mut answer).expect("an answer");
    answer
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            self.log().iter().filter(|line| line["level"] != "INFO").for_each(|line| eprintln!("server: {line}"));
        }
    }
}

fn spawn(folder: &Path, settings: &[(String, String)]) -> (Child, String) {
    let log = File::create(folder.join("log")).expect("a log file");
    let mut command = dagcast();
    command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(folder).envs(settings.iter().cloned()).stderr(log);
    let mut process = command.spawn().expect("the binary starts");
    let address = eventually("the server listens", || {
        let lines = log_lines(folder);
        assert_eq!(process.try_wait().expect("the server's status"), None, "the server ended: {lines:?}");
        lines.iter().find_map(|line| line["address"].as_str().map(str::to_owned))
    });
    (process, address)
}

/// A line that is not JSON is given as a string.
fn log_lines(folder: &Path) -> Vec<Value> {
    let log = fs::read_to_string(folder.join("log")).expect("the log");
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| line.into())).collect()
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The body of a success; null if it has none.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text);
        if self.text.is_empty() { Value::Null } else { serde_json::from_str(&self.text).expect("JSON") }
    }

    /// The body of an RFC 9457 problem with this status and code: `detail`, `pointer`, `line`, `column`, `tasks` and
    /// `suggestion`.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{}", self.text);
        let problem: Value = serde_json::from_str(&self.text).expect("JSON");
        assert_eq!((&problem["status"], &problem["code"]), (&status.into(), &code.into()), "{problem}");
        assert!(problem["detail"].as_str().is_some_and(|detail| !detail.is_empty()), "{problem}");
        problem
    }
}
