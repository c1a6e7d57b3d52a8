//! Secrets in text that has no tokenizer: printed plans, error messages, URLs and the values of settings.
//!
//! Spark prints a string without quotes, so a key with a comma or a bracket in it ends only at the cipher mode.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::secrets::{REDACTED, SECRET_NAME, Secrets, pattern};
use super::secrets_in_sql::Keyed;

/// An argument is searched for so far, which keeps the work linear on a line of unclosed calls.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// The start of a call, up to its first argument. The optimizer turns `aes_encrypt(` into `…, aesEncrypt, `.
static CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"((?i:\w*(?:encrypt|decrypt|hmac)\w*)) ?\(|(aesEncrypt|aesDecrypt), "));
static CIPHER_MODE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i), ?(?:cast\()?['"]?(?:GCM|ECB|CBC)['"]?[,) ]"#));
/// A reference to a column, such as `key#12`.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^'?[\w.]+#\d+L?$"));

impl Secrets {
    /// In a plan, a value ends at a bracket that closes something else.
    pub fn mask_text(&mut self, text: &str, is_plan: bool) -> String {
        let text = self.mask_keys(text, is_plan);
        mask_credentials(&self.mask_key_columns(&text), is_plan)
    }

    fn mask_keys(&mut self, text: &str, is_plan: bool) -> String {
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        let mut keys = Vec::new();
        for call in CALL.captures_iter(text) {
            let (name, start) = (call.get(1).or(call.get(2)).map_or("", |it| it.as_str()), call.get_match().end());
            let rest = &text[start..text.floor_char_boundary(start + MAX_ARGUMENT_BYTES)];
            // A plan has one operator on a line, while quoted SQL may break a call anywhere.
            let line = if is_plan { rest.lines().next().unwrap_or_default() } else { rest };
            let Some(keyed) = Keyed::of(name) else { continue };
            if keyed == Keyed::AnyArgument {
                keys.push(start..start + value_length(line, |_| false));
                continue;
            }
            let first = argument_length(line);
            let Some(second) = line[first..].strip_prefix(',').map(str::trim_start) else {
                continue;
            };
            // The mode of a later call on the line says nothing about this one.
            let own = &second[..CALL.find(second).map_or(second.len(), |next| next.start())];
            let mode = CIPHER_MODE.find(own);
            let start = start + line.len() - second.len();
            keys.push(start..start + mode.map_or_else(|| argument_length(second), |mode| mode.start()));
        }
        // The key of a nested call comes before that of the call around it.
        keys.sort_by_key(|key| key.start);
        for key in keys {
            if key.start >= done {
                masked.extend([&text[done..key.start], &self.mask_key_expression(&text[key.clone()], false)]);
                done = key.end;
            }
        }
        masked + &text[done..]
    }

    /// A bare word may be a constant or, within the name that Spark gives a result, a column.
    fn mask_key_expression(&mut self, key: &str, is_constant: bool) -> String {
        static COLUMN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[(,] ?)[\w.]+#\d+L?(?:$|[,)]| as )"));
        static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r" as \w+|\w+\(|[^(), ]+"));
        if let Some(inner) = key.strip_prefix("cast(").and_then(|rest| rest.strip_suffix(" as binary)"))
            && !inner.starts_with("cast(")
        {
            return format!("cast({} as binary)", self.mask_key_expression(inner, true));
        }
        if !COLUMN.is_match(key) {
            return self.mask_piece(key, is_constant);
        }
        // An expression of columns keeps its functions and columns, and loses its constants.
        let mask = |piece: &Captures| match &piece[0] {
            syntax if syntax.starts_with(' ') || syntax.ends_with('(') => syntax.to_owned(),
            length if length.parse::<u16>().is_ok() => length.to_owned(),
            piece => self.mask_piece(piece, false),
        };
        PIECE.replace_all(key, mask).into_owned()
    }

    fn mask_piece(&mut self, piece: &str, is_constant: bool) -> String {
        if ATTRIBUTE.is_match(piece) {
            self.key_columns.insert(piece.to_lowercase());
            return piece.to_owned();
        }
        if piece.starts_with("${") {
            return piece.to_owned();
        }
        let Some(digits) = piece.strip_prefix("0x").filter(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()))
        else {
            return self.mask_quoted(piece, is_constant);
        };
        // The other sections of the plan print the same key as text.
        let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        if let Some(Ok(text)) = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>().map(String::from_utf8) {
            self.mask_literal(&text);
        }
        format!("0x{}", self.mask_literal(digits))
    }

    /// Masks the constant in `sixteen-byte-key AS k#12`, once `k#12` is known to be used as a key.
    fn mask_key_columns(&mut self, text: &str) -> String {
        static ALIAS: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\[ ])([^\s\[\](),#]+)( AS )(\w+#\d+L?)"));
        let mask = |found: &Captures| {
            if self.key_columns.contains(&found[4].to_lowercase()) {
                format!("{}{}{}{}", &found[1], self.mask_piece(&found[2], true), &found[3], &found[4])
            } else {
                found[0].to_owned()
            }
        };
        ALIAS.replace_all(text, mask).into_owned()
    }
}

/// The bytes before the comma or the bracket that ends the argument at the start of `text`.
fn argument_length(text: &str) -> usize {
    value_length(text, |character| character == ',')
}

/// The bytes before a bracket that was opened earlier, or before an `is_end` outside brackets.
fn value_length(text: &str, is_end: impl Fn(char) -> bool) -> usize {
    let mut depth = 0;
    let ends = |character| {
        depth += i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        depth < 0 || depth == 0 && is_end(character)
    };
    text.find(ends).unwrap_or(text.len())
}

/// Masks `password 'x'` and `'password' = 'x'`, as in the SQL that an error message quotes.
pub fn mask_quoted_options(text: &str) -> String {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"(?i)((?:{SECRET_NAME})[\w.-]*(?:['"]?\s*=>?\s*|['"]?\s+))(?:'[^']*'?|"[^"]*"?)"#))
    });
    OPTION.replace_all(text, format!("${{1}}'{REDACTED}'")).into_owned()
}

/// Masks `password=…` and `token -> …` among options, and the password in `scheme://user:password@host`.
pub fn mask_credentials(text: &str, is_plan: bool) -> String {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        let name = format!(r#"(?:{SECRET_NAME})[\w.-]*(?:=| -> |": ?)|[?&]sig="#);
        pattern(&format!(r#"(?i)({name})("[^"\n]*"|'[^'\n]*'|\{{[^}}\n]*\}}|[^\s&;]+)"#))
    });
    static USER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(://[^\s/:@]*:)[^\s?@,]*[^\s/?,]*@|((?i:jdbc:oracle:\w+):[^\s/@]+/)[^\s@]+@"));
    let mask_option = |found: &Captures| {
        let (name, value) = (&found[1], &found[2]);
        let length = if is_plan { value_length(value, |_| false) } else { value.len() };
        let secret = value[..length].trim_end_matches([',', '`']);
        match secret.chars().next() {
            _ if ["true", "false", ""].contains(&secret) || secret.starts_with("${") || secret.starts_with("***") => {
                found[0].to_owned()
            }
            Some(quote @ ('"' | '\'')) if value.ends_with(quote) => format!("{name}{quote}{REDACTED}{quote}"),
            _ => format!("{name}{REDACTED}{}", &value[secret.trim_end_matches(['"', '\'']).len()..]),
        }
    };
    let mask_user = |found: &Captures| match found.get(1).or(found.get(2)).map_or("", |user| user.as_str()) {
        // `host:5432/db/me@example` has a port and a path, and no password.
        user if found[0][user.len()..].split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok()) => {
            found[0].to_owned()
        }
        user => format!("{user}{REDACTED}@"),
    };
    USER.replace_all(&OPTION.replace_all(text, mask_option), mask_user).into_owned()
}
