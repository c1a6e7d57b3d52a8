//! Rewrites Spark syntax that `sqlparser` lacks as equivalent syntax that it has, on tokens.

use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::parser;
use crate::types::limits::Limits;

/// The function that stands for the script of `SELECT TRANSFORM`.
pub const SCRIPT: &str = "transform_script";

/// The tokens to insert before a place, and whether to drop the token there.
#[derive(Clone, Default)]
struct Edit {
    inserted: Vec<Token>,
    is_dropped: bool,
}

struct Rewriter {
    parser: Parser<'static>,
    /// One for each token, and one for the end.
    edits: Vec<Edit>,
    /// For an opening bracket, the place of its closing one.
    closing: Vec<usize>,
}

pub fn rewrite(tokens: Vec<TokenWithSpan>, limits: Limits) -> Vec<TokenWithSpan> {
    let count = tokens.len();
    let (mut closing, mut open) = (vec![count; count + 1], Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.token {
            Token::LParen => open.push(at),
            Token::RParen if let Some(start) = open.pop() => closing[start] = at,
            _ => {}
        }
    }
    let mut rewriter = Rewriter { parser: parser(tokens, limits), edits: vec![Edit::default(); count + 1], closing };
    let mut open_types = 0usize;
    for at in 0..count {
        // `>>>` is an operator, unless it closes three nested types.
        match (rewriter.token(at), rewriter.token(at + 1)) {
            (_, Token::Lt) if ["array", "map", "struct"].iter().any(|name| rewriter.is(at, name)) => open_types += 1,
            (Token::ShiftRight, Token::Gt) if open_types == 0 => {
                rewriter.replace(at..at + 2, vec![Token::CustomBinaryOperator("shiftrightunsigned".to_owned())]);
            }
            (Token::ShiftRight, _) => open_types = open_types.saturating_sub(2),
            (Token::Gt, _) => open_types = open_types.saturating_sub(1),
            (Token::Word(word), _) if word.quote_style.is_none() => rewriter.at_word(at),
            _ => {}
        }
    }
    let Rewriter { parser, edits, .. } = rewriter;
    let (mut tokens, mut rewritten) = (parser.into_tokens().into_iter(), Vec::with_capacity(count));
    for Edit { inserted, is_dropped } in edits {
        let token = tokens.next();
        let span = token.as_ref().or(rewritten.last()).map_or(sqlparser::tokenizer::Span::empty(), |it| it.span);
        rewritten.extend(inserted.into_iter().map(|inserted| TokenWithSpan::new(inserted, span)));
        rewritten.extend(token.filter(|_| !is_dropped));
    }
    rewritten
}

impl Rewriter {
    fn token(&self, at: usize) -> &Token {
        &self.parser.token_at(at).token
    }

    /// Whether these unquoted words start at `at`.
    fn is(&self, at: usize, words: &str) -> bool {
        words.split(' ').zip(at..).all(|(expected, at)| {
            matches!(self.token(at), Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
        })
    }

    /// The place of the bracket that closes one at `at`.
    fn closed(&self, at: usize) -> Option<usize> {
        self.closing.get(at).copied().filter(|end| *self.token(*end) == Token::RParen)
    }

    /// The places from `start` on that are in no further bracket, up to the end of the enclosing one.
    fn level(&self, start: usize) -> impl Iterator<Item = usize> {
        let places = std::iter::successors(Some(start), |at| Some(self.closed(*at).unwrap_or(*at) + 1));
        places.take_while(|at| !matches!(self.token(*at), Token::RParen | Token::EOF | Token::SemiColon))
    }

    fn replace(&mut self, places: std::ops::Range<usize>, tokens: Vec<Token>) {
        if let Some(edit) = self.edits.get_mut(places.start) {
            edit.inserted.extend(tokens);
        }
        self.edits.iter_mut().take(places.end).skip(places.start).for_each(|edit| edit.is_dropped = true);
    }

    fn insert(&mut self, at: usize, tokens: Vec<Token>) {
        self.replace(at..at, tokens);
    }

    fn at_word(&mut self, at: usize) {
        let follows = |token: Token| at > 0 && *self.token(at - 1) == token;
        if self.is(at, "max recursion level") {
            self.replace(at..at + 4, Vec::new());
        } else if self.is(at, "timestamp_ltz") && matches!(self.token(at + 1), Token::SingleQuotedString(_)) {
            self.replace(at..at + 1, vec![Token::make_keyword("TIMESTAMP")]);
        } else if self.is(at, "grouping sets") && self.closed(at + 2).is_some() {
            self.flatten_grouping_sets(at + 3);
        } else if self.is(at, "except") && follows(Token::Mul) && self.closed(at + 1).is_some() {
            self.quote_paths(at + 2);
        } else if self.is(at, "select transform")
            && let Some(end) = self.closed(at + 2)
        {
            self.script(at + 1, end + 1);
        } else if self.is(at, "pivot") && self.closed(at + 1).is_some() {
            self.pivot_aggregates(at + 2);
        } else if self.is(at, "values") {
            self.aliased_rows(at + 1);
        }
    }

    /// `GROUPING SETS (a, GROUPING SETS (b, c))` as `GROUPING SETS (a, b, c)`.
    fn flatten_grouping_sets(&mut self, start: usize) {
        let nested = self.level(start).filter(|at| self.is(*at, "grouping sets"));
        for (at, end) in nested.filter_map(|at| Some((at, self.closed(at + 2)?))).collect::<Vec<_>>() {
            self.replace(at..at + 3, Vec::new());
            self.replace(end..end + 1, Vec::new());
        }
    }

    /// `* EXCEPT (home.zip)` with each path as one quoted name, which the binder splits again.
    fn quote_paths(&mut self, start: usize) {
        let places: Vec<usize> = self.level(start).collect();
        let paths: Vec<&[usize]> = places.split(|at| *self.token(*at) == Token::Comma).collect();
        for path in paths {
            let &[first, second, .., last] = path else { continue };
            let part = |at: &usize| if let Token::Word(word) = self.token(*at) { word.value.as_str() } else { "." };
            if *self.token(second) == Token::Period {
                let name = Token::make_word(&path.iter().map(part).collect::<String>(), Some('`'));
                self.replace(first..last + 1, vec![name]);
            }
        }
    }

    /// `TRANSFORM (a) ROW FORMAT … USING 'cat' AS (x INT, y) ROW FORMAT …` as `transform_script(a) AS (x, y)`.
    fn script(&mut self, name: usize, clauses: usize) {
        if !["using", "row format", "recordwriter"].iter().any(|words| self.is(clauses, words)) {
            return;
        }
        let end = self.level(clauses).take_while(|at| !self.is(*at, "from") && !self.is(*at, "select")).last();
        let end = end.map_or(clauses, |last| self.closed(last).unwrap_or(last) + 1);
        let mut names = vec![Token::make_word("key", None), Token::Comma, Token::make_word("value", None)];
        if let Some(using) = (clauses..end).find(|at| self.is(*at, "using") && self.is(at + 2, "as")) {
            let first = using + 3 + usize::from(*self.token(using + 3) == Token::LParen);
            let (mut depth, mut starts_column) = (0usize, true);
            names.clear();
            for at in self.level(first).take_while(|at| *at < end) {
                match self.token(at) {
                    Token::Lt => depth += 1,
                    Token::Gt => depth = depth.saturating_sub(1),
                    Token::ShiftRight => depth = depth.saturating_sub(2),
                    Token::Comma if depth == 0 => {
                        names.push(Token::Comma);
                        starts_column = true;
                    }
                    name if std::mem::take(&mut starts_column) => names.push(name.clone()),
                    _ => {}
                }
            }
        }
        self.replace(name..name + 1, vec![Token::make_word(SCRIPT, None)]);
        self.replace(
            clauses..end,
            [vec![Token::make_keyword("AS"), Token::LParen], names, vec![Token::RParen]].concat(),
        );
    }

    /// `PIVOT (sum(a) / 2 FOR …` as `PIVOT (coalesce(sum(a) / 2) FOR …`, since the parser takes only a call there.
    fn pivot_aggregates(&mut self, start: usize) {
        let items = self.level(start).take_while(|at| !self.is(*at, "for"));
        let commas = items.filter(|at| *self.token(*at) == Token::Comma).map(|comma| comma + 1);
        for first in [start].into_iter().chain(commas).collect::<Vec<_>>() {
            // A nested pivot lies behind the parser, and is left as it is.
            if self.parser.index() > first {
                return;
            }
            while self.parser.index() < first {
                self.parser.advance_token();
            }
            if self.parser.parse_expr().is_ok_and(|expr| !matches!(expr, ast::Expr::Function(_))) {
                self.insert(first, vec![Token::make_word("coalesce", None), Token::LParen]);
                self.insert(self.parser.index(), vec![Token::RParen]);
            }
        }
    }

    /// `VALUES (1 AS a, 2 AS b)` as `VALUES (struct(1 AS a, 2 AS b))`, which is what Spark makes of it.
    fn aliased_rows(&mut self, mut row: usize) {
        while let Some(end) = self.closed(row) {
            let is_query =
                matches!(self.token(row + 1), Token::Word(it) if matches!(it.keyword, Keyword::SELECT | Keyword::WITH));
            if !is_query && self.level(row + 1).any(|at| self.is(at, "as")) {
                self.insert(row, vec![Token::LParen, Token::make_word("struct", None)]);
                self.insert(end, vec![Token::RParen]);
            }
            if *self.token(end + 1) != Token::Comma {
                break;
            }
            row = end + 2;
        }
    }
}
