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
