//! Renders a conversation into a prompt with the model's own Jinja chat template.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};

use crate::model::Message;

/// The limit on a template's instructions, which stops one that would never end.
const FUEL: u64 = 10_000_000;

/// A model's own chat template.
pub struct ChatTemplate {
    environment: Environment<'static>,
    /// The token that ends a turn.
    pub end_token: String,
}

impl ChatTemplate {
    /// Compiles `source` with the settings that `transformers` gives Jinja.
    pub fn new(source: String, start_token: &str, end_token: &str) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.set_fuel(Some(FUEL));
        environment.add_global("bos_token", start_token.to_owned());
        environment.add_global("eos_token", end_token.to_owned());
        environment.add_function("raise_exception", |message: String| -> Result<String, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_template_owned("chat", source).context("cannot read its chat template")?;
        Ok(Self { environment, end_token: end_token.to_owned() })
    }

    /// The prompt that asks for the next message after `messages`.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let scope = context! { messages => Serde(messages), add_generation_prompt => true };
        self.environment.get_template("chat")?.render(scope).context("its chat template refuses these messages")
    }
}
