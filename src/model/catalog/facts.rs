//! Defines a catalogue entry: one model's token limits, prices, unsupported settings and shutdown date.

use serde::{Deserialize, Serialize};

use crate::model::price::Rates;

/// One line of the catalogue. The default is a model of which nothing is known, and which is sent every setting.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    /// `provider/name`. It must be the first field, so that lines can be indexed without parsing their JSON.
    pub name: String,
    pub embeds: bool,
    /// The most tokens of a prompt.
    pub context: Option<u64>,
    /// The most tokens of a reply.
    pub max_output: Option<u64>,
    /// The price tiers and scheduled changes. If several apply to a call, the last one is used.
    pub prices: Vec<Rates>,
    /// Whether the model is cheaper than `prices` at some hours of the day.
    pub has_off_peak_prices: bool,
    pub refuses: Vec<Setting>,
    /// The settings that the model accepts only with an `effort` of `none`.
    pub refuses_while_reasoning: Vec<Setting>,
    /// The values of `effort` that it refuses.
    pub refuses_efforts: Vec<String>,
    /// Whether it reasons when no `effort` is given.
    pub reasons_by_default: bool,
    /// Whether Chat Completions wants its token limit as `max_completion_tokens`.
    pub needs_max_completion_tokens: bool,
    pub needs_responses: Option<NeedsResponses>,
    /// The day on which its provider shuts it down.
    pub retires: Option<String>,
    /// The model that the provider recommends as the replacement.
    pub successor: Option<String>,
}

/// A setting of an agent that some models refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Setting {
    Temperature,
    TopP,
    Seed,
    Stop,
    Effort,
}

/// When a model cannot be called through Chat Completions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NeedsResponses {
    Always,
    /// Only when the request has tools and reasoning is on.
    ForTools,
}

impl Setting {
    /// The setting's key in a flow file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Temperature => "temperature",
            Self::TopP => "top_p",
            Self::Seed => "seed",
            Self::Stop => "stop",
            Self::Effort => "effort",
        }
    }
}

impl Facts {
    pub fn refuses_effort(&self, effort: &str) -> bool {
        self.refuses_efforts.iter().any(|refused| refused == effort)
    }

    /// Whether it reasons in a call for which the user gave `effort`.
    pub fn reasons(&self, effort: Option<&str>) -> bool {
        effort.filter(|effort| !self.refuses_effort(effort)).map_or(self.reasons_by_default, |effort| effort != "none")
    }

    /// Whether it has been shut down by the day `today`.
    pub fn is_retired(&self, today: &str) -> bool {
        self.retires.as_deref().is_some_and(|day| day <= today)
    }
}
