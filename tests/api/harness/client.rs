//! Asking a server, and judging its answers.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::eventually;

#[derive(Clone)]
pub struct Client {
    /// Such as `127.0.0.1:40123`.
    pub address: String,
    agent: ureq::Agent,
}

impl Client {
    pub fn of(address: String) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        Self { address, agent: config.build().into() }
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

    /// Stores a workflow, and returns its path.
    #[track_caller]
    pub fn submit(&self, workflow: &Value) -> String {
        let reply = self.post("/v1/workflows", workflow);
        assert_eq!(reply.header("location"), format!("/v1/workflows/{}", reply.ok()["id"].as_str().expect("an id")));
        reply.header("location").to_owned()
    }

    /// The workflow or run at a path, once it has this status.
    #[track_caller]
    pub fn reaches(&self, path: &str, status: &str) -> Value {
        eventually(&format!("{path} is {status}"), || Some(self.get(path).ok()).filter(|it| it["status"] == status))
    }

    /// The items of all pages.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = self.get(&format!("{path}?cursor={from}")).ok();
            items.extend_from_slice(page["items"].as_array().expect("a page"));
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        items
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        self.try_send(method, path, headers, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// For a server that may be gone.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Reply, ureq::Error> {
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (head, body) = self.agent.run(request.body(body.as_ref()).expect("a valid request"))?.into_parts();
        let text = body.into_with_config().limit(u64::MAX).read_to_string()?;
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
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

/// The whole answer to a request from [`Client::begin`], from its status line on.
pub fn answer_on(mut connection: TcpStream) -> String {
    let mut answer = String::new();
    connection.read_to_string(&mut answer).expect("an answer");
    answer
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
