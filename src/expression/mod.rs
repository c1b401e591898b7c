//! Expressions and templates: MiniJinja's, made strict, over shared values.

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
    /// The names that it reads, each once, in the order that [`Self::evaluate`] wants their values.
    pub reads: Vec<Read>,
    body: Body,
}

/// A name, with the field that is read from it where that is known.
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
    /// A name and fields of it: the usual case, which needs no engine.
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
        // Each byte may be a level of the parser's recursion.
        stacker::maybe_grow((1 << 20) + source.len() * (32 << 10), 48 << 20, || {
            let tree = parse_expr(source).map_err(invalid)?;
            let (program, reads) = rewrite::strict(&tree)?;
            // `null` looks like a name, and reads none.
            let body = match rewrite::path(&tree).filter(|_| !reads.is_empty()) {
                Some(fields) => Body::Path(fields),
                None => Body::Program(environment::get().compile_expression_owned(program).map_err(invalid)?),
            };
            Ok(Self { source: source.into(), reads, body })
        })
    }

    /// `values` gives the value of each of [`Self::reads`]: of the step for `steps.NAME`, else of the name.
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
