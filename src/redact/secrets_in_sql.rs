//! Secrets in SQL: the keys of encryption functions, and the passwords among a source's options.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use super::secrets::{MIN_KEY_BYTES, REDACTED, Secrets, is_secret_name, pattern};
use super::tokens::{Lexeme, lex};

/// A shorter number inside a key is a length or a position, as in `substr(sha2(k, 256), 1, 16)`.
const MIN_KEY_DIGITS: usize = 6;
/// `${a.b.c}` is read up to so many tokens.
const MAX_NAME_TOKENS: isize = 32;
/// The words before a bracket that lists options.
const OPTION_LISTS: [&str; 7] = ["options", "tblproperties", "properties", "with", "credential", "encryption", "map"];

/// The words within a key's expression that name no column.
const SYNTAX: [&str; 8] = ["as", "binary", "case", "else", "end", "null", "select", "string"];

/// Whether a function takes a key, and whether that is known to be its second argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Keyed {
    /// `aes_encrypt(input, key, mode, …)`, `aes_decrypt` and `try_aes_decrypt`.
    SecondArgument,
    /// A UDF such as `decrypt` or `hmac_sha256`, any of whose constants may be the key.
    AnyArgument,
}

impl Keyed {
    pub fn of(function: &str) -> Option<Self> {
        let name = function.to_ascii_lowercase();
        let takes_key = ["encrypt", "decrypt", "hmac"].iter().any(|part| name.contains(part));
        // `encrypted_users (id, …)` is a table.
        (takes_key && !name.contains("crypted"))
            .then(|| if name.contains("aes") { Self::SecondArgument } else { Self::AnyArgument })
    }
}

/// What the tokens inside an open bracket are.
#[derive(Clone, Copy, Default)]
struct Bracket {
    function: Option<Keyed>,
    argument: usize,
    /// The whole bracket lies within a key.
    is_in_key: bool,
    /// The tokens being read only choose a key: they follow `WHEN`, or a subquery's `FROM`.
    is_at_condition: bool,
    lists_options: bool,
    /// The option or named argument that is being read has a secret's name.
    is_at_password: bool,
    /// The argument that is being read is named `key`.
    is_at_named_key: bool,
}

impl Bracket {
    fn is_at_key(&self) -> bool {
        let is_key = |keyed| keyed == Keyed::AnyArgument || self.argument == 1 || self.is_at_named_key;
        (self.is_in_key || self.function.is_some_and(is_key)) && !self.is_at_condition
    }
}

impl Secrets {
    pub fn mask_sql(&mut self, sql: &str) -> String {
        let Some(lexemes) = lex(sql) else { return self.mask_text(sql, false) };
        let mut texts: Vec<Cow<str>> = lexemes.iter().map(|lexeme| lexeme.text.into()).collect();
        for (text, _) in texts.iter_mut().zip(&lexemes).filter(|(_, lexeme)| lexeme.is_comment()) {
            *text = self.mask_text(text, false).into();
        }
        let code: Vec<(usize, &Lexeme)> = lexemes.iter().enumerate().filter(|(_, it)| !it.is_blank()).collect();
        let lists_key_column = self.lists_key_column(&code);
        let (mut bracket, mut outer) = (Bracket::default(), Vec::new());
        for (at, &(index, lexeme)) in code.iter().enumerate() {
            let near = |offset: isize| Some(code.get(at.checked_add_signed(offset)?)?.1);
            let is_next = |token: Token| near(1).is_some_and(|next| next.token == token);
            let is_secret = bracket.is_at_key() || bracket.is_at_password;
            let is_key_column = || {
                let alias = near(1).and_then(Lexeme::word).filter(|word| !word.eq_ignore_ascii_case("as"));
                let alias = alias.or_else(|| near(2)?.word().filter(|_| near(1).is_some_and(|it| it.word().is_some())));
                alias.is_some_and(|alias| self.key_columns.contains(&alias.to_lowercase()))
            };
            let is_renamed = || near(1).and_then(Lexeme::word).is_some_and(|word| word.eq_ignore_ascii_case("as"));
            let is_item = || {
                near(-1).is_some_and(|it| {
                    ["(", ",", "select", "values"].iter().any(|start| it.text.eq_ignore_ascii_case(start))
                })
            };
            match (&lexeme.token, lexeme.string()) {
                (Token::LParen, _) => {
                    let name = near(-1).and_then(Lexeme::word).unwrap_or_default();
                    let lists_options = OPTION_LISTS.iter().any(|list| name.eq_ignore_ascii_case(list));
                    let is_in_key = bracket.is_at_key() || self.is_aliased_as_key(&code[at..]);
                    outer.push(bracket);
                    bracket = Bracket { function: Keyed::of(name), is_in_key, lists_options, ..Bracket::default() };
                }
                (Token::RParen, _) => bracket = outer.pop().unwrap_or_default(),
                (Token::Comma, _) => {
                    // In `map('password', 'x')`, the comma stands between the name and its value.
                    let follows_name =
                        near(-1).and_then(Lexeme::string).is_some_and(|(_, name, _)| is_secret_name(name));
                    let is_name_alone = near(-2).is_some_and(|it| matches!(it.token, Token::LParen | Token::Comma));
                    bracket.is_at_password &= follows_name && is_name_alone && bracket.argument % 2 == 0;
                    (bracket.argument, bracket.is_at_named_key) = (bracket.argument + 1, false);
                }
                (Token::LBrace, _) => {
                    let name = (1..MAX_NAME_TOKENS).map_while(near).take_while(|it| it.token != Token::RBrace);
                    self.note_parameter(&name.map(|it| it.text).collect::<String>(), is_secret);
                }
                (Token::Word(name), _)
                    if near(-1).is_some_and(|it| matches!(it.token, Token::Colon | Token::LBrace)) =>
                {
                    self.note_parameter(&name.value, is_secret);
                }
                (Token::Word(word), _) if [Keyword::WHEN, Keyword::FROM, Keyword::THEN].contains(&word.keyword) => {
                    bracket.is_at_condition = word.keyword != Keyword::THEN;
                }
                (Token::Word(name), _) if is_next(Token::RArrow) => {
                    bracket.is_at_password = is_secret_name(&name.value);
                    bracket.is_at_named_key = name.value.eq_ignore_ascii_case("key");
                }
                (Token::Word(name), _) if bracket.lists_options && !is_secret => {
                    bracket.is_at_password = is_secret_name(&dotted_name(&code[..at], &name.value));
                }
                (Token::Word(name), _) if name.quote_style.is_some() && name.value.contains(':') => {
                    texts[index] = format!("`{}`", self.mask_text(&name.value, false)).into();
                }
                (Token::Word(name), _) if bracket.is_at_key() && bracket.function != Some(Keyed::AnyArgument) => {
                    let name = name.value.to_lowercase();
                    if !is_next(Token::LParen) && !is_next(Token::Period) && !SYNTAX.contains(&name.as_str()) {
                        self.key_columns.insert(name);
                    }
                }
                (Token::Word(name), _) if is_renamed() && is_key_column() => {
                    self.key_columns.insert(name.value.to_lowercase());
                }
                (Token::Number(digits, _), _) if is_secret && digits.len() >= MIN_KEY_DIGITS => {
                    texts[index] = self.mask(lexeme.text, '1').into();
                }
                (_, Some((open, content, close))) => {
                    let may_be_listed_key = lists_key_column && content.len() >= MIN_KEY_BYTES && is_item();
                    let masked = if bracket.is_at_key() || is_key_column() || may_be_listed_key {
                        self.mask_around_parameters(content, Self::mask_literal)
                    } else if bracket.is_at_password && !["true", "false"].contains(&content) {
                        self.mask_around_parameters(content, |_, _| REDACTED.to_owned())
                    } else {
                        let is_name = near(-1).is_some_and(|it| matches!(it.token, Token::LParen | Token::Comma));
                        bracket.is_at_password = bracket.lists_options && is_name && is_secret_name(content);
                        self.mask_ordinary_string(content, bracket.lists_options)
                    };
                    texts[index] = format!("{open}{masked}{close}").into();
                }
                _ => {}
            }
        }
        texts.concat()
    }

    /// Whether the bracket that opens `code` is followed by the name of a key, as in `unhex('…') AS aes_key`.
    fn is_aliased_as_key(&self, code: &[(usize, &Lexeme)]) -> bool {
        /// A key's expression is short, and the bound keeps this linear.
        const MAX_TOKENS: usize = 32;
        let mut depth = 0;
        let close = code.iter().take(MAX_TOKENS).position(|(_, lexeme)| {
            depth += i32::from(lexeme.token == Token::LParen) - i32::from(lexeme.token == Token::RParen);
            depth == 0
        });
        let word = |offset: usize| code.get(close? + offset)?.1.word();
        let alias = word(1).filter(|word| !word.eq_ignore_ascii_case("as")).or_else(|| word(1).and(word(2)));
        alias.is_some_and(|alias| self.key_columns.contains(&alias.to_lowercase()))
    }

    /// Whether a key's column is named by its position, as in `VALUES (…) AS t (k)` or `WITH t (k) AS (…)`.
    fn lists_key_column(&self, code: &[(usize, &Lexeme)]) -> bool {
        let is = |at: usize, text: &str| code.get(at).is_some_and(|(_, it)| it.text.eq_ignore_ascii_case(text));
        (2..code.len()).filter(|&at| is(at, "(") && code[at - 1].1.word().is_some()).any(|open| {
            let names = code[open + 1..].iter().take_while(|(_, it)| it.word().is_some() || it.token == Token::Comma);
            let close = open + 1 + names.clone().count();
            let is_alias = is(open - 2, ")") || is(open - 2, "as") || is(close + 1, "as") && is(close + 2, "(");
            let mut words = names.filter_map(|(_, it)| it.word());
            is(close, ")") && is_alias && words.any(|name| self.key_columns.contains(&name.to_lowercase()))
        })
    }

    /// A filter's constant decides an estimate, so a string is searched only if it is an option, a URL, or SQL.
    fn mask_ordinary_string(&mut self, content: &str, is_option: bool) -> String {
        for found in PARAMETER.captures_iter(content) {
            let before = &content[..found.get_match().start()];
            let name = before.strip_suffix('=').and_then(|before| before.rsplit(['?', '&', ';']).next());
            self.note_parameter(&found[1], name.is_some_and(is_secret_name));
        }
        let is_searched = is_option || ["://", "jdbc:", "crypt("].iter().any(|sign| content.contains(sign));
        if is_searched { self.mask_text(content, false) } else { content.to_owned() }
    }

    /// Masks a secret string but for each `${name}` in it, whose value is masked among the parameters.
    fn mask_around_parameters(&mut self, content: &str, mask: impl Fn(&mut Self, &str) -> String) -> String {
        let mut masked = String::new();
        let mut placeholders = PARAMETER.captures_iter(content);
        for piece in PARAMETER.split(content) {
            masked.extend((!piece.is_empty()).then(|| mask(self, piece)));
            if let Some(found) = placeholders.next() {
                self.note_parameter(&found[1], true);
                masked.push_str(&found[0]);
            }
        }
        masked
    }

    fn note_parameter(&mut self, name: &str, is_secret: bool) {
        // `${hivevar:key}` is filled from `key` too.
        for name in [name.trim(), name.rsplit(':').next().unwrap_or(name).trim()] {
            let names = if is_secret { &mut self.secret_parameters } else { &mut self.used_parameters };
            names.insert(name.to_owned());
        }
    }
}

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^{}]*)\}"));

/// `last` with the word before its dot, since an option such as `fs.s3a.access.key` may be written without quotes.
fn dotted_name(before: &[(usize, &Lexeme)], last: &str) -> String {
    match before {
        [.., (_, first), (_, dot)] if dot.token == Token::Period => format!("{}.{last}", first.text),
        _ => last.to_owned(),
    }
}
