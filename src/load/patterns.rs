//! The standard library, built into the binary.

use std::sync::Arc;

use crate::source::Source;

macro_rules! patterns {
    ($($name:literal),*) => {
        &[$((concat!("patterns/", $name), include_str!(concat!("../../patterns/", $name, ".yaml")))),*]
    };
}

/// Each pattern's name, as `use` gives it, and its text.
pub(crate) const PATTERNS: &[(&str, &str)] = patterns!();

pub(crate) fn pattern(name: &str) -> Option<Arc<Source>> {
    PATTERNS.iter().find(|(known, _)| *known == name).map(|(name, text)| Source::new(format!("{name}.yaml"), *text))
}
