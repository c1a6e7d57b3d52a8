use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::formats::{DateOrder, DecimalMark};

const CLEAN: &str = "id,name,price,day\n1,Zoë,1234.5,2024-01-15\n2,Al,,2024-02-03\n3,,-0.25,\n";
const ROWS: &str =
    "id int, name string, price double, day date\n1|Zoë|1234.5|2024-01-15\n2|Al|∅|2024-02-03\n3|∅|-0.25|∅";

#[test]
fn every_way_to_save_a_table_gives_its_rows() {
    let below_header = |rows: &str| format!("id,name,price,day\n{rows}");
    let with_nulls =
        |null: &str| below_header(&format!("1,Zoë,1234.5,2024-01-15\n2,Al,{null},2024-02-03\n3,{null},-0.25,{null}\n"));
    let with_dates = |first: &str, second: &str| CLEAN.replace("2024-01-15", first).replace("2024-02-03", second);
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
        CLEAN.replace("1234.5", "\"$1,234.50\"").replace("-0.25", "(0.25)"),
        CLEAN.replace("1234.5", "1.2345E+3"),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Sales report\n{CLEAN}"),
        format!("Sales report,,,\n,,,\n{CLEAN},,,\n"),
        format!("Exported:,2024-03-01\nBy:,Al\n\n{CLEAN}"),
        format!("# Exported, with care\n{CLEAN}# the end\n"),
        format!("Who,,What,\n{CLEAN}"),
        CLEAN.replace("\n3", "\nid,name,price,day\n3"),
        format!("{CLEAN}Total,,1234.25,\n"),
        format!("{CLEAN}\nGrand Total:,,1234.25,\n"),
        CLEAN.replace("day\n", "day\n,,EUR,\n"),
        CLEAN.replace("day\n", "day\n-,-,[k$],\n") + "Summe,,1234.25,",
        CLEAN.replace("day\n", "day\n,,kg/m3,yyyy-mm-dd\n"),
        with_nulls("NA"),
        with_nulls("\\N"),
        with_nulls("NULL"),
        with_nulls("None"),
        with_nulls("-"),
        with_dates("15/01/2024", "03/02/2024"),
        with_dates("1/15/24", "2/3/24"),
        with_dates("15.01.2024", "03.02.2024"),
        with_dates("2024/01/15", "2024/02/03"),
        with_dates("15-Jan-24", "\"February 3, 2024\""),
    ] {
        assert_eq!(rows_text(&table(&text)), ROWS, "{text}");
    }
}

#[test]
fn encodings_and_compression_are_told_by_content() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let (head, tail) = CLEAN.split_at(30);
    for (bytes, encoding, compression) in [
        (utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes), "utf-16le", None),
        (utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes), "utf-16be", None),
        (encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(), "windows-1252", None),
        ([gzip(head), gzip(tail)].concat(), "utf-8", Some("gzip")),
        (zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(), "utf-8", Some("zstd")),
    ] {
        let (summary, detected) = read(bytes, &Upload::default(), None).unwrap();
        assert_eq!(rows_text(&summary.table()), ROWS);
        assert_eq!((detected.encoding.as_deref(), detected.compression.as_deref()), (Some(encoding), compression));
    }
}

#[test]
fn legacy_encodings_are_detected() {
    for (encoding, cities) in [
        (encoding_rs::WINDOWS_1252, ["Köln", "São Paulo", "Besançon"]),
        (encoding_rs::WINDOWS_1251, ["Москва", "Новосибирск", "Казань"]),
        (encoding_rs::GBK, ["北京市", "上海市", "广州市"]),
        (encoding_rs::SHIFT_JIS, ["東京都", "さいたま市", "つくば市"]),
        (encoding_rs::EUC_KR, ["서울특별시", "부산광역시", "인천광역시"]),
    ] {
        let text = format!("n,city\n1,{}\n2,{}\n3,{}\n", cities[0], cities[1], cities[2]);
        assert_eq!(rows_text(&table(encoding.encode(&text).0)), rows_text(&table(&text)));
    }
}

#[test]
fn look_alikes_keep_their_meaning() {
    for (text, expected) in [
        ("zip,n\n08123,0\n10115,7\n", "zip string, n int\n08123|0\n10115|7"),
        ("iccid\n89014103211118510720\n7\n", "iccid string\n7\n89014103211118510720"),
        ("country,n\nNA,1\nDE,2\n", "country string, n int\nDE|2\nNA|1"),
        ("\"code\",\"n\"\n\"NA\",NA\nNA,2\n\"DE\",3\n", "code string, n int\nDE|3\nNA|∅\n∅|2"),
        ("name,n\n\"NULL\",1\nNone,2\nNULL,3\n", "name string, n int\nNULL|1\nNone|2\n∅|3"),
        ("version,colour\n1.2.24,#f00\n1.10.0,#0f0\n", "version string, colour string\n1.10.0|#0f0\n1.2.24|#f00"),
        ("1,a\n2,b\n", "_c0 int, _c1 string\n1|a\n2|b"),
        ("1|a|\n2|b|\n", "_c0 int, _c1 string\n1|a\n2|b"),
        (",a,A\n0,x,true\n", "_c0 int, a string, A2 boolean\n0|x|true"),
        ("country,2022,2023\nPeru,5,6\n", "country string, 2022 int, 2023 int\nPeru|5|6"),
        ("price\n1,5\n2\n12,25\n", "price double\n1.5\n12.25\n2.0"),
        ("n\n1\n\"\"\n", "n int\n1\n∅"),
        ("a,b\n", "a string, b string"),
        ("a,b\n\"x\r\ny, \"\"z\"\"\",1\n", "a string, b int\nx\r\ny, \"z\"|1"),
        ("a,b\n\"say \\\"hi\\\", twice\",1\n", "a string, b int\nsay \"hi\", twice|1"),
        ("a,b\n\"C:\\dir\\\",1\n", "a string, b int\nC:\\dir\\|1"),
        ("a\tb\n\"Heroes\" and \"Low\"\t1\n", "a string, b int\n\"Heroes\" and \"Low\"|1"),
        ("a, b\n1, \"x, y\" \n", "a int, b string\n1|x, y"),
        ("op,n\nmin,10\nmax,30\nsum,40\n", "op string, n int\nmax|30\nmin|10\nsum|40"),
        (
            "at,n\n2024-01-15,3000000000\n2024-01-15T10:00+01:00,1\n",
            "at timestamp, n bigint\n2024-01-15 00:00:00|3000000000\n2024-01-15 09:00:00|1",
        ),
    ] {
        assert_eq!(rows_text(&table(text)), expected, "{text}");
    }
}

#[test]
fn what_has_two_readings_is_refused_with_the_option_that_settles_it() {
    let none = TextOptions::default;
    let unmarked: Vec<u8> = "city,n\nKöln,1\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (file, option, options, expected) in [
        (
            &b"day,n\n01/02/2024,1\n"[..],
            "date_order=",
            TextOptions { date_order: Some(DateOrder::Mdy), ..none() },
            "2024-01-02|1",
        ),
        (b"size;n\n1.234;1\n", "decimal=", TextOptions { decimal: Some(DecimalMark::Comma), ..none() }, "1234|1"),
        (&unmarked, "`encoding`", TextOptions { encoding: Some("utf-16le".into()), ..none() }, "Köln|1"),
        (b"id,n\n,lost\n1,10\n2,30\n", "header=true", TextOptions { header: Some(true), ..none() }, "∅|lost"),
        (b"from,to\na,b,c\nx,y,1\n", "skip_rows", TextOptions { skip_rows: Some(1), ..none() }, "x|y|1"),
    ] {
        assert!(refusal(file).message.contains(option), "{option}");
        assert_eq!(rows_text(&table_with(file, options)).lines().last(), Some(expected));
    }
    // One column that can be read in only one way settles the others.
    assert!(
        rows_text(&table("a;b;c;d\n01/02/2024;13/02/2024;1.234;0,5\n")).ends_with("2024-02-01|2024-02-13|1234|0.5")
    );
}

#[test]
fn rows_of_units_and_totals_are_skipped_with_a_note_unless_the_header_is_given() {
    let rows: String = (0..60_000).map(|id| format!("{id},2\n")).collect();
    let file = format!("id,n\n,kg\n{rows}Total,120000\n");
    let (summary, detected) = read(&file, &Upload::default(), None).unwrap();
    assert_eq!((schema_text(&summary.table()).as_str(), summary.table().rows.unwrap().0), ("id int, n int", 60_000.0));
    assert!(detected.notes[0].starts_with("line 2 is skipped") && detected.notes[1].starts_with("line 60003 is"));
    let as_data =
        table_with("id,n\n,kg\n1,10\n2,30\nTotal,40\n", TextOptions { header: Some(true), ..Default::default() });
    assert_eq!(as_data.rows.unwrap().0, 4.0);
    assert_eq!(rows_text(&table("a,b\n-,-\n1,2\n3,4\n")), "a int, b int\n1|2\n3|4\n∅|∅");
}

#[test]
fn options_override_what_would_be_detected() {
    let options = TextOptions {
        delimiter: Some("space".into()),
        header: Some(false),
        null: Some("-999".into()),
        text_columns: vec!["_C2".into()],
        ..TextOptions::default()
    };
    assert_eq!(
        rows_text(&table_with("NULL -999 5\nb 1 6\n", options)),
        "_c0 string, _c1 int, _c2 string\nNULL|∅|5\nb|1|6"
    );
}

#[test]
fn the_last_row_can_change_a_type_the_quoting_or_the_encoding() {
    let padding = "x".repeat(300);
    let rows: String = (0..1000).map(|id| format!("{id},{id},,01/02/2024,{padding}\n")).collect();
    let file = [format!("a,b,c,d,e\n{rows}0.5,none left,true,01/13/2024,\"\\\"Caf").as_bytes(), b"\xe9\"\n"].concat();
    let (summary, detected) = read(file, &Upload::default(), None).unwrap();
    let table = summary.table();
    assert_eq!(schema_text(&table), "a double, b string, c boolean, d date, e string");
    assert_eq!(table.rows.unwrap().0, 1001.0);
    assert_eq!(column(&table, "d").min.as_ref().unwrap().to_string(), "2024-01-02");
    assert_eq!(column(&table, "e").min.as_ref().unwrap().to_string(), "\"Café");
    assert_eq!(detected.notes, ["`b` is read as text, because line 1002 holds `none left`"]);
}

#[test]
fn broken_files_are_refused_at_their_line() {
    for (text, line) in [("a,b\n1,\"x\ny\"\n2,\"cut", 4), ("a,b,c\n1,2,3\n4,5", 3), ("a,b\n1,2\n3,4,5\n6,7\n", 3)] {
        let refusal = refusal(text);
        assert_eq!((refusal.code, refusal.place.position.unwrap().line), ("malformed_csv", line), "{text}");
    }
    for packed in [gzip(CLEAN), zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()] {
        for length in 4..packed.len() {
            assert_eq!(refusal(&packed[..length]).code, "unreadable_file", "cut at {length}");
        }
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    for (file, kind) in [
        (&b""[..], "empty"),
        (b" \n\n", "no rows"),
        (b"not a table\n", "one line of text"),
        (b"PK\x03\x04\x14\0\0\0\x08\0", "Excel"),
        (b"<!DOCTYPE html>\n<p>404, sorry</p>\n", "HTML"),
    ] {
        assert!(refusal(file).message.contains(kind), "{kind}");
    }
    assert_eq!(refusal(",".repeat(20_000) + "a\n").code, "file_too_complex");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_quoted_text_comes_back(texts in prop::collection::vec("[a-c,;|\t\"\\\\\r\n é]{0,8}", 1..6), delimiter in "[,;|\t]") {
        let rows = texts.iter().enumerate().map(|(id, text)| format!("{id}{delimiter}\"x{}x\"\n", text.replace('"', "\"\"")));
        let table = table(format!("id{delimiter}text\n{}", rows.collect::<String>()));
        let expected: String = texts.iter().enumerate().map(|(id, text)| format!("\n{id}|x{text}x")).collect();
        prop_assert_eq!(rows_text(&table), format!("id int, text string{expected}"));
    }

    #[test]
    fn no_text_makes_a_reader_panic(text in "([-+0-9.,;:/\"\\\\\r\n\t #a{}\\[\\]é€]|sep=|NA|Total){0,40}") {
        if let Ok((summary, _)) = read(&text, &Upload::default(), None) {
            prop_assert!(summary.table().rows.unwrap().0 <= text.len() as f64);
        }
    }
}
