//! Spark's built-in scalar functions: what each returns and, for those that people filter and group by, its value.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::text::{arg, text};
use super::{as_integer, cast, collection, number, text, time};
use crate::types::{DataType, Value};

pub struct Builtin {
    /// The function's first name, if it has several.
    pub name: &'static str,
    pub returns: Returns,
    pub(super) evaluate: Option<Evaluate>,
    /// Gives null for any null argument.
    pub is_strict: bool,
}

type Evaluate = fn(&[&Value]) -> Option<Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Boolean,
    Int,
    Long,
    Double,
    Text,
    Binary,
    Date,
    Timestamp,
    Interval,
    Texts,
    /// The type of the first argument.
    First,
    /// The type that all arguments fit.
    Common,
    /// By Spark's rules for the operator.
    Arithmetic,
    /// An array of the arguments.
    Array,
    /// An item of the first argument.
    Item,
    Unknown,
}

impl Builtin {
    /// `name` is in lower case.
    pub fn named(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, Builtin>> = LazyLock::new(|| {
            let mut by_name = FxHashMap::default();
            for (list, is_strict) in [(STRICT, true), (NULL_TOLERANT, false)] {
                for &(names, returns, evaluate) in list {
                    let name = names.split(' ').next().unwrap_or(names);
                    let builtin = |alias| (alias, Builtin { name, returns, evaluate: Some(evaluate), is_strict });
                    by_name.extend(names.split(' ').map(builtin));
                }
            }
            for &(returns, names) in TYPED_ONLY {
                let builtin = |name| (name, Builtin { name, returns, evaluate: None, is_strict: false });
                by_name.extend(names.split_whitespace().map(builtin));
            }
            by_name
        });
        BY_NAME.get(name)
    }
}

use Returns as R;

const STRICT: &[(&str, Returns, Evaluate)] = &[
    ("+ try_add", R::Arithmetic, number::add),
    ("- try_subtract", R::Arithmetic, number::subtract),
    ("* try_multiply", R::Arithmetic, number::multiply),
    ("/ try_divide", R::Arithmetic, |args| number::binary(args, |a, b| a / b)),
    ("% mod try_mod", R::Arithmetic, |args| number::either(args, i64::checked_rem, |a, b| a % b)),
    ("pmod", R::Arithmetic, |args| number::either(args, i64::checked_rem_euclid, f64::rem_euclid)),
    ("div", R::Long, |args| number::either(args, i64::checked_div, |a, b| (a / b).trunc())),
    ("negative", R::First, |args| number::multiply(&[args.first()?, &Value::Int(-1)])),
    ("abs", R::First, |args| number::multiply(&[args.first()?, &Value::Int(args[0].as_number()?.signum() as i64)])),
    ("&", R::Common, |args| number::bits(args, |a, b| a & b)),
    ("|", R::Common, |args| number::bits(args, |a, b| a | b)),
    ("^", R::Common, |args| number::bits(args, |a, b| a ^ b)),
    ("shiftleft", R::First, |args| number::bits(args, |a, b| a.wrapping_shl(b as u32))),
    ("shiftright", R::First, |args| number::bits(args, |a, b| a.wrapping_shr(b as u32))),
    ("round", R::First, |args| number::rounded(args, f64::round)),
    ("bround", R::First, |args| number::rounded(args, f64::round_ties_even)),
    ("floor", R::Long, |args| number::rounded(args, f64::floor)),
    ("ceil ceiling", R::Long, |args| number::rounded(args, f64::ceil)),
    ("sign signum", R::Double, |args| number::unary(args, |x| if x == 0.0 { 0.0 } else { x.signum() })),
    ("sqrt", R::Double, |args| number::unary(args, f64::sqrt)),
    ("exp", R::Double, |args| number::unary(args, f64::exp)),
    ("ln log", R::Double, |args| number::binary(args, |base, x| x.log(base)).or_else(|| number::unary(args, f64::ln))),
    ("log10", R::Double, |args| number::unary(args, f64::log10)),
    ("log2", R::Double, |args| number::unary(args, f64::log2)),
    ("log1p", R::Double, |args| number::unary(args, f64::ln_1p)),
    ("sin", R::Double, |args| number::unary(args, f64::sin)),
    ("cos", R::Double, |args| number::unary(args, f64::cos)),
    ("radians", R::Double, |args| number::unary(args, f64::to_radians)),
    ("power pow", R::Double, |args| number::binary(args, f64::powf)),
    ("pi", R::Double, |_| Some(Value::Float(std::f64::consts::PI))),
    ("lower lcase", R::Text, |args| Some(text(arg(args, 0)?.to_lowercase()))),
    ("upper ucase", R::Text, |args| Some(text(arg(args, 0)?.to_uppercase()))),
    ("length len char_length character_length", R::Int, |args| Some(Value::Int(arg(args, 0)?.chars().count() as i64))),
    ("ascii", R::Int, |args| Some(Value::Int(arg(args, 0)?.chars().next().map_or(0, |first| first as i64)))),
    ("substring substr", R::Text, text::substring),
    ("left", R::Text, |args| Some(text::slice(&arg(args, 0)?, 1, as_integer(args.get(1)?)?))),
    ("right", R::Text, text::right),
    ("concat", R::Common, |args| text::join(args.iter().copied(), "")),
    ("trim", R::Text, |args| text::trim(args, true, true)),
    ("ltrim", R::Text, |args| text::trim(args, true, false)),
    ("rtrim", R::Text, |args| text::trim(args, false, true)),
    ("lpad", R::Text, |args| text::pad(args, true)),
    ("rpad", R::Text, |args| text::pad(args, false)),
    ("repeat", R::Text, text::repeat),
    ("replace", R::Text, text::replace),
    ("reverse", R::First, |args| Some(text(arg(args, 0)?.chars().rev().collect::<String>()))),
    ("split_part", R::Text, text::split_part),
    ("substring_index", R::Text, text::substring_index),
    ("instr", R::Int, |args| Some(text::position(&arg(args, 0)?, &arg(args, 1)?))),
    ("locate position", R::Int, |args| {
        Some(text::position(&arg(args, 1)?, &arg(args, 0)?)).filter(|_| args.len() == 2)
    }),
    ("contains", R::Boolean, |args| text::test(args, |subject, part| subject.contains(part))),
    ("startswith", R::Boolean, |args| text::test(args, |subject, part| subject.starts_with(part))),
    ("endswith", R::Boolean, |args| text::test(args, |subject, part| subject.ends_with(part))),
    ("get_json_object", R::Text, text::get_json_object),
    ("year", R::Int, |args| time::field("year", args.first()?)),
    ("quarter", R::Int, |args| time::field("quarter", args.first()?)),
    ("month", R::Int, |args| time::field("month", args.first()?)),
    ("weekofyear", R::Int, |args| time::field("week", args.first()?)),
    ("day dayofmonth", R::Int, |args| time::field("day", args.first()?)),
    ("dayofweek", R::Int, |args| time::field("dow", args.first()?)),
    ("weekday", R::Int, |args| time::field("weekday", args.first()?)),
    ("dayofyear", R::Int, |args| time::field("doy", args.first()?)),
    ("hour", R::Int, |args| time::field("hour", args.first()?)),
    ("minute", R::Int, |args| time::field("minute", args.first()?)),
    ("second", R::Int, |args| time::field("second", args.first()?)),
    ("date_part datepart", R::Int, |args| time::field(&arg(args, 0)?.to_lowercase(), args.get(1)?)),
    ("date_trunc", R::Timestamp, |args| time::truncate(&arg(args, 0)?, args.get(1)?)),
    ("trunc", R::Date, |args| time::as_date(&time::truncate(&arg(args, 1)?, args[0])?)),
    ("date_add dateadd", R::Date, |args| time::shift_date(args, "day", 1)),
    ("date_sub", R::Date, |args| time::shift_date(args, "day", -1)),
    ("add_months", R::Date, |args| time::shift_date(args, "month", 1)),
    ("timestampadd", R::Timestamp, time::timestamp_add),
    ("timestampdiff timediff", R::Long, time::timestamp_diff),
    ("datediff date_diff", R::Int, |args| {
        Some(Value::Int(i64::from(time::days_of(args.first()?)?) - i64::from(time::days_of(args.get(1)?)?)))
    }),
    ("months_between", R::Double, time::months_between),
    ("last_day", R::Date, time::last_day),
    ("make_date", R::Date, time::make_date),
    ("date_format", R::Text, |args| time::format(args.first()?, &arg(args, 1)?)),
    ("to_date try_to_date", R::Date, |args| cast(&time::read(args)?, &DataType::Date)),
    ("to_timestamp try_to_timestamp to_timestamp_ntz to_timestamp_ltz", R::Timestamp, time::read),
    ("timestamp_seconds", R::Timestamp, |args| cast(args.first()?, &DataType::Timestamp)),
    ("timestamp_millis", R::Timestamp, |args| Some(Value::Timestamp(as_integer(args.first()?)?.checked_mul(1000)?))),
    ("unix_timestamp to_unix_timestamp unix_seconds", R::Long, |args| cast(&time::read(args)?, &DataType::Long)),
    ("from_unixtime", R::Text, |args| {
        time::format(&cast(args.first()?, &DataType::Timestamp)?, &arg(args, 1).unwrap_or("yyyy-MM-dd HH:mm:ss".into()))
    }),
    ("size cardinality array_size", R::Int, |args| Some(Value::Int(collection::items(args)?.len() as i64))),
    ("array_contains", R::Boolean, |args| Some(Value::Bool(collection::items(args)?.contains(args.get(1)?)))),
    ("get", R::Item, collection::get),
    ("element_at try_element_at", R::Item, collection::element_at),
    ("map[]", R::Item, collection::map_value),
    ("sequence", R::Array, collection::sequence),
    (collection::SEQUENCE_LENGTH, R::Long, collection::sequence_length),
];

const NULL_TOLERANT: &[(&str, Returns, Evaluate)] = &[
    ("greatest", R::Common, |args| args.iter().copied().max().cloned()),
    ("least", R::Common, |args| args.iter().copied().min_by_key(|value| (value.is_null(), *value)).cloned()),
    ("concat_ws", R::Text, text::concat_ws),
    ("isnan", R::Boolean, |args| Some(Value::Bool(args.first()?.as_number().is_some_and(f64::is_nan)))),
    ("array", R::Array, collection::gather),
    ("struct", R::Unknown, collection::gather),
];

/// `coalesce` and the functions of patterns have steps of their own in a `Program`. The others are not evaluated.
const TYPED_ONLY: &[(Returns, &str)] = &[
    (R::Common, "coalesce nanvl"),
    (
        R::Boolean,
        "rlike like ilike arrays_overlap exists forall map_contains_key luhn_check is_valid_utf8 is_variant_null",
    ),
    (
        R::Int,
        "hash levenshtein find_in_set octet_length bit_length bit_count bit_get getbit regexp_count regexp_instr \
         json_array_length unix_date spark_partition_id",
    ),
    (
        R::Long,
        "xxhash64 crc32 factorial width_bucket array_position unix_millis unix_micros shiftrightunsigned \
         input_file_block_length input_file_block_start hll_sketch_estimate bitmap_count",
    ),
    (
        R::Double,
        "acos acosh asin asinh atan atan2 atanh cbrt cosh cot csc degrees e expm1 hypot rint sec sinh tan tanh",
    ),
    (
        R::Text,
        "regexp_extract regexp_replace regexp_substr initcap btrim md5 sha sha1 sha2 hex base64 bin conv char chr decode \
         elt format_number format_string printf mask overlay soundex space translate to_char to_varchar to_json to_csv \
         to_xml array_join parse_url try_parse_url url_decode url_encode xpath_string typeof input_file_name version \
         current_user user session_user current_database current_schema current_catalog current_timezone dayname \
         monthname schema_of_json schema_of_csv collation",
    ),
    (R::Binary, "encode unhex unbase64 to_binary try_to_binary aes_encrypt aes_decrypt try_aes_decrypt"),
    (R::Date, "next_day date_from_unix_date"),
    (
        R::Timestamp,
        "from_utc_timestamp to_utc_timestamp convert_timezone make_timestamp make_timestamp_ntz make_timestamp_ltz \
         try_make_timestamp timestamp_micros window_time",
    ),
    (R::Interval, "make_interval make_dt_interval make_ym_interval"),
    (R::Texts, "split regexp_extract_all json_object_keys xpath"),
    (
        R::First,
        "positive ~ array_append array_compact array_distinct array_except array_insert array_intersect array_prepend \
         array_remove array_sort array_union filter slice sort_array map_concat map_filter collate",
    ),
    (R::Array, "array_repeat"),
    (R::Item, "array_max array_min flatten"),
    (
        R::Unknown,
        "map map_entries map_from_arrays map_from_entries map_keys map_values map_zip_with str_to_map transform \
         transform_keys transform_values zip_with arrays_zip aggregate reduce sentences from_json from_csv from_xml \
         parse_json try_parse_json variant_get try_variant_get to_number try_to_number \
         raise_error assert_true java_method reflect",
    ),
];
