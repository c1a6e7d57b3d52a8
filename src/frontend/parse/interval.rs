//! Interval literals: `INTERVAL 1 DAY 2 HOURS`, `INTERVAL '90 days'`, `INTERVAL '1 12:30' DAY TO MINUTE`.

use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::logical::eval::Interval;

/// Reads from the word `INTERVAL`. The literal's value is a pair: months and microseconds.
pub fn parse(parser: &mut Parser) -> Result<ast::Expr, ParserError> {
    let word = parser.parse_identifier()?;
    let start = parser.peek_token();
    let mut parts = Vec::new();
    while let Some((amount, tokens)) = peek_amount(parser) {
        let unit = match &parser.peek_nth_token_ref(tokens).token {
            Token::Word(unit) if Interval::unit(&unit.value).is_some() => Some(unit.value.clone()),
            _ if parts.is_empty() => None,
            // What follows belongs to the expression around: `INTERVAL 1 DAY - 2`.
            _ => break,
        };
        (0..tokens + usize::from(unit.is_some())).for_each(|_| parser.advance_token());
        parts.push(match unit {
            Some(unit) if parser.parse_keyword(Keyword::TO) => {
                parser.advance_token();
                spell_fields(&amount, &unit)
            }
            unit => format!("{amount} {}", unit.unwrap_or_default()),
        });
    }
    if parts.is_empty() {
        return Ok(ast::Expr::Identifier(word));
    }
    let Some(interval) = Interval::parse(&parts.join(" ")) else {
        return parser.expected("an interval such as 3 DAYS", start);
    };
    let number = |number: i64| ast::Expr::value(ast::Value::Number(number.to_string(), true).with_span(word.span));
    Ok(ast::Expr::Interval(ast::Interval {
        value: Box::new(ast::Expr::Tuple(vec![number(interval.months), number(interval.micros)])),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}

/// The next signed number or string, and how many tokens it takes.
fn peek_amount(parser: &Parser) -> Option<(String, usize)> {
    let (sign, skipped) = match parser.peek_token_ref().token {
        Token::Minus => ("-", 1),
        Token::Plus => ("", 1),
        _ => ("", 0),
    };
    match &parser.peek_nth_token_ref(skipped).token {
        Token::Number(amount, _) | Token::SingleQuotedString(amount) => {
            Some((format!("{sign}{amount}").replace("--", "").replace("-+", "-"), skipped + 1))
        }
        _ => None,
    }
}

/// `1 12:30` from `DAY` on is `1 day 12 hour 30 minute`.
pub fn spell_fields(fields: &str, first_unit: &str) -> String {
    let first_unit = first_unit.to_lowercase();
    let units = ["year", "month", "day", "hour", "minute", "second"];
    let units = units.iter().skip_while(|unit| !first_unit.starts_with(**unit));
    let sign = if fields.starts_with('-') { "-" } else { "" };
    let amounts = fields.split([' ', ':', '-']).filter(|amount| !amount.is_empty());
    amounts.zip(units).map(|(amount, unit)| format!("{sign}{amount} {unit} ")).collect()
}
