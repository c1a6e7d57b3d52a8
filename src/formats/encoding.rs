//! Turns bytes into text: `chardetng` names the encoding, and `encoding_rs` decodes it.

use std::borrow::Cow;
use std::io::{self, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use crate::types::refusal::Refusal;

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    detect(bytes).expect("reading from memory cannot fail").decode(bytes).0
}

/// The detector skips ASCII quickly but weighs other text slowly, so it stops after two blocks of that.
pub(super) fn detect(mut bytes: impl Read) -> io::Result<&'static Encoding> {
    const BLOCK_BYTES: u64 = 16 << 10;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut block, mut marked, mut weighed_blocks) = (Vec::new(), None, 0);
    while weighed_blocks < 2 {
        block.clear();
        let is_last = bytes.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)? == 0;
        marked.get_or_insert(Encoding::for_bom(&block));
        weighed_blocks += if detector.feed(&block, is_last) { 1 } else { 0 } + if is_last { 2 } else { 0 };
    }
    Ok(marked.flatten().map_or_else(|| detector.guess(None, Utf8Detection::Allow), |(encoding, _)| encoding))
}

/// Takes the labels of the WHATWG Encoding Standard, also as Python and Java spell them: `latin-1`, `shift-jis`.
pub(super) fn named(label: &str) -> Result<&'static Encoding, Refusal> {
    let spellings = [label.to_owned(), label.replace('-', ""), label.replace('-', "_"), label.replace('_', "-")];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
        let examples = "`utf-8`, `utf-16le`, `windows-1252`, `gbk` or `shift_jis`";
        Refusal::wrong("invalid_option", format!("`encoding={label:.40}` is unknown; name one such as {examples}"))
    })
}
