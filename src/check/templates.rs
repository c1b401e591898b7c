//! Compiles a node's expressions, templates, counts and schemas, and resolves the variables that they read.

use std::sync::Arc;

use serde_json::Value;

use super::tree::Count;
use super::{At, Checker};
use crate::data::text::{nearest, suggest};
use crate::data::{Data, Schema};
use crate::expression::{Bound, Expression, JsonTemplate, Mistake, Part, Piece, Read, Template, Variable, split};
use crate::flow;
use crate::limits::{COUNT, with_stack};

const NAMES: [&str; 9] = ["input", "previous", "steps", "item", "index", "attempt", "output", "state", "error"];

impl Checker<'_> {
    /// Compiles an expression. An invalid one is reported and replaced by a placeholder, which never runs.
    pub(super) fn expression(&mut self, source: &str, at: &At, field: &str) -> Bound {
        self.bind(source, at, field, |checker, read| checker.variable(read, at, field))
    }

    pub(super) fn template(&mut self, text: &str, at: &At, field: &str) -> Template {
        self.parts(text, at, field, |checker, source| checker.expression(source, at, field))
    }

    /// Compiles one argument of a command. Its template can read only `input`, the function's argument.
    pub(super) fn word(&mut self, text: &str, at: &At, field: &str) -> Template {
        self.parts(text, at, field, |checker, source| {
            checker.bind(source, at, field, |checker, read| {
                if read.name != "input" {
                    let help = "a command's words see only `input`, the function's argument; a literal `{{` is written `{{ '{{' }}`".to_owned();
                    checker.error(at, field, format!("unknown name `{}`", read.name)).word(&read.name).help(help);
                }
                Some(Variable::Input)
            })
        })
    }

    pub(super) fn json(&mut self, value: &Value, at: &At, field: &str) -> JsonTemplate {
        if !has_template(value) {
            let constant = Data::built(value.clone()).map_err(|cause| _ = self.error(at, field, cause));
            return JsonTemplate::Constant(constant.unwrap_or_else(|()| Data::null()));
        }
        with_stack(|| match value {
            Value::Array(items) => JsonTemplate::Array(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.json(item, at, &format!("{field}/{index}")))
                    .collect(),
            ),
            Value::Object(fields) => JsonTemplate::Object(
                fields
                    .iter()
                    .map(|(key, item)| (key.clone(), self.json(item, at, &format!("{field}/{key}"))))
                    .collect(),
            ),
            _ => {
                let mut template = self.template(value.as_str().unwrap_or_default(), at, field);
                let is_whole = matches!(template.0[..], [Part::Value(_)]);
                match template.0.pop_if(|_| is_whole) {
                    Some(Part::Value(bound)) => JsonTemplate::Whole(bound),
                    _ => JsonTemplate::Text(template),
                }
            }
        })
    }

    pub(super) fn count(
        &mut self,
        count: Option<&flow::Count>,
        least: u64,
        at: &At,
        field: &'static str,
    ) -> Option<Count> {
        let fixed = match count? {
            flow::Count::Template(text) if text.contains("{{") => {
                return Some(Count::Computed(self.json(&text.as_str().into(), at, field).into(), field, least));
            }
            flow::Count::Template(text) => text.trim().parse().ok(),
            flow::Count::Fixed(number) => Some(*number),
        };
        if !fixed.is_some_and(|number| (least..=COUNT).contains(&number)) {
            self.error(
                at,
                field,
                format!("`{field}` must be a whole number from {least} to {COUNT}, or a template that gives one"),
            );
        }
        Some(Count::Fixed(fixed.unwrap_or(least) as usize))
    }

    /// Returns `number` if it is in range, and reports an error otherwise.
    pub(super) fn at_least(&mut self, number: Option<f64>, least: f64, at: &At, field: &str) -> Option<f64> {
        const MOST: f64 = 1e9;
        let number = number?;
        if !(least..=MOST).contains(&number) {
            let key = field.rsplit('/').next().unwrap_or(field);
            let bound = if number > MOST { format!("at most {MOST}") } else { format!("{least} or more") };
            self.error(at, field, format!("`{key}` must be {bound}, not {number}"));
            return None;
        }
        Some(number)
    }

    pub(super) fn schema(&mut self, json: Option<&Value>, at: &At, field: &str) -> Option<Schema> {
        let (json, key) = json.map(|json| (json, json.to_string()))?;
        if !self.schemas.contains_key(&key) {
            self.keywords(json, at, field);
            match with_stack(|| Schema::compile(json)) {
                Ok(schema) => _ = self.schemas.insert(key.clone(), schema),
                Err(cause) => _ = self.error(at, field, format!("this is not a valid JSON Schema: {cause}")),
            }
        }
        self.schemas.get(&key).cloned()
    }

    fn parts(&mut self, text: &str, at: &At, field: &str, mut bind: impl FnMut(&mut Self, &str) -> Bound) -> Template {
        let pieces = split(text).map_err(|mistake| self.mistake(mistake, at, field)).unwrap_or_default();
        let parts = pieces.into_iter().map(|piece| match piece {
            Piece::Text(text) => Part::Text(self.intern(text)),
            Piece::Expression(source) => Part::Value(bind(self, source)),
        });
        Template(parts.collect())
    }

    fn bind(
        &mut self,
        source: &str,
        at: &At,
        field: &str,
        mut resolve: impl FnMut(&mut Self, &Read) -> Option<Variable>,
    ) -> Bound {
        let expression =
            match self.expressions.get(source).cloned().map_or_else(|| Expression::compile(source).map(Arc::new), Ok) {
                Ok(expression) => expression,
                Err(mistake) => {
                    self.mistake(mistake, at, field);
                    return self.bind("none", at, field, resolve);
                }
            };
        if !self.expressions.contains_key(source) {
            self.expressions.insert(source.into(), expression.clone());
        }
        let variables = expression.reads.iter().map(|read| resolve(self, read).unwrap_or(Variable::Input)).collect();
        Bound { expression, variables }
    }

    fn mistake(&mut self, Mistake { message, help, word }: Mistake, at: &At, field: &str) {
        self.error(at, field, message).word(&word).help(help);
    }

    fn variable(&mut self, read: &Read, at: &At, field: &str) -> Option<Variable> {
        let name = &*read.name;
        let (variable, exists, place) = match (name, read.field.as_deref()) {
            ("steps", Some(step)) => return self.step_named(step, at, field).map(Variable::Step),
            ("steps", None) => return Some(Variable::Steps(self.steps.finished(at.names.scope))),
            ("previous", _) => return Some(Variable::Previous),
            ("input", key) => {
                key.inspect(|key| self.input_field(key, at, field));
                return Some(Variable::Input);
            }
            ("attempt", Some(key)) if !["number", "value", "reason"].contains(&key) => {
                self.error(at, field, format!("`attempt` has no `{key}`")).word(key).help(suggest(
                    key,
                    "fields",
                    ["number", "value", "reason"],
                ));
                return None;
            }
            ("attempt", _) => {
                (Variable::Attempt(read.field.clone()), at.has.attempt, "inside `optimize` and `approve`")
            }
            ("item", _) => (Variable::Item, at.has.item, "inside `forEach`"),
            ("index", _) => (Variable::Index, at.has.item, "inside `forEach`"),
            ("output", _) => (Variable::Output, at.has.output, "in `until`, `score` and `set`"),
            ("state", _) => (Variable::State, at.has.state, "inside a `graph`, or a `forEach` that has one"),
            ("error", _) => (Variable::Error, at.has.error, "in a `fallback`"),
            _ => {
                let is_step = self.steps.finished(at.names.scope).iter().any(|(step, _)| step == name);
                let near = if is_step { Some(format!("steps.{name}")) } else { nearest(name, NAMES).map(String::from) };
                let help = near.map_or_else(
                    || {
                        format!(
                            "a field of the input is `input.{name}`; a literal `{{{{` is written `{{{{ '{{{{' }}}}`"
                        )
                    },
                    |near| format!("did you mean `{near}`?"),
                );
                self.error(at, field, format!("unknown name `{name}`")).word(name).help(help);
                return None;
            }
        };
        if !exists {
            self.error(at, field, format!("`{name}` exists only {place}")).word(name);
        }
        Some(variable)
    }

    /// Checks `input.key` against the flow's `input_schema`.
    fn input_field(&mut self, key: &str, at: &At, field: &str) {
        let Some(schema) = &at.names.input_schema else { return };
        let Some(properties) = schema.json["properties"].as_object().filter(|known| !known.contains_key(key)) else {
            return;
        };
        let (message, known) = (format!("`input_schema` has no `{key}`"), properties.keys().map(String::as_str));
        if schema.json["additionalProperties"] == false {
            self.error(at, field, message).word(key).help(suggest(key, "fields", known));
        } else if let Some(near) = nearest(key, known) {
            self.warning(at, field, message).word(key).help(format!("did you mean `{near}`?"));
        }
    }
}

pub(super) fn has_template(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Array(items) => items.iter().any(has_template),
        Value::Object(fields) => fields.values().any(has_template),
        _ => false,
    }
}
