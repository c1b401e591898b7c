//! The standard library, built into the binary.

use std::sync::Arc;

use crate::source::Source;

macro_rules! patterns {
    ($($name:literal),*) => {
        /// Each pattern's name, as `use` gives it, and its text.
        pub(crate) const PATTERNS: &[(&str, &str)] =
            &[$((concat!("patterns/", $name), include_str!(concat!("../../patterns/", $name, ".yaml")))),*];
        /// Their test files, in the same order.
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

/// The patterns whose requests have changed since format 1, as they were then.
const FORMAT_1: [(&str, &str); 2] = [
    ("patterns/cascade", include_str!("format_1/cascade.yaml")),
    ("patterns/guardrail", include_str!("format_1/guardrail.yaml")),
];

/// If `source` is a built-in pattern, the text of it that recordings and Temporal runs of format 1 were made with.
pub(crate) fn as_in_format_1(source: Arc<Source>) -> Arc<Source> {
    let earlier = FORMAT_1.iter().find(|(name, _)| PATTERNS.contains(&(name, &source.text)));
    earlier.map(|(_, text)| Source::at(source.path.clone(), source.name.clone(), text.to_string())).unwrap_or(source)
}
