//! The modules are layered as the table in `docs/architecture.md` says.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::project_file;

/// Words that may appear only in this module and those above it.
const LOWEST_USERS: [(&str, &[&str]); 5] = [
    ("http", &["axum", "StatusCode"]),
    ("store", &["tokio", "sqlx", "Utc::now", "Instant::now"]),
    ("api", &["utoipa"]),
    ("formats", &["std::fs", "tempfile"]),
    ("cli", &["clap::"]),
];

/// From the top down.
fn layers() -> Vec<&'static str> {
    let rows = include_str!("../../docs/architecture.md").lines().filter_map(|line| line.strip_prefix("| `"));
    rows.filter_map(|row| row.split('`').next()).collect()
}

/// The code of a module's files, without comments and tests.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path.with_extension("rs")).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    vec![(path.to_owned(), code.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n"))]
}

#[test]
fn the_table_lists_every_module() {
    let stems = fs::read_dir(project_file("src")).unwrap().map(|entry| entry.unwrap().path().with_extension(""));
    let mut modules: Vec<String> = stems.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    modules.retain(|name| !["lib", "main", "fuzz"].contains(&name.as_str()));
    let mut listed = layers();
    modules.sort();
    listed.sort_unstable();
    assert_eq!(modules, listed);
}

#[test]
fn a_module_uses_only_what_is_below_it() {
    let (layers, mut faults) = (layers(), Vec::new());
    for (level, module) in layers.iter().enumerate() {
        let above = &layers[..level];
        let libraries = LOWEST_USERS.iter().filter(|(lowest, _)| above.contains(lowest)).flat_map(|(_, words)| *words);
        let modules = above.iter().flat_map(|name| [format!("crate::{name}::"), format!("crate::{name};")]);
        // A group of modules would hide their names from this test.
        let forbidden: Vec<String> = modules.chain(libraries.chain(&["crate::{"]).map(|it| it.to_string())).collect();
        for (file, code) in sources(&project_file("src").join(module)) {
            let used = forbidden.iter().filter(|word| code.contains(*word));
            faults.extend(used.map(|word| format!("{} uses {word}", file.display())));
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}
