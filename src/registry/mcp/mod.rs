//! A Model Context Protocol (MCP) client. It connects to a server by stdio or HTTP, lists its tools and calls them.

mod server;
mod sessions;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock, EmbeddedResource,
    Implementation, ResourceContents, Tool,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::{Map, Value};

use super::process::ChildEnv;
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::model::ToolSpec;
use server::Server;
pub(super) use sessions::Sessions;

/// How long a server may take to start, and to list its tools.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach a server. It is not `Debug`, since variables and headers hold keys.
#[derive(Clone)]
pub enum Transport {
    /// A child process that speaks on standard input and output.
    Stdio {
        /// The program and its arguments.
        command: Vec<String>,
        /// Its working folder.
        cwd: PathBuf,
        /// Variables added to its environment.
        env: Vec<(String, String)>,
    },
    /// A server that speaks streamable HTTP.
    Http {
        /// Its endpoint.
        url: String,
        /// Headers sent with every request.
        headers: Vec<(String, String)>,
    },
}

/// A session with one server. If the session started the server, dropping it kills the server and its descendants.
pub struct Connection {
    client: RunningService<RoleClient, ClientConfig>,
    server: Option<Server>,
}

impl Connection {
    /// Starts or connects to the server, and performs the MCP handshake.
    pub async fn open(transport: &Transport, child_env: &ChildEnv) -> Result<Self, String> {
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let us = ClientConfig::new(ClientCapabilities::default(), us);
        let (server, handshake) = match transport {
            Transport::Stdio { command, cwd, env } => {
                let (program, arguments) = command.split_first().ok_or("the MCP server's command is empty")?;
                let mut command = child_env.command(program);
                command.args(arguments).current_dir(cwd).envs(env.iter().cloned());
                let (server, (stdout, stdin)) = Server::spawn(command)?;
                let pipes = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(OUTPUT_BYTES);
                (Some(server), us.serve(pipes).boxed())
            }
            Transport::Http { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.iter().map(header).collect::<Result<_, _>>()?)
                    .max_json_response_size(OUTPUT_BYTES)
                    .max_sse_event_size(OUTPUT_BYTES);
                (None, us.serve(StreamableHttpClientTransport::from_config(config)).boxed())
            }
        };
        let problem = match tokio::time::timeout(START_TIMEOUT, watching(server.as_ref(), handshake)).await {
            Ok(Ok(client)) => return Ok(Self { client, server }),
            Ok(Err(ClientInitializeError::TransportError { error, .. })) => describe(&error),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {} seconds", START_TIMEOUT.as_secs()),
        };
        Err(explain(server.as_ref(), format!("cannot connect to the MCP server: {problem}")).await)
    }

    /// Every tool that the server has.
    pub async fn tools(&self) -> Result<Vec<ToolSpec>, String> {
        let tools =
            tokio::time::timeout(START_TIMEOUT, self.ask(self.client.list_all_tools())).await.map_err(|_| {
                format!("the MCP server did not list its tools within {} seconds", START_TIMEOUT.as_secs())
            })??;
        Ok(tools.into_iter().map(spec).collect())
    }

    /// Calls `tool` and yields its structured content, or else its text. Calls may overlap; dropping one cancels it.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, String> {
        let arguments = match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => Map::new(),
            _ => return Err(format!("the MCP tool `{tool}` takes an object of arguments; give one in `with`")),
        };
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let CallToolResult { content, structured_content, is_error, .. } =
            self.ask(self.client.call_tool(request)).await?;
        let text = content.into_iter().map(text).collect::<Vec<_>>().join("\n");
        match (is_error, structured_content) {
            (Some(true), Some(details)) if text.is_empty() => Err(format!("the MCP tool `{tool}` failed: {details}")),
            (Some(true), _) => Err(format!("the MCP tool `{tool}` failed: {text}")),
            (_, structured) => Ok(structured.unwrap_or(text.into())),
        }
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T, String> {
        let problem = match watching(self.server.as_ref(), request).await {
            Ok(answer) => return Ok(answer),
            Err(ServiceError::McpError(error)) => return Err(format!("the MCP server refused: {}", error.message)),
            Err(ServiceError::ResponseTooLarge { .. }) => {
                return Err(format!("the MCP server's answer is over the limit of {OUTPUT_MIB} MiB"));
            }
            Err(ServiceError::TransportSend(error)) => describe(&error),
            Err(error) => error.to_string(),
        };
        Err(explain(self.server.as_ref(), format!("the MCP server did not answer: {problem}")).await)
    }
}

/// Awaits `request` while watching for the server's exit. An exit kills the server's descendants, which closes the
/// pipes, so the request fails instead of hanging.
async fn watching<T>(server: Option<&Server>, request: impl Future<Output = T>) -> T {
    let Some(server) = server else { return request.await };
    let mut request = std::pin::pin!(request);
    tokio::select! {
        answer = &mut request => answer,
        _ = server.exited() => request.await,
    }
}

async fn explain(server: Option<&Server>, problem: String) -> String {
    match server {
        Some(server) => server.explain(problem).await,
        None => problem,
    }
}

/// Describes a transport error by its root cause alone. The outer errors name Rust types and the URL, which may contain
/// a key.
fn describe(DynamicTransportError { error, .. }: &DynamicTransportError) -> String {
    let mut cause: &dyn Error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => error,
        _ => error.as_ref(),
    };
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}

fn header((name, value): &(String, String)) -> Result<(HeaderName, HeaderValue), String> {
    let (Ok(name), Ok(mut value)) = (name.parse(), value.parse::<HeaderValue>()) else {
        return Err(format!("the header `{name}` holds a character that headers cannot"));
    };
    value.set_sensitive(true);
    Ok((name, value))
}

fn spec(tool: Tool) -> ToolSpec {
    ToolSpec {
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        parameters: Arc::new(Arc::unwrap_or_clone(tool.input_schema).into()),
    }
}

fn text(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(EmbeddedResource {
            resource: ResourceContents::TextResourceContents { text, .. },
            ..
        }) => text,
        _ => "[content that is not text was left out]".into(),
    }
}
