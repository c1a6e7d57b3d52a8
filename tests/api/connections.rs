//! Clients that are slow, or too many.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Server, answer_on, eventually};

const IMPATIENT: (&str, &str) = ("DAGCAST_CLIENT_TIMEOUT_SECONDS", "0.5");

fn connect(server: &Server, text: &str) -> TcpStream {
    let mut connection = TcpStream::connect(&server.address).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection.write_all(text.as_bytes()).unwrap();
    connection
}

#[test]
fn a_connection_that_says_nothing_or_half_a_head_is_closed() {
    let server = Server::start_with(&[IMPATIENT]);
    for connection in ["", "GET /healthz HTTP/1.1\r\nHo"].map(|text| connect(&server, text)) {
        assert_eq!(answer_on(connection), "");
    }
}

#[test]
fn a_body_that_stops_or_trickles_gets_408() {
    let server = Server::start_with(&[IMPATIENT]);
    let form = "POST /v1/imports HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b";
    for head in ["PUT /v1/tables/t HTTP/1.1", "PUT /v1/tables/t/data HTTP/1.1", form] {
        let head = format!("{head}\r\nHost: localhost\r\nContent-Length: 100000\r\n\r\n");
        let (mut stopped, mut trickling) = (connect(&server, &head), connect(&server, &head));
        let mut sender = trickling.try_clone().unwrap();
        thread::spawn(move || {
            while sender.write_all(b" ").is_ok() {
                thread::sleep(Duration::from_millis(20));
            }
        });
        for connection in [&mut stopped, &mut trickling] {
            let mut status = [0; 12];
            connection.read_exact(&mut status).unwrap();
            assert_eq!(&status, b"HTTP/1.1 408", "{head}");
        }
    }
}

#[test]
fn a_body_that_keeps_coming_may_take_longer_than_the_timeout() {
    let server = Server::start_with(&[("DAGCAST_CLIENT_TIMEOUT_SECONDS", "2")]);
    let piece = "1\n".repeat(20_000);
    let mut upload = server.begin("PUT", "/v1/tables/t/data", 25 * piece.len());
    for _ in 0..25 {
        upload.write_all(piece.as_bytes()).unwrap();
        thread::sleep(Duration::from_millis(100));
    }
    assert!(answer_on(upload).starts_with("HTTP/1.1 200"));
}

#[test]
fn answers_that_nobody_reads_take_only_so_much_memory() {
    let server = Server::start_with(&[("DAGCAST_MAX_JSON_BYTES", "64m")]);
    let large = server.submit(&json!({"tasks": [{"id": "a"}], "parameters": {"padding": "x".repeat(60 << 20)}}));
    let ask = || {
        let mut connection = connect(&server, &format!("GET {large}/request HTTP/1.1\r\nHost: localhost\r\n\r\n"));
        let mut status = [0; 12];
        connection.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), connection)
    };
    let deaf = [(); 5].map(|()| ask());
    assert_eq!(deaf.each_ref().map(|(status, _)| status), ["200", "200", "200", "200", "429"]);
    server.post("/v1/workflows", &json!({"tasks": [{"id": "a"}]})).ok();
    drop(deaf);
    eventually("there is room again", || (ask().0 == "200").then_some(()));
}

#[test]
fn a_connection_beyond_the_limit_gets_429_until_a_client_that_reads_nothing_is_dropped() {
    let mut server = Server::start();
    let large = server.submit(&json!({"tasks": [{"id": "a"}], "parameters": {"padding": "x".repeat(32 << 20)}}));
    server.reaches(&large, "planned");
    server.kill();
    let server =
        Server::on(&server.database, &[("DAGCAST_CLIENT_TIMEOUT_SECONDS", "3"), ("DAGCAST_MAX_CONNECTIONS", "1")]);
    let _deaf = connect(&server, &format!("GET {large}/request HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    server.get("/healthz").problem(429, "busy");
    eventually("its place is free", || server.try_send("GET", "/healthz", &[], "").ok().filter(|it| it.status == 200));
}
