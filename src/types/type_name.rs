//! Reads a type as Spark SQL, Hive and the usual catalogs spell it.

use super::{DataType, Field};
use crate::types::refusal::Refusal;

/// How many arrays, maps and structs may enclose one another, in a declared type or in a file.
pub const DEEPEST_TYPE: usize = 32;
pub const MAX_DECIMAL_DIGITS: u8 = 38;

/// Every type without parts. A length in brackets may follow, as in `varchar(25)` or `timestamp(6)`.
const SIMPLE_TYPES: &[(&[&str], DataType)] = &[
    (&["boolean", "bool"], DataType::Boolean),
    (&["tinyint", "byte"], DataType::Byte),
    (&["smallint", "short"], DataType::Short),
    (&["int", "integer", "int32"], DataType::Int),
    (&["bigint", "long", "int64"], DataType::Long),
    (&["float", "real", "float32"], DataType::Float),
    (&["double", "float64"], DataType::Double),
    (&["string", "varchar", "char", "character", "text", "uuid", "time"], DataType::String),
    (&["binary", "varbinary", "geometry", "geography"], DataType::Binary),
    (&["date"], DataType::Date),
    (&["timestamp", "timestamp_ntz", "timestamp_ltz", "timestamptz", "datetime"], DataType::Timestamp),
    (&["interval"], DataType::Interval),
    (&["variant", "void", "null"], DataType::Unknown),
];

/// Words that may follow a type and change nothing that an estimate needs.
const QUALIFIERS: &[&str] = &[
    "not",
    "null",
    "precision",
    "varying",
    "with",
    "without",
    "local",
    "time",
    "zone",
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "second",
    "to",
];

impl DataType {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let mut parser = Parser { rest: text };
        let data_type = parser.data_type(0)?;
        if parser.rest.trim().is_empty() { Ok(data_type) } else { Err(parser.expected("the end of the type")) }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn data_type(&mut self, depth: usize) -> Result<DataType, Refusal> {
        if depth > DEEPEST_TYPE {
            return Err(Refusal::wrong("invalid_type", format!("a type is nested at most {DEEPEST_TYPE} deep")));
        }
        let data_type = match self.word().to_ascii_lowercase().as_str() {
            "" => return Err(self.expected("a type")),
            "decimal" | "dec" | "numeric" => self.decimal()?,
            "array" => {
                self.expect('<')?;
                let item = self.data_type(depth + 1)?;
                self.expect('>')?;
                DataType::Array(item.into())
            }
            "map" => {
                self.expect('<')?;
                let key = self.data_type(depth + 1)?;
                self.expect(',')?;
                let value = self.data_type(depth + 1)?;
                self.expect('>')?;
                DataType::Map(key.into(), value.into())
            }
            "struct" => DataType::Struct(self.fields(depth + 1)?.into()),
            name => simple_type(name)?,
        };
        self.skip_qualifiers()?;
        Ok(data_type)
    }

    fn decimal(&mut self) -> Result<DataType, Refusal> {
        let (mut precision, mut scale) = (10, 0);
        if self.eat('(') {
            precision = self.number()?;
            if self.eat(',') {
                scale = self.number()?;
            }
            self.expect(')')?;
        }
        if !(1..=u32::from(MAX_DECIMAL_DIGITS)).contains(&precision) || scale > precision {
            let rule = format!("a precision from 1 to {MAX_DECIMAL_DIGITS}, and a scale no greater");
            return Err(Refusal::wrong("invalid_type", format!("decimal({precision},{scale}) needs {rule}")));
        }
        Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>, Refusal> {
        self.expect('<')?;
        let mut fields = Vec::new();
        while !self.eat('>') {
            if !fields.is_empty() && !self.eat(',') {
                return Err(self.expected("`,` or `>`"));
            }
            let is_quoted = self.eat('`');
            let name = if is_quoted { self.quoted('`')? } else { self.word().to_owned() };
            if name.is_empty() && !is_quoted {
                return Err(self.expected("a field's name"));
            }
            self.eat(':');
            fields.push(Field { name, data_type: self.data_type(depth)? });
        }
        Ok(fields)
    }

    fn skip_qualifiers(&mut self) -> Result<(), Refusal> {
        loop {
            if self.eat('(') {
                self.number()?;
                self.expect(')')?;
            }
            let before = self.rest;
            match self.word().to_ascii_lowercase().as_str() {
                "collate" => _ = self.word(),
                "comment" => {
                    self.expect('\'')?;
                    self.quoted('\'')?;
                }
                word if QUALIFIERS.contains(&word) => {}
                _ => {
                    self.rest = before;
                    return Ok(());
                }
            }
        }
    }

    /// The text up to the closing `quote`, in which a doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Result<String, Refusal> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once(quote).ok_or_else(|| self.expected("a closing quote"))?;
            text.push_str(part);
            self.rest = rest.strip_prefix(quote).unwrap_or(rest);
            if !rest.starts_with(quote) {
                return Ok(text);
            }
            text.push(quote);
        }
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        self.rest = &text[end..];
        &text[..end]
    }

    fn number(&mut self) -> Result<u32, Refusal> {
        let before = Self { rest: self.rest };
        self.word().parse().map_err(|_| before.expected("a number"))
    }

    fn eat(&mut self, symbol: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<(), Refusal> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> Refusal {
        let found = match self.rest.trim() {
            "" => "nothing".to_owned(),
            rest => format!("`{rest:.30}`"),
        };
        Refusal::wrong("invalid_type", format!("this is not a Spark SQL type: expected {what}, found {found}"))
    }
}

fn simple_type(name: &str) -> Result<DataType, Refusal> {
    let found = SIMPLE_TYPES.iter().find(|(names, _)| names.contains(&name));
    found.map(|(_, data_type)| data_type.clone()).ok_or_else(|| {
        let known = SIMPLE_TYPES.iter().flat_map(|(names, _)| *names).chain(&["decimal", "array", "map", "struct"]);
        Refusal::wrong("invalid_type", format!("`{name:.60}` is not a Spark SQL type")).suggesting(name, known)
    })
}
