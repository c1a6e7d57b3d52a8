//! How the UI's files are served. The tests in `web/tests` drive the UI itself.

use serde_json::json;

use crate::harness::Server;

#[test]
fn the_page_and_all_that_it_names_are_served_without_a_token() {
    let server = Server::start_with(&[("DAGCAST_TOKEN", "a-secret-of-some-length")]);
    let page = server.get("/");
    assert_eq!((page.status, page.header("content-type")), (200, "text/html; charset=utf-8"));
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    let named: Vec<&str> = page.text.split('"').filter_map(|part| part.strip_prefix("./")).collect();
    assert!(named.contains(&"ui/app.js"), "{named:?}");
    for name in named {
        assert_eq!(server.get(&format!("/{name}")).status, 200, "{name}");
    }
    assert!(server.get("/ui/licenses.txt").text.contains("preact"));
    server.get("/ui/absent.js").problem(404, "unknown_route");
}

#[test]
fn a_file_is_sent_again_only_if_it_differs() {
    let server = Server::start();
    let tag = server.get("/ui/app.js").header("etag").to_owned();
    let again = server.send("GET", "/ui/app.js", &[("if-none-match", &tag)], "");
    assert_eq!((again.status, again.text.as_str()), (304, ""));
    assert_eq!(server.send("GET", "/ui/app.css", &[("if-none-match", &tag)], "").status, 200);
}

#[test]
fn a_plan_has_the_edges_and_the_limit_that_it_takes_to_draw_it() {
    let plan = Server::start().plan(&json!({
        "tasks": [
            {"id": "a", "sql": "SELECT 1 AS x"},
            {"id": "b", "sql": "SELECT x FROM a"},
            {"id": "c", "after": ["b"]}
        ],
        "scheduling": {"memory_limit_bytes": "1k"}
    }));
    let steps = &plan["plan"]["steps"];
    assert_eq!((&steps[1]["depends_on"], &steps[2]["after"]), (&json!(["a"]), &json!(["b"])));
    assert_eq!(plan["plan"]["memory_limit_bytes"], 1024);
}
