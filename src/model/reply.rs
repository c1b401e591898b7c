//! A model's answer.

use serde::{Deserialize, Serialize};

use super::{Opaque, ToolCall};

/// One answer of a model.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What it wrote.
    pub text: String,
    /// The tools that it wants called.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// Its thinking, as far as the provider shows it.
    pub reasoning: Option<String>,
    /// What the provider needs back if the conversation goes on.
    pub opaque: Option<Opaque>,
    /// Why this is no answer although the model finished it. The reply then goes back to the model with this reason.
    pub invalid: Option<String>,
    /// The model that answered, if the provider said.
    pub model: Option<String>,
    /// Why it stopped.
    pub finish: Finish,
    /// What it used, if the provider said.
    pub tokens: Option<Tokens>,
    /// The part of the prompt that the provider wrote to its cache.
    #[serde(skip_serializing_if = "CacheWrites::is_empty")]
    pub cache_writes: CacheWrites,
    /// What it cost, if the provider said or the model has a price.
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
    /// It had finished.
    #[default]
    Stop,
    /// It reached a token limit.
    Length,
    /// The provider's content filter stopped it.
    Filtered,
    /// It declined; the text says why.
    Refused,
}

/// The tokens of one call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// All of the prompt's.
    pub input: u64,
    /// The part of `input` that the provider had cached, which is cheaper.
    pub cached_input: u64,
    /// All of the reply's, reasoning included.
    pub output: u64,
}

/// The tokens of a prompt that a provider wrote to its cache, which cost more than others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheWrites {
    /// Those that are kept for the usual few minutes.
    pub short: u64,
    /// Those that are kept for an hour.
    pub long: u64,
}

impl CacheWrites {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
