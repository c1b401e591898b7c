//! JSON Schemas, compiled once. They validate values, parse text and model replies, and fill in an input's defaults.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::text::excerpt;
use super::{Data, find_json};

/// A compiled JSON Schema.
#[derive(Clone)]
pub(crate) struct Schema {
    pub json: Arc<Value>,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    pub fn compile(json: &Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(json).map_err(|error| describe(&error))?;
        Ok(Self { json: Arc::new(json.clone()), validator: Arc::new(validator) })
    }

    /// Checks `value` against the schema. The error says where and why, for the first five mismatches.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        if self.validator.is_valid(value) {
            return Ok(());
        }
        Err(self.validator.iter_errors(value).take(5).map(|error| describe(&error)).collect::<Vec<_>>().join("; "))
    }

    /// Parses `text` as JSON that matches the schema. Failing that, `text` itself is taken if it matches as a string.
    pub fn read(&self, text: &str) -> Result<Value, String> {
        let is_prose = !text.trim_start().starts_with(['{', '[', '"']);
        let as_text = || self.validate(&text.into()).err().filter(|_| is_prose);
        let parsed =
            serde_json::from_str(text).map_err(|error| as_text().unwrap_or(format!("it is not JSON ({error})")));
        let matching = parsed.and_then(|value| self.validate(&value).map(|()| value));
        matching.or_else(|reason| self.as_plain_text(text).ok_or(reason))
    }

    /// The schema to send to a model for structured output. Providers require an object at the root, so any other
    /// schema is wrapped as the field `value` of an object.
    pub fn for_model(&self) -> Arc<Value> {
        if self.is_object() { self.json.clone() } else { Arc::new(self.inside("value", |schema| schema)) }
    }

    /// Finds the matching value in a model's reply, and undoes the wrapping that [`Self::for_model`] added.
    pub fn read_reply(&self, text: &str) -> Result<Value, String> {
        let found = find_json(text, |mut value| {
            if !self.is_object() && value.as_object().is_some_and(|fields| fields.keys().eq(["value"])) {
                value = value["value"].take();
            }
            self.validate(&value).map(|()| value)
        });
        let is_prose = !text.contains(['{', '<', '`']);
        found.or_else(|reason| self.as_plain_text(text.trim()).filter(|_| is_prose).ok_or(reason))
    }

    /// Wraps this schema in that of an object with the one field `key`. `shape` turns this schema into the field's.
    pub fn inside(&self, key: &str, shape: impl FnOnce(Value) -> Value) -> Value {
        let mut inner = (*self.json).clone();
        // A `$ref` is resolved from the root, so the definitions move to the new root.
        let moved =
            ["$schema", "$defs", "definitions"].map(|key| Some((key, inner.as_object_mut()?.shift_remove(key)?)));
        let mut outer = json!({ "type": "object", "properties": { key: shape(inner) }, "required": [key] });
        for (key, value) in moved.into_iter().flatten() {
            outer[key] = value;
        }
        outer
    }

    /// Fills in the defaults of a flow's input, and validates the result.
    pub fn complete(&self, input: &Data) -> Result<Data, String> {
        let mut value = match &**input {
            Value::Null if self.json.get("default").is_some() => self.json["default"].clone(),
            Value::Null if self.is_object() => Map::new().into(),
            Value::String(text) if !self.validator.is_valid(input) => match self.only_text_field() {
                // Text that starts with `{` is meant as an object, so a typo in it must be reported.
                Some(key) if !text.trim_start().starts_with('{') => json!({ key: text }),
                _ => super::from_json_or_text(text),
            },
            other => other.clone(),
        };
        self.fill_defaults(&self.json, &mut value, &[]);
        self.validate(&value)?;
        Ok(value.into())
    }

    /// The name of the object's only required field, if that is a string. Plain text as input then fills the field.
    fn only_text_field(&self) -> Option<&str> {
        let [key] = &self.follow(&self.json)["required"].as_array()?[..] else { return None };
        key.as_str().filter(|key| self.property(key).is_some_and(|field| field["type"] == "string"))
    }

    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.follow(&self.json)["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// The schema of the field `key`.
    pub fn property(&self, key: &str) -> Option<&Value> {
        Some(self.follow(self.follow(&self.json).get("properties")?.get(key)?))
    }

    /// Adds the schema's defaults for the fields that `value` lacks, at every depth. `around` holds the schemas whose
    /// defaults enclose `value`, so that a recursive schema is not expanded for ever.
    fn fill_defaults(&self, schema: &Value, value: &mut Value, around: &[*const Value]) {
        let schema = self.follow(schema);
        match value {
            Value::Object(fields) => {
                for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                    if let Some(field) = fields.get_mut(key) {
                        self.fill_defaults(property, field, around);
                    } else if let Some(default) = property.get("default").or(self.follow(property).get("default")) {
                        let field = fields.entry(key).or_insert(default.clone());
                        if !around.contains(&std::ptr::from_ref(self.follow(property))) {
                            self.fill_defaults(property, field, &[around, &[self.follow(property)]].concat());
                        }
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_defaults(&schema["items"], item, around)),
            _ => {}
        }
    }

    /// The target of `schema`'s local `$ref`, or `schema` itself if it has none.
    fn follow<'a>(&'a self, schema: &'a Value) -> &'a Value {
        schema["$ref"].as_str().and_then(|target| self.json.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
    }

    pub fn is_object(&self) -> bool {
        let root = self.follow(&self.json);
        root["type"] == "object" || root.get("properties").is_some()
    }

    fn as_plain_text(&self, text: &str) -> Option<Value> {
        Some(text.into()).filter(|text| !self.is_object() && self.validator.is_valid(text))
    }
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let shown = excerpt(&error.instance().to_string(), 80).into_owned();
    let cause = error.masked_with(shown).to_string();
    match error.instance_path().as_str() {
        "" => cause,
        place => format!("at {place}: {cause}"),
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json.fmt(f)
    }
}
