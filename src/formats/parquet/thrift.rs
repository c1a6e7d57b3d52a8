//! Just enough of Thrift's compact protocol to see, ahead of the decoder, the sizes that it would take on trust.

const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// Of Thrift's own structs and lists, which in Parquet go about eight deep.
const DEEPEST: usize = 32;

#[derive(Default)]
pub struct PageSizes {
    pub unpacked_bytes: u64,
    pub dictionary_entries: u64,
}

/// From as much of a page's header as there is in `bytes`.
pub fn page_sizes(bytes: &[u8]) -> PageSizes {
    let mut sizes = PageSizes::default();
    Reader(bytes).fields(|header, id, kind| match (id, kind) {
        (2, I32) => header.count().map(|bytes| sizes.unpacked_bytes = bytes),
        (7, STRUCT) => header.count_in_struct(1).map(|entries| sizes.dictionary_entries = entries),
        _ => header.skip(kind, 0),
    });
    sizes
}

/// How many groups enclose the most deeply nested column; `None` if the footer is no Thrift.
pub fn schema_depth(footer: &[u8]) -> Option<usize> {
    let mut deepest = 0;
    Reader(footer).fields(|file, id, kind| {
        if (id, kind) != (2, LIST) {
            return file.skip(kind, 0);
        }
        // The schema lists its elements depth first, each with the number of its children.
        let mut children_to_come: Vec<u64> = Vec::new();
        for _ in 0..file.list_header()?.0 {
            while children_to_come.pop_if(|children| *children == 0).is_some() {}
            deepest = deepest.max(children_to_come.len());
            if let Some(siblings) = children_to_come.last_mut() {
                *siblings -= 1;
            }
            children_to_come.push(file.count_in_struct(5)?);
        }
        Some(())
    })?;
    Some(deepest)
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    /// Reads a struct. `read` gets each field's id and kind, and must consume its value.
    fn fields(&mut self, mut read: impl FnMut(&mut Self, u64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0u64;
        loop {
            let header = self.byte()?;
            id = match header >> 4 {
                _ if header & 15 == 0 => return Some(()),
                0 => self.count()?,
                step => id.saturating_add(step.into()),
            };
            read(self, id, header & 15)?;
        }
    }

    /// Reads a struct, and returns its integer field `wanted`, or 0.
    fn count_in_struct(&mut self, wanted: u64) -> Option<u64> {
        let mut found = 0;
        self.fields(|reader, id, kind| match kind {
            I32 if id == wanted => reader.count().map(|count| found = count),
            _ => reader.skip(kind, 0),
        })?;
        Some(found)
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > DEEPEST => None,
            1 | 2 => Some(()),
            3 => self.advance(1),
            4..=6 => self.varint().map(drop),
            7 => self.advance(8),
            8 => self.varint().and_then(|length| self.advance(length)),
            LIST | 10 => match self.list_header()? {
                (length, 1 | 2) => self.advance(length),
                (length, kind) => (0..length).try_for_each(|_| self.skip(kind, depth + 1)),
            },
            STRUCT => self.fields(|reader, _, kind| reader.skip(kind, depth + 1)),
            13 => self.advance(16),
            _ => None,
        }
    }

    /// The length, and the kind of the items.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let header = self.byte()?;
        Some((if header >> 4 == 15 { self.varint()? } else { u64::from(header >> 4) }, header & 15))
    }

    /// The magnitude of a signed integer.
    fn count(&mut self) -> Option<u64> {
        self.varint().map(|zigzag| zigzag / 2)
    }

    fn varint(&mut self) -> Option<u64> {
        let (number, rest) = postcard::take_from_bytes(self.0).ok()?;
        self.0 = rest;
        Some(number)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn advance(&mut self, length: u64) -> Option<()> {
        self.0.split_off(..usize::try_from(length).ok()?).map(drop)
    }
}
