//! Sums and formats the calls, tokens and cost of a step or a run.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::data::text::count;

/// What a step or a run used. Replies from the cache, and calls that were refused, count for nothing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Usage {
    /// Model calls.
    pub calls: u64,
    /// Tokens of prompts.
    pub input_tokens: u64,
    /// The part of `input_tokens` that providers read from their prompt cache.
    pub cached_input_tokens: u64,
    /// Tokens of replies.
    pub output_tokens: u64,
    /// US dollars, or `None` if the cost of any call is unknown.
    pub cost_usd: Option<f64>,
    /// The cost of the calls whose cost is known, and so the least that all of them cost.
    pub known_cost_usd: f64,
}

/// Deserialises [`Usage`] from any stored format. Format 1 lacks `cached_input_tokens` and `known_cost_usd`.
#[derive(Deserialize)]
struct Stored {
    calls: u64,
    input_tokens: u64,
    #[serde(default)]
    cached_input_tokens: u64,
    output_tokens: u64,
    cost_usd: Option<f64>,
    known_cost_usd: Option<f64>,
}

impl From<Stored> for Usage {
    fn from(
        Stored { calls, input_tokens, cached_input_tokens, output_tokens, cost_usd, known_cost_usd }: Stored,
    ) -> Self {
        let known_cost_usd = known_cost_usd.or(cost_usd).unwrap_or(0.0);
        Self { calls, input_tokens, cached_input_tokens, output_tokens, cost_usd, known_cost_usd }
    }
}

impl Usage {
    pub(crate) const NOTHING: Self = Self {
        calls: 0,
        input_tokens: 0,
        cached_input_tokens: 0,
        output_tokens: 0,
        cost_usd: Some(0.0),
        known_cost_usd: 0.0,
    };
    /// The usage of a call whose reply never came, so that its cost is unknown.
    pub(crate) const UNKNOWN: Self = Self { calls: 1, cost_usd: None, ..Self::NOTHING };

    pub(crate) fn of(reply: &Reply) -> Self {
        let tokens = reply.tokens.unwrap_or_default();
        let used = Self {
            calls: 1,
            input_tokens: tokens.input,
            cached_input_tokens: tokens.cached_input,
            output_tokens: tokens.output,
            cost_usd: reply.cost_usd,
            known_cost_usd: reply.cost_usd.unwrap_or(0.0),
        };
        if reply.cached { Self::NOTHING } else { used }
    }

    /// Subtracts `part`, which must be included in this usage.
    pub(crate) fn without(self, part: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(part.calls),
            input_tokens: self.input_tokens.saturating_sub(part.input_tokens),
            cached_input_tokens: self.cached_input_tokens.saturating_sub(part.cached_input_tokens),
            output_tokens: self.output_tokens.saturating_sub(part.output_tokens),
            cost_usd: self.cost_usd.zip(part.cost_usd).map(|(whole, part)| (whole - part).max(0.0)),
            known_cost_usd: (self.known_cost_usd - part.known_cost_usd).max(0.0),
        }
    }

    /// The cost as text, such as `$0.0012`, if it is known.
    pub(crate) fn cost(&self) -> Option<String> {
        self.cost_usd.map(dollars)
    }

    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

fn dollars(cost: f64) -> String {
    match cost {
        0.0 => "$0".into(),
        ..0.001 => format!("${cost:.6}"),
        _ => format!("${cost:.4}"),
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::NOTHING
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_input_tokens = self.cached_input_tokens.saturating_add(other.cached_input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        // Rounding far below any price makes the sum the same in any order.
        let sum = |(ours, theirs): (f64, f64)| ((ours + theirs) * 1e12).round() / 1e12;
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(sum);
        self.known_cost_usd = sum((self.known_cost_usd, other.known_cost_usd));
    }
}

/// `3 calls, 120 tokens, $0.0012`
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cost = self.cost().unwrap_or_else(|| match self.known_cost_usd {
            0.0 => "cost unknown".into(),
            known => format!("at least {}", dollars(known)),
        });
        write!(f, "{}, {}, {cost}", count(self.calls, "call"), count(self.tokens(), "token"))
    }
}
