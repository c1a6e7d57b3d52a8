//! Text that is no plan, or hardly one, gets a refusal or a guess, and never a crash.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use super::{printed, shop};
use crate::harness::{Reply, Server};

const SCAN: &str = "Relation spark_catalog.default.orders[id#0L,status#1] csv";

fn estimate(server: &Server, plan: &str) -> Reply {
    server.post("/v1/estimates/sql", &json!({ "spark_plan": plan }))
}

#[test]
fn a_refusal_names_the_cause_and_the_line() {
    let server = shop();
    for (plan, code, line) in [
        ("SELECT * FROM orders".to_owned(), "invalid_plan", Some(1)),
        (" \n".to_owned(), "invalid_plan", None),
        ("(3) Range\nOutput [1]: [id#0L]".to_owned(), "invalid_plan", None),
        ("== Physical Plan ==\nProject [id#0L]\n+- Filter (id#0L > 1)".to_owned(), "invalid_plan", Some(3)),
        (format!("Project [id#0L]\n+- Filter (id#0L > 1)\n+- {SCAN}"), "invalid_plan", Some(3)),
        (format!("Join Inner\n+- {SCAN}"), "invalid_plan", Some(1)),
        ("== Physical Plan ==\nExecute SetCommand".to_owned(), "unsupported_plan", Some(2)),
    ] {
        let problem = estimate(&server, &plan).problem(422, code);
        assert_eq!((&problem["pointer"], problem["line"].as_u64()), (&json!("/spark_plan"), line), "{plan}");
    }
    server
        .post("/v1/estimates/sql", &json!({"sql": "SELECT 1", "spark_plan": SCAN}))
        .problem(422, "conflicting_fields");
    server.post("/v1/estimates/sql", &json!({})).problem(422, "missing_field");
    let task = server.post("/v1/workflows", &json!({"tasks": [{"id": "a", "spark_plan": "nonsense"}]}));
    assert_eq!(task.problem(422, "invalid_plan")["pointer"], "/tasks/0/spark_plan");
}

#[test]
fn a_string_with_stray_brackets_spoils_no_other_predicate() {
    let server = shop();
    let filtered = |test: &str| estimate(&server, &format!("Filter ((id#0L > 60) AND {test})\n+- {SCAN}")).ok();
    for pattern in [r"^[(a-z]", r"\(?[a-z]"] {
        let exact = server.estimate(&json!({"sql": "SELECT * FROM orders WHERE id > 60 AND status IS NOT NULL"}));
        assert_eq!(filtered(&format!("RLIKE(status#1, {pattern})"))["rows"], exact["rows"], "{pattern}");
    }
    let guessed = filtered("(status#1 = a) b (c)");
    assert_eq!((&guessed["rows"], super::codes(&guessed)), (&json!(10), vec!["unknown_function"]));
}

#[test]
fn a_plan_survives_being_pasted() {
    let server = shop();
    for plan in printed("frames/join") {
        let indented: String = plan.text.lines().map(|line| format!("    {line}\r\n")).collect();
        assert_eq!(estimate(&server, &format!(">>> df.explain()\n{indented}")).ok()["rows"], plan.case["rows"]);
    }
}

#[test]
fn generated_plans_are_read_up_to_the_limits_and_refused_past_them() {
    let server = shop();
    let filter = |condition: String| format!("Filter {condition}\n+- {SCAN}");
    let chain = |terms: usize, link: &dyn Fn(usize) -> String| {
        format!("{}(id#0L = 0){}", "(".repeat(terms), (1..=terms).map(link).collect::<String>())
    };
    let any_of = |terms| filter(chain(terms, &|term| format!(" OR (id#0L = {}))", 2 * term)));
    assert_eq!(estimate(&server, &any_of(1_000)).ok()["rows"], 45);
    let sum = |terms: usize| filter(format!("({}id#0L{} > 0)", "(".repeat(terms), " + 1)".repeat(terms)));
    estimate(&server, &sum(2_400)).ok();
    let stacked = |levels: usize| {
        let above = (0..levels).map(|level| format!("GlobalLimit 10\n{}+- ", "   ".repeat(level)));
        above.collect::<String>() + SCAN
    };
    assert_eq!(estimate(&server, &stacked(1_000)).ok()["rows"], 10);
    // Unbracketed links make an expression deeper, but not its parser.
    estimate(&server, &filter(format!("(status#1{} = a)", ".field".repeat(100_000)))).ok();

    let cycle =
        "Exchange SinglePartition, [plan_id=1]\n+- ReusedExchange [id#0L], Exchange SinglePartition, [plan_id=1]";
    for plan in [any_of(100_000), sum(100_000), cycle.to_owned()] {
        estimate(&server, &plan).problem(422, "plan_too_complex");
    }
    estimate(&server, &SCAN.repeat(300_000)).problem(413, "plan_too_long");
}

#[test]
fn damaged_plans_never_crash_the_server() {
    let (server, mut random) = (shop(), Xoshiro256PlusPlus::seed_from_u64(5));
    let plans = ["counts/", "frames/", "jobs/"].map(printed).into_iter().flatten().collect::<Vec<_>>();
    let pieces = |text: &'static str| text.split_inclusive([' ', ',', '(', ')', '[', ']', '#']).collect::<Vec<_>>();
    for _ in 0..1_500 {
        let plan = plans.choose(&mut random).unwrap();
        let (mut damaged, other) = (pieces(plan.text), pieces(plans.choose(&mut random).unwrap().text));
        for _ in 0..random.random_range(1..6) {
            let at = random.random_range(0..damaged.len());
            damaged[at] = match random.random_range(0..4) {
                0 => "",
                1 => ["é", "\n", "#", "-1", "... 3 more fields", " AS "].choose(&mut random).unwrap(),
                2 => damaged[random.random_range(0..damaged.len())],
                _ => other.choose(&mut random).unwrap(),
            };
        }
        let reply = estimate(&server, &damaged.concat());
        assert!([200, 422].contains(&reply.status), "{}\n{}", reply.text, damaged.concat());
    }
}
