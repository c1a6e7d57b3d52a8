//! The memory of the executors' Python workers.

use serde_json::{Value, json};

use crate::harness::Server;

const RELATION: &str = "+- Relation spark_catalog.default.t[k#1L,a#2] parquet";

/// The finding on Python's memory, or null.
fn shortage(server: &Server, operator: &str, column: Value, cluster: Value) -> Value {
    let key = json!({"name": "k", "type": "bigint", "distinct": 1e5, "most_common": [{"value": 1, "rows": 1e8}]});
    let answer = server.estimate(&json!({
        "spark_plan": format!("== Optimized Logical Plan ==\n{operator}\n{RELATION}\n"),
        "tables": {"t": {"rows": 2e8, "size_bytes": "4g", "columns": [key, column]}},
        "cluster": cluster,
    }));
    let mut findings = answer["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["code"] == "python_memory").cloned().unwrap_or_default()
}

/// One group holds 1.6 GB, which is about twice that in pandas.
fn hot_group(server: &Server, spark_conf: &Value) -> Value {
    let operator = "FlatMapGroupsInPandas [k#1L], fit(k#1L, a#2)#9, [k#10L]";
    let cluster = json!({"nodes": 4, "cores_per_node": 4, "spark_conf": spark_conf});
    shortage(server, operator, json!({"name": "a", "type": "double", "distinct": 1e8}), cluster)
}

#[test]
fn pyspark_memory_is_divided_among_the_cores() {
    let server = Server::start();
    let mut conf = json!({"spark.master": "yarn", "spark.executor.pyspark.memory": "8g"});
    let finding = hot_group(&server, &conf);
    assert_eq!(finding["verdict"], "fails");

    let enough = finding["fix"]["spark_conf"]["spark.executor.pyspark.memory"].clone();
    assert!(enough.as_str().unwrap().trim_end_matches('g').parse::<f64>().unwrap() > 4.0 * 3.0, "{finding}");
    conf["spark.executor.pyspark.memory"] = enough;
    assert_eq!(hot_group(&server, &conf), Value::Null);
    assert_eq!(
        hot_group(&server, &json!({"spark.executor.cores": 1, "spark.executor.pyspark.memory": "8g"})),
        Value::Null
    );
}

#[test]
fn kubernetes_adds_40_percent_only_in_cluster_mode() {
    let server = Server::start();
    let verdict = |mode: &str, factor: Option<&str>| {
        let mut conf =
            json!({"spark.master": "k8s://x", "spark.executor.memory": "20g", "spark.submit.deployMode": mode});
        if let Some(factor) = factor {
            conf["spark.kubernetes.memoryOverheadFactor"] = factor.into();
        }
        hot_group(&server, &conf)["verdict"].clone()
    };
    assert_eq!([verdict("client", None), verdict("cluster", Some("0.1"))], ["fails"; 2]);
    assert_eq!([verdict("cluster", None), verdict("client", Some("0.4"))], [Value::Null, Value::Null]);
}

#[test]
fn a_batch_is_as_large_as_spark_makes_it() {
    let server = Server::start();
    let verdict = |operator: &str, version: &str| {
        let megabyte = json!({"name": "a", "type": "string", "distinct": 2e8, "average_bytes": 1e6});
        let cluster = json!({"spark_version": version, "python_memory_bytes": "500m",
            "spark_conf": {"spark.sql.files.maxPartitionBytes": "1g"}});
        shortage(&server, &format!("{operator} [f(a#2)#5], [pythonUDF0#6]"), megabyte, cluster)["verdict"].clone()
    };
    // 100 pickled rows fit, 10,000 through Arrow do not, and Spark 4.1 cuts those to 64 MiB.
    assert_eq!(verdict("BatchEvalPython", "3.5"), Value::Null);
    assert_eq!(verdict("ArrowEvalPython", "3.5"), "fails");
    assert_eq!(verdict("ArrowEvalPython", "4.1"), Value::Null);
}
