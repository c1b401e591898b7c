//! Emulates optional fields for OpenAI's strict mode, which has none: makes them nullable, and strips those nulls from
//! the reply.

use serde_json::{Value, json};

use super::resolved;

/// The description of an added null. It explains the null to the model, and marks it for [`remove`].
const ABSENT: &str = "There is no value for this field.";

/// The schema of a field that is either `schema` or left out.
pub(super) fn or_absent(schema: Value) -> Value {
    json!({ "anyOf": [schema, { "type": "null", "description": ABSENT }] })
}

/// Removes from `value` the nulls that [`or_absent`] allowed in `schema`, and says whether there were any.
pub(super) fn remove(value: &mut Value, schema: &Value, root: &Value) -> bool {
    let Some(schema) = branch_of(value, schema, root, 0) else { return false };
    match value {
        Value::Array(items) => items.iter_mut().fold(false, |any, item| any | remove(item, &schema["items"], root)),
        Value::Object(fields) => {
            let (schemas, count) = (&schema["properties"], fields.len());
            fields.retain(|name, field| !(field.is_null() && schemas[name]["anyOf"][1]["description"] == ABSENT));
            let has_removed = fields.len() < count;
            fields.iter_mut().fold(has_removed, |any, (name, field)| any | remove(field, &schemas[name], root))
        }
        _ => false,
    }
}

/// The `anyOf` branch of `schema` that describes the array or object `value`, matched by its keys and enum tags.
fn branch_of<'a>(value: &Value, schema: &'a Value, root: &'a Value, depth: usize) -> Option<&'a Value> {
    let schema = resolved(schema, root);
    if let Some(branches) = schema["anyOf"].as_array().filter(|_| depth < 8) {
        return branches.iter().find_map(|branch| branch_of(value, branch, root, depth + 1));
    }
    let has_field = |(name, field): (&String, &Value)| {
        let known = schema["properties"].get(name).map(|known| resolved(known, root));
        known.is_some_and(|known| known["enum"].as_array().is_none_or(|tags| tags.contains(field)))
    };
    let fits = match value {
        Value::Array(_) => schema.get("items").is_some(),
        Value::Object(fields) => schema.get("properties").is_some() && fields.iter().all(has_field),
        _ => false,
    };
    fits.then_some(schema)
}
