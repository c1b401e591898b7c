//! Defines a document: the agents, functions, MCP servers, providers and triggers that a file declares around its flow.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Budget, OneOrMany};
use crate::source::Origin;

/// Declares structs whose keys are all optional, and written only when they are set.
macro_rules! records {
    ($($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[serde_with::apply(
            Option => #[serde(skip_serializing_if = "Option::is_none")],
            IndexMap => #[serde(skip_serializing_if = "IndexMap::is_empty")],
            Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
            bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
        )]
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($fields)* }
    )*};
}

records! {
    /// The definitions that a flow runs with. On its own, it is an agents file.
    pub struct Document {
        /// Where it was written; its paths are relative to that file.
        #[serde(skip)]
        pub origin: Origin,
        /// What the flow does.
        pub description: Option<String>,
        /// The model for agents that name none, such as `openai/gpt-6-luna`.
        pub model: Option<String>,
        /// Caps the whole flow.
        pub budget: Option<Budget>,
        /// A JSON Schema that checks the input and fills in its defaults.
        pub input_schema: Option<Value>,
        /// Model agents, by name.
        pub agents: IndexMap<String, Agent>,
        /// Commands, Python functions and MCP tools, by name.
        pub functions: IndexMap<String, FunctionSpec>,
        /// MCP servers, by name. Their tools are called `SERVER.TOOL`.
        pub mcp: IndexMap<String, McpServer>,
        /// New providers, and changes to the built-in ones, by prefix.
        pub providers: IndexMap<String, ProviderSpec>,
        /// Prices, by model.
        pub prices: IndexMap<String, Price>,
        /// What paths and addresses that come from data may reach.
        pub allow: Option<Allow>,
        /// Schedules and webhooks by which `nestflow serve` starts the flow, by name.
        pub triggers: IndexMap<String, Trigger>,
    }

    /// What starts a served flow by itself. It has one of `cron` and `webhook`.
    pub struct Trigger {
        /// A schedule: minute, hour, day of the month, month and day of the week, such as `0 9 * * 1-5`.
        pub cron: Option<String>,
        /// The schedule's time zone, such as `Europe/Berlin`; UTC by default.
        pub timezone: Option<String>,
        /// The input of a scheduled run.
        pub input: Option<Value>,
        /// Starts a run for each `POST /hooks/FLOW/NAME`, whose body is the input.
        pub webhook: bool,
        /// The environment variable that holds the webhook's secret. Without one, it takes the server's token.
        pub secret_env: Option<String>,
    }

    /// A model agent's settings. Only those that are given are sent.
    pub struct Agent {
        /// Its standing instructions; a template.
        pub system: Option<String>,
        /// `provider/name`.
        pub model: Option<String>,
        /// Sampling temperature.
        pub temperature: Option<f64>,
        /// Nucleus sampling threshold.
        pub top_p: Option<f64>,
        /// The most tokens that a reply may hold.
        pub max_tokens: Option<u64>,
        /// Seed for sampling.
        pub seed: Option<i64>,
        /// How much the model thinks: `none`, `low`, `medium`, `high`, or a word of the provider's own.
        pub effort: Option<String>,
        /// Texts that end the reply.
        pub stop: Option<OneOrMany>,
        /// Functions, MCP tools and whole MCP servers that the model may call.
        pub tools: Option<Vec<String>>,
        /// The most rounds of tool calls; 10 by default.
        pub max_tool_iterations: Option<u64>,
        /// The JSON Schema of the reply, which is then parsed and validated.
        pub output_schema: Option<Value>,
        /// Images and PDFs to send; templates that give paths.
        pub attach: Option<OneOrMany>,
        /// Accepts a text that was cut off at the token limit.
        pub allow_truncated: Option<bool>,
        /// Further fields of the request, sent as they are.
        pub extra: Option<Map<String, Value>>,
        /// What the agent is for, as a `plan` or a hand-off describes it.
        pub description: Option<String>,
    }

    /// A function outside the process. It has one of `command`, `python`, `mcp` and `builtin`.
    pub struct FunctionSpec {
        /// A program and its words, run without a shell. Words after the first may hold `{{ }}` over `input`.
        pub command: Option<Vec<String>>,
        /// `file.py:name`.
        pub python: Option<String>,
        /// `SERVER.TOOL`.
        pub mcp: Option<String>,
        /// A built-in function, to give it a name, a description or `approve`.
        pub builtin: Option<String>,
        /// The folder to run in; this file's by default.
        pub cwd: Option<String>,
        /// Variables to add to its environment. `${NAME}` in a value is that variable, and a secret.
        pub env: IndexMap<String, String>,
        /// What it does, for a model that has it as a tool.
        pub description: Option<String>,
        /// The JSON Schema of its arguments as a tool.
        pub parameters: Option<Value>,
        /// The JSON Schema of its result, which is then parsed and validated.
        pub output_schema: Option<Value>,
        /// Whether it is safe to run twice.
        pub idempotent: bool,
        /// Asks a person before each call.
        pub approve: bool,
    }

    /// An MCP server: a `command` that speaks over standard input and output, or a `url`.
    pub struct McpServer {
        /// The program and its words.
        pub command: Option<Vec<String>>,
        /// Variables to add to the program's environment. `${NAME}` in a value is that variable, and a secret.
        pub env: IndexMap<String, String>,
        /// The address of a streamable HTTP server.
        pub url: Option<String>,
        /// The environment variable that holds a bearer token for `url`.
        pub token_env: Option<String>,
        /// Whether all its tools are safe to run twice.
        pub idempotent: bool,
        /// Asks a person before each call.
        pub approve: bool,
    }

    /// A server of models, and how hard to use it.
    pub struct ProviderSpec {
        /// Its address, up to `/chat/completions`, `/responses` or `/messages`.
        pub base_url: Option<String>,
        /// The API that it speaks.
        pub protocol: Option<Protocol>,
        /// Further headers of each request. `${NAME}` in a value is that environment variable, and a secret.
        pub headers: IndexMap<String, String>,
        /// The environment variable that holds its key.
        pub api_key_env: Option<String>,
        /// False if it cannot enforce a JSON Schema, so that only the prompt asks for one.
        pub json_schema: Option<bool>,
        /// The most requests to start in a minute.
        pub requests_per_minute: Option<f64>,
        /// The most tokens to use in a minute.
        pub tokens_per_minute: Option<f64>,
        /// The most requests in flight.
        pub concurrency: Option<u64>,
        /// Seconds that it may stay silent before a call is given up; 600 by default.
        pub timeout: Option<f64>,
    }

    /// What paths and addresses that come from a model or the input may reach.
    pub struct Allow {
        /// Folders to read, besides this file's and the working folder.
        pub read: Vec<String>,
        /// Folders to write.
        pub write: Vec<String>,
        /// Hosts, such as `api.example.com`, `*.example.com` or `localhost:8080`.
        pub hosts: Vec<String>,
    }

    /// US dollars per million tokens.
    pub struct Price {
        /// For the prompt.
        pub input: Option<f64>,
        /// For the reply.
        pub output: Option<f64>,
        /// For the part of the prompt that the provider had cached; `input` by default.
        pub cached_input: Option<f64>,
        /// For the part of the prompt that the provider wrote to its cache; 1.25 times `input` by default.
        pub cache_write: Option<f64>,
    }
}

/// The API by which a provider is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's Chat Completions, which most servers speak.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Agent {
    /// An agent with these standing instructions.
    pub fn new(system: impl Into<String>) -> Self {
        Self { system: Some(system.into()), ..Self::default() }
    }

    /// These settings, with each one that is not set taken from `base`.
    pub(crate) fn or(&self, base: &Self) -> Self {
        macro_rules! merged {
            ($($field:ident),*) => { Self { $($field: self.$field.as_ref().or(base.$field.as_ref()).cloned()),* } };
        }
        merged!(
            system,
            model,
            temperature,
            top_p,
            max_tokens,
            seed,
            effort,
            stop,
            tools,
            max_tool_iterations,
            output_schema,
            attach,
            allow_truncated,
            extra,
            description
        )
    }
}
