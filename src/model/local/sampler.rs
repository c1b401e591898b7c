//! Samples each token of a reply, with temperature, top-p and a repetition penalty.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use llguidance::toktrie::SimpleVob;

use crate::model::Request;

const DEFAULT_TEMPERATURE: f64 = 0.5;
const DEFAULT_TOP_P: f64 = 0.9;

/// The penalty on recent tokens. Without it, a tiny model soon repeats itself.
const REPEAT_PENALTY: f32 = 1.15;
const REPEAT_WINDOW: usize = 64;

/// A token whose log-probability is this far below the best is left out, which spares sorting the whole vocabulary.
const NEGLIGIBLE: f32 = 14.0;

/// The sampling settings of one request.
pub struct Sampler {
    temperature: f32,
    top_p: f32,
    random: fastrand::Rng,
}

impl Sampler {
    /// Takes the settings of `request`. Without a seed, each sampler draws differently.
    pub fn new(request: &Request) -> Result<Self> {
        let temperature = request.temperature.unwrap_or(DEFAULT_TEMPERATURE) as f32;
        let top_p = request.top_p.unwrap_or(DEFAULT_TOP_P) as f32;
        ensure!(temperature >= 0.0, "the temperature must be 0 or more");
        ensure!((0.0..=1.0).contains(&top_p), "top_p must be from 0 to 1");
        let random = request.seed.map_or_else(fastrand::Rng::new, |seed| fastrand::Rng::with_seed(seed as u64));
        // A temperature of 0 becomes the smallest positive float, which still picks the best token and can be divided
        // by.
        Ok(Self { temperature: temperature.max(f32::MIN_POSITIVE), top_p, random })
    }

    /// Draws the token that follows `written`, from those `allowed`.
    pub fn choose(&mut self, scores: &mut [f32], allowed: Option<&SimpleVob>, written: &[u32]) -> Result<u32> {
        for &token in written.iter().rev().take(REPEAT_WINDOW).collect::<BTreeSet<_>>() {
            let score = &mut scores[token as usize];
            *score = (*score / REPEAT_PENALTY).min(*score * REPEAT_PENALTY);
        }
        let mut candidates = self.candidates(scores, allowed);
        let mut total = 0.0;
        for (_, weight) in &mut candidates {
            total += *weight;
            *weight = total;
        }
        let reaching = |mass: f32| candidates.iter().find(|(_, so_far)| *so_far >= mass);
        let nucleus = reaching(total * self.top_p).map_or(total, |(_, so_far)| *so_far);
        Ok(reaching(nucleus * self.random.f32()).context("its weights give no usable scores")?.0)
    }

    /// The tokens that stand a chance, with their weights, likeliest first.
    fn candidates(&self, scores: &[f32], allowed: Option<&SimpleVob>) -> Vec<(u32, f32)> {
        let reach = NEGLIGIBLE * self.temperature;
        let mut best = f32::NEG_INFINITY;
        let mut candidates = Vec::new();
        for (token, &score) in (0..).zip(scores) {
            if score >= best - reach && allowed.is_none_or(|allowed| allowed.is_allowed(token)) {
                best = best.max(score);
                candidates.push((token, score));
            }
        }
        candidates.retain(|(_, score)| *score >= best - reach);
        candidates.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        candidates.into_iter().map(|(token, score)| (token, ((score - best) / self.temperature).exp())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks how often three tokens, with chances of 60%, 30% and 10%, are drawn.
    fn assert_shares(temperature: f64, top_p: f64, percents: [u32; 3]) {
        let request =
            Request { temperature: Some(temperature), top_p: Some(top_p), seed: Some(1), ..Request::default() };
        let mut sampler = Sampler::new(&request).unwrap();
        let mut counts = [0; 3];
        for _ in 0..50_000 {
            counts[sampler.choose(&mut [0.6, 0.3, 0.1].map(f32::ln), None, &[]).unwrap() as usize] += 1;
        }
        let near = percents.iter().zip(counts).all(|(percent, count)| (percent * 500).abs_diff(count) < 750);
        assert!(near, "{counts:?} is far from {percents:?}%");
    }

    #[test]
    fn draws_follow_temperature_and_top_p() {
        assert_shares(1.0, 1.0, [60, 30, 10]);
        assert_shares(0.5, 1.0, [78, 20, 2]);
        assert_shares(0.0, 1.0, [100, 0, 0]);
        assert_shares(1.0, 0.8, [67, 33, 0]);
        assert_shares(1.0, 0.0, [100, 0, 0]);
    }
}
