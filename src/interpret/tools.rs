//! Resolves an agent's tools, including those of MCP servers, and executes the tool calls in a model's reply.

use std::sync::Arc;

use serde_json::Value;

use super::effect::{Host, Invocation};
use super::recovery::FailureScope;
use super::scope::{RunContext, Scope};
use super::{Event, Failure, FailureKind, NodeResult, Outcome, Stop, ToolUse, approve, fan_out, function};
use crate::check::ServerNeed;
use crate::check::tree::{Tool, Tools};
use crate::data::text::suggest;
use crate::data::{Data, Digest, Schema, from_json_or_text};
use crate::flow::{Path, Segment};
use crate::model::{Message, Role, ToolCall, ToolSpec};
use crate::registry::{Body, Callee, Server};

pub(super) type Listing = (Arc<Server>, Result<Vec<Tool>, Failure>);

/// Asks each MCP server for its tools, so that a wrong name is found before any model call.
pub(super) async fn list_servers(needs: &[ServerNeed], root: &Path, host: &dyn Host) -> Result<Vec<Listing>, Stop> {
    fan_out::all(needs.len(), needs.len(), |index| async move {
        let ServerNeed { server, tools: named, is_optional } = &needs[index];
        let callee = Callee { is_idempotent: true, ..Callee::new(&server.name, Body::McpListing(server.clone())) };
        let path = root.join(Segment::Index("mcp", index));
        let listed = match host.call(Invocation::new(&path, &callee, &Data::null())).await {
            Ok(listed) => listed.parse::<Vec<ToolSpec>>().map_err(|error| error.to_string())?,
            Err(Stop::Failed(failure)) => {
                let failure =
                    failure.kind.failure(format!("the MCP server `{}` failed: {}", server.name, failure.message));
                return if *is_optional { Ok((server.clone(), Err(failure))) } else { Err(Stop::Failed(failure)) };
            }
            Err(stop) => return Err(stop),
        };
        if let Some(name) = named.iter().find(|name| listed.iter().all(|spec| spec.name != **name)) {
            let help = suggest(name, "tools", listed.iter().map(|spec| &*spec.name)).unwrap_or("it has none".into());
            return Err(
                FailureKind::Function.stop(format!("the MCP server `{}` has no tool `{name}`; {help}", server.name))
            );
        }
        let tools = listed.into_iter().map(|spec| {
            let callee = Callee::mcp_tool(server, &spec.name);
            // The server validates the arguments too, so a schema that does not compile can be ignored.
            Tool {
                parameters: Schema::compile(&spec.parameters).ok(),
                spec: ToolSpec { name: Tool::wire_name(&callee.name), ..spec },
                callee: callee.into(),
            }
        });
        Ok((server.clone(), Ok(tools.collect())))
    })
    .await
}

/// Expands an agent's `tools` into single tools, using the lists that the MCP servers gave.
pub(super) fn resolve(entries: &[Tools], run: &RunContext<'_>) -> Result<Vec<Tool>, Stop> {
    let mut tools = Vec::new();
    for entry in entries {
        let (server, only) = match entry {
            Tools::One(tool) => {
                tools.push(tool.clone());
                continue;
            }
            Tools::Mcp(server, only) => (server, only),
        };
        let listing = run.listings.iter().find(|(known, _)| Arc::ptr_eq(known, server));
        let listed = listing
            .map_or(Ok(&[][..]), |(_, listed)| listed.as_deref())
            .map_err(|failure| Stop::Failed(failure.clone()))?;
        let Some(callee) = only else {
            tools.extend_from_slice(listed);
            continue;
        };
        let is_it = |tool: &&Tool| matches!((&tool.callee.body, &callee.body), (Body::McpTool(_, left), Body::McpTool(_, right)) if left == right);
        tools.extend(listed.iter().find(is_it).map(|tool| {
            let description = if callee.description.is_empty() { &tool.spec.description } else { &callee.description };
            let spec =
                ToolSpec { name: Tool::wire_name(&callee.name), description: description.clone(), ..tool.spec.clone() };
            Tool { spec, callee: callee.clone(), ..tool.clone() }
        }));
    }
    Ok(tools)
}

/// Runs the tool calls concurrently, and returns a message for each. A failure goes to the model as the result.
pub(super) async fn answer(calls: &[&ToolCall], tools: &[Tool], scope: Scope<'_>) -> Result<Vec<Message>, Stop> {
    let uses = fan_out::all(calls.len(), calls.len(), |index| async move {
        let (call, path) = (calls[index], scope.path.join(Segment::Each("tool", index)));
        let arguments =
            Data::from(from_json_or_text(if call.arguments.trim().is_empty() { "{}" } else { &call.arguments }));
        let guard = FailureScope::new(scope, path.clone(), Digest::of(&(&call.name, &arguments)));
        let result = match guard.catch(use_tool(call, &arguments, tools, guard.scope().at(&path))).await? {
            Ok(value) => Outcome::Value(value),
            Err(caught) => Outcome::Failed(caught.handle(scope)?.message),
        };
        let tool = ToolUse { name: call.name.clone(), arguments: arguments.into_value(), result };
        scope.emit(|| Event::ToolUsed { path: scope.step.path.clone(), tool: tool.clone() });
        Ok(tool)
    })
    .await?;
    let messages = calls
        .iter()
        .zip(&uses)
        .map(|(call, tool)| Message { tool_call_id: Some(call.id.clone()), ..Message::new(Role::Tool, told(tool)) });
    let messages = messages.collect();
    scope.meters.head.lock().tools.extend(uses);
    Ok(messages)
}

/// What the model is told of a tool's result.
pub(super) fn told(tool: &ToolUse) -> String {
    match &tool.result {
        Outcome::Value(value) if value.as_str() != Some("") => value.to_string(),
        Outcome::Failed(cause) => format!("Error: {cause}"),
        _ => "(no output)".into(),
    }
}

async fn use_tool(call: &ToolCall, arguments: &Data, tools: &[Tool], scope: Scope<'_>) -> NodeResult {
    let tool = tools.iter().find(|tool| tool.spec.name == call.name).ok_or_else(|| {
        let help = suggest(&call.name, "tools", tools.iter().map(|tool| &*tool.spec.name)).unwrap_or_default();
        format!("there is no tool `{}`; {help}", call.name)
    })?;
    let valid = match (&**arguments, &tool.parameters) {
        (Value::Object(_), Some(schema)) => schema.validate(arguments),
        (Value::Object(_), None) => Ok(()),
        _ => Err("they must be a JSON object".into()),
    };
    valid.map_err(|cause| format!("invalid arguments: {cause}"))?;
    let arguments = if tool.callee.needs_approval {
        &approve::confirm(&tool.callee, arguments.clone(), scope).await?
    } else {
        arguments
    };
    function::invoke(&tool.callee, arguments, scope).await
}
