//! Rewrites every `$ref` to point into the root's `$defs`, the only place where providers look for one.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::limits::with_stack;

/// Keywords whose value is a schema, or a list of schemas.
const NESTED: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];
/// Keywords whose value has a schema under each name.
const NAMED: [&str; 3] = ["properties", "patternProperties", "dependentSchemas"];
/// Where a user's schema sits in the object that the interpreter asks for: as its `value`, or as each of its `items`.
const WRAPPED_AT: [&str; 2] = ["/properties/value", "/properties/items/items"];

pub(super) struct Normalised {
    /// The rewritten schema, whose root is never a bare `$ref`.
    pub schema: Value,
    pub is_recursive: bool,
}

struct Definitions<'a> {
    root: &'a Value,
    /// The name and schema of each referenced definition, by its pointer into `root`. The schema is `None` while its
    /// own references are being rewritten, which is how recursion is detected.
    found: IndexMap<String, (String, Option<Value>)>,
    is_recursive: bool,
}

/// Moves every referenced schema into `$defs`. Returns `None` if a reference is not a pointer into `root`.
pub(super) fn normalise(root: &Value) -> Option<Normalised> {
    let mut definitions = Definitions { root, found: IndexMap::new(), is_recursive: false };
    let mut top = super::resolved(root, root).as_object()?.clone();
    if top.contains_key("properties") {
        top.entry("type").or_insert("object".into());
    }
    let mut schema = Value::Object(top);
    definitions.rewrite(&mut schema)?;
    let named = definitions.found.into_values().map(|(name, schema)| (name, schema.unwrap_or_default()));
    let named: Map<_, _> = named.collect();
    if !named.is_empty() {
        schema["$defs"] = named.into();
    }
    Some(Normalised { schema, is_recursive: definitions.is_recursive })
}

impl Definitions<'_> {
    fn rewrite(&mut self, schema: &mut Value) -> Option<()> {
        let keywords = match schema {
            Value::Array(schemas) => return schemas.iter_mut().try_for_each(|each| self.rewrite(each)),
            Value::Object(keywords) => keywords,
            _ => return Some(()),
        };
        keywords.retain(|keyword, _| !["$defs", "definitions", "$schema", "$id"].contains(&keyword.as_str()));
        keywords.iter_mut().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) => {
                with_stack(|| self.define(target)).map(|name| *target = format!("#/$defs/{name}"))
            }
            (keyword, Value::Object(named)) if NAMED.contains(&keyword) => {
                named.values_mut().try_for_each(|each| self.rewrite(each))
            }
            (keyword, nested) if NESTED.contains(&keyword) => self.rewrite(nested),
            _ => Some(()),
        })
    }

    /// Adds the target of `reference` to the definitions if it is new, and returns its name there.
    fn define(&mut self, reference: &str) -> Option<String> {
        let pointer = self.locate(reference.strip_prefix('#')?)?;
        if let Some((name, schema)) = self.found.get(&pointer) {
            self.is_recursive |= schema.is_none();
            return Some(name.clone());
        }
        let last = pointer.rsplit('/').next().filter(|last| !last.is_empty()).unwrap_or("root");
        let mut name = last.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        if self.found.values().any(|(taken, _)| *taken == name) {
            name = format!("{name}-{}", self.found.len());
        }
        let mut schema = self.root.pointer(&pointer)?.clone();
        self.found.insert(pointer.clone(), (name.clone(), None));
        self.rewrite(&mut schema)?;
        self.found[&pointer].1 = Some(schema);
        Some(name)
    }

    /// Resolves `pointer` from the root, or from the user's schema if the interpreter has wrapped that in an object.
    fn locate(&self, pointer: &str) -> Option<String> {
        let is_wrapper = self.root["properties"].as_object().is_some_and(|fields| fields.keys().eq(["value"]));
        let starts = [""].into_iter().filter(|_| !(is_wrapper && pointer.is_empty())).chain(WRAPPED_AT);
        starts.map(|start| format!("{start}{pointer}")).find(|whole| self.root.pointer(whole).is_some())
    }
}
