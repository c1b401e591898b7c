//! Defines a model's reply, independent of any provider's wire format.

use serde::{Deserialize, Serialize};

use super::{Opaque, ToolCall};

/// One answer of a model.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// The text of the reply.
    pub text: String,
    /// The tool calls that the model requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The model's reasoning, as far as the provider shows it.
    pub reasoning: Option<String>,
    /// What the provider needs back if the conversation goes on.
    pub opaque: Option<Opaque>,
    /// Why the reply is unusable although the model finished it. It is then sent back for repair with this reason.
    pub invalid: Option<String>,
    /// The model that answered, if the provider said.
    pub model: Option<String>,
    /// Why the model stopped writing.
    pub finish: Finish,
    /// The call's token counts, if the provider reported them.
    pub tokens: Option<Tokens>,
    /// The part of the prompt that the provider wrote to its cache.
    #[serde(skip_serializing_if = "CacheWrites::is_empty")]
    pub cache_writes: CacheWrites,
    /// The call's cost, if the provider reported it or the model has a price.
    pub cost_usd: Option<f64>,
    /// Whether it came from the cache or an earlier run, and so cost nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// What the user should know of the call, such as a setting that was left out. A run shows each text once.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Reply {
    /// A finished reply of text alone.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Why a model stopped writing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// The model finished its reply.
    #[default]
    Stop,
    /// The reply reached a token limit.
    Length,
    /// The provider's content filter stopped it.
    Filtered,
    /// The model declined the task. The text says why.
    Refused,
}

/// The tokens of one call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// All tokens of the prompt, including cached ones.
    pub input: u64,
    /// The part of `input` that the provider had cached, which is cheaper.
    pub cached_input: u64,
    /// All tokens of the reply, including reasoning.
    pub output: u64,
}

/// The tokens of a prompt that a provider wrote to its cache, which cost more than others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheWrites {
    /// Tokens that are cached for the usual few minutes.
    pub short: u64,
    /// Tokens that are cached for an hour.
    pub long: u64,
}

impl CacheWrites {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
