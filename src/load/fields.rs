//! Reads an object's keys into typed values, and reports each one that does not fit.

use std::collections::HashSet;
use std::ops::Range;

use indexmap::IndexMap;
use serde::de::{Deserialize, DeserializeOwned, value::MapDeserializer};
use serde_json::Value;

use super::Loader;
use crate::data::text::{excerpt, suggest};
use crate::data::whole_number;
use crate::source::{Diagnostic, Entry, Place, Shape, Tree};

/// The keys of an object that are still to be read.
pub(crate) struct Fields {
    pub span: Range<usize>,
    pub entries: Vec<Entry>,
}

impl Fields {
    pub fn take(&mut self, key: &str) -> Option<Entry> {
        Some(self.entries.remove(self.entries.iter().position(|entry| entry.key == key)?))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.iter().any(|entry| entry.key == key)
    }

    /// Moves out the keys that `T` has.
    pub fn split_off<T: DeserializeOwned>(&mut self) -> Self {
        let entries = self.entries.extract_if(.., |entry| keys_of::<T>().contains(&&*entry.key)).collect();
        Self { span: self.span.clone(), entries }
    }
}

pub(super) fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    serde_aux::serde_introspection::serde_introspect::<T>()
}

impl Loader<'_> {
    pub(super) fn report(&mut self, span: &Range<usize>, diagnostic: Diagnostic) -> &mut Diagnostic {
        self.problems.push_mut(diagnostic.at(Place::Span(self.source.clone(), span.clone())))
    }

    pub(crate) fn error(&mut self, span: &Range<usize>, message: impl Into<String>) -> &mut Diagnostic {
        self.report(span, Diagnostic::error(message))
    }

    pub(crate) fn fields(&mut self, tree: Tree, what: &str) -> Option<Fields> {
        let found = tree.type_name();
        let Shape::Object(entries) = tree.shape else {
            self.error(&tree.span, format!("expected {what}, found {found}"));
            return None;
        };
        let mut seen = HashSet::with_capacity(entries.len());
        let repeats: Vec<_> = entries.iter().map(|entry| !seen.insert(&entry.key)).collect();
        let (mut entries, mut repeats) = (entries, repeats.into_iter());
        let repeated = entries.extract_if(.., |_| repeats.next() == Some(true));
        self.problems.extend(repeated.map(|entry| entry.repeated(self.source)));
        Some(Fields { span: tree.span, entries })
    }

    pub(super) fn value(&mut self, tree: Tree) -> Value {
        tree.into_value(self.source, &mut self.problems)
    }

    /// Like [`Self::value`], but turns `2.0` into `2`, because JSON Schema counts it as an integer.
    fn setting(&mut self, tree: Tree) -> Value {
        let value = self.value(tree);
        value.as_f64().filter(|_| value.is_f64()).and_then(whole_number).unwrap_or(value)
    }

    /// The value of `key`. Null counts as not given.
    pub(super) fn field<T: DeserializeOwned>(&mut self, fields: &mut Fields, key: &str) -> Option<T> {
        let tree = fields.take(key)?.value;
        let span = tree.span.clone();
        let value = self.setting(tree);
        Option::deserialize(&value).map_err(|error| self.mistyped(&span, key, &value, &error)).ok()?
    }

    /// Deserialises the remaining keys into a struct whose fields all have defaults. `read` names the keys that were
    /// already taken, so that they can be suggested for a misspelt key.
    pub(crate) fn record<T: DeserializeOwned + Default>(&mut self, fields: Fields, read: &[&str]) -> T {
        let parse = |pairs: &[(&str, &Value)]| {
            T::deserialize(MapDeserializer::<_, serde_json::Error>::new(pairs.iter().copied()))
        };
        let entries = fields.entries.into_iter();
        let entries: Vec<_> = entries
            .map(|entry| (entry.key, entry.key_span, entry.value.span.clone(), self.setting(entry.value)))
            .collect();
        let mut pairs = Vec::new();
        for (key, key_span, span, value) in &entries {
            if !keys_of::<T>().contains(&&**key) {
                let help = suggest(key, "keys", keys_of::<T>().iter().chain(read).copied());
                self.error(key_span, format!("unknown key `{}`", excerpt(key, 80))).help(help);
            } else if let Err(error) = parse(&[(key, value)]) {
                self.mistyped(span, key, value, &error);
            } else {
                pairs.push((&**key, value));
            }
        }
        parse(&pairs).unwrap_or_default()
    }

    /// Deserialises the object at `key` into a struct.
    pub(super) fn nested<T: DeserializeOwned + Default>(&mut self, fields: &mut Fields, key: &str) -> Option<T> {
        let tree = given(fields.take(key)?)?;
        let what = format!("`{key}` to be an object with {}", crate::data::text::list(keys_of::<T>()));
        self.fields(tree, &what).map(|fields| self.record(fields, &[]))
    }

    /// Loads the object at `key` as a map, with `read` loading each value.
    pub(super) fn table<T>(
        &mut self,
        fields: &mut Fields,
        key: &str,
        read: impl Fn(&mut Self, Tree) -> T,
    ) -> IndexMap<String, T> {
        let table =
            fields.take(key).and_then(given).and_then(|tree| self.fields(tree, &format!("`{key}` to be an object")));
        table.into_iter().flat_map(|table| table.entries).map(|entry| (entry.key, read(self, entry.value))).collect()
    }

    /// Reports a serde type error in the terms of flow files ("a list") rather than of Rust ("a sequence").
    fn mistyped(&mut self, span: &Range<usize>, key: &str, value: &Value, error: &serde_json::Error) {
        let complaint = error.to_string();
        let expected = match complaint.rsplit_once("expected ").map_or(&*complaint, |(_, expected)| expected) {
            "u64" => "a whole number, 0 or more",
            "i64" => "a whole number",
            "f64" => "a number",
            "a string" | "string or map" => "text",
            "a sequence" => "a list",
            "a map" => "an object",
            "a boolean" => "true or false",
            other => other,
        };
        let nested = (value.is_array() && expected != "a list" || value.is_object() && expected != "an object")
            && !complaint.contains("sequence,")
            && !complaint.contains("map,")
            && complaint.starts_with("invalid");
        let subject = if nested { format!("each value in `{key}`") } else { format!("`{key}`") };
        self.error(span, format!("{subject} must be {expected}, not {}", excerpt(&value.to_string(), 60)));
    }
}

/// An entry's value, unless it is null.
pub(crate) fn given(entry: Entry) -> Option<Tree> {
    Some(entry.value).filter(|tree| !matches!(tree.shape, Shape::Scalar(Value::Null)))
}
