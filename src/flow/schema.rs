//! Builds the JSON Schema of a node from the schemas that its parts derive.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::nodes::{Ask, BestOf, Call, Dag, ForEach, Graph, Literal, OneOf, Optimize, Parallel, Plan, Sequence, Use};
use super::{Budget, Count, Flow, Kind, Meta, Next, OneOrMany, Retry};

/// The fields that work on any node.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) struct Wrappers {
    /// Expressions whose values replace the context that the node inherits.
    context: Option<Vec<String>>,
    /// Cancels the node after these seconds. Waiting for a person does not count.
    timeout: Option<f64>,
    /// Further attempts after a failure.
    retry: Option<CountOrRetry>,
    /// Runs instead after a failure, and sees `error`.
    fallback: Option<Flow>,
    /// A person approves, edits or rejects the value; for a function, the argument, before the call.
    approve: Option<bool>,
    /// Functions that transform the value, after approval.
    postprocess: Option<OneOrMany>,
    /// Writes keys of the enclosing `state`; the templates may use `output`.
    set: Option<Map<String, Value>>,
    /// Caps everything beneath the node.
    budget: Option<Budget>,
    /// An expression; the node is skipped when it is false.
    r#if: Option<TextOrBoolean>,
}

impl Wrappers {
    pub const KEYS: [&str; 9] =
        ["context", "timeout", "retry", "fallback", "approve", "postprocess", "set", "budget", "if"];
}

/// The fields that a node has because of where it stands.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Placement {
    /// In `oneOf`: when a model should pick this branch.
    when: Option<String>,
    /// In `dag`: the names of the nodes to wait for.
    depends_on: Option<OneOrMany>,
    /// In `graph`: where to go after this node.
    next: Option<Next>,
    /// The address of this schema, for editors.
    #[serde(rename = "$schema")]
    schema: Option<String>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum CountOrRetry {
    Count(Count),
    Retry(Retry),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum TextOrBoolean {
    Text(String),
    Boolean(bool),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) enum OneOrManyNodes {
    One(Flow),
    Many(Vec<Flow>),
}

/// Puts this node's wrappers around those of another, for an order that fields alone cannot spell.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Wrapped {
    /// The node to wrap.
    input: Flow,
}

impl JsonSchema for Flow {
    fn schema_name() -> Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let kinds: Vec<_> = Kind::all_spellings().collect();
        let agent = json!({
            "description": "A built-in kind of node, or the name of an agent or a function.",
            "anyOf": [{ "enum": kinds }, { "type": "string" }],
        });
        let mut common = Map::from_iter([("agent".into(), agent)]);
        for part in [Meta::json_schema, Wrappers::json_schema, Placement::json_schema] {
            common.extend(part(generator).to_value()["properties"].as_object().cloned().unwrap_or_default());
        }
        // `if` and `then`, unlike `anyOf`, make a validator enter each node once.
        let case =
            |agent, then| json!({ "if": { "required": ["agent"], "properties": { "agent": agent } }, "then": then });
        let mut cases: Vec<_> = Kind::ALL
            .iter()
            .map(|kind| {
                let mut own = kind_schema(*kind, generator);
                common.keys().for_each(|key| own["properties"][key] = true.into());
                own["additionalProperties"] = false.into();
                case(json!({ "enum": Vec::from_iter(kind.spellings().iter().rev()) }), own)
            })
            .collect();
        // A custom agent may have any field.
        let mut call = Call::json_schema(generator);
        call.insert("additionalProperties".into(), true.into());
        cases.push(case(json!({ "not": { "enum": kinds } }), call.to_value()));

        let mut document = super::Document::json_schema(generator).to_value();
        document["properties"]["flow"] = generator.subschema_for::<Self>().to_value();
        document["properties"]["$schema"] = common["$schema"].clone();
        document["minProperties"] = 1.into();
        json_schema!({
            "type": "object",
            "if": { "required": ["agent"] },
            "then": { "properties": common, "allOf": cases },
            "else": document,
        })
    }
}

fn kind_schema(kind: Kind, generator: &mut SchemaGenerator) -> Value {
    let (schema, required): (fn(&mut SchemaGenerator) -> Schema, &[&str]) = match kind {
        Kind::Llm => (Call::json_schema, &[]),
        Kind::Value => (Literal::json_schema, &["with"]),
        Kind::Ask => (Ask::json_schema, &[]),
        Kind::Sequence => (Sequence::json_schema, &["input"]),
        Kind::Parallel => (Parallel::json_schema, &["input"]),
        Kind::OneOf => (OneOf::json_schema, &["input"]),
        Kind::Optimize => (Optimize::json_schema, &["input"]),
        Kind::BestOf => (BestOf::json_schema, &["input"]),
        Kind::ForEach => (ForEach::json_schema, &["input"]),
        Kind::Dag => (Dag::json_schema, &["input"]),
        Kind::Graph | Kind::Supervisor | Kind::Swarm => (Graph::json_schema, &["input"]),
        Kind::Use => (Use::json_schema, &["flow"]),
        Kind::Plan => (Plan::json_schema, &["input", "agents"]),
        Kind::Wrapped => (Wrapped::json_schema, &["input"]),
    };
    let mut schema = schema(generator).to_value();
    schema["required"] = required.into();
    let properties = &mut schema["properties"];
    // Remove the derived defaults. They are placeholders for checking an invalid file, not defaults of the language.
    for property in properties.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
        property.shift_remove("default");
    }
    // Accept the names that flows-ai uses for two fields: `conditions` and `forEach`.
    if kind == Kind::OneOf {
        properties["conditions"] = json!({
            "description": "The branches' `when` texts as one list.", "type": "array", "items": { "type": "string" },
        });
    } else if kind == Kind::ForEach {
        properties["forEach"] = properties["item"].clone();
    }
    schema
}
