//! What holds on every route: how bodies are read, how errors look, paging, request ids and the log.

mod lost_updates;

use serde_json::{Value, json};

use crate::harness::Server;

#[test]
fn a_body_is_read_whatever_its_content_type_or_byte_order_mark() {
    let server = Server::start();
    let text = r#"{"rows": 1e9, "size_bytes": "10 GiB", "files": 2e3}"#;
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for (content_type, body) in [
        ("application/x-www-form-urlencoded", text.into()),
        ("text/plain", format!("\u{feff}{text}").into_bytes()),
        ("application/json", utf16(u16::to_le_bytes)),
        ("nonsense", utf16(u16::to_be_bytes)),
    ] {
        let table = server.send("PUT", "/v1/tables/t", &[("content-type", content_type)], body).ok();
        assert_eq!([&table["rows"], &table["size_bytes"], &table["files"]], [1_000_000_000_u64, 10 << 30, 2000]);
    }
}

#[test]
fn a_bad_body_is_refused_with_its_cause_and_place_and_stores_nothing() {
    let server = Server::start();
    let deep = format!(r#"{{"columns": [{{"name": "a", "min": {}{}}}]}}"#, "[".repeat(50_000), "]".repeat(50_000));
    let cases: [(&[u8], u16, &str, Value); 15] = [
        (b"", 400, "invalid_json", json!({})),
        ("{\n \"é\": NaN}".as_bytes(), 400, "invalid_json", json!({"line": 2, "column": 7})),
        (br#"{"rows": -1, "#, 400, "invalid_json", json!({})),
        (b"{} {}", 400, "invalid_json", json!({"column": 4})),
        (b"{\n\"format\": \"\xe9\"}", 400, "invalid_json", json!({"line": 2, "column": 12})),
        (b"[]", 422, "invalid_value", json!({})),
        (br#"{"rows": -1}"#, 422, "invalid_value", json!({"pointer": "/rows"})),
        (br#"{"rows": 1e999}"#, 422, "invalid_value", json!({"pointer": "/rows"})),
        (br#"{"files": 1.5}"#, 422, "invalid_value", json!({"pointer": "/files"})),
        (br#"{"rows": 1, "rows": 2}"#, 422, "duplicate_field", json!({"pointer": "/rows"})),
        (br#"{"size_byte": 1}"#, 422, "unknown_field", json!({"pointer": "/size_byte", "suggestion": "size_bytes"})),
        (br#"{"columns": [{"nmae": 1}]}"#, 422, "unknown_field", json!({"pointer": "/columns/0/nmae"})),
        (br#"{"columns": [{"type": "int"}]}"#, 422, "missing_field", json!({"pointer": "/columns/0/name"})),
        (
            br#"{"columns": [7]}"#,
            422,
            "invalid_value",
            json!({"detail": "invalid type: integer `7`, expected an object"}),
        ),
        (deep.as_bytes(), 422, "invalid_value", json!({})),
    ];
    for (body, status, code, expected) in cases {
        let problem = server.send("PUT", "/v1/tables/t", &[], body).problem(status, code);
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&problem[field], value, "{problem}");
        }
    }
    server.get("/v1/tables/t").problem(404, "unknown_table");
}

#[test]
fn a_problem_does_not_grow_with_what_it_quotes() {
    let reply = Server::start().put("/v1/tables/t", &json!({"é".repeat(100_000): 1}));
    reply.problem(422, "unknown_field");
    assert!(reply.text.len() < 10_000);
}

#[test]
fn the_routers_own_errors_are_problems_too() {
    let server = Server::start();
    assert_eq!(server.get("/v1/workflow").problem(404, "unknown_route")["suggestion"], "/v1/workflows");
    server.get("/docs/nothing.js").problem(404, "unknown_route");
    server.get("/v1/tables/%FF").problem(400, "invalid_path");
    server.get("/v1/tables/a%00b").problem(422, "invalid_name");
    server.get("/v1/clusters/a%00b").problem(404, "unknown_cluster");
    server.get("/v1/workflows/7").problem(404, "unknown_workflow");
    let wrong_method = server.get("/v1/estimates/sql");
    wrong_method.problem(405, "method_not_allowed");
    assert_eq!(wrong_method.header("allow"), "POST");
    server.delete("/docs/").problem(405, "method_not_allowed");
}

#[test]
fn a_query_string_is_read_as_strictly_as_a_body() {
    let server = Server::start();
    let workflow = json!({"tasks": [{"id": "a"}]});
    let problem = server.post("/v1/workflows?dryrun=true", &workflow).problem(400, "unknown_parameter");
    assert_eq!(problem["suggestion"], "dry_run");
    server.post("/v1/workflows?dry_run=maybe", &workflow).problem(400, "invalid_parameter");
    server.delete("/v1/clusters/default?dry_run=true").problem(400, "unknown_parameter");
    for query in ["limit=0", "limit=-1", "limit=many", "limit=1&limit=2", "cursor=xyz", "status=done"] {
        server.get(&format!("/v1/workflows?{query}")).problem(400, "invalid_parameter");
    }
    for yes in ["dry_run", "dry_run=True", "dry_run=1"] {
        assert_eq!(server.post(&format!("/v1/workflows?{yes}"), &workflow).status, 200);
    }
    assert_eq!(server.get("/v1/workflows").ok(), json!({"items": [], "next_cursor": null}));
}

#[test]
fn a_body_over_the_limit_is_answered_even_to_a_client_that_sends_it_all_first() {
    let server = Server::start_with(&[("DAGCAST_MAX_JSON_BYTES", "1k"), ("DAGCAST_MAX_UPLOAD_BYTES", "2k")]);
    let large = vec![b' '; 20 << 20];
    for (path, limit) in [("/v1/tables/t", "1.0 KiB"), ("/v1/tables/t/data", "2.0 KiB")] {
        for headers in [&[][..], &[("transfer-encoding", "chunked")]] {
            let problem = server.send("PUT", path, headers, &large).problem(413, "body_too_large");
            assert!(problem["detail"].as_str().unwrap().contains(limit), "{problem}");
        }
    }
}

#[test]
fn a_body_that_would_swell_in_memory_is_refused_unread() {
    let body = format!(r#"{{"nodes": [{}{{}}]}}"#, "{},".repeat(4_000_000));
    Server::start().send("POST", "/v1/placements", &[], body).problem(413, "body_too_large");
}

#[test]
fn pages_hold_every_entry_once() {
    let server = Server::start();
    let names = ["a", "b&c", "d.e", "f g", "é"];
    let mut workflows = Vec::new();
    for name in names {
        let escaped: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        server.put(&format!("/v1/tables/{escaped}"), &json!({})).ok();
        server.put(&format!("/v1/clusters/{escaped}"), &json!({})).ok();
        workflows.insert(0, name);
        server.post("/v1/workflows", &json!({"name": name, "tasks": [{"id": "a"}]})).ok();
    }
    let listed = |path: &str| {
        let (mut names, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = server.get(&format!("{path}?limit=2&cursor={from}")).ok();
            let items = page["items"].as_array().unwrap();
            assert!((1..=2).contains(&items.len()), "{page}");
            names.extend(items.iter().map(|item| item["name"].as_str().unwrap().to_owned()));
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        names
    };
    assert_eq!(listed("/v1/tables"), names);
    assert_eq!(listed("/v1/clusters"), ["a", "b&c", "d.e", "default", "f g", "é"]);
    assert_eq!(listed("/v1/workflows"), workflows);
}

#[test]
fn every_answer_has_a_request_id_that_finds_its_line_in_the_log() {
    let server = Server::start();
    let made = server.get("/v1/tables/missing").header("x-request-id").to_owned();
    let given = server.send("GET", "/v1/tables", &[("x-request-id", "nightly-42")], "");
    assert_eq!(given.header("x-request-id"), "nightly-42");
    let unfit = server.send("GET", "/v1/tables", &[("x-request-id", &"x".repeat(500))], "");
    assert_eq!(unfit.header("x-request-id").len(), made.len());

    let log = server.log();
    let line = |id: &str| log.iter().find(|line| line["span"]["id"] == id).unwrap_or_else(|| panic!("{id}: {log:?}"));
    assert_eq!((&line(&made)["status"], &line(&made)["code"]), (&json!(404), &json!("unknown_table")));
    assert_eq!(line("nightly-42")["span"]["path"], "/v1/tables");
}

#[test]
fn only_a_large_answer_is_compressed_and_only_for_a_client_that_asks() {
    let server = Server::start();
    let (small, large) = (crate::queue::quick().to_string(), crate::queue::tangle(400, "low").to_string());
    let plan = |workflow: &str, accepted: &str| {
        let request = ureq::post(format!("http://{}/v1/workflows?dry_run=true", server.address));
        let request = request.config().proxy(None).build().header("accept-encoding", accepted);
        let (head, mut body) = request.send(workflow).unwrap().into_parts();
        (head.headers.get("content-encoding").cloned(), body.read_to_vec().unwrap())
    };
    assert_eq!(plan(&small, "gzip").0, None);
    let ((none, plain), (gzip, compressed)) = (plan(&large, "identity"), plan(&large, "br, gzip"));
    assert_eq!((none, gzip.unwrap().to_str().unwrap()), (None, "gzip"));
    assert!(compressed.len() * 3 < plain.len());
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(&compressed[..])).unwrap().as_bytes(), plain);
    assert_eq!(plan(&large, "br, identity;q=0"), (None, plain));
}
