//! Converts a normalised schema to the form that a provider's strict mode accepts, with no additional properties.

use std::cell::Cell;

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::{Dialect, nulls, resolved};
use crate::limits::with_stack;

/// The bounds that OpenAI enforces and Anthropic refuses.
const BOUNDS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// The string formats that both OpenAI and Anthropic enforce.
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
/// Stops the merging of a recursive `allOf`, which would never end. No provider accepts a schema this large anyway.
const MAX_SUBSCHEMAS: usize = 10_000;

type Keywords = Map<String, Value>;

struct Converter<'a> {
    root: &'a Value,
    dialect: Dialect,
    subschemas: Cell<usize>,
}

/// Converts `root`. Returns `None` if it allows what strict mode cannot describe, such as any key or any type.
pub(super) fn convert(root: &Value, dialect: Dialect) -> Option<Value> {
    let converter = Converter { root, dialect, subschemas: Cell::new(0) };
    let mut strict = converter.schema(root).filter(|strict| strict["type"] == "object")?;
    for (name, definition) in root["$defs"].as_object().into_iter().flatten() {
        strict["$defs"][name] = converter.schema(definition)?;
    }
    Some(strict)
}

impl Converter<'_> {
    fn schema(&self, schema: &Value) -> Option<Value> {
        if self.subschemas.replace(self.subschemas.get() + 1) > MAX_SUBSCHEMAS {
            return None;
        }
        let keywords = schema.as_object()?;
        let union = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
        let mut strict = with_stack(|| match (&schema["$ref"], schema["allOf"].as_array(), union) {
            // Strict mode allows no other keyword beside `$ref`.
            (Value::String(target), ..) if !keywords.contains_key("properties") => Some(json!({ "$ref": target })),
            (Value::String(_), ..) => None,
            (_, Some(parts), _) => self.schema(&self.intersection(keywords, parts)?.into()),
            (.., Some(branches)) => self.union(schema, branches),
            _ => self.typed(schema),
        })?;
        if let Some(description) = keywords.get("description").filter(|_| strict.get("$ref").is_none()) {
            strict["description"] = description.clone();
        }
        Some(strict)
    }

    /// Merges the `parts` of an `allOf` into one schema that has all of their fields.
    fn intersection(&self, keywords: &Keywords, parts: &[Value]) -> Option<Keywords> {
        let mut merged = keywords.clone();
        merged.shift_remove("allOf");
        // pydantic 1 wraps a `$ref` in `allOf` to give it a description. It may be recursive, so it is not inlined.
        let is_alias = parts.len() == 1 && !merged.contains_key("properties");
        for part in parts.iter().map(|part| if is_alias { part } else { resolved(part, self.root) }) {
            for (keyword, value) in part.as_object()? {
                match (keyword.as_str(), merged.get_mut(keyword), value) {
                    ("properties", Some(Value::Object(own)), Value::Object(more)) => own.extend(more.clone()),
                    ("required" | "allOf", Some(Value::Array(own)), Value::Array(more)) => own.extend(more.clone()),
                    (_, Some(_), _) => {}
                    (_, None, _) => _ = merged.insert(keyword.clone(), value.clone()),
                }
            }
        }
        Some(merged)
    }

    fn union(&self, schema: &Value, branches: &[Value]) -> Option<Value> {
        let is_type = |branch: &Value| {
            ["type", "$ref", "enum", "const", "properties", "allOf", "anyOf", "oneOf"]
                .iter()
                .any(|key| branch.get(key).is_some())
        };
        // Branches such as `{required: [email]}` only narrow the type beside them, which is left to validation.
        if !branches.iter().any(is_type) {
            return self.typed(schema);
        }
        let is_object = schema.get("properties").is_some();
        let branches = branches.iter().map(|branch| self.schema(branch).filter(|_| !is_object));
        Some(json!({ "anyOf": branches.collect::<Option<Vec<_>>>()? }))
    }

    fn typed(&self, schema: &Value) -> Option<Value> {
        if let Some(values) =
            schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
        {
            return self.literals(values);
        }
        let implied =
            [("properties", "object"), ("items", "array")].into_iter().find(|(key, _)| schema.get(key).is_some());
        let types = schema.get("type").cloned().or(implied.map(|(_, kind)| kind.into()))?;
        let has_type =
            |kind: &str| types == kind || types.as_array().is_some_and(|all| all.iter().any(|each| each == kind));
        let mut strict = Keywords::from_iter([("type".into(), types.clone())]);
        if has_type("object") {
            strict.extend(self.fields(schema)?);
        }
        if has_type("array") {
            strict.insert("items".into(), self.items(schema)?);
        }
        let constraints = schema.as_object()?.iter().filter(|(keyword, value)| self.enforces(keyword, value));
        strict.extend(constraints.map(|(keyword, value)| (keyword.clone(), value.clone())));
        if let Some(Value::String(pattern)) = strict.get_mut("pattern") {
            *pattern = without_shorthands(pattern);
        }
        Some(strict.into())
    }

    /// OpenAI wants a `type` beside an `enum`, and Anthropic refuses a list of types there.
    fn literals(&self, values: &[Value]) -> Option<Value> {
        let kind = |value: &Value| match value {
            Value::Null => Some("null"),
            Value::Bool(_) => Some("boolean"),
            Value::Number(number) => Some(if number.is_f64() { "number" } else { "integer" }),
            Value::String(_) => Some("string"),
            Value::Array(_) | Value::Object(_) => None,
        };
        let kinds: IndexSet<_> = values.iter().map(kind).collect::<Option<_>>()?;
        Some(match (kinds.len(), self.dialect) {
            (1, _) => json!({ "type": kinds[0], "enum": values }),
            (_, Dialect::OpenAi) => json!({ "type": kinds, "enum": values }),
            (_, Dialect::Anthropic) => json!({ "enum": values }),
        })
    }

    fn fields(&self, schema: &Value) -> Option<Keywords> {
        let no_fields = Keywords::new();
        let fields = schema["properties"].as_object().unwrap_or(&no_fields);
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let required: IndexSet<_> = required.collect();
        let takes_other_keys = schema.get("additionalProperties").map_or(fields.is_empty(), |others| others != false)
            || schema.get("patternProperties").is_some()
            || required.iter().any(|name| !fields.contains_key(*name));
        if takes_other_keys {
            return None;
        }
        let requires_all = self.dialect == Dialect::OpenAi;
        let mut converted = Keywords::new();
        for (name, field) in fields {
            let strict = self.schema(field)?;
            let needs_null = requires_all && !required.contains(name.as_str()) && !self.admits_null(field, 0);
            converted.insert(name.clone(), if needs_null { nulls::or_absent(strict) } else { strict });
        }
        let required = if requires_all { json!(Vec::from_iter(fields.keys())) } else { json!(required) };
        let keywords =
            [("properties", converted.into()), ("required", required), ("additionalProperties", false.into())];
        Some(keywords.into_iter().map(|(keyword, value)| (keyword.into(), value)).collect())
    }

    /// Neither provider takes a tuple, so each of its items may be of any of its types.
    fn items(&self, schema: &Value) -> Option<Value> {
        let Some(tuple) = schema["prefixItems"].as_array().or(schema["items"].as_array()) else {
            return self.schema(&schema["items"]);
        };
        let rest = schema.get("items").filter(|rest| rest.is_object());
        let types = tuple.iter().chain(rest).map(|item| self.schema(item));
        Some(json!({ "anyOf": types.collect::<Option<Vec<_>>>()? }))
    }

    fn enforces(&self, keyword: &str, value: &Value) -> bool {
        match (keyword, value, self.dialect) {
            ("format", Value::String(format), _) => FORMATS.contains(&format.as_str()),
            ("pattern", Value::String(pattern), _) => is_regular(pattern),
            ("minItems", least, Dialect::Anthropic) => *least == 1,
            (_, Value::Number(_), Dialect::OpenAi) => BOUNDS.contains(&keyword),
            _ => false,
        }
    }

    fn admits_null(&self, schema: &Value, depth: usize) -> bool {
        let schema = resolved(schema, self.root);
        let lists = |key: &str, item: Value| schema[key].as_array().map(|all| all.contains(&item));
        let branches = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        lists("enum", Value::Null).or(lists("type", "null".into())).unwrap_or(schema["type"] == "null")
            || depth < 4 && branches.into_iter().any(|branch| self.admits_null(branch, depth + 1))
    }
}

/// Whether `pattern` has no lookaround, word boundary or backreference, none of which a grammar can express.
fn is_regular(pattern: &str) -> bool {
    let escapes = pattern.split("\\\\").flat_map(|part| part.split('\\').skip(1));
    !["(?=", "(?!", "(?<=", "(?<!"].iter().any(|lookaround| pattern.contains(lookaround))
        && !escapes.into_iter().any(|escaped| escaped.starts_with(|first| matches!(first, 'b' | 'B' | 'k' | '1'..='9')))
}

/// `pattern` with `\d` and `\w` spelt out as classes. llama.cpp knows neither, and then enforces nothing of the schema.
fn without_shorthands(pattern: &str) -> String {
    let (mut written, mut characters, mut is_in_class) = (String::new(), pattern.chars(), false);
    while let Some(character) = characters.next() {
        let escaped = (character == '\\').then(|| characters.next()).flatten();
        let ranges = match escaped {
            Some('d') => "0-9",
            Some('w') => "A-Za-z0-9_",
            _ => {
                is_in_class = character == '[' || is_in_class && character != ']';
                written.extend([character].into_iter().chain(escaped));
                continue;
            }
        };
        written += &if is_in_class { ranges.into() } else { format!("[{ranges}]") };
    }
    written
}
