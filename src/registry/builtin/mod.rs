//! Defines how a built-in function is declared and called. `table.rs` lists the built-ins.

mod code;
mod files;
mod http;
mod run_python;
mod simple;
mod table;
mod written;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::http::SecretHeader;
pub(crate) use self::table::{ATTACH, Embed};

use self::table::BUILTINS;
use self::written::Written;
use super::access::Access;
use super::callee::parameters_of;
use super::{Body, Callee, FunctionRuntime, sandbox};
use crate::data::as_text;

pub(crate) struct Builtin {
    pub name: &'static str,
    /// The field that an argument fills if it is not an object.
    pub main_field: &'static str,
    /// The fields that a flow may set and a model may not. They are left out of `parameters`.
    pub private_fields: &'static [&'static str],
    /// The JSON Schema that a model sees when this is a tool.
    parameters: fn() -> Arc<Value>,
    pub effect: Effect,
    /// Grants access to the paths and hosts that are literals in the argument.
    grant: fn(&Written<'_>, &mut Access),
    /// Whether the values of its `headers` field may read environment variables by `${NAME}`.
    pub has_secret_headers: bool,
    pub run: Run,
}

/// A built-in's side effects. They decide whether a resumed run may repeat a call, and whether tests mock it.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    /// At most reads local files. Tests run it for real.
    ReadsLocally,
    ReadsNetwork,
    /// May change something, unless `is_idempotent` finds that the written argument is safe to send twice.
    Writes {
        is_idempotent: fn(&Written<'_>) -> bool,
    },
    /// Runs the code in its main field, which is safe to repeat only inside the sandbox.
    RunsCode,
}

#[derive(Clone, Copy)]
pub(crate) enum Run {
    Sync(fn(BuiltinCall<'_>) -> Result<Value, String>),
    Async(fn(BuiltinCall<'_>) -> BoxFuture<'_, Result<Value, String>>),
    /// The interpreter makes a model call instead, so that budgets and the cache cover it.
    Embedding,
}

impl Builtin {
    /// A function from a text to a value, with no side effect.
    const fn new(name: &'static str, run: Run) -> Self {
        Self {
            name,
            main_field: "text",
            private_fields: &[],
            parameters: parameters_of::<table::Text>,
            effect: Effect::ReadsLocally,
            grant: |_, _| (),
            has_secret_headers: false,
            run,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> + Clone {
        BUILTINS.iter().map(|builtin| builtin.name)
    }

    pub fn is_embedding(&self) -> bool {
        matches!(self.run, Run::Embedding)
    }

    pub fn arguments<T: DeserializeOwned>(&self, argument: &Value) -> Result<T, String> {
        let parsed = if argument.is_object() {
            T::deserialize(argument)
        } else {
            T::deserialize(json!({ self.main_field: argument }))
        };
        parsed.map_err(|error| {
            format!("its argument does not fit: {}", crate::data::text::excerpt(&error.to_string(), 300))
        })
    }
}

/// A built-in at one place in a flow, with the files and hosts that it may access there.
#[derive(Clone)]
pub(crate) struct BuiltinUse {
    pub builtin: &'static Builtin,
    /// The folder that its paths are relative to.
    pub folder: PathBuf,
    pub access: Arc<Access>,
    pub secret_headers: Vec<SecretHeader>,
}

impl BuiltinUse {
    pub fn callee(self, name: &str, allows_host_code: bool) -> Callee {
        let mut parameters = Arc::unwrap_or_clone((self.builtin.parameters)());
        let description =
            parameters.as_object_mut().and_then(|schema| schema.shift_remove("description")).unwrap_or_default();
        let is_idempotent = match self.builtin.effect {
            Effect::ReadsLocally | Effect::ReadsNetwork => true,
            Effect::Writes { .. } => false,
            Effect::RunsCode => !allows_host_code && sandbox::available().is_ok(),
        };
        Callee {
            description: as_text(&description).into(),
            parameters: Some(parameters.into()),
            is_idempotent,
            ..Callee::new(name, Body::Builtin(self))
        }
    }

    /// Grants access to the literal paths and hosts in `argument`. Returns whether `argument` makes a write idempotent.
    pub fn grant(&mut self, argument: &Value) -> bool {
        let written = Written::new(argument, self.builtin.main_field, &self.folder);
        (self.builtin.grant)(&written, Arc::make_mut(&mut self.access));
        matches!(self.builtin.effect, Effect::Writes { is_idempotent } if is_idempotent(&written))
    }

    pub(super) async fn call(
        &self,
        argument: &Value,
        is_approved: bool,
        runtime: &FunctionRuntime,
    ) -> Result<Value, String> {
        let call = BuiltinCall { used: self, argument, is_approved, runtime };
        match self.builtin.run {
            Run::Sync(run) => run(call),
            Run::Async(run) => run(call).await,
            Run::Embedding => unreachable!("the interpreter makes an embedding a model call"),
        }
    }
}

/// One call of a built-in.
#[derive(Clone, Copy)]
pub(crate) struct BuiltinCall<'a> {
    used: &'a BuiltinUse,
    argument: &'a Value,
    /// Whether a person has approved this very argument.
    is_approved: bool,
    runtime: &'a FunctionRuntime,
}

impl<'a> BuiltinCall<'a> {
    fn arguments<T: DeserializeOwned>(self) -> Result<T, String> {
        self.used.builtin.arguments(self.argument)
    }

    /// The argument's `text` field or, without one, the whole argument as text.
    fn text(self) -> Cow<'a, str> {
        as_text(self.argument.get("text").unwrap_or(self.argument))
    }

    /// Runs `work` on a blocking thread, with the arguments, the base folder and the access rules.
    async fn blocking<A, R>(self, work: fn(A, &Path, &Access) -> Result<R, String>) -> Result<Value, String>
    where
        A: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
    {
        let (arguments, used) = (self.arguments()?, self.used.clone());
        let task = tokio::task::spawn_blocking(move || Ok(json!(work(arguments, &used.folder, &used.access)?)));
        task.await.map_err(|error| error.to_string())?
    }
}
