//! Text and JSON templates, and the expressions in them, after the checker has resolved each name to a variable.

use std::sync::Arc;

use serde_json::Value;

use super::Expression;
use crate::data::{Data, as_text};
use crate::limits::FILE_MIB;

/// The index under which a named node's value is kept during a run.
pub(crate) type Slot = usize;

/// What a name in an expression refers to.
#[derive(Debug, Clone)]
pub(crate) enum Variable {
    Input,
    Previous,
    Item,
    Index,
    /// `attempt`, with the field that is read from it, if that is known.
    Attempt(Option<String>),
    Output,
    State,
    Error,
    Step(Slot),
    Steps(Vec<(String, Slot)>),
}

/// Gives the current value of a variable.
pub(crate) type Lookup<'a> = &'a dyn Fn(&Variable) -> Data;

/// An expression with its names resolved: one variable for each name that it reads.
#[derive(Debug)]
pub(crate) struct Bound {
    pub expression: Arc<Expression>,
    pub variables: Vec<Variable>,
}

impl Bound {
    pub fn evaluate(&self, lookup: Lookup<'_>) -> Result<Data, String> {
        self.expression.evaluate(self.variables.iter().map(lookup))
    }

    pub fn holds(&self, lookup: Lookup<'_>) -> Result<bool, String> {
        Ok(self.expression.is_true(self.evaluate(lookup)?))
    }
}

/// Text with expressions in it.
#[derive(Debug, Default)]
pub(crate) struct Template(pub Vec<Part>);

#[derive(Debug)]
pub(crate) enum Part {
    Text(Arc<str>),
    Value(Bound),
}

impl Template {
    pub fn render(&self, lookup: Lookup<'_>) -> Result<String, String> {
        let mut text = String::new();
        for part in &self.0 {
            match part {
                Part::Text(literal) => text.push_str(literal),
                Part::Value(bound) => text.push_str(&as_text(&*bound.evaluate(lookup)?)),
            }
            if text.len() > FILE_MIB << 20 {
                return Err(format!("this template's text is over the limit of {FILE_MIB} MiB"));
            }
        }
        Ok(text)
    }

    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.0.iter().flat_map(|part| if let Part::Value(bound) = part { &bound.variables[..] } else { &[] })
    }

    /// The literal text before the template's first expression.
    pub fn literal_start(&self) -> &str {
        if let Some(Part::Text(text)) = self.0.first() { text } else { "" }
    }
}

/// JSON whose strings are templates.
#[derive(Debug)]
pub(crate) enum JsonTemplate {
    Constant(Data),
    /// A string that is one `{{ }}`, and so keeps its value's type.
    Whole(Bound),
    Text(Template),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl JsonTemplate {
    pub fn fill(&self, lookup: Lookup<'_>) -> Result<Data, String> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Whole(bound) => bound.evaluate(lookup),
            Self::Text(template) => template.render(lookup).map(Data::from),
            Self::Array(items) => {
                Data::array(items.iter().map(|item| item.fill(lookup)).collect::<Result<Vec<_>, _>>()?)
            }
            Self::Object(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key, field.fill(lookup)?.into_value())));
                Data::built(fields.collect::<Result<Value, String>>()?)
            }
        }
    }
}
