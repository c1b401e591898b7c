//! Compiles and evaluates expressions and `{{ }}` templates.
//!
//! The language is MiniJinja's, made strict: reading a missing field or ordering unlike types is an error.

mod bridge;
mod environment;
mod rewrite;
mod split;
mod template;

use minijinja::Value as Jinja;
use minijinja::machinery::parse_expr;

pub(crate) use split::{Piece, split};
pub(crate) use template::{Bound, JsonTemplate, Part, Slot, Template, Variable};

use crate::data::Data;
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_STEPS};

/// A compiled expression.
#[derive(Debug)]
pub(crate) struct Expression {
    pub source: String,
    /// The names that the expression reads, each once, in the order that [`Self::evaluate`] takes their values.
    pub reads: Vec<Read>,
    body: Body,
}

/// A name that an expression reads, and the field that it reads from that name, if that is known.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Read {
    pub name: String,
    pub field: Option<String>,
}

/// Why an expression does not compile.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub message: String,
    pub help: Option<String>,
    /// The text to underline.
    pub word: String,
}

#[derive(Debug)]
enum Body {
    /// A plain path such as `input.a.b`, held as its fields. This usual case is evaluated without MiniJinja.
    Path(Vec<String>),
    Program(minijinja::Expression<'static, 'static>),
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, Mistake> {
        let source = source.trim();
        let mistake = |message, help| Mistake { message, help, word: source.into() };
        if source.len() > EXPRESSION_BYTES {
            return Err(mistake(format!("this expression is over the limit of {EXPRESSION_BYTES} bytes"), None));
        }
        let invalid = |error: minijinja::Error| {
            let help = source.contains("{{").then(|| "this is an expression already: leave out the `{{ }}`".into());
            mistake(format!("invalid expression: {}", error.detail().unwrap_or("it cannot be parsed")), help)
        };
        // The parser may recurse once for each byte, so the stack that it needs grows with the source.
        stacker::maybe_grow((1 << 20) + source.len() * (32 << 10), 48 << 20, || {
            let tree = parse_expr(source).map_err(invalid)?;
            let (program, reads) = rewrite::strict(&tree)?;
            // `null` parses as a name but reads nothing, so it cannot be evaluated as a path.
            let body = match rewrite::path(&tree).filter(|_| !reads.is_empty()) {
                Some(fields) => Body::Path(fields),
                None => Body::Program(environment::get().compile_expression_owned(program).map_err(invalid)?),
            };
            Ok(Self { source: source.into(), reads, body })
        })
    }

    /// Evaluates the expression. `values` has one value for each of [`Self::reads`]: the step's value for `steps.NAME`,
    /// and otherwise the value of the name.
    pub fn evaluate(&self, mut values: impl Iterator<Item = Data>) -> Result<Data, String> {
        match &self.body {
            Body::Path(fields) => {
                let start = values.next().expect("a path reads one name");
                fields.iter().try_fold(start, |value, field| {
                    value.part(field).ok_or_else(|| environment::missing(&self.source, &bridge::to_jinja(value), field))
                })
            }
            Body::Program(program) => {
                let values = self.reads.iter().zip(values).map(|(read, value)| bridge::variable(&read.name, value));
                let result = program.eval(Jinja::from_object(bridge::Variables(values.collect())));
                let result = result.map_err(|error| match (error.kind(), error.detail()) {
                    (minijinja::ErrorKind::OutOfFuel, _) => {
                        format!("it is over the limit of {EXPRESSION_STEPS} steps of work")
                    }
                    (_, Some(detail)) => detail.into(),
                    (kind, None) => kind.to_string(),
                });
                result.and_then(|value| bridge::from_jinja(&value)).map_err(|cause| {
                    if cause.starts_with('`') { cause } else { format!("in `{}`: {cause}", self.source) }
                })
            }
        }
    }

    /// Whether `value`, a result of this expression, counts as true.
    pub fn is_true(&self, value: Data) -> bool {
        bridge::variable(if self.source == "attempt" { "attempt" } else { "" }, value).is_true()
    }
}
