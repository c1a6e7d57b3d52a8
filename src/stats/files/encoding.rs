//! Which character encoding a text file is in.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::packed::Unpacked;
use crate::refusal::Refusal;

pub const UNKNOWN_ENCODING: &str = "unknown_encoding";

/// The encoding that the file's mark, the sender or the pattern of its zero bytes states, in that order.
pub fn stated(head: &[u8], label: Option<&str>) -> Result<Option<&'static Encoding>, Refusal> {
    let named = label.map(|label| {
        let spellings = [label.to_owned(), label.replace('-', ""), label.replace('-', "_"), label.replace('_', "-")];
        spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
            let examples = "`utf-8`, `utf-16le`, `windows-1252`, `gbk` or `shift_jis`";
            Refusal::wrong("invalid_option", format!("`encoding={label:.40}` is unknown; name one such as {examples}"))
        })
    });
    let zeros = |parity: usize| head.iter().skip(parity).step_by(2).filter(|&&byte| byte == 0).count();
    let is_upper_half = |parity: usize| zeros(parity) > head.len() / 4 && zeros(1 - parity) <= head.len() / 64;
    let by_zeros = is_upper_half(1).then_some(UTF_16LE).or(is_upper_half(0).then_some(UTF_16BE));
    Ok(Encoding::for_bom(head).map(|(encoding, _)| encoding).or(named.transpose()?).or(by_zeros))
}

/// Of a file that is not UTF-8: Windows-1252 if it looks Western, where accented letters stand among plain ones.
/// Cyrillic, Greek and East Asian text has long runs of high bytes, and no one can tell their encodings apart for sure.
pub fn legacy(mut bytes: Unpacked) -> Result<&'static Encoding, Refusal> {
    let (mut high, mut suspect) = (0, 0);
    loop {
        let block = bytes.block(1 << 20)?;
        if block.is_empty() {
            break;
        }
        let runs = block.chunk_by(|a, b| a.is_ascii() == b.is_ascii()).filter(|run| !run[0].is_ascii());
        for run in runs {
            let is_undefined = run.iter().any(|byte| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte));
            // Valid UTF-8 among the rest means a damaged file, or two files joined.
            let is_odd = run.len() > 3
                || is_undefined
                || UTF_8.decode_without_bom_handling_and_without_replacement(run).is_some();
            high += run.len();
            suspect += if is_odd { run.len() } else { 0 };
        }
    }
    if suspect * 10 > high {
        let fault = "the text is not all UTF-8, and does not look like Windows-1252";
        let fix = "name its `encoding`, such as `encoding=gbk`, `shift_jis`, `euc-kr` or `windows-1251`";
        return Err(Refusal::unreadable(UNKNOWN_ENCODING, format!("{fault}; {fix}")));
    }
    Ok(WINDOWS_1252)
}
