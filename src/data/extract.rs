//! Finds the JSON in a model's reply, which may surround it with thinking, prose or a code fence.

use serde_json::{Deserializer, Value};

/// Finds the JSON value in `text` that `accept` takes. It tries the whole text, then code fences, then prose.
///
/// The model's thinking, up to `</think>`, is skipped. If `accept` takes several different values, the reply is
/// ambiguous, which is an error.
pub(crate) fn find_json<T>(text: &str, mut accept: impl FnMut(Value) -> Result<T, String>) -> Result<T, String> {
    let syntax_error = match serde_json::from_str(text) {
        Ok(value) => return accept(value),
        Err(error) => error,
    };
    let mut first_refusal = None;
    let mut only = |candidates: &mut dyn Iterator<Item = Value>| {
        let mut accepted = candidates.take(100).filter_map(|value| {
            Some((value.clone(), accept(value).map_err(|reason| _ = first_refusal.get_or_insert(reason)).ok()?))
        });
        let (value, result) = accepted.next()?;
        let is_alone = accepted.all(|(other, _)| other == value);
        Some(if is_alone { Ok(result) } else { Err("it holds several JSON values, and only one is wanted".into()) })
    };
    let found = only(&mut standalone_json(text)).or_else(|| only(&mut embedded_json(answer(text))));
    found.unwrap_or_else(|| Err(first_refusal.unwrap_or_else(|| format!("it is not JSON ({syntax_error})"))))
}

/// The JSON values that stand alone in a reply: as the whole answer, or as the whole of a code fence.
pub(crate) fn standalone_json(text: &str) -> impl Iterator<Item = Value> {
    let fenced =
        answer(text).split("```").skip(1).step_by(2).map(|block| block.trim_start_matches(char::is_alphabetic));
    std::iter::once(answer(text)).chain(fenced).filter_map(|block| serde_json::from_str(block).ok())
}

/// The reply without the model's thinking. It is empty if the reply opens `<think>` and never closes it.
fn answer(text: &str) -> &str {
    match text.split_once("</think>") {
        Some((_, answer)) => answer,
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    }
}

/// Each outermost JSON object or array in `text`. A malformed one ends the search, or a value nested in it could be
/// mistaken for the whole answer.
fn embedded_json(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find(['{', '['])?..];
            let mut values = Deserializer::from_str(text).into_iter();
            match values.next()? {
                Ok(value) => {
                    text = &text[values.byte_offset()..];
                    return Some(value);
                }
                // An error in the first few characters means that the bracket is prose, as in "[sic]". Skip it.
                Err(error) if error.line() == 1 && error.column() <= 3 => text = &text[1..],
                Err(_) => return None,
            }
        }
    })
}
