//! The limits that an operator sets. On every way in, an input at a limit passes, and one just past it is refused.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::harness::{Reply, Server, dagcast};

/// A server with one limit set.
struct Limited {
    server: Server,
    variable: &'static str,
    most: usize,
}

impl Limited {
    fn to(variable: &'static str, most: usize) -> Self {
        Self { server: Server::start_with(&[(variable, &most.to_string())]), variable, most }
    }

    /// `ask` sends an input of the given size. Returns the problem.
    #[track_caller]
    fn holds(&self, status: u16, code: &str, ask: impl Fn(&Server, usize) -> Reply) -> Value {
        ask(&self.server, self.most).ok();
        let problem = ask(&self.server, self.most + 1).problem(status, code);
        self.is_named_in(problem["detail"].as_str().unwrap());
        problem
    }

    #[track_caller]
    fn is_named_in(&self, message: &str) {
        assert!(message.contains(self.variable) && message.contains(&self.most.to_string()), "{message}");
    }

    /// As a stored workflow, a dry run and a sweep, and on the command line.
    #[track_caller]
    fn holds_for_workflows(&self, status: u16, code: &str, pointer: &str, workflow: impl Fn(usize) -> Value) {
        for path in ["/v1/workflows", "/v1/workflows?dry_run=true"] {
            assert_eq!(self.holds(status, code, |server, size| server.post(path, &workflow(size)))["pointer"], pointer);
        }
        let sweep = |size| json!({"workflow": workflow(size), "nodes": [2]});
        let problem = self.holds(status, code, |server, size| server.post("/v1/sweeps", &sweep(size)));
        assert_eq!(problem["pointer"], format!("/workflow{pointer}"));
        self.holds_for_plan("w.json", |size| vec![("w.json", workflow(size).to_string().into())]);
    }

    /// As an estimate and an observation.
    #[track_caller]
    fn holds_for_queries(&self, status: u16, code: &str, query: impl Fn(usize) -> Value) {
        self.holds(status, code, |server, size| server.post("/v1/estimates/sql", &query(size)));
        self.holds(status, code, |server, size| {
            let mut observation = query(size);
            observation["seconds"] = 1.into();
            server.post("/v1/clusters/default/observations", &json!({"observations": [observation]}))
        });
    }

    /// An import keeps a step whose SQL it cannot take, without its SQL, and says why.
    #[track_caller]
    fn holds_for_imported_sql(&self, sql: impl Fn(usize) -> String) {
        for file in [|sql| sql, |sql| dbt_manifest(&[sql])] as [fn(String) -> String; 2] {
            let [at, past] = [self.most, self.most + 1].map(|size| import(&self.server, file(sql(size))).ok());
            assert!(at["workflow"]["tasks"][0]["sql"].is_string() && past["workflow"]["tasks"][0]["sql"].is_null());
            self.is_named_in(&past["findings"].to_string());
        }
    }

    /// `dagcast plan` with the limit as a flag, in a folder that holds the `files`.
    #[track_caller]
    fn holds_for_plan(&self, words: &str, files: impl Fn(usize) -> Vec<(&'static str, Vec<u8>)>) {
        let flag = format!("--{}={}", self.variable["DAGCAST_".len()..].to_lowercase().replace('_', "-"), self.most);
        let [at, past] = [self.most, self.most + 1].map(|size| {
            let folder = TempDir::new().unwrap();
            files(size).iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
            dagcast().args(["plan", &flag]).args(words.split(' ')).current_dir(&folder).output().unwrap()
        });
        assert_eq!((at.status.code(), past.status.code()), (Some(0), Some(2)), "{at:?} {past:?}");
        self.is_named_in(&String::from_utf8_lossy(&past.stderr));
    }
}

fn import(server: &Server, file: impl AsRef<[u8]>) -> Reply {
    server.send("POST", "/v1/imports", &[], file)
}

fn upload(server: &Server, file: impl AsRef<[u8]>) -> Reply {
    server.send("PUT", "/v1/tables/t/data", &[], file)
}

fn dbt_manifest(queries: &[String]) -> String {
    let model = |(number, sql)| {
        let name = format!("m{number}");
        (format!("model.shop.{name}"), json!({"resource_type": "model", "name": name, "compiled_code": sql}))
    };
    let nodes: Map<_, _> = queries.iter().enumerate().map(model).collect();
    json!({"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}, "nodes": nodes})
        .to_string()
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

#[test]
fn tasks() {
    let limited = Limited::to("DAGCAST_MAX_TASKS", 7);
    let workflow = |count| json!({"tasks": Vec::from_iter(names("t", count).iter().map(|id| json!({"id": id})))});
    limited.holds_for_workflows(413, "too_many_tasks", "/tasks", workflow);
    let as_json = |count| workflow(count).to_string();
    let as_yaml = |count| yaml_serde::to_string(&workflow(count)).unwrap();
    let as_script = |count| "SELECT 1;".repeat(count);
    let as_dbt = |count| dbt_manifest(&vec!["SELECT 1".to_owned(); count]);
    for file in [&as_json as &dyn Fn(usize) -> String, &as_yaml, &as_script, &as_dbt] {
        limited.holds(413, "too_many_tasks", |server, count| import(server, file(count)));
    }
}

#[test]
fn a_large_workflow_is_counted_before_it_is_read() {
    let (few_tasks, few_edges) = (Limited::to("DAGCAST_MAX_TASKS", 2), Limited::to("DAGCAST_MAX_EDGES", 2));
    // Reading it would meet the unknown field first.
    let workflow = json!({"a_long_note": " ".repeat(2 << 20), "tasks": vec![json!({"after": ["a"]}); 3]});
    for (limited, code) in [(few_tasks, "too_many_tasks"), (few_edges, "too_many_edges")] {
        for (path, body) in [("/v1/workflows", workflow.clone()), ("/v1/sweeps", json!({"workflow": workflow}))] {
            limited.is_named_in(&limited.server.post(path, &body).problem(413, code).to_string());
        }
    }
}

#[test]
fn edges() {
    let limited = Limited::to("DAGCAST_MAX_EDGES", 6);
    let after = |count, last: Vec<Value>| {
        let parents = names("t", count).into_iter().map(|id| json!({"id": id}));
        json!({"tasks": Vec::from_iter(parents.chain(last))})
    };
    for field in ["depends_on", "after", "reads"] {
        let workflow = |count| after(count, vec![json!({"id": "last", field: names("t", count)})]);
        limited.holds_for_workflows(413, "too_many_edges", "/tasks", workflow);
    }
    limited.holds(413, "too_many_edges", |server, count| {
        import(server, after(count, vec![json!({"id": "last", "after": names("t", count)})]).to_string())
    });
    // The view has two edges. Its reader has one to the view, two through it, and the rest of its own.
    limited.holds_for_workflows(413, "too_many_edges", "/tasks", |count| {
        let view = json!({"id": "v", "view": true, "depends_on": ["t0", "t1"]});
        after(2, vec![view, json!({"id": "last", "depends_on": ["v"], "after": names("t", count - 5)})])
    });
    limited.holds(413, "too_many_edges", |server, count| {
        import(server, "CREATE TABLE t AS SELECT 1;".to_owned() + &"SELECT * FROM t;".repeat(count))
    });
}

fn declared(names: &[String]) -> Value {
    let column = |name| json!({"name": name, "type": "int", "distinct": 1, "nulls": 0});
    json!({"rows": 1, "columns": Vec::from_iter(names.iter().map(column))})
}

fn csv(names: &[String]) -> Vec<u8> {
    format!("{}\n{}\n", names.join(","), vec!["1"; names.len()].join(",")).into()
}

fn parquet(columns: usize, rows: i64) -> Vec<u8> {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows));
    let batch = RecordBatch::try_from_iter(names("c", columns).iter().map(|name| (name, values.clone()))).unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn declared_columns() {
    let limited = Limited::to("DAGCAST_MAX_COLUMNS", 5);
    let table = |count| declared(&names("c", count));
    let holds = |ask: &dyn Fn(&Server, usize) -> Reply| limited.holds(413, "too_many_columns", ask);
    holds(&|server, count| server.put("/v1/tables/t", &table(count)));
    holds(&|server, count| server.patch("/v1/tables/t", &declared(&names("c", count)[count - 1..])));
    holds(&|server, count| server.put("/v1/tables/t/profile", &json!({"table": table(count), "sample": {}})));
    let with_table = |count| json!({"tables": {"t": table(count)}, "tasks": [{"id": "a"}]});
    limited.holds_for_workflows(413, "too_many_columns", "/tables/t/columns", with_table);
    holds(&|server, count| import(server, with_table(count).to_string()));
    let with_output = |count| json!({"tasks": [{"id": "a", "output": table(count)}]});
    limited.holds_for_workflows(413, "too_many_columns", "/tasks/0/output/columns", with_output);
    limited.holds_for_queries(
        413,
        "too_many_columns",
        |count| json!({"sql": "SELECT 1", "tables": {"t": table(count)}}),
    );
    holds(&|server, count| {
        let fields = Vec::from_iter(names("c", count).iter().map(|name| json!({"name": name, "type": "long"})));
        let schema = json!({"type": "struct", "fields": fields}).to_string();
        import(server, json!({"metaData": {"schemaString": schema, "partitionColumns": []}}).to_string() + "\n")
    });
    limited.holds_for_plan("q.sql --table t=t.json", |count| {
        vec![("q.sql", "SELECT * FROM t".into()), ("t.json", table(count).to_string().into())]
    });
}

#[test]
fn columns_of_files() {
    let limited = Limited::to("DAGCAST_MAX_COLUMNS", 5);
    let holds = |ask: &dyn Fn(&Server, usize) -> Reply| limited.holds(413, "file_too_complex", ask);
    holds(&|server, count| upload(server, csv(&names("c", count))));
    holds(&|server, count| upload(server, Value::from_iter(names("c", count).iter().zip(0..)).to_string()));
    holds(&|server, count| upload(server, parquet(count, 1)));
    holds(&|server, count| import(server, parquet(count, 1)));
    holds(&|server, count| server.send("PUT", "/v1/tables/t/data?partition=p=1", &[], csv(&names("c", count - 1))));
    // Each file shares one column with the table, and adds one.
    upload(&limited.server, csv(&names("c", 4))).ok();
    limited.holds(413, "too_many_columns", |server, count| {
        server.send("POST", "/v1/tables/t/data", &[], csv(&names("c", count)[count - 2..]))
    });
    limited.holds_for_plan("q.sql --table t=t.csv", |count| {
        vec![("q.sql", "SELECT * FROM t".into()), ("t.csv", csv(&names("c", count)))]
    });
}

#[test]
fn sql_bytes() {
    let limited = Limited::to("DAGCAST_MAX_SQL_BYTES", 90);
    let filling = |bytes: usize| "x".repeat(bytes - "SELECT ''".len());
    let sql = |bytes| format!("SELECT '{}'", filling(bytes));
    limited.holds_for_queries(413, "sql_too_long", |bytes| json!({"sql": sql(bytes)}));
    limited.holds_for_workflows(
        413,
        "sql_too_long",
        "/tasks/0/sql",
        |bytes| json!({"tasks": [{"id": "a", "sql": sql(bytes)}]}),
    );
    limited.holds_for_imported_sql(sql);
    for sql in ["SELECT '${p}'", "SELECT   :p"] {
        limited.holds_for_queries(
            413,
            "sql_too_long",
            |bytes| json!({"sql": sql, "parameters": {"p": filling(bytes)}}),
        );
    }
    limited.holds_for_queries(413, "plan_too_long", |bytes| {
        let length = 8 * limited.most + (bytes - limited.most);
        json!({"spark_plan": format!("{:length$}", "Range (0, 10, step=1, splits=Some(2))\n")})
    });
}

#[test]
fn a_raised_limit_admits_a_longer_list() {
    let server = Server::start_with(&[("DAGCAST_MAX_SQL_BYTES", "3m")]);
    let sql = format!("SELECT * FROM range(9) WHERE id IN (1, 2{})", ", 1000000".repeat(260_000));
    assert_eq!(server.estimate(&json!({"sql": sql}))["rows"], 2);
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn sql_depth() {
    let limited = Limited::to("DAGCAST_MAX_SQL_DEPTH", 9);
    let sql = |depth| nested(depth, "SELECT * FROM (", "SELECT 1", ")");
    limited.holds_for_queries(422, "sql_too_deep", |depth| json!({"sql": sql(depth)}));
    limited.holds_for_workflows(
        422,
        "sql_too_deep",
        "/tasks/0/sql",
        |depth| json!({"tasks": [{"id": "a", "sql": sql(depth)}]}),
    );
    limited.holds_for_imported_sql(sql);
}

#[test]
fn no_depth_that_can_be_set_overflows_the_stack() {
    let limited = Limited::to("DAGCAST_MAX_SQL_DEPTH", 800);
    for (open, close) in [
        ("(", ")"),
        ("abs(", ")"),
        ("(SELECT ", ")"),
        ("(SELECT * FROM (SELECT 1) WHERE 1 = ", ")"),
        ("CASE WHEN NOT 1 = - - (", ") THEN 1 END"),
        ("CAST(", " AS INT)"),
    ] {
        let ask = |depth| {
            limited
                .server
                .post("/v1/estimates/sql", &json!({"sql": format!("SELECT {}", nested(depth, open, "1", close))}))
        };
        // A fixed limit may come first.
        let at = ask(limited.most);
        assert!(at.status == 200 || at.text.contains("sql_too_"), "{open}: {}", at.text);
        ask(limited.most + 1).problem(422, "sql_too_deep");
    }
    limited.holds(422, "sql_too_deep", |server, depth| {
        server.post("/v1/estimates/sql", &json!({"sql": nested(depth, "SELECT * FROM (", "SELECT 1", ")")}))
    });
    for command in [&["serve"][..], &["plan", "w.json"]] {
        let refused = dagcast().args(command).arg("--max-sql-depth=801").output().unwrap();
        assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stderr).contains("1..=800"));
    }
}

#[test]
fn executors() {
    let limited = Limited::to("DAGCAST_MAX_EXECUTORS", 8);
    let request = |count: usize| {
        let topology = |name, parallelism| json!({"name": name, "ackers": 1, "components": [{"id": "s", "kind": "spout", "parallelism": parallelism}]});
        json!({"nodes": [{"id": "n"}], "topologies": [topology("a", 3), topology("b", count - 5)]})
    };
    let placed = limited.server.post("/v1/placements", &request(limited.most)).ok();
    for route in ["", "/scale", "/simulate"] {
        limited.holds(413, "placement_too_large", |server, count| {
            let mut request = request(count);
            request["current"] = placed["assignments"].clone();
            server.post(&format!("/v1/placements{route}"), &request)
        });
    }
}

#[test]
fn sizing_stays_within_the_limit_on_executors() {
    let request = json!({
        "nodes": [{"id": "n", "cpu": 1e5, "memory_mb": 1e6}],
        "topologies": [{"name": "a", "streams": [{"from": "s", "to": "b"}], "components": [
            {"id": "s", "kind": "spout", "rate_per_s": 1e4}, {"id": "b", "kind": "bolt", "tasks": 99, "service_ms": 2},
        ]}],
        "scale": {"max_executors": 50},
    });
    let executors = |most| {
        let answer = Limited::to("DAGCAST_MAX_EXECUTORS", most).server.post("/v1/placements/scale", &request).ok();
        answer["assignments"].as_array().unwrap().len()
    };
    assert!(executors(8) <= 8 && executors(50) > 20);
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

/// As Spark writes it.
fn lz4(plain: &[u8]) -> Vec<u8> {
    let block = lz4_flex::compress(plain);
    [&b"LZ4Block\x25"[..], &[block.len() as u32, plain.len() as u32, 0].map(u32::to_le_bytes).concat(), &block].concat()
}

#[test]
fn unpacked_bytes() {
    let limited = Limited::to("DAGCAST_MAX_UNPACKED_BYTES", 50_000);
    let holds = |ask: &dyn Fn(&Server, usize) -> Reply| limited.holds(413, "file_too_complex", ask);
    let padded = |text: &str, bytes: usize| format!("{text}{}", "\n".repeat(bytes - text.len())).into_bytes();
    let log = r#"{"Event":"SparkListenerLogStart","Spark Version":"3.5.3"}"#;
    let delta = r#"{"metaData":{"schemaString":"{\"type\":\"struct\",\"fields\":[]}","partitionColumns":[]}}"#;
    for pack in [gzip, zstd] {
        for table in ["a,b\n1,2", r#"{"a": 1}"#] {
            holds(&|server, bytes| upload(server, pack(&padded(table, bytes))));
        }
        for file in ["SELECT 1", r#"{"tasks": [{"id": "a"}]}"#, log, delta] {
            holds(&|server, bytes| import(server, pack(&padded(file, bytes))));
        }
    }
    holds(&|server, bytes| import(server, lz4(&padded(log, bytes))));
    limited.holds_for_plan("q.sql.gz", |bytes| vec![("q.sql.gz", gzip(&padded("SELECT 1", bytes)))]);
    limited.holds_for_plan("q.sql --table t=t.csv.gz", |bytes| {
        vec![("q.sql", "SELECT * FROM t".into()), ("t.csv.gz", gzip(&padded("a,b\n1,2", bytes)))]
    });
    upload(&limited.server, padded("a,b\n1,2", 2 * limited.most)).ok();

    // These two unpack to a size that only their readers know.
    let is_past = |size| size > limited.most;
    holds(&|server, size| upload(server, parquet(1, if is_past(size) { 7000 } else { 4000 })));
    holds(&|server, size| {
        let aliases = "    - *long\n".repeat(if is_past(size) { 5 } else { 3 });
        import(server, format!("tasks:\n  - id: a\nparameters:\n  p:\n    - &long {}\n{aliases}", "x".repeat(10_000)))
    });
}

#[test]
fn a_bomb_is_refused_long_before_the_default_limit() {
    let frame = zstd(&vec![b'\n'; 8 << 20]);
    let bomb = [zstd(b"SELECT 1"), frame.repeat(100)].concat();
    let problem = import(&Server::start(), bomb).problem(413, "file_too_complex");
    assert!(problem["detail"].as_str().unwrap().contains("the limit for its size"), "{problem}");
}
