//! What model calls used.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::data::text::count;

/// What a step or a run used. Replies from the cache count for nothing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Model calls.
    pub calls: u64,
    /// Tokens of prompts.
    pub input_tokens: u64,
    /// Tokens of replies.
    pub output_tokens: u64,
    /// US dollars, or `None` if the cost of any call is unknown.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub(crate) const NOTHING: Self = Self { calls: 0, input_tokens: 0, output_tokens: 0, cost_usd: Some(0.0) };
    /// A call that was refused, and so not billed.
    pub(crate) const REFUSED: Self = Self { calls: 1, ..Self::NOTHING };
    /// A call whose reply never came.
    pub(crate) const UNKNOWN: Self = Self { cost_usd: None, ..Self::REFUSED };

    pub(crate) fn of(reply: &Reply) -> Self {
        let tokens = reply.tokens.unwrap_or_default();
        let used =
            Self { calls: 1, input_tokens: tokens.input, output_tokens: tokens.output, cost_usd: reply.cost_usd };
        if reply.cached { Self::NOTHING } else { used }
    }

    /// What is left when `part`, which this includes, is taken out.
    pub(crate) fn without(self, part: Self) -> Self {
        Self {
            calls: self.calls.saturating_sub(part.calls),
            input_tokens: self.input_tokens.saturating_sub(part.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(part.output_tokens),
            cost_usd: self.cost_usd.zip(part.cost_usd).map(|(whole, part)| (whole - part).max(0.0)),
        }
    }

    /// `$0.0012`
    pub(crate) fn cost(&self) -> Option<String> {
        self.cost_usd.map(|cost| match cost {
            0.0 => "$0".into(),
            ..0.001 => format!("${cost:.6}"),
            _ => format!("${cost:.4}"),
        })
    }

    /// Input and output tokens together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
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
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        // Rounding far below any price makes the sum the same in any order.
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(ours, theirs)| ((ours + theirs) * 1e12).round() / 1e12);
    }
}

/// `3 calls, 120 tokens, $0.0012`
impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cost = self.cost().unwrap_or_else(|| "cost unknown".into());
        write!(f, "{}, {}, {cost}", count(self.calls, "call"), count(self.tokens(), "token"))
    }
}
