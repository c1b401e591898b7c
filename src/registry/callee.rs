//! Defines `Callee`, which calls any kind of function: a Rust closure, a command, Python, a built-in or an MCP tool.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde_json::Value;

use super::builtin::{Builtin, BuiltinUse};
use super::function::{BoxError, Closure};
use super::{Command, FunctionRuntime, Launch};
use crate::data::{Data, Schema};
use crate::flow::McpServer;

#[derive(Clone)]
pub(crate) struct Callee {
    pub name: String,
    pub body: Body,
    pub description: String,
    pub parameters: Option<Arc<Value>>,
    pub output: Option<Schema>,
    pub is_idempotent: bool,
    pub needs_approval: bool,
    /// Whether the function takes a graph's state and returns an [`Update`](super::Update).
    pub is_on_state: bool,
}

#[derive(Clone)]
pub(crate) enum Body {
    Closure(Closure),
    Command(Arc<Command>),
    /// A command whose exit status is a judge's verdict.
    Verdict(Arc<Command>),
    Python {
        file: PathBuf,
        name: String,
        launch: Launch,
    },
    Builtin(BuiltinUse),
    McpTool(Arc<Server>, String),
    /// Lists the tools of an MCP server.
    McpListing(Arc<Server>),
}

/// An MCP server as a document declares it.
pub(crate) struct Server {
    pub name: String,
    pub spec: McpServer,
    pub folder: PathBuf,
}

impl Callee {
    pub fn new(name: &str, body: Body) -> Self {
        let (description, parameters, output) = Default::default();
        Self {
            name: name.into(),
            body,
            description,
            parameters,
            output,
            is_idempotent: false,
            needs_approval: false,
            is_on_state: false,
        }
    }

    pub fn mcp_tool(server: &Arc<Server>, tool: &str) -> Self {
        Self {
            is_idempotent: server.spec.idempotent,
            needs_approval: server.spec.approve,
            ..Self::new(&format!("{}.{tool}", server.name), Body::McpTool(server.clone(), tool.into()))
        }
    }

    pub fn builtin(&self) -> Option<&'static Builtin> {
        if let Body::Builtin(used) = &self.body { Some(used.builtin) } else { None }
    }

    /// `is_approved` says that a person has approved this very argument.
    pub async fn call(&self, argument: &Data, is_approved: bool, runtime: &FunctionRuntime) -> Result<Value, BoxError> {
        match &self.body {
            Body::Closure(closure) => closure(argument.clone()).await,
            // Boxed, so that a closure's call does not carry the state of every other kind of function.
            _ => Box::pin(self.call_outside(argument, is_approved, runtime)).await,
        }
    }

    async fn call_outside(
        &self,
        argument: &Data,
        is_approved: bool,
        runtime: &FunctionRuntime,
    ) -> Result<Value, BoxError> {
        let mut result = match &self.body {
            Body::Closure(closure) => return closure(argument.clone()).await,
            Body::Command(command) => command.run(argument, runtime).await,
            Body::Verdict(command) => command.judge(argument, runtime).await,
            Body::Python { file, name, launch } => super::python::call(file, name, launch, argument, runtime).await,
            Body::Builtin(builtin) => builtin.call(argument, is_approved, runtime).await,
            Body::McpTool(server, tool) => runtime.mcp(server, Some((tool, argument))).await,
            Body::McpListing(server) => runtime.mcp(server, None).await,
        };
        match &mut result {
            Ok(value) => runtime.secrets.redact_all(value),
            Err(message) => runtime.secrets.redact(message),
        }
        Ok(self.conform(result?)?)
    }

    /// Validates a result against the function's `output_schema`, parsing it first if it is text.
    pub fn conform(&self, result: Value) -> Result<Value, String> {
        let conformed = match (&self.output, result) {
            (None, result) => return Ok(result),
            (Some(schema), Value::String(text)) => schema.read(&text),
            (Some(schema), value) => schema.validate(&value).map(|()| value),
        };
        conformed.map_err(|cause| format!("its result does not match its `output_schema`: {cause}"))
    }
}

/// The JSON Schema of `A` as a tool's parameters, without the title and meta-schema, which would only cost tokens.
pub(super) fn parameters_of<A: JsonSchema>() -> Arc<Value> {
    let settings = schemars::generate::SchemaSettings::default().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    Arc::new(schema.to_value())
}
