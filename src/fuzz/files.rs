//! Targets that end in a table's summary, which must survive storage, and be accepted as a declared table.

use serde_json::Value as Json;

use super::{named_files, seeds, spooled};
use crate::api::json;
use crate::api::profile::Profile;
use crate::api::table::DeclaredTable;
use crate::api::upload::UploadParameters;
use crate::formats::{DataFile, Source, TextOptions, Upload, read_footer, summarise};
use crate::stats::Summary;
use crate::types::Value;
use crate::types::cancel::Cancel;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;
use crate::types::units::Rows;

pub fn summarised(file: &[u8], upload: &Upload, earlier: Option<&Summary>) -> Result<Summary, Refusal> {
    let spool = spooled(file);
    let file = DataFile { name: String::new(), source: Source::whole(spool.path()).unwrap(), partition: Vec::new() };
    let (summary, _) = summarise(&[file], upload, earlier, Limits::default(), &Cancel::default())?;
    Ok(checked(summary))
}

fn checked(summary: Summary) -> Summary {
    let shown = |summary: &Summary| json::write(&DeclaredTable::from(&summary.table()));
    let table = shown(&summary);
    assert_eq!(shown(&Summary::decode(&summary.encode()).unwrap()), table);
    let declared = json::read::<DeclaredTable>(table.as_bytes()).and_then(|declared| declared.to_table());
    declared.unwrap_or_else(|refusal| panic!("{refusal}, in {table}"));
    summary
}

/// The files of one table. Each is named by the query string of its upload.
pub fn upload(input: &[u8]) -> Result<(), Refusal> {
    let mut table: Option<Summary> = None;
    for (query, file) in named_files(input) {
        let parameters: Json = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let upload = json::from_value::<UploadParameters>(parameters)?.to_upload()?;
        let added = summarised(&file, &upload, table.as_ref())?;
        table = Some(match table {
            Some(earlier) => checked(earlier.merge(&added, &Cancel::default())?),
            None => added,
        });
    }
    Ok(())
}

/// Cells, between bars. Written as RFC 4180 has it, they must be read back, but for the spaces around them.
pub fn csv_cells(input: &[u8]) -> Result<(), Refusal> {
    let input = String::from_utf8_lossy(input);
    let cells: Vec<&str> = input.split('|').collect();
    let row = |cell: &&str| format!("1,\"{}\"\r\n", cell.replace('"', "\"\""));
    let file = format!("one,cell\r\n{}", cells.iter().map(row).collect::<String>());
    let text = TextOptions {
        delimiter: Some(",".into()),
        encoding: Some("utf-8".into()),
        header: Some(true),
        skip_rows: Some(0),
        null: Some("|".into()),
        text_columns: vec!["cell".into()],
        ..TextOptions::default()
    };
    let table = summarised(file.as_bytes(), &Upload { text, ..Upload::default() }, None).unwrap().table();
    // A column of long texts is not sampled.
    let Some(column) = &table.samples.as_ref().unwrap().uniform.columns[1] else { return Ok(()) };
    let mut found: Vec<Value> = column.codes.iter().map(|&code| column.dictionary[code as usize].clone()).collect();
    let value = |cell: &&str| match cell.trim_matches([' ', '\t']) {
        "" => Value::Null,
        text => Value::Text(text.into()).shortened(),
    };
    let mut written: Vec<Value> = cells.iter().map(value).collect();
    found.sort();
    written.sort();
    assert_eq!(found, written);
    Ok(())
}

/// Where `serde_json` finds an object on every line, there are as many rows.
pub fn json_lines(input: &[u8]) -> Result<(), Refusal> {
    let lines = input.trim_ascii_end().split(|byte| *byte == b'\n');
    let objects: Result<Vec<serde_json::Map<String, Json>>, _> = lines.map(serde_json::from_slice).collect();
    let Ok(objects) = objects else { return upload(input) };
    match summarised(input, &Upload::default(), None) {
        // A single object may hold a whole table.
        Ok(summary) => assert!(objects.len() == 1 || summary.table().rows == Some(Rows(objects.len() as f64))),
        Err(refusal) => assert_ne!(refusal.code, "malformed_json", "{refusal}"),
    }
    Ok(())
}

/// Where both can be read, the footer and the pages have as many rows.
pub fn parquet(input: &[u8]) -> Result<(), Refusal> {
    let spool = spooled(input);
    let footer = read_footer(&Source::whole(spool.path()).unwrap(), Limits::default());
    let pages = summarised(input, &Upload::default(), None)?.table();
    if pages.format.as_deref() == Some("parquet") {
        assert_eq!(footer?.rows, pages.rows);
    }
    Ok(())
}

pub fn profile(input: &[u8]) -> Result<(), Refusal> {
    let summary = checked(json::read::<Profile>(input)?.to_summary(Limits::default(), &Cancel::default())?);
    summary.merge(&summary, &Cancel::default()).map(drop)
}

/// What lies inside a stored summary's checksum.
pub fn summary(input: &[u8]) -> Result<(), Refusal> {
    let stored = Summary::decode(&[seeds::SUMMARY_HEADER, &zstd::encode_all(input, 1).unwrap()].concat())?.encode();
    assert!(Summary::decode(&stored).unwrap().encode() == stored, "a summary changes when it is stored again");
    Ok(())
}
