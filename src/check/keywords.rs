//! Reports misspelt keywords in a JSON Schema. Validators ignore unknown keywords, so a typo would check nothing.

use serde_json::Value;

use super::{At, Checker};
use crate::data::text::nearest;

const KEYWORDS: &str = "additionalItems additionalProperties allOf anyOf const contains contentEncoding contentMediaType \
    contentSchema default definitions dependencies dependentRequired dependentSchemas deprecated description else enum \
    examples exclusiveMaximum exclusiveMinimum format if items maxContains maximum maxItems maxLength maxProperties \
    minContains minimum minItems minLength minProperties multipleOf not oneOf pattern patternProperties prefixItems \
    properties propertyNames readOnly required then title type unevaluatedItems unevaluatedProperties uniqueItems writeOnly";

impl Checker<'_> {
    /// Reports an unknown key if it resembles a keyword, or if its object has no keyword at all. Other unknown keys may
    /// be extensions.
    pub(super) fn keywords(&mut self, schema: &Value, at: &At, field: &str) {
        let Some(fields) = schema.as_object() else { return };
        let is_known =
            |key: &str| key.starts_with('$') || key.starts_with("x-") || KEYWORDS.split(' ').any(|known| known == key);
        let has_keyword = fields.keys().any(|key| is_known(key) && !["title", "description"].contains(&&**key));
        for key in fields.keys().filter(|key| !is_known(key) && *key != "example") {
            let near = nearest(key, KEYWORDS.split(' ')).map(|near| format!("did you mean `{near}`?"));
            let shape =
                format!("a field is written {{\"type\": \"object\", \"properties\": {{\"{key}\": {{\"type\": …}}}}}}");
            if let Some(help) = near.or((!has_keyword).then_some(shape)) {
                let message = format!("`{key}` is no keyword of JSON Schema, so it would check nothing");
                self.error(at, &format!("{field}/{key}"), message).word(key).help(help);
            }
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.keywords(property, at, &format!("{field}/properties/{name}"));
        }
        self.keywords(&schema["items"], at, &format!("{field}/items"));
    }
}
