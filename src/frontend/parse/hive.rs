//! Two spellings that Spark took from Hive and `sqlparser` lacks, rewritten as the usual ones.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{parser, position};
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

fn is(token: &TokenWithSpan, keyword: Keyword) -> bool {
    matches!(&token.token, Token::Word(word) if word.keyword == keyword)
}

/// `VALUES 1, 2` as `VALUES (1), (2)`. Only a constant can follow: a column may be called `values`.
pub fn bracket_values(tokens: Vec<TokenWithSpan>, limits: Limits) -> Vec<TokenWithSpan> {
    let is_constant = |token: &TokenWithSpan| {
        matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_))
            || [Keyword::NULL, Keyword::TRUE, Keyword::FALSE].iter().any(|keyword| is(token, *keyword))
    };
    let starts_list = |at: usize| {
        let is_negative =
            |first: &TokenWithSpan| first.token == Token::Minus && (at == 0 || is(&tokens[at - 1], Keyword::FROM));
        is(&tokens[at], Keyword::VALUES)
            && tokens.get(at + 1).is_some_and(|first| is_constant(first) || is_negative(first))
    };
    let starts: Vec<usize> = (0..tokens.len()).filter(|at| starts_list(*at)).collect();
    if starts.is_empty() {
        return tokens;
    }
    let (mut parser, mut brackets) = (parser(tokens, limits), Vec::new());
    for start in starts {
        if parser.index() > start {
            continue;
        }
        while parser.index() <= start {
            parser.advance_token();
        }
        while let (first, Ok(_)) = (parser.index(), parser.parse_expr()) {
            brackets.extend([(first, Token::LParen), (parser.index(), Token::RParen)]);
            if !parser.consume_token(&Token::Comma) {
                break;
            }
        }
    }
    let (mut bracketed, mut brackets) = (Vec::new(), brackets.into_iter().peekable());
    for (at, token) in parser.into_tokens().into_iter().enumerate() {
        let before = brackets.next_if(|(place, _)| *place <= at);
        bracketed.extend(before.map(|(_, bracket)| TokenWithSpan::new(bracket, token.span)));
        bracketed.push(token);
    }
    bracketed.extend(brackets.map(|(_, bracket)| TokenWithSpan::wrap(bracket)));
    bracketed
}

/// `FROM a INSERT INTO b SELECT …` as `INSERT INTO b FROM a SELECT …`.
pub fn insert_first(tokens: &mut [TokenWithSpan]) -> Result<(), Refusal> {
    let outermost = |keyword| {
        let depths = tokens.iter().scan(0, |depth, token| {
            *depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
            Some(*depth)
        });
        depths.zip(0..).filter(|(depth, at)| *depth == 0 && is(&tokens[*at], keyword)).map(|(_, at)| at).collect()
    };
    let [from, inserts, selects]: [Vec<usize>; 3] = [Keyword::FROM, Keyword::INSERT, Keyword::SELECT].map(outermost);
    match (&from[..], &inserts[..], &selects[..]) {
        (&[from], &[insert], &[select]) if from < insert && insert < select => {
            tokens[from..select].rotate_left(insert - from);
        }
        (&[from], &[insert, second, ..], _) if from < insert => {
            let message =
                "a task writes one table; repeat the FROM for each INSERT, or import this as a script, which does";
            return Err(Refusal::wrong("unsupported_sql", message).at(position(tokens[second].span)));
        }
        _ => {}
    }
    Ok(())
}
