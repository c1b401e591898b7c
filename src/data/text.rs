//! Helpers for messages: spelling suggestions, lists, excerpts, counts, durations and escaping for a terminal.

use std::borrow::Cow;
use std::time::Duration;

/// The candidate that `wrong` is most likely a typo of, if any is close enough.
pub(crate) fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let allowed = (wrong.chars().count() / 3).clamp(1, 4);
    let comparable = candidates.into_iter().filter(|name| name.len().abs_diff(wrong.len()) <= 8 && name.len() < 200);
    let scored = comparable.map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= allowed).min().map(|(_, name)| name)
}

/// Help for an unknown name: "did you mean" if a candidate is close, or else a list of the candidates. `plural` says
/// what they are, such as "fields".
pub(crate) fn suggest<'a>(wrong: &str, plural: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let candidates: Vec<_> = candidates.into_iter().collect();
    match nearest(wrong, candidates.iter().copied()) {
        Some(name) => Some(format!("did you mean `{name}`?")),
        None => (!candidates.is_empty()).then(|| format!("the {plural} here are {}", list(&candidates))),
    }
}

/// Names in backticks, the first two dozen of them.
pub(crate) fn list(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(24).map(|name| format!("`{}`", excerpt(name.as_ref(), 60))).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}

/// The first `chars` characters of `text`, followed by an ellipsis if it was cut.
pub(crate) fn excerpt(text: &str, chars: usize) -> Cow<'_, str> {
    text.char_indices().nth(chars).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// A number with its noun, in the singular or the plural: "1 call", "2 calls".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Makes `text` safe to print. It escapes the control characters that a terminal would act on, and the Unicode
/// characters that reorder or hide text.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let hidden = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
        if hidden || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Formats a duration for a person: `12 ms`, `3.4 s` or `2 min 5 s`.
pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..100 => format!("{:.1} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
