//! Estimates the worst-case cost of a model call, and chooses the token limit that its budgets allow.

use crate::flow::Budget;
use crate::interpret::{Chat, FailureKind, Stop};
use crate::journal::{Amount, NodeLengths};
use crate::model::{CacheWrites, OutputLimits, Route, Tokens};
use crate::registry::UNNAMED_MODEL;

/// The tolerance for comparing dollars: far below the price of a token, and above floating-point error.
const ROUNDING_USD: f64 = 1e-10;
/// Calls in flight together reserve about `1 / PARTS` of a budget. Lost calls are charged in full, so this limits what
/// an outage can cost.
const PARTS: u64 = 8;
/// The tokens that most replies fit in. A call's share is at least this large while the budget can afford it.
const USUAL_REPLY: u64 = 1024;
/// The smallest share of a budget, in output tokens, that is worth making a call with.
const LEAST_SHARE: u64 = 32;
/// By how much a limit grows after it has cut a reply off. Every attempt that is cut off is paid for, whereas too high
/// a limit only makes other calls wait, so the step is large.
const GROWTH: u64 = 16;

/// The worst-case cost of one call, as a function of the length of its reply.
pub(super) struct Quote {
    input_tokens: u64,
    input_usd: f64,
    usd_per_output_token: f64,
}

impl Quote {
    pub fn new(chat: &Chat<'_>, route: &Route) -> Result<Self, Stop> {
        let input_tokens = chat.request.max_input_tokens();
        let mut quote = Self { input_tokens, input_usd: 0.0, usd_per_output_token: 0.0 };
        if chat.caps.iter().any(|cap| cap.budget.usd.is_some()) {
            // At worst the provider writes the whole prompt to its cache, for an hour if `extra` asks for that.
            let writes = match chat.request.extra.get("cache_control").is_some_and(|mark| mark["ttl"] == "1h") {
                true => CacheWrites { short: 0, long: input_tokens },
                false => CacheWrites { short: input_tokens, long: 0 },
            };
            let cost = |output, writes| route.cost(Tokens { input: input_tokens, cached_input: 0, output }, writes);
            let unknown = || FailureKind::Budget.stop(unpriced(&chat.request.model));
            let fresh = cost(0, CacheWrites::default()).ok_or_else(unknown)?;
            quote.input_usd = cost(0, writes).ok_or_else(unknown)?.max(fresh);
            quote.usd_per_output_token = (cost(1000, CacheWrites::default()).ok_or_else(unknown)? - fresh) / 1000.0;
        }
        Ok(quote)
    }

    pub fn amount(&self, output: u64) -> Amount {
        Amount {
            usd: self.input_usd + self.usd_per_output_token * output as f64,
            tokens: self.input_tokens.saturating_add(output),
            calls: 1,
        }
    }

    /// How many output tokens the rest of `budget` can pay for after `used`, or `None` if it cannot pay for the prompt.
    pub fn affordable(&self, budget: Budget, used: Amount) -> Option<u64> {
        let by_tokens =
            budget.tokens.map_or(Some(u64::MAX), |max| max.checked_sub(used.tokens)?.checked_sub(self.input_tokens))?;
        let by_usd = budget.usd.map_or(Some(u64::MAX), |max| {
            let room = max - used.usd - self.input_usd + ROUNDING_USD;
            (room > 0.0).then(|| (room / self.usd_per_output_token) as u64)
        })?;
        budget.calls.is_none_or(|max| used.calls < max).then_some(by_tokens.min(by_usd))
    }

    /// The output tokens of `budget` that a first attempt reserves, when `width` calls may run at once under it.
    pub fn share(&self, budget: Budget, used: Amount, width: u64) -> u64 {
        let max = self.affordable(budget, used).unwrap_or(0);
        // Nothing is kept back for calls that the budget would not allow anyway.
        let calls_left = budget.calls.map_or(u64::MAX, |max| max.saturating_sub(used.calls).max(1));
        let one_part_in = |parts: u64| max / parts.min(calls_left);
        let usual = USUAL_REPLY.min(one_part_in(width.saturating_mul(2).max(4)));
        // A retry pays for the prompt again, so a share that costs less than the prompt would save little.
        let prompt_cost_in_output_tokens = match budget.tokens {
            Some(_) => self.input_tokens,
            None => (self.input_usd / self.usd_per_output_token) as u64,
        };
        one_part_in(PARTS.saturating_mul(width)).max(usual).max(prompt_cost_in_output_tokens).max(LEAST_SHARE)
    }
}

/// The token limit of a call that has none of its own.
///
/// `affordable` is all that its budgets can pay for, and `share` its share of that. `lengths` are those of its
/// node's replies so far, and `outgrown` is a limit that has cut this very reply off.
pub(super) fn token_limit(
    affordable: u64,
    share: u64,
    lengths: Option<&NodeLengths>,
    outgrown: Option<u64>,
    limits: OutputLimits,
) -> u64 {
    let wanted = match (outgrown, lengths) {
        (Some(limit), Some(lengths)) if lengths.longest >= limit => lengths.longest.saturating_mul(2),
        // A model whose own limit is not known may refuse more than the usual one, so that is tried first.
        (Some(limit), _) if limits.max.is_none() && limit < limits.usual / 2 => (limit * GROWTH).min(limits.usual),
        (Some(limit), _) if limits.max.is_none() => limit.saturating_mul(4),
        // If this step were cut off too, little would be left for another, so the call takes all there is.
        (Some(limit), _) if limit.saturating_mul(2 * GROWTH) > affordable => affordable,
        (Some(limit), _) => limit * GROWTH,
        (None, Some(lengths)) => {
            let ample = lengths.longest.saturating_mul(8).max(4 * USUAL_REPLY);
            let accepted = limits.usual.max(lengths.longest.saturating_mul(2));
            share.min(ample).min(accepted).max(lengths.expected().saturating_mul(2))
        }
        (None, None) => share.min(limits.usual),
    };
    wanted.min(affordable).min(limits.max.unwrap_or(u64::MAX)).max(limits.least)
}

pub(crate) fn unpriced(model: &str) -> String {
    if model == UNNAMED_MODEL {
        return "a budget in dollars needs a model's price, and no model is named; set `model`, in the flow or its test file".into();
    }
    format!(
        "a budget in dollars needs the price of `{model}`, which is not known; give it under `prices`, or budget `tokens` or `calls`"
    )
}
