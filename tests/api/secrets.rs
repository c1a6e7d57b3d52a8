//! Keys, passwords and tokens are never stored, and the database is private.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Database, Server, answer_on, eventually, project_file};
use crate::queue::LONG_WAIT;

/// The secrets of these tests, as text and as Spark prints bytes. The last is the start of the MD5 of the first.
const SECRETS: [&str; 6] =
    ["hunter2", "68756E74657232", "sixteen-byte-key", "7369787465656E2D", "8675309867", "3261623936333930"];

fn sqlite_path(database: &Database) -> Option<&str> {
    database.url.strip_prefix("sqlite://")
}

/// Looks at the live rows, at SQLite's own files with their free pages, and at the log.
#[track_caller]
fn assert_holds_no_secret(server: &Server) {
    let files = sqlite_path(&server.database).into_iter().flat_map(|path| [path.to_owned(), format!("{path}-wal")]);
    let places = files.flat_map(fs::read).chain([server.database.contents(), format!("{:?}", server.log()).into()]);
    for bytes in places {
        let text = String::from_utf8_lossy(&bytes);
        for secret in SECRETS {
            let around = text.find(secret).map(|at| &text[text.floor_char_boundary(at.saturating_sub(120))..at]);
            assert_eq!(around, None, "`{secret}` is stored");
        }
    }
}

fn server_with_people() -> Server {
    let server = Server::start_with(&[LONG_WAIT, ("DAGCAST_LOG", "trace")]);
    let rows: String = (0..300).map(|id| format!("{id},s{id},k{id},{}\n", ["abc", "def", "def"][id % 3])).collect();
    server.upload("people", format!("id,ssn,customer_key_material,token\n{rows}"));
    server
}

/// The plan without the names of its columns, which quote their expressions.
fn figures(answer: &Value) -> Value {
    match answer {
        Value::Object(fields) => {
            fields.iter().filter(|(name, _)| *name != "detail").map(|(name, it)| (name.clone(), figures(it))).collect()
        }
        Value::Array(items) => items.iter().map(figures).collect(),
        other => other.clone(),
    }
}

#[track_caller]
fn assert_stored_plan_is_the_same(server: &Server, workflow: &Value) -> Value {
    let path = server.submit(workflow);
    let (stored, dry_run) = (server.reaches(&path, "planned"), server.plan(workflow));
    assert_eq!(figures(&stored["plan"]), figures(&dry_run["plan"]), "{workflow}");
    assert_eq!(stored["verdict"], dry_run["verdict"], "{workflow}");
    server.get(&format!("{path}/request")).ok()
}

#[test]
fn a_key_in_sql_is_not_stored_and_the_workflow_plans_the_same() {
    let server = server_with_people();
    let parameters =
        json!({"k": "hunter2-hunter2-", "quoted": "'hunter2+hunter2+'", "token": "abc", "db_password": "hunter2"});
    for sql in [
        "SELECT aes_encrypt(ssn, 'sixteen-byte-key') FROM people WHERE token = 'abc' GROUP BY 1",
        "SELECT AES_DECRYPT(unhex(concat(ssn, ',')), \"hunter2\\'s-key-16\", 'ECB', 'PKCS') AS c FROM people",
        "SELECT try_aes_decrypt(ssn,\r\n\t/* größe */ X'68756E7465723268756E746572320000') AS c FROM people",
        "SELECT aes_encrypt(ssn, unhex('68756E7465723268756E746572320000')) AS c FROM people",
        "SELECT aes_encrypt(ssn, substr(sha2(r'hunter2', 256), 1, 16)) AS c FROM people",
        "SELECT aes_encrypt(ssn, 'hunter2-' 'hunter2!') AS c FROM people",
        "SELECT aes_encrypt(ssn, CAST(8675309867530986 AS STRING)) AS c FROM people",
        "SELECT aes_encrypt(ssn, CASE WHEN token = 'abc' THEN 'hunter2-a' ELSE 'hunter2-b' END) AS c FROM people",
        "SELECT aes_encrypt(ssn, :k) AS a, aes_encrypt(ssn, ${quoted}) AS b FROM people WHERE token = :token",
        "SELECT aes_encrypt(ssn, '${k}') AS a FROM people WHERE token = '${token}'",
        "WITH v AS (SELECT 'hunter2' AS pepper) SELECT aes_encrypt(ssn, md5(v.pepper)) AS c FROM people, v",
        "WITH v AS (SELECT md5('hunter2') AS k) SELECT aes_encrypt(ssn, (SELECT k FROM v)) AS c FROM people",
        "SELECT my_decrypt('hunter2', ssn) AS c FROM people -- was aes_decrypt(ssn, 'hunter2!')",
        "SELECT aes_encrypt(ssn, customer_key_material) AS c FROM people -- aes_encrypt(ssn, customer_key_material)",
        "SELECT aes_encrypt(ssn, 'hunter2-key-one!') FROM people UNION ALL SELECT aes_encrypt(ssn, 'hunter2-key-two!') FROM people",
        "CREATE TABLE t USING jdbc OPTIONS (url 'jdbc:postgresql://db/shop?user=ada&password=hunter2)x&ssl=true', \
         password = \"hunter2\", 'sfPassword' 'hunter2', fs.s3a.access.key 'hunter2') AS SELECT * FROM people",
        "CREATE TABLE t LOCATION 's3a://AKIA:hunter2/x@bucket/t' TBLPROPERTIES ('api.token' = 'hunter2') AS SELECT * FROM people",
    ] {
        // Of the parameters, only those that the statement uses are known to be keys.
        let is_sent =
            |name: &str| name == "db_password" || [":", "${"].iter().any(|it| sql.contains(&format!("{it}{name}")));
        let parameters: Value =
            parameters.as_object().unwrap().clone().into_iter().filter(|(name, _)| is_sent(name)).collect();
        assert_stored_plan_is_the_same(&server, &json!({"parameters": parameters, "tasks": [{"id": "a", "sql": sql}]}));
        let observation = json!({"sql": sql, "parameters": parameters, "seconds": 1});
        server.post("/v1/clusters/default/observations", &json!({"observations": [observation]})).ok();
        assert_holds_no_secret(&server);
    }
}

#[test]
fn what_is_no_secret_is_stored_as_it_was_written() {
    let server = server_with_people();
    let workflow = r#"{ "tasks": [{"id": "tokens", "spark_conf": {"spark.security.credentials.hive.enabled": "false"},
        "sql": "SELECT aes_encrypt(ssn, customer_key_material, 'GCM') AS password FROM people WHERE token = 'a@b.c'"}] }"#;
    let stored = server.send("POST", "/v1/workflows", &[], workflow);
    assert_eq!(server.get(&format!("{}/request", stored.header("location"))).text, workflow);
}

#[test]
fn a_key_in_a_printed_plan_is_not_stored_and_the_workflow_plans_the_same() {
    let server = server_with_people();
    let file = File::open(project_file("tests/spark/keyed-plans.json.gz")).unwrap();
    let plans: BTreeMap<String, String> = serde_json::from_reader(GzDecoder::new(file)).unwrap();
    assert_eq!(plans.len(), 8);
    for (name, plan) in plans {
        let stored = assert_stored_plan_is_the_same(&server, &json!({"tasks": [{"id": name, "spark_plan": plan}]}));
        let columns = |plan: &str| plan.matches("customer_key_material#").count();
        assert_eq!(columns(stored["tasks"][0]["spark_plan"].as_str().unwrap()), columns(&plan));
        assert_holds_no_secret(&server);
    }
    server.upload("b1", "id,day,k,s\n1,2025-01-01,1,name1\n");
    let observations = fs::read(project_file("tests/spark/keyed-observation.json")).unwrap();
    server.send("POST", "/v1/clusters/default/observations", &[], observations).ok();
    let stored = &server.list("/v1/clusters/default/observations")[0]["observation"];
    assert!(stored["spark_plan"].as_str().unwrap().contains("(s#1173 = name1)"));
    assert_holds_no_secret(&server);
}

#[test]
fn passwords_in_settings_and_in_a_failure_are_not_stored() {
    let server = Server::start_with(&[LONG_WAIT]);
    let conf = json!({
        "spark.sql.shuffle.partitions": "64",
        "spark.hadoop.fs.s3a.secret.key": "hunter2",
        "spark.hadoop.fs.azure.account.key.shop.dfs.core.windows.net": "hunter2",
        "spark.sql.catalog.rest.token": "hunter2",
        "spark.sql.catalog.pg.url": "jdbc:sqlserver://db:1433;user=ada;Password={hunter2;hunter2};encrypt=true",
        "spark.sql.catalog.ora.url": "jdbc:oracle:thin:ada/hunter2@db:1521/shop",
        "spark.mongodb.read.connection.uri": "mongodb://ada:p@hunter2@db:27017/shop",
        "spark.driver.extraJavaOptions": "-Xss4m -Djavax.net.ssl.keyStorePassword=hunter2 -Dx=1",
    });
    let cluster = server.put("/v1/clusters/prod", &json!({"spark_conf": conf})).ok();
    assert_eq!(cluster, server.get("/v1/clusters/prod").ok());
    assert_eq!(cluster["spark_conf"]["spark.sql.shuffle.partitions"], "64");
    assert_eq!(cluster["spark_conf"]["spark.mongodb.read.connection.uri"], "mongodb://ada:redacted@db:27017/shop");

    let workflow =
        json!({"cluster": {"spark_conf": conf}, "tasks": [{"id": "a", "sql": "SELECT 1", "spark_conf": conf}]});
    assert_stored_plan_is_the_same(&server, &workflow);
    let run = server.post(&format!("{}/runs", server.submit(&workflow)), &json!({}));
    let error = "cannot resolve aes_decrypt(ssn, sixteen-byte-key, GCM, DEFAULT, ) in jdbc:mysql://db/shop?password=hunter2\n\
         == SQL ==\nCREATE TABLE t USING jdbc OPTIONS (user 'ada', password 'hunter2', 'a.token' = 'hunter2')\n\
         AS SELECT aes_encrypt(\n  ssn,\n  'hunter2'\n)";
    let failed = json!({"type": "failed", "task": "a", "error": error, "details": {"source": {"password": "hunter2"}}});
    server.post(&format!("{}/events", run.header("location")), &json!({"events": [failed]})).ok();
    let observation = json!({"sql": "SELECT 1", "seconds": 1, "spark_conf": conf});
    server.post("/v1/clusters/prod/observations", &json!({"observations": [observation]})).ok();
    assert_holds_no_secret(&server);
}

#[test]
fn an_idempotency_key_keeps_no_digest_of_a_secret() {
    let server = Server::start_with(&[LONG_WAIT]);
    let submit = |key: &str, text: &str| {
        let workflow = json!({"tasks": [{"id": "a", "sql": format!("SELECT aes_encrypt('{text}', '{key}')")}]});
        server.send("POST", "/v1/workflows", &[("idempotency-key", "k")], workflow.to_string())
    };
    assert_eq!(submit("sixteen-byte-key", "a").ok()["id"], submit("another-long-key", "a").ok()["id"]);
    submit("sixteen-byte-key", "b").problem(422, "idempotency_key_reused");
}

#[test]
fn the_secrets_that_a_released_version_stored_are_erased() {
    let database = Database::new();
    database.restore(&project_file(&format!("tests/stored/0003.{}", database.extension())));
    let keyed = "'max(aes_encrypt(city, ''sixteen-byte-key''))'";
    database.execute(&format!(
        r#"UPDATE observations SET submitted = replace(submitted, 'sum(total)', {keyed});
           UPDATE workflow_documents SET request = replace(request, 'sum(total)', {keyed}),
                                         outcome = replace(outcome, 'by city', 'by aes_encrypt(city, ''sixteen-byte-key'')');
           UPDATE clusters SET description = replace(description, '"spark_conf":{{', '"spark_conf":{{"a.password":"hunter2",');
           UPDATE run_tasks SET state = replace(state, '"status"', '"error":"jdbc:h2:x;PASSWORD=hunter2","status"');
           INSERT INTO clusters VALUES ('deleted', '', 0, '{}');
           DELETE FROM clusters WHERE name = 'deleted'"#,
        "hunter2 ".repeat(2000)
    ));
    let before = String::from_utf8_lossy(&database.contents()).into_owned();
    assert!(before.matches("sixteen-byte-key").count() >= 3 && before.matches("hunter2").count() >= 3);

    let server = Server::on(&database, &[]);
    assert_holds_no_secret(&server);
    let workflow = format!("/v1/workflows/{}", server.list("/v1/workflows")[0]["id"].as_str().unwrap());
    let request = server.get(&format!("{workflow}/request")).ok();
    assert!(request["tasks"][0]["sql"].as_str().unwrap().contains("aes_encrypt(city, 'xxxxxxxxxxxxxxx1')"));
    let retried = server.send("POST", "/v1/workflows", &[("idempotency-key", "k")], request.to_string());
    assert_eq!(retried.header("location"), workflow);
    assert_eq!(server.get("/v1/clusters/large/accuracy").ok()["sql"]["observations"], 1);
}

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn only_its_owner_can_read_a_sqlite_database_new_or_old() {
    let database = Database::sqlite();
    let files = ["", "-wal", "-shm"].map(|suffix| format!("{}{suffix}", sqlite_path(&database).unwrap()));
    let mut server = Server::on(&database, &[]);
    assert_eq!(files.each_ref().map(mode), [0o600; 3]);
    for (set, kept) in [(0o644, 0o600), (0o660, 0o660)] {
        server.kill();
        files.iter().for_each(|file| fs::set_permissions(file, Permissions::from_mode(set)).unwrap());
        server.restart();
        assert_eq!(files.each_ref().map(mode), [kept; 3]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_upload_is_spooled_to_a_private_file_without_a_name() {
    let folder = TempDir::new().unwrap();
    let server = Server::start_with(&[("TMPDIR", folder.path().to_str().unwrap())]);
    let mut upload = server.begin("PUT", "/v1/tables/t/data", 4);
    let spool = eventually("the spool is open", || {
        let mut open = fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().flatten().map(|entry| entry.path());
        open.find(|descriptor| fs::read_link(descriptor).is_ok_and(|file| file.starts_with(folder.path())))
    });
    assert_eq!((mode(spool), fs::read_dir(folder.path()).unwrap().count()), (0o600, 0));
    upload.write_all(b"a\n1\n").unwrap();
    assert!(answer_on(upload).starts_with("HTTP/1.1 200"));
}
