//! What readers of a redacted table, and readers of the stored bytes, can learn of single rows.

use std::ops::Range;
use std::sync::Arc;

use super::*;
use crate::api::profile::Profile;
use crate::api::table::DeclaredTable;
use crate::stats::Redaction;
use crate::types::DataType;
use crate::types::units::Rows;

fn salary(id: u32) -> u32 {
    30_001 + id * 7919 % 60_000
}

/// Employee 0 is the one with the rare values.
fn staff(ids: Range<u32>, email: &str, top_salary: u32, team: &str) -> String {
    let row = |id: u32| match id {
        0 => format!("{email},{top_salary},{team},north\n"),
        _ => {
            let (team, site) = (["sales", "legal"][id as usize % 2], ["north", "south"][id as usize % 2]);
            format!("person{id}@example.com,{},{team},{site}\n", salary(id))
        }
    };
    format!("email,salary,team,site\n{}", ids.map(row).collect::<String>())
}

fn usual_staff(ids: Range<u32>) -> String {
    staff(ids, "chief@example.com", 987_654, "board")
}

fn redacting(keep_sample: bool, withheld: &[&str]) -> Upload {
    Upload { redaction: Redaction::new(keep_sample, withheld.iter().copied()), ..Upload::default() }
}

/// Through the stored form, as the service adds a file.
fn appended(earlier: &Summary, file: String, upload: &Upload) -> Summary {
    let earlier = Summary::decode(&earlier.encode()).unwrap();
    earlier.merge(&read(file, upload, Some(&earlier)).unwrap().0, &Cancel::default()).unwrap()
}

/// Everything that is stored, as text.
fn stored_text(summary: &Summary) -> String {
    format!("{:?}", Summary::decode(&summary.encode()).unwrap())
}

#[track_caller]
fn assert_spreads_like_salaries(column: &Column, ids: Range<u32>, tolerance: f64) {
    let buckets = column.histogram.len() as f64 - 1.0;
    assert!(buckets >= 10.0, "{:?}", column.histogram);
    for (index, bound) in column.histogram.iter().enumerate() {
        let below = ids.clone().filter(|&id| f64::from(salary(id)) < bound.as_number().unwrap()).count();
        let error = below as f64 / ids.len() as f64 - index as f64 / buckets;
        assert!(error.abs() < tolerance, "bound {index} of {:?}", column.histogram);
    }
}

#[test]
fn the_rare_values_of_one_row_make_no_difference_to_a_redacted_table() {
    for (rows, stated) in [(1, 1e9), (3, 3.0), (3, 1e9), (45, 45.0), (1000, 1000.0), (1000, 1e6), (12_000, 12_000.0)] {
        let views = |file: String| {
            let sampled = read(&file, &Upload { total_rows: Some(Rows(stated)), ..Upload::default() }, None);
            let stored = Summary::decode(&sampled.unwrap().0.encode()).unwrap();
            [table(&file).scaled(Rows(stated)), stored.table()].map(|mut table| {
                // Sketches count distinct values with an error that depends on their hashes, and so do ranges.
                table.columns.iter_mut().for_each(|column| {
                    let column = Arc::make_mut(column);
                    (column.distinct, column.scale.distinct) = (None, 1.0);
                });
                format!("{:?}", table.packed().redacted())
            })
        };
        let seen = views(usual_staff(0..rows));
        assert_eq!(seen, views(staff(0..rows, "aaron@example.org", 123_457, "audit")), "{rows} rows");
        assert!(!seen.concat().contains('@'));
    }
}

#[test]
fn a_redacted_table_keeps_common_values_and_a_round_histogram() {
    let table = table(usual_staff(0..1000)).redacted();
    let (salaries, team, site) = (column(&table, "salary"), column(&table, "team"), column(&table, "site"));
    assert!(table.samples.is_none() && table.columns.iter().all(|column| column.sketch.is_none()));
    assert_spreads_like_salaries(salaries, 0..1000, 0.02);
    assert!(salaries.histogram.iter().all(|bound| bound.as_number().unwrap() % 100.0 == 0.0));
    assert_eq!((&salaries.min, &salaries.max, salaries.distinct), (&None, &None, Some(Rows(1000.0))));
    let teams: Vec<_> = team.most_common.iter().map(|count| (count.value.to_string(), count.rows.0)).collect();
    assert_eq!(teams, [("legal".to_owned(), 500.0), ("sales".to_owned(), 499.0)]);
    assert_eq!((team.exact_counts.is_some(), site.exact_counts.as_ref().map(Vec::len)), (false, Some(2)));
}

#[test]
fn a_uniform_column_has_a_level_histogram() {
    for (rows, step) in [(1000, 7.3), (5000, 0.61), (40_000, 1.9)] {
        let values: String = (0..rows).map(|row| format!("{:.2}\n", 901.0 + f64::from(row) * step)).collect();
        let table = table(format!("price\n{values}")).redacted();
        let bounds: Vec<f64> = table.columns[0].histogram.iter().filter_map(Value::as_number).collect();
        assert!(bounds.len() > 10);
        for pair in bounds.windows(2) {
            assert_near(pair[1] - pair[0], f64::from(rows) * step / (bounds.len() as f64 - 1.0), 0.25);
        }
    }
}

#[test]
fn a_declared_range_is_rounded_outwards_and_text_is_dropped() {
    let ranged = |name, data_type: DataType, [min, max]: [&str; 2]| {
        let (min, max) = (Value::parse(min, &data_type), Value::parse(max, &data_type));
        Arc::new(Column { min, max, ..Column::new(name, data_type) })
    };
    let columns = vec![
        ranged("salary", DataType::Int, ["31240", "900000"]),
        ranged("rate", DataType::Double, ["0.127", "0.281"]),
        ranged("email", DataType::String, ["al@example.com", "zoe@example.com"]),
    ];
    let histograms = |rows| {
        let table = Table { rows: Some(Rows(rows)), columns: columns.clone(), ..Table::default() }.redacted();
        assert!(table.columns.iter().all(|column| column.min.is_none() && column.max.is_none()));
        table.columns.iter().flat_map(|column| &column.histogram).map(Value::to_string).collect::<Vec<_>>()
    };
    assert_eq!(histograms(1e6), ["0", "1000000", "0.1", "0.3"]);
    assert_eq!(histograms(3.0), [""; 0]);
}

#[test]
fn without_a_sample_no_rare_value_is_stored_whichever_file_asks_for_it() {
    let (private, open) = (redacting(false, &[]), Upload::default());
    for uploads in [[&private, &private], [&private, &open], [&open, &private]] {
        let first = read(usual_staff(0..1000), uploads[0], None).unwrap().0;
        let second = appended(&first, usual_staff(1000..2000), uploads[1]);
        let summary = appended(&second, usual_staff(2000..2004), &open);
        let stored = stored_text(&summary);
        assert!(["@", "board", "987654"].iter().all(|rare| !stored.contains(rare)));
        assert!(
            (1..2004).all(|id| salary(id).is_multiple_of(100) || !stored.contains(&format!("Int({})", salary(id))))
        );

        let table = summary.table();
        assert!(table.samples.is_none() && column(&table, "email").sketch.is_none());
        assert_near(column(&table, "email").distinct.unwrap().0, 2004.0, 0.01);
        assert_spreads_like_salaries(column(&table, "salary"), 0..2004, 0.03);
        // The last file's few rows count too, since their values were common before.
        let sites = column(&table, "site").exact_counts.iter().flatten().map(|count| count.rows.0);
        assert_eq!(sites.collect::<Vec<_>>(), [1002.0, 1002.0]);
        assert_eq!((&column(&table, "team").min, column(&table, "team").most_common.len()), (&None, 2));
        assert!(DeclaredTable::from(&table).to_table().is_ok());
    }
}

#[test]
fn no_value_of_a_withheld_column_is_stored() {
    let (withholding, open) = (redacting(true, &["EMAIL", "team"]), Upload::default());
    for uploads in [[&withholding, &open], [&open, &withholding]] {
        let first = read(usual_staff(0..100), uploads[0], None).unwrap().0;
        let summary = appended(&first, usual_staff(100..200), uploads[1]);
        let stored = stored_text(&summary);
        assert!(["@", "board", "sales"].iter().all(|value| !stored.contains(value)) && stored.contains("north"));
        let table = summary.table();
        assert_eq!(["email", "team"].map(|name| column(&table, name).distinct.unwrap().0), [200.0, 3.0]);
        assert_eq!(sampled(&table.samples.as_ref().unwrap().uniform, 1).count(), 200);
    }
    let misspelt = read(usual_staff(0..3), &redacting(true, &["emial"]), None).unwrap_err();
    assert_eq!((misspelt.code, misspelt.place.suggestion.as_deref()), ("unknown_column", Some("email")));
}

#[test]
fn a_profile_is_redacted_like_a_file() {
    let stored = |field: &str, value: serde_json::Value| {
        let profile = serde_json::json!({
            "table": {"rows": 1000, "columns": [
                {"name": "email", "type": "string", "nulls": 0, "distinct": 1000, "min": "a@x", "max": "z@x"},
                {"name": "team", "type": "string", "nulls": 0, "distinct": 2,
                 "most_common": [{"value": "sales", "rows": 999}, {"value": "board", "rows": 1}]},
            ]},
            "sample": {"email": ["b@x", "c@x"], "team": ["sales", "board"]},
            field: value,
        });
        let profile: Profile = serde_json::from_value(profile).unwrap();
        let stored = stored_text(&profile.to_summary(Limits::default(), &Cancel::default()).unwrap());
        ["@x", "board", "sales"].map(|value| stored.contains(value))
    };
    assert_eq!(stored("keep_sample", true.into()), [true, true, true]);
    assert_eq!(stored("keep_sample", false.into()), [false, false, true]);
    assert_eq!(stored("withhold", ["email"].into()), [false, true, true]);
}
