//! Finds the JSON in a model's reply.

use serde_json::{Deserializer, Value};

/// The JSON value in `text` that `accept` takes: the whole text, else a code fence, else a value amid prose.
/// What comes before `</think>` is not the answer, and of several that differ none is.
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
    let found = only(&mut set_apart(text)).or_else(|| only(&mut amid_prose(answer(text))));
    found.unwrap_or_else(|| Err(first_refusal.unwrap_or_else(|| format!("it is not JSON ({syntax_error})"))))
}

/// The values that are all of the answer, or all of a code fence in it.
pub(crate) fn set_apart(text: &str) -> impl Iterator<Item = Value> {
    let fenced =
        answer(text).split("```").skip(1).step_by(2).map(|block| block.trim_start_matches(char::is_alphabetic));
    std::iter::once(answer(text)).chain(fenced).filter_map(|block| serde_json::from_str(block).ok())
}

fn answer(text: &str) -> &str {
    match text.split_once("</think>") {
        Some((_, answer)) => answer,
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    }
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
