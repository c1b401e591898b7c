//! Lists the models of genai-prices whose rates are flat, since decoding its whole table takes longer than a short run.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};

const KEYS: [UsageKey; 3] = [UsageKey::INPUT_TOKENS, UsageKey::CACHE_READ_TOKENS, UsageKey::OUTPUT_TOKENS];
const HOUR: Duration = Duration::from_secs(3600);

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut table = String::new();
    for provider in Calculator::bundled().providers() {
        for model in provider.models() {
            if let Some([input, cached, output]) = flat_rates(provider.id(), model.id()) {
                table += &format!("\n{}/{}\t{input}\t{cached}\t{output}", provider.id(), model.id());
            }
        }
    }
    std::fs::write(std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("rates.tsv"), table)
}

/// Dollars for a million input, cached and output tokens, unless they depend on the size, the date or the hour.
fn flat_rates(provider: &str, model: &str) -> Option<[f64; 3]> {
    let cost = |counts: [f64; 3], time: SystemTime| {
        let usage = Usage::from_iter(KEYS.into_iter().zip(counts));
        let request = PriceRequest::new(model, &usage).with_provider_id(provider).with_timestamp(time);
        Some(genai_prices::calculate(&request).ok()?.total_price)
    };
    let now = SystemTime::now();
    let rate = |counts| Some((cost(counts, now)? * 1e15).round() / 1e9);
    let [input, cached, output] = [rate([1.0, 0.0, 0.0])?, rate([1.0, 1.0, 0.0])?, rate([0.0, 0.0, 1.0])?];
    let expected = 500.0 * input + 300.0 * cached + 200.0 * output;
    let holds = |time| cost([8e8, 3e8, 2e8], time).is_some_and(|cost| (cost - expected).abs() <= expected * 1e-9);
    let hours_of_a_late_day = (0..12).map(|step| UNIX_EPOCH + HOUR * (1_000_000 + 2 * step));
    [now, UNIX_EPOCH].into_iter().chain(hours_of_a_late_day).all(holds).then_some([input, cached, output])
}
