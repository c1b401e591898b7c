//! An MCP (Model Context Protocol) server on standard input and output, which offers each flow as a tool.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};

use super::catalog::Ready;
use super::{ApiError, Server};
use crate::data::{Schema, as_text};
use crate::journal::Status;
use crate::run::Trace;

/// The tool that gives the result of a run that had to wait. There is no tool for answering a question, since a model
/// must not give approvals.
const RESULT: &str = "nestflow_result";

struct Tools(Arc<Server>);

/// Serves one client on standard input and output, until it leaves.
pub(crate) async fn serve(server: Arc<Server>) -> Result<(), String> {
    let service = Tools(server).serve((tokio::io::stdin(), tokio::io::stdout())).await;
    let service = service.map_err(|error| format!("no MCP client began a session: {error}"))?;
    service.waiting().await.map(drop).map_err(|error| error.to_string())
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let flows = self.flows().await?.into_iter().filter_map(|(name, ready)| Some(tool(&name, &*ready.ok()?)));
        let schema = json!({ "type": "object", "properties": { "run": { "type": "string" } }, "required": ["run"] });
        let result = Tool::new(RESULT, "Get the result of a run that was waiting for a person.", object(schema));
        Ok(ListToolsResult::with_all_items(flows.chain([result]).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let trace = if request.name == RESULT {
            let run = arguments.get("run").and_then(Value::as_str).unwrap_or_default();
            context.ct.run_until_cancelled(self.0.wait_for_trace(run, Duration::MAX)).await
        } else {
            let flow = self.flows().await?.into_iter().find(|(name, _)| tool_name(name) == request.name);
            let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
            let (name, ready) = flow.ok_or_else(unknown)?;
            self.run(&name, ready, arguments, &context).await.transpose()
        };
        let trace = trace.ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))?;
        Ok(trace.map_or_else(|error| failure(error.message), |trace| result(&trace)).into())
    }
}

impl Tools {
    async fn flows(&self) -> Result<Vec<(String, Result<Arc<Ready>, ApiError>)>, ErrorData> {
        let flows = self.0.blocking(|server| Ok(server.catalog.all())).await;
        flows.map_err(|error| ErrorData::internal_error(error.message, None))
    }

    /// Runs the flow until it stops. Returns `None` if the client cancels the call, which cancels the run.
    async fn run(
        &self,
        name: &str,
        ready: Result<Arc<Ready>, ApiError>,
        mut arguments: Map<String, Value>,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<Trace>, ApiError> {
        let takes_object = ready?.checked.input_schema.as_ref().is_some_and(Schema::is_object);
        if let Some(other) = arguments.keys().find(|key| !takes_object && *key != "input") {
            return Err(ApiError::invalid(format!("this tool takes `input`, not `{other}`")));
        }
        let input = if takes_object { arguments.into() } else { arguments.remove("input").unwrap_or_default() };
        let id = self.0.start(name, input, None, false).await?;
        match context.ct.run_until_cancelled(self.0.wait_for_trace(&id, Duration::MAX)).await {
            Some(trace) => trace.map(Some),
            None => self.0.cancel(&id).await.map(|()| None),
        }
    }
}

/// The flow's name as a tool name. Model providers allow few characters there, so the others become `_`.
fn tool_name(flow: &str) -> String {
    flow.replace(|each: char| !each.is_ascii_alphanumeric() && each != '-', "_")
}

/// Describes a flow as a tool. A tool's arguments are an object, so any other input is wrapped in a field `input`.
fn tool(name: &str, ready: &Ready) -> Tool {
    let mut schema = match &ready.checked.input_schema {
        Some(schema) if schema.is_object() => (*schema.json).clone(),
        Some(schema) => schema.inside("input", |schema| schema),
        None => json!({ "properties": { "input": { "type": "string", "description": "The flow's input" } } }),
    };
    schema["type"] = "object".into();
    let description = ready.checked.description().map_or_else(|| format!("Run the flow {name}."), String::from);
    Tool::new(tool_name(name), description, object(schema))
}

fn result(trace: &Trace) -> CallToolResult {
    let Trace { id, status, journal_state, .. } = trace;
    match status {
        Status::Succeeded => match trace.report()["output"].take() {
            output @ Value::Object(_) => CallToolResult::structured(output),
            output => CallToolResult::success(vec![ContentBlock::text(as_text(&output))]),
        },
        Status::Waiting => {
            let questions = journal_state
                .waiting
                .iter()
                .map(|question| format!("\n\n`{}`: {}", question.subject, as_text(&question.value)));
            failure(format!(
                "The run {id} is waiting for a person, who can answer with `nestflow resume {id}` or in the inbox of \
                 `nestflow serve`. Then `{RESULT}` gives its result. It waits on this:{}",
                questions.collect::<String>()
            ))
        }
        _ => {
            failure(format!("The run {id} {status}: {}", journal_state.error.as_deref().unwrap_or("its process ended")))
        }
    }
}

fn failure(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}
