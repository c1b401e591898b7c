//! Defines the `Registry`, which holds the agents, functions, providers and settings that a flow's names resolve to.

pub(crate) mod access;
pub(crate) mod builtin;
mod callee;
mod command;
mod custom;
mod function;
#[cfg(feature = "mcp")]
mod mcp;
mod process;
pub(crate) mod python;
mod runtime;
pub(crate) mod sandbox;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use callee::{Body, Callee, Server};
pub(crate) use command::{Command, Launch};
pub(crate) use custom::{CustomAgent, CustomCommand, CustomRequest};
pub use custom::{CustomNode, Nested};
pub use function::{BoxError, Function, Update};
pub(crate) use runtime::FunctionRuntime;

use crate::flow::{Agent, Document, Price, ProviderSpec};
use crate::model::{Backend, Catalog, Connections, Env, Model};
use crate::source::{Diagnostic, Diagnostics, Source};

/// The model's name in a request to a [backend](Registry::backend) when the flow names none.
pub(crate) const UNNAMED_MODEL: &str = "default";

/// The agents, functions and models that flows may name. Clones share their connections.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) entries: IndexMap<String, Registered>,
    pub(crate) documents: Vec<Document>,
    pub(crate) providers: IndexMap<String, ProviderSpec>,
    pub(crate) prices: IndexMap<String, Price>,
    pub(crate) model: Option<String>,
    /// Whether this resumes or replays a run stored in format 1, and so keeps that format's behaviour: `model` also
    /// overrides a nested document's model, and the built-in patterns have their old texts.
    pub(crate) is_format_1: bool,
    /// Sampling settings for agents that give none of their own.
    pub(crate) settings: Agent,
    pub(crate) base_url: Option<String>,
    pub(crate) backend: Option<Backend>,
    /// The backends that handle one provider each, by prefix.
    pub(crate) backends: IndexMap<String, Backend>,
    pub(crate) catalog: Catalog,
    pub(crate) env: Env,
    pub(crate) connections: Arc<Connections>,
    pub(crate) allows_host_code: bool,
    /// The flow files as the run first read them. A resume uses these instead of the files on disk.
    pub(crate) files: Vec<Arc<Source>>,
    /// The working folder that a resumed run started in.
    pub(crate) folder: Option<PathBuf>,
    /// Set when the flow is untrusted, because it was submitted to a worker: how many leading `documents` are the
    /// worker's own. The flow may use what those define and allow, but cannot grant itself more access.
    pub(crate) hosting: Option<usize>,
    /// Further variables that no child process may see. A server adds those of each of its flows.
    pub(crate) secret_names: Arc<parking_lot::Mutex<std::collections::BTreeSet<String>>>,
}

/// The models for agents that name none.
#[serde_with::skip_serializing_none]
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub(crate) struct ModelChoice {
    /// The model that overrides the outermost document's, as `--model` does.
    pub model: Option<String>,
    /// See [`Registry::is_format_1`]. It is not stored, because the containing record has the format's number.
    #[serde(skip)]
    pub is_format_1: bool,
    /// The model to use when no document names one, as from `NESTFLOW_MODEL`.
    pub fallback_model: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Registered {
    Agent(Arc<Agent>),
    Function(Arc<Callee>),
    Custom(CustomAgent),
}

impl Registry {
    /// An empty registry that reads no key and no model from the environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty registry with keys, addresses and `NESTFLOW_MODEL` from the environment and from `.env`, and with
    /// the facts about models that `nestflow models --update` has refreshed.
    pub fn from_env() -> Result<Self, Diagnostics> {
        Ok(Self::in_folders("".as_ref(), &home()).map_err(Diagnostic::error)?)
    }

    /// An empty registry with the `.env` of `folder`, and the refreshed model catalogue in `home`.
    pub(crate) fn in_folders(folder: &Path, home: &Path) -> Result<Self, String> {
        Ok(Self { env: Env::load(folder)?, catalog: Catalog::open(home)?, ..Self::default() })
    }

    /// Adds a model agent.
    pub fn agent(self, name: impl Into<String>, agent: Agent) -> Self {
        self.entry(name.into(), Registered::Agent(agent.into()))
    }

    /// Adds a function, which may block. See [`Function::new`].
    pub fn function<A, R>(
        self,
        name: impl Into<String>,
        body: impl Fn(A) -> Result<R, BoxError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
    {
        self.define(name, Function::new(body))
    }

    /// Adds an async function. See [`Function::new_async`].
    pub fn async_function<A, R, F>(self, name: impl Into<String>, body: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
    {
        self.define(name, Function::new_async(body))
    }

    /// Adds a function that a model may call too, by the schema of `A`.
    pub fn tool<A, R>(
        self,
        name: impl Into<String>,
        description: &str,
        body: impl Fn(A) -> Result<R, BoxError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Serialize,
    {
        self.define(name, Function::new(body).tool::<A>(description))
    }

    /// Adds a function with its options.
    pub fn define(self, name: impl Into<String>, function: Function) -> Self {
        let name = name.into();
        self.entry(name.clone(), Registered::Function(Callee { name, ..function.0 }.into()))
    }

    /// Adds an agent written in Rust, which gets its whole node. See [`CustomNode`].
    pub fn custom<R, F>(self, name: impl Into<String>, body: impl Fn(CustomNode) -> F + Send + Sync + 'static) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, BoxError>> + Send + 'static,
    {
        self.entry(name.into(), Registered::Custom(custom::erase(body)))
    }

    /// Adds all that an agents file defines.
    pub fn include(mut self, document: Document) -> Self {
        self.documents.push(document);
        self
    }

    /// Sets the model for agents that name none. Like `--model`, it wins over the outermost document's.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets the `temperature`, `top_p`, `max_tokens`, `seed`, `effort`, `stop` and `extra` of agents that give none.
    pub fn sampling(self, settings: Agent) -> Self {
        Self { settings, ..self }
    }

    /// Points `openai/` and unprefixed model names at any compatible server.
    pub fn base_url(self, address: impl Into<String>) -> Self {
        Self { base_url: Some(address.into()), ..self }
    }

    /// Has `model` answer every call, whatever name it asks for.
    pub fn backend(self, model: impl Model + 'static) -> Self {
        Self { backend: Some(Backend::new(model)), ..self }
    }

    /// Has `model` answer the calls whose model is `prefix/NAME`, beside the other providers.
    ///
    /// Limits that [`provider`](Self::provider) or a flow file gives for `prefix` hold across all runs of this registry
    /// and its clones.
    pub fn backend_for(mut self, prefix: impl Into<String>, model: impl Model + 'static) -> Self {
        self.backends.insert(prefix.into(), Backend::new(model));
        self
    }

    /// Adds a provider, or changes a built-in one.
    pub fn provider(mut self, prefix: impl Into<String>, provider: ProviderSpec) -> Self {
        self.providers.insert(prefix.into(), provider);
        self
    }

    /// Sets a model's price, in US dollars per million tokens.
    pub fn price(mut self, model: impl Into<String>, input: f64, output: f64) -> Self {
        self.prices.insert(model.into(), Price { input: Some(input), output: Some(output), ..Price::default() });
        self
    }

    /// Sets a variable, such as a key, for this registry alone.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.set(name, value);
        self
    }

    /// Runs code that a model wrote with the user's rights, outside the sandbox.
    pub fn allow_host_code(self) -> Self {
        Self { allows_host_code: true, ..self }
    }

    pub(crate) fn model_choice(&self) -> ModelChoice {
        let fallback = self.env.get("NESTFLOW_MODEL").or(self.backend.as_ref().map(|_| UNNAMED_MODEL));
        ModelChoice {
            model: self.model.clone(),
            is_format_1: self.is_format_1,
            fallback_model: fallback.map(String::from),
        }
    }

    /// Chooses models as a recorded run did, unless one is given, so that a replay is the same on any machine.
    pub(crate) fn with_recorded_models(mut self, recorded: &ModelChoice) -> Self {
        self.model = self.model.or(recorded.model.clone());
        self.is_format_1 = recorded.is_format_1;
        recorded.fallback_model.iter().fold(self, |registry, model| registry.env("NESTFLOW_MODEL", model))
    }

    pub(crate) fn working_folder(&self) -> PathBuf {
        self.folder.clone().or_else(|| std::env::current_dir().ok()).unwrap_or_default()
    }

    fn entry(mut self, name: String, entry: Registered) -> Self {
        self.entries.insert(name, entry);
        self
    }
}

/// The folder of the command line's runs, cache and refreshed facts: `NESTFLOW_HOME`, or else `.nestflow`.
pub(crate) fn home() -> PathBuf {
    std::env::var_os("NESTFLOW_HOME").filter(|home| !home.is_empty()).unwrap_or(".nestflow".into()).into()
}
