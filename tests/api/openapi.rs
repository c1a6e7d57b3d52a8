//! The API's description of itself.

use std::{env, fs};

use serde_json::Value;

use crate::harness::{Server, eventually, project_file};

fn document(server: &Server) -> Value {
    yaml_serde::from_str(&server.get("/openapi.yaml").text).unwrap()
}

#[test]
fn the_committed_document_is_the_one_that_is_served() {
    let (served, file) = (Server::start().get("/openapi.yaml").text, project_file("openapi.yaml"));
    if env::var_os("REWRITE").is_some() {
        fs::write(&file, &served).unwrap();
    }
    assert!(served.starts_with("openapi: 3.1"));
    assert!(fs::read_to_string(file).unwrap() == served, "openapi.yaml is stale: run `REWRITE=1 cargo test openapi`");
}

#[test]
fn every_reference_leads_somewhere() {
    let document = document(&Server::start());
    let (mut unvisited, mut references) = (vec![&document], 0);
    while let Some(node) = unvisited.pop() {
        if let Some(reference) = node["$ref"].as_str() {
            assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
            references += 1;
        }
        unvisited.extend(node.as_array().into_iter().flatten());
        unvisited.extend(node.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    assert!(references > 100);
}

#[test]
fn every_json_request_has_an_example_that_is_accepted() {
    let server = Server::start();
    let document = document(&server);
    let workflow = server.post("/v1/workflows", &document["components"]["schemas"]["WorkflowRequest"]["examples"][0]);
    let workflow = workflow.header("location").to_owned();
    eventually("it is planned", || (server.get(&workflow).ok()["status"] == "planned").then_some(()));
    let run = server.send("POST", &format!("{workflow}/runs"), &[], "").header("location").to_owned();
    let mut tried = 0;
    // In the order of use: a table is declared before it is changed or read.
    for method in ["put", "patch", "post"] {
        for (path, item) in document["paths"].as_object().unwrap() {
            let Some(content) = item[method]["requestBody"]["content"].get("application/json") else { continue };
            let schema = document.pointer(&content["schema"]["$ref"].as_str().unwrap()[1..]).unwrap();
            let example = content.get("example").or(schema["examples"].get(0)).or(schema.get("example"));
            let example = example.unwrap_or_else(|| panic!("{method} {path} has no example"));
            let path = path.replace("{name}", item[method]["parameters"][0]["example"].as_str().unwrap_or_default());
            let path = path.replace("/v1/workflows/{id}", &workflow).replace("/v1/runs/{id}", &run);
            server.send(&method.to_uppercase(), &path, &[], example.to_string()).ok();
            tried += 1;
        }
    }
    assert!(tried >= 7);
}

#[test]
fn the_documentation_page_needs_no_other_server() {
    let server = Server::start();
    assert_eq!(server.get("/docs").header("location"), "/docs/");
    let page = server.get("/docs/").text;
    let links: Vec<&str> = ["href=\"", "src=\""].iter().flat_map(|link| page.split(link).skip(1)).collect();
    assert!(!links.is_empty());
    for file in links.iter().filter_map(|rest| rest.split('"').next()) {
        let found = server.send("HEAD", &format!("/docs/{}", file.trim_start_matches("./")), &[], "");
        assert_eq!(found.status, 200, "{file}");
    }
}
