//! Reads JSON and YAML files into trees that keep positions, and defines the diagnostics that point into them.

mod diagnostic;
mod file;
mod json;
mod tree;
mod yaml;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub(crate) use diagnostic::{MAX_SHOWN, Place};
pub use file::Origin;
pub(crate) use file::{Source, decode, read_text};
pub(crate) use tree::{Entry, Shape, Tree};
