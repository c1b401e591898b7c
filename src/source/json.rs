//! Parses JSON into a tree with positions. Comments and trailing commas are allowed.

use std::ops::Range;

use jsonc_parser::ast::Value as Ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};

use super::{Entry, Shape, Tree};
use crate::limits::{FILE_VALUES, NODE_DEPTH};

const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse(text: &str) -> Result<Option<Tree>, (String, Range<usize>)> {
    if has_too_many_values(text) {
        return Err((format!("this file holds more than the limit of {FILE_VALUES} values"), 0..0));
    }
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &DIALECT).map_err(|error| {
        let span = error.range().start..error.range().end;
        let message = match (error.kind(), text[text.floor_char_boundary(span.start)..].chars().next()) {
            (ParseErrorKind::NestingDepthExceeded, _) => format!("nested too deep: the limit is {NODE_DEPTH} nodes"),
            (_, Some('“' | '”' | '‘' | '’')) => {
                "invalid JSON: this is a curly quote; type a straight one (\")".into()
            }
            (kind, _) => format!("invalid JSON: {}", kind.to_string().to_lowercase()),
        };
        (message, span)
    })?;
    parsed.value.map(convert).transpose()
}

/// Counts values by scanning tokens, before the tree is built, because a value in the tree can take a hundred times the
/// memory of its text.
fn has_too_many_values(text: &str) -> bool {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok().flatten());
    let mut marks = tokens.filter(|token| matches!(token, Token::Comma | Token::OpenBrace | Token::OpenBracket));
    text.len() > FILE_VALUES && marks.nth(FILE_VALUES).is_some()
}

fn convert(ast: Ast<'_>) -> Result<Tree, (String, Range<usize>)> {
    let span = ast.start()..ast.end();
    let shape = match ast {
        Ast::Array(array) => Shape::Array(array.elements.into_iter().map(convert).collect::<Result<_, _>>()?),
        Ast::Object(object) => {
            let entries = object.properties.into_iter().map(|property| {
                let key_span = property.name.start()..property.name.end();
                convert(property.value).map(|value| Entry { key_span, key: property.name.into_string(), value })
            });
            Shape::Object(entries.collect::<Result<_, _>>()?)
        }
        Ast::NumberLit(number) => Shape::Scalar(
            number.value.parse().map_err(|_| ("this number is too large to hold".to_owned(), span.clone()))?,
        ),
        scalar => Shape::Scalar(scalar.into()),
    };
    Ok(Tree { span, shape })
}
