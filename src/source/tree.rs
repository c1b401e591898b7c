//! A JSON or YAML value that knows where each of its parts was written.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Diagnostic, Place, Source};
use crate::limits::with_stack;

/// A parsed value, with the range of bytes that it covers in its source.
#[derive(Debug)]
pub(crate) struct Tree {
    pub span: Range<usize>,
    pub shape: Shape,
}

/// The contents of a [`Tree`].
#[derive(Debug)]
pub(crate) enum Shape {
    Scalar(Value),
    Array(Vec<Tree>),
    Object(Vec<Entry>),
}

/// One key of an object, and its value.
#[derive(Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Tree,
}

impl Entry {
    pub fn repeated(&self, source: &Arc<Source>) -> Diagnostic {
        Diagnostic::error(format!("the key `{}` is repeated", self.key))
            .at(Place::Span(source.clone(), self.key_span.clone()))
    }
}

impl Tree {
    /// Converts the tree to a plain JSON value. Each repeated key is reported in `problems`.
    pub fn into_value(self, source: &Arc<Source>, problems: &mut Vec<Diagnostic>) -> Value {
        match self.shape {
            Shape::Scalar(value) => value,
            Shape::Array(items) => {
                with_stack(|| items.into_iter().map(|item| item.into_value(source, problems)).collect())
            }
            Shape::Object(entries) => with_stack(|| {
                let mut fields = Map::with_capacity(entries.len());
                for entry in entries {
                    if fields.contains_key(&entry.key) {
                        problems.push(entry.repeated(source));
                    }
                    fields.insert(entry.key, entry.value.into_value(source, problems));
                }
                fields.into()
            }),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Shape::Object(entries) = &self.shape else { return None };
        entries.iter().find(|entry| entry.key == key)
    }

    pub fn type_name(&self) -> &'static str {
        match &self.shape {
            Shape::Scalar(value) => crate::data::type_name(value),
            Shape::Array(_) => "a list",
            Shape::Object(_) => "an object",
        }
    }

    /// The object that starts at `offset`.
    pub(super) fn object_at(&self, offset: usize) -> Option<&Self> {
        match &self.shape {
            Shape::Object(_) if self.span.start == offset => Some(self),
            Shape::Object(entries) => entries.iter().find_map(|entry| entry.value.object_at(offset)),
            Shape::Array(items) => items.iter().find_map(|item| item.object_at(offset)),
            Shape::Scalar(_) => None,
        }
    }
}
