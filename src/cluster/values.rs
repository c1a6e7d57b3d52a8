//! The values of Spark's settings, read as Spark reads them.

use crate::types::units::{Bytes, Seconds};

/// What a setting's value should have been.
pub type Expected = &'static str;

const A_SIZE: Expected = "a size such as 512m or 8g";
const BYTE: Bytes = Bytes(1.0);

pub fn count(value: &str) -> Result<u32, Expected> {
    value.parse().ok().filter(|count| *count > 0).ok_or("a whole number of at least 1")
}

pub fn count_or_zero(value: &str) -> Result<u32, Expected> {
    value.parse().or(Err("a whole number of at least 0"))
}

/// A count, of which zero or less lifts the limit.
pub fn most(value: &str) -> Result<Option<u32>, Expected> {
    let most: i32 = value.parse().or(Err("a whole number"))?;
    Ok(u32::try_from(most).ok().filter(|most| *most > 0))
}

/// Kubernetes counts CPUs in whole numbers, fractions or thousandths.
pub fn cpus(value: &str) -> Result<f64, Expected> {
    let (number, unit) = value.strip_suffix('m').map_or((value, 1.0), |thousandths| (thousandths, 1e-3));
    factor(number).map(|count| count * unit).or(Err("a number of CPUs, such as 4, 0.5 or 500m"))
}

pub fn switch(value: &str) -> Result<bool, Expected> {
    value.to_ascii_lowercase().parse().or(Err("true or false"))
}

pub fn factor(value: &str) -> Result<f64, Expected> {
    value.parse().ok().filter(|factor| (1e-6..=1e6).contains(factor)).ok_or("a number from 0.000001 to 1000000")
}

pub fn fraction(value: &str) -> Result<f64, Expected> {
    factor(value).ok().filter(|fraction| *fraction <= 1.0).ok_or("a number above 0, and at most 1")
}

pub fn share(value: &str) -> Result<f64, Expected> {
    value.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("a number from 0, and below 1")
}

pub fn factor_or_zero(value: &str) -> Result<f64, Expected> {
    value.parse().ok().filter(|factor| (0.0..=1e6).contains(factor)).ok_or("a number from 0 to 1000000")
}

pub fn size(value: &str) -> Result<Bytes, Expected> {
    size_or_zero(value).ok().filter(|size| size.0 >= 1.0).ok_or(A_SIZE)
}

/// A size as Kubernetes writes it: `20Gi` counts in powers of 1,024, and `20G` in powers of 1,000.
pub fn quantity(value: &str) -> Result<Bytes, Expected> {
    let (text, base) = value.strip_suffix('i').map_or((value, 1000.0), |text| (text, 1024.0_f64));
    let mut units = (1..).zip(["kK", "M", "G", "T", "P", "E"]);
    let with_unit = units.find_map(|(power, letters)| Some((text.strip_suffix(|last| letters.contains(last))?, power)));
    let (number, power) = with_unit.unwrap_or((value, 0));
    let size = number.parse::<f64>().ok().map(|number| Bytes(number * base.powi(power)));
    size.filter(|size| size.0.is_finite() && size.0 >= 0.0).ok_or("a Kubernetes quantity such as 100Gi")
}

pub fn size_or_zero(value: &str) -> Result<Bytes, Expected> {
    Bytes::parse(value, BYTE).ok_or(A_SIZE)
}

/// A size in which a bare number counts MiB.
pub fn mebibytes(value: &str) -> Result<Bytes, Expected> {
    Bytes::parse(value, Bytes::MIB).filter(|size| size.0 >= 1.0).ok_or(A_SIZE)
}

/// True for `cluster`.
pub fn deploy_mode(value: &str) -> Result<bool, Expected> {
    Ok(value.eq_ignore_ascii_case("cluster"))
}

/// True for `dynamic`.
pub fn overwrite_mode(value: &str) -> Result<bool, Expected> {
    match value.to_ascii_lowercase().as_str() {
        "static" => Ok(false),
        "dynamic" => Ok(true),
        _ => Err("static or dynamic"),
    }
}

pub fn threshold(value: &str) -> Result<Option<Bytes>, Expected> {
    let size = Bytes::parse(value.trim_start_matches('-'), BYTE).ok_or("a size such as 10m, or -1")?;
    Ok((!value.starts_with('-')).then_some(size))
}

/// A size, of which zero lifts the limit.
pub fn limit(value: &str) -> Result<Option<Bytes>, Expected> {
    limit_in(value, BYTE)
}

pub fn limit_in_mebibytes(value: &str) -> Result<Option<Bytes>, Expected> {
    limit_in(value, Bytes::MIB)
}

fn limit_in(value: &str, bare_unit: Bytes) -> Result<Option<Bytes>, Expected> {
    let size = Bytes::parse(value.trim_start_matches('-'), bare_unit).ok_or("a size such as 2g, or 0")?;
    Ok((size > Bytes::ZERO && !value.starts_with('-')).then_some(size))
}

/// A time in which a bare number counts milliseconds.
pub fn wait(value: &str) -> Result<Option<Seconds>, Expected> {
    let unit = if value.ends_with(char::is_alphabetic) { 1.0 } else { 1e-3 };
    Ok(timeout(value).or(Err("a time such as 3s or 0"))?.map(|time| time * unit))
}

/// A time, of which a negative one lifts the limit.
pub fn timeout(value: &str) -> Result<Option<Seconds>, Expected> {
    let units =
        [("", 1.0), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86400.0)];
    let (number, unit) = value.split_at(value.trim_end_matches(char::is_alphabetic).len());
    let unit = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let (number, (_, unit)) = number.parse::<i64>().ok().zip(unit).ok_or("a time such as 600 or 10min, or -1")?;
    Ok((number >= 0).then_some(Seconds(number as f64 * unit)))
}
