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

    /// By the flat rates that `build.rs` found for it, or else by the whole table.
    pub fn listed(provider: &'static str, model: &str) -> Self {
        let rates = include_str!(concat!(env!("OUT_DIR"), "/rates.tsv")).split_once(&format!("\n{provider}/{model}\t"));
        let Some((_, rates)) = rates else { return Self::Listed { provider, model: model.into() } };
        let mut rates = rates.split_whitespace().map_while(|rate| rate.parse().ok());
        Self::Given(Price { input: rates.next(), cached_input: rates.next(), output: rates.next() })
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flat_rates_give_what_the_whole_table_gives() {
        let tokens = Tokens { input: 234_567, cached_input: 1234, output: 789 };
        let mut flat = 0;
        for provider in genai_prices::Calculator::bundled().providers() {
            for model in provider.models() {
                let quick = Pricing::listed(provider.id(), model.id());
                if matches!(quick, Pricing::Given(_)) {
                    let whole = Pricing::Listed { provider: provider.id(), model: model.id().into() };
                    assert!((quick.cost(tokens).unwrap() - whole.cost(tokens).unwrap()).abs() < 1e-9, "{whole:?}");
                    flat += 1;
                }
            }
        }
        assert!(flat > 1000, "only {flat} models are flat");
    }
}
