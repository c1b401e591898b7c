//! What tokens cost.

use genai_prices::{PriceRequest, UsageKey};

use super::Tokens;
use crate::flow::Price;

#[derive(Debug, Clone)]
pub(super) enum Pricing {
    Unknown,
    Given(Price),
    /// In the table of genai-prices, if it knows the model.
    Listed {
        provider: &'static str,
        model: String,
    },
}

impl Pricing {
    pub const FREE: Self = Self::Given(Price { input: Some(0.0), output: Some(0.0), cached_input: None });

    /// US dollars.
    pub fn cost(&self, tokens: Tokens) -> Option<f64> {
        let (input, output) = (tokens.input as f64, tokens.output as f64);
        let cached = input.min(tokens.cached_input as f64);
        match self {
            Self::Unknown => None,
            Self::Given(price) => {
                let rate = price.input?;
                Some(
                    ((input - cached) * rate + cached * price.cached_input.unwrap_or(rate) + output * price.output?)
                        / 1e6,
                )
            }
            Self::Listed { provider, model } => {
                let counts = [
                    (UsageKey::INPUT_TOKENS, input),
                    (UsageKey::CACHE_READ_TOKENS, cached),
                    (UsageKey::OUTPUT_TOKENS, output),
                ];
                let usage = genai_prices::Usage::from(counts);
                Some(
                    genai_prices::calculate(&PriceRequest::new(model, &usage).with_provider_id(provider))
                        .ok()?
                        .total_price,
                )
            }
        }
    }
}
