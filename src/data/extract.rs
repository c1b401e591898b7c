//! Finds the JSON in a model's reply.

use serde_json::{Deserializer, Value};

/// The first JSON value in `text` that `accept` takes: the whole text, a code fence, or a value amid prose.
/// What comes before `</think>` is not the answer.
pub(crate) fn find_json<T>(text: &str, mut accept: impl FnMut(Value) -> Result<T, String>) -> Result<T, String> {
    let syntax_error = match serde_json::from_str(text) {
        Ok(value) => return accept(value),
        Err(error) => error,
    };
    let answer = match text.split_once("</think>") {
        Some((_, answer)) => answer,
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    };
    let fenced = answer.split("```").skip(1).step_by(2).map(|block| block.trim_start_matches(char::is_alphabetic));
    let whole = std::iter::once(answer).chain(fenced).filter_map(|block| serde_json::from_str(block).ok());
    let mut first_refusal = None;
    for candidate in whole.chain(amid_prose(answer)).take(100) {
        match accept(candidate) {
            Ok(accepted) => return Ok(accepted),
            Err(reason) => first_refusal.get_or_insert(reason),
        };
    }
    Err(first_refusal.unwrap_or_else(|| format!("it is not JSON ({syntax_error})")))
}

/// Each outermost object or array. A broken one ends the search, lest a part of it pass for the whole.
fn amid_prose(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find(['{', '['])?..];
            let mut values = Deserializer::from_str(text).into_iter();
            match values.next()? {
                Ok(value) => {
                    text = &text[values.byte_offset()..];
                    return Some(value);
                }
                // Brackets of the prose itself, as in "[sic]", fail at once.
                Err(error) if error.line() == 1 && error.column() <= 3 => text = &text[1..],
                Err(_) => return None,
            }
        }
    })
}
