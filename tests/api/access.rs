//! Who may call `/v1`.

use crate::harness::{Server, dagcast};

#[test]
fn with_a_token_v1_needs_it_and_nothing_else_does() {
    let server = Server::start_with(&[("DAGCAST_TOKEN", "open-sesame")]);
    let with = |authorization| server.send("GET", "/v1/tables", &[("authorization", authorization)], "");
    for wrong in ["", "Bearer", "Bearer open", "Bearer open-sesame!", "Basic open-sesame", "open-sesame"] {
        with(wrong).problem(401, "unauthorized");
    }
    with("Bearer open-sesame").ok();
    with("bearer  open-sesame").ok();
    let anonymous = server.get("/v1/no-such-route");
    anonymous.problem(401, "unauthorized");
    assert_eq!(anonymous.header("www-authenticate"), "Bearer");
    for open in ["/healthz", "/readyz", "/openapi.yaml", "/docs/"] {
        assert_eq!(server.get(open).status, 200, "{open}");
    }
    assert!(!format!("{:?}", server.log()).contains("sesame"));
}

#[test]
fn without_a_token_a_web_page_from_elsewhere_is_refused() {
    let server =
        Server::start_with(&[("DAGCAST_ALLOWED_HOSTS", "dagcast.test, proxy.test:8443"), ("DAGCAST_TOKEN", "")]);
    let with = |header, value: &str| server.send("GET", "/v1/tables", &[(header, value)], "");
    for host in ["localhost", "LOCALHOST:1", "127.0.0.2:80", "[::1]:8080", "dagcast.test:80", "proxy.test:8443"] {
        with("host", host).ok();
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "proxy.test:80"] {
        with("host", host).problem(403, "foreign_host");
    }
    for origin in [&format!("http://{}", server.address), "https://dagcast.test"] {
        with("origin", origin).ok();
    }
    for origin in ["https://other.test", "null", "http://127.0.0.1:1"] {
        with("origin", origin).problem(403, "foreign_origin");
    }
    assert_eq!(server.send("GET", "/healthz", &[("host", "other.test")], "").status, 200);
}

#[test]
fn without_a_token_the_server_does_not_start_beyond_loopback() {
    // The database is one that is refused too, so that no server is left running if this check breaks.
    let output = dagcast().args(["serve", "--listen", "0.0.0.0:0", "--database", "none"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("--allow-anonymous"), "{output:?}");
}
