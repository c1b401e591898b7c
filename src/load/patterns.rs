//! Embeds the standard library of flows (`patterns/NAME`) and their tests in the binary.

use std::sync::Arc;

use crate::source::Source;

macro_rules! patterns {
    ($($name:literal),*) => {
        /// Each pattern's name, as `use` gives it, and its text.
        pub(crate) const PATTERNS: &[(&str, &str)] =
            &[$((concat!("patterns/", $name), include_str!(concat!("../../patterns/", $name, ".yaml")))),*];
        /// The patterns' test files, in the order of `PATTERNS`.
        pub(crate) const PATTERN_TESTS: &[&str] = &[$(include_str!(concat!("../../patterns/", $name, ".test.yaml"))),*];
    };
}

patterns!(
    "cascade",
    "debate",
    "guardrail",
    "majority-vote",
    "map-reduce",
    "orchestrator",
    "rag",
    "reflection",
    "tree-of-thought"
);

pub(crate) fn pattern(name: &str) -> Option<Arc<Source>> {
    PATTERNS.iter().find(|(known, _)| *known == name).map(|(name, text)| Source::new(format!("{name}.yaml"), *text))
}

/// The old texts of the patterns whose model requests have changed since format 1 of recordings and Temporal runs.
const FORMAT_1: [(&str, &str); 2] = [
    ("patterns/cascade", include_str!("format_1/cascade.yaml")),
    ("patterns/guardrail", include_str!("format_1/guardrail.yaml")),
];

/// Replaces a built-in pattern with the text that it had in format 1, so that old recordings and runs still match.
pub(crate) fn as_in_format_1(source: Arc<Source>) -> Arc<Source> {
    let earlier = FORMAT_1.iter().find(|(name, _)| PATTERNS.contains(&(name, &source.text)));
    earlier.map(|(_, text)| Source::at(source.path.clone(), source.name.clone(), text.to_string())).unwrap_or(source)
}
