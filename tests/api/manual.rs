//! The manual is true: its commands run, its examples are accepted, and its links lead somewhere.
//!
//! A fence says how its block is checked. Any other fence fails.
//!
//! | Fence | The block |
//! | --- | --- |
//! | `sh` | is run by bash, after the page's earlier blocks |
//! | `console` | is run too, and its lines without a `$ ` are what must be printed |
//! | `sh needs Docker` | needs what a test lacks, so only its syntax and the scripts that it names are checked |
//! | `json POST /v1/sweeps`, or in `yaml` | is sent there |
//! | `json`, `yaml` | is parsed |
//! | `python` | is run on Spark by `clients/python/tests/test_manual.py` |
//! | `text` | is for the eye |

mod markdown;
mod terminal;

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{Server, eventually, project_file};
use markdown::{Block, Page};
use terminal::Terminal;

/// The paths in a folder of the repository, in order.
fn files_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(project_file(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    paths.sort();
    paths
}

fn docs() -> Vec<Page> {
    files_in("docs").iter().filter(|path| path.ends_with(".md")).map(Page::read).collect()
}

#[test]
fn the_readme_works_as_typed_in_a_fresh_clone() {
    let readme = Page::read("README.md");
    let [serve, rest @ ..] = &readme.blocks[..] else { panic!("the README has no commands") };
    let mut terminal = Terminal::in_a_clone();
    terminal.start_server(serve);
    for block in rest {
        match block.fence.as_str() {
            "sh" => drop(terminal.run(block, &block.text)),
            "console" => replay(&terminal, block),
            _ => panic!("{block}: all of the README's blocks must run"),
        }
    }
}

#[test]
fn the_blocks_of_every_page_work() {
    for page in docs().iter().filter(|page| !page.blocks.is_empty()) {
        let server = Server::start();
        let mut terminal = Terminal::of_a_user(&server);
        if page.blocks.iter().any(|block| block.text.contains("$RUN")) {
            terminal.export("RUN", &start_a_run(&server));
        }
        page.blocks.iter().for_each(|block| check(block, &terminal, &server));
    }
}

fn check(block: &Block, terminal: &Terminal, server: &Server) {
    match block.fence.split(' ').collect::<Vec<_>>()[..] {
        ["sh"] => drop(terminal.run(block, &block.text)),
        ["console"] => replay(terminal, block),
        ["sh", "needs", _, ..] => {
            terminal.run(block, &format!("set -o noexec\n{}", block.text));
            for script in Regex::new(r"(bench|\.ci)/[\w.-]+").unwrap().find_iter(&block.text) {
                assert!(project_file(script.as_str()).exists(), "{block}: there is no {}", script.as_str());
            }
        }
        [language @ ("json" | "yaml")] => drop(parse(language, block)),
        [language @ ("json" | "yaml"), method, route] => {
            let reply = server.send(method, route, &[], parse(language, block).to_string());
            assert!(reply.status < 300, "{block}: {}", reply.text);
        }
        ["python" | "text"] => {}
        _ => panic!("{block}: the fence `{}` is none of those at the top of {}", block.fence, file!()),
    }
}

fn replay(terminal: &Terminal, block: &Block) {
    assert!(block.text.starts_with("$ "), "{block}: a console block begins with `$ `");
    for exchange in format!("\n{}", block.text).split("\n$ ").skip(1) {
        let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let printed = terminal.run(block, command);
        let is_as_shown = printed.trim_end().lines().map(str::trim_end).eq(shown.trim_end().lines());
        assert!(is_as_shown, "{block}: `{command}` prints\n{printed}");
    }
}

fn parse(language: &str, block: &Block) -> Value {
    match language {
        "json" => serde_json::from_str(&block.text).unwrap_or_else(|error| panic!("{block}: {error}")),
        _ => yaml_serde::from_str(&block.text).unwrap_or_else(|error| panic!("{block}: {error}")),
    }
}

/// The id of a run of the first example.
fn start_a_run(server: &Server) -> String {
    let stored = server.send("POST", "/v1/workflows", &[], fs::read(project_file("examples/first.json")).unwrap());
    let workflow = format!("/v1/workflows/{}", stored.ok()["id"].as_str().unwrap());
    eventually("it is planned", || (server.get(&workflow).ok()["status"] == "planned").then_some(()));
    server.post(&format!("{workflow}/runs"), &json!({})).ok()["id"].as_str().unwrap().to_owned()
}

#[test]
fn every_example_is_answered_in_full_with_nothing_stored() {
    for path in files_in("examples") {
        let (server, file) = (Server::start(), fs::read(project_file(&path)).unwrap());
        if path.ends_with(".csv") {
            assert_eq!(server.upload("t", &file)["rows"], String::from_utf8(file).unwrap().lines().count() - 1);
            continue;
        }
        let request: Value = serde_json::from_slice(&file).unwrap_or_else(|error| panic!("{path}: {error}"));
        if let Some(tasks) = request["tasks"].as_array() {
            let answer = server.plan(&request);
            assert_eq!(answer["plan"]["order"].as_array().unwrap().len(), tasks.len(), "{path}");
            assert_ne!(answer["verdict"], "unknown", "{path}: {}", answer["findings"]);
        } else {
            let answer = server.post("/v1/placements", &request).ok();
            assert_eq!((&answer["unplaced"], &answer["violations"]), (&json!([]), &json!([])), "{path}");
        }
    }
}

#[test]
fn every_link_within_the_repository_leads_somewhere() {
    let mut broken = Vec::new();
    for page in docs().iter().chain([&Page::read("README.md")]) {
        for link in page.links.iter().filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = |target: &Path| Page::read(target).anchors.iter().any(|known| known == anchor);
            if !project_file("").join(&target).exists() || !(anchor.is_empty() || has_anchor(&target)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_example_and_benchmark_can_be_found() {
    let links = |page| Page::read(page).links;
    let all_links: Vec<_> = docs().into_iter().flat_map(|page| page.links).chain(links("README.md")).collect();
    let is_among = |links: &[String], path: &str| links.iter().any(|link| link.trim_start_matches("../") == path);
    let is_script = |path: &String| fs::read_to_string(project_file(path)).is_ok_and(|text| text.contains("__main__"));

    let pages = files_in("docs").into_iter().filter(|path| path.ends_with(".md"));
    let scripts = files_in("bench").into_iter().filter(is_script);
    let unlinked: Vec<_> = (pages.filter(|page| !is_among(&links("README.md"), page)))
        .chain(scripts.filter(|script| !is_among(&links("docs/benchmarks.md"), script)))
        .chain(files_in("examples").into_iter().filter(|example| !is_among(&all_links, example)))
        .collect();
    assert!(unlinked.is_empty(), "{unlinked:#?}");
}
