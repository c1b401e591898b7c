//! Cuts a template into text and expressions. Only `{{ }}` is special.

use super::Mistake;

pub(crate) enum Piece<'a> {
    Text(&'a str),
    Expression(&'a str),
}

pub(crate) fn split(mut template: &str) -> Result<Vec<Piece<'_>>, Mistake> {
    let mut pieces = Vec::new();
    while let Some(mut start) = template.find("{{") {
        // In `{{{ x }}}` the outer braces are text.
        start += template[start + 2..].bytes().take_while(|byte| *byte == b'{').count();
        let inside = &template[start + 2..];
        let end = closing(inside).ok_or_else(|| Mistake {
            message: "this `{{` is never closed".into(),
            help: Some("to write a literal `{{`, use `{{ '{{' }}`".into()),
            word: template[start..].chars().take_while(|character| !matches!(character, '"' | '\n')).take(20).collect(),
        })?;
        pieces.extend((start > 0).then(|| Piece::Text(&template[..start])));
        pieces.push(Piece::Expression(&inside[..end]));
        template = &inside[end + 2..];
    }
    pieces.extend((!template.is_empty()).then_some(Piece::Text(template)));
    Ok(pieces)
}

/// The offset of the `}}` that ends an expression. Braces within its strings and maps are skipped.
fn closing(inside: &str) -> Option<usize> {
    let (mut quote, mut depth) = (None, 0_usize);
    let mut bytes = inside.bytes().enumerate();
    while let Some((index, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') if depth == 0 && inside[index..].starts_with("}}") => return Some(index),
            (None, b'}') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
    }
    None
}
