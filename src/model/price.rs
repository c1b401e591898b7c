//! Computes the cost of a model call in US dollars from its token counts.

use std::time::SystemTime;

use genai_prices::{PriceRequest, UsageKey};
use serde::{Deserialize, Serialize};

use super::{CacheWrites, Tokens, date};
use crate::flow::Price;

/// What OpenAI and Anthropic bill for writing a token to their cache, as a multiple of the input's price.
const CACHE_WRITE_FACTOR: f64 = 1.25;
/// The multiple for a cache entry that is kept for an hour.
const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

/// US dollars for a million tokens of each kind.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rates {
    /// The first day on which these apply.
    pub from: Option<String>,
    /// These apply only to a call whose prompt has more tokens than this.
    pub above: Option<u64>,
    pub input: f64,
    pub output: f64,
    /// The rate for tokens read from the prompt cache. It defaults to `input`.
    pub cache_read: Option<f64>,
    /// The rate for tokens written to the prompt cache. It defaults to `input`.
    pub cache_write: Option<f64>,
    /// The rate for tokens written to the one-hour cache. It defaults to `cache_write`.
    pub long_cache_write: Option<f64>,
}

/// A model's price. The default is an unknown one.
#[derive(Debug, Clone, Default)]
pub(super) struct Pricing {
    /// The price tiers and scheduled changes. If several apply to a call, the last one is used.
    pub rates: Vec<Rates>,
    /// The provider and the model to look up first in genai-prices, which knows more names and off-peak hours.
    /// Decoding its table takes longer than a short run, so it is used only where the catalogue falls short.
    pub lookup: Option<(&'static str, String)>,
}

impl Rates {
    /// The rates among `all` that apply today to a prompt of `input_tokens`.
    pub fn applying(all: &[Self], input_tokens: u64) -> Option<&Self> {
        all.iter().rfind(|rates| {
            rates.above.is_none_or(|least| input_tokens > least)
                && rates.from.as_ref().is_none_or(|day| *day <= date(SystemTime::now()))
        })
    }
}

impl Pricing {
    pub fn free() -> Self {
        Self { rates: vec![Rates::default()], lookup: None }
    }

    /// The pricing for a price that the user configured.
    pub fn given(price: &Price) -> Self {
        let rates = price.input.zip(price.output).map(|(input, output)| Rates {
            input,
            output,
            cache_read: price.cached_input,
            cache_write: Some(price.cache_write.unwrap_or(input * CACHE_WRITE_FACTOR)),
            long_cache_write: Some(input * LONG_CACHE_WRITE_FACTOR),
            ..Rates::default()
        });
        Self { rates: rates.into_iter().collect(), lookup: None }
    }

    /// The cost of a call in US dollars, or `None` if the price is unknown.
    pub fn cost(&self, tokens: Tokens, writes: CacheWrites) -> Option<f64> {
        let mut fresh = tokens.input;
        let [read, short, long] = [tokens.cached_input, writes.short, writes.long].map(|count| {
            let count = count.min(fresh);
            fresh -= count;
            count as f64
        });
        let looked_up = self.lookup.as_ref().and_then(|(provider, model)| {
            let usage = genai_prices::Usage::from([
                (UsageKey::INPUT_TOKENS, tokens.input as f64),
                (UsageKey::CACHE_READ_TOKENS, read),
                (UsageKey::CACHE_WRITE_TOKENS, short + long),
                (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
            ]);
            Some(
                genai_prices::calculate(&PriceRequest::new(model, &usage).with_provider_id(provider)).ok()?.total_price,
            )
        });
        looked_up.or_else(|| {
            let rates = Rates::applying(&self.rates, tokens.input)?;
            let write_rate = rates.cache_write.unwrap_or(rates.input);
            let parts = [
                fresh as f64 * rates.input,
                read * rates.cache_read.unwrap_or(rates.input),
                short * write_rate,
                long * rates.long_cache_write.unwrap_or(write_rate),
                tokens.output as f64 * rates.output,
            ];
            Some(parts.iter().sum::<f64>() / 1e6)
        })
    }
}
