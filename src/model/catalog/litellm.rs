//! Reads LiteLLM's map of models, `model_prices_and_context_window.json`, from which the catalogue is made.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Facts, NeedsResponses, Setting};
use crate::model::price::Rates;
use crate::model::provider::PROVIDERS;

/// Where LiteLLM publishes its map.
pub(crate) const LITELLM_URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

const EFFORTS: [&str; 5] = ["none", "minimal", "low", "xhigh", "max"];

type ModelEntry = Map<String, Value>;

/// Imports the chat and embedding models of the built-in hosted providers.
pub(super) fn import(json: &str) -> Result<Vec<Facts>, String> {
    let map: ModelEntry =
        serde_json::from_str(json).map_err(|error| format!("it is not a JSON object of models: {error}"))?;
    let models = map.iter().filter_map(|(key, entry)| Some((key, entry.as_object()?)));
    let imported = models.filter_map(|(key, entry)| {
        // Some models are listed both with and without their provider's prefix. Keep only the prefixed entry.
        let name = name(key, entry).filter(|name| name == key || !map.contains_key(name))?;
        Some(facts(name, entry).map_err(|cause| format!("the model `{key}`: {cause}")))
    });
    let imported: Vec<_> = imported.collect::<Result<_, _>>()?;
    if imported.is_empty() {
        return Err("it has no chat or embedding model whose `litellm_provider` is a built-in provider".into());
    }
    Ok(imported)
}

/// `provider/name`, if nestflow can call the model.
fn name(key: &str, entry: &ModelEntry) -> Option<String> {
    let provider = entry.get("litellm_provider")?.as_str()?.trim_end_matches("_converse");
    PROVIDERS.iter().find(|known| known.prefix == provider && !known.is_local)?;
    let speaks_chat = || {
        let endpoints = entry.get("supported_endpoints").and_then(Value::as_array);
        endpoints.is_some_and(|paths| paths.iter().any(|path| path == "/v1/chat/completions"))
    };
    let is_callable = matches!(entry.get("mode")?.as_str()?, "chat" | "responses" | "embedding")
        && (provider != "bedrock" || speaks_chat())
        // Names such as `azure/eu/NAME` are price lists, and no deployment has them.
        && (provider != "azure" || key.matches('/').count() < 2);
    is_callable.then(|| qualified(provider, key))
}

fn qualified(provider: &str, key: &str) -> String {
    format!("{provider}/{}", key.strip_prefix(&format!("{provider}/")).unwrap_or(key))
}

fn facts(name: String, entry: &ModelEntry) -> Result<Facts, String> {
    let flag = |key: &str| entry.get(key).and_then(Value::as_bool);
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    let count = |key: &str| entry.get(key).and_then(Value::as_f64).map(|count| count as u64).filter(|count| *count > 0);
    let provider = name.split('/').next().unwrap_or_default();
    let (embeds, reasons) = (text("mode") == Some("embedding"), flag("supports_reasoning") == Some(true));
    // LiteLLM's map omits the restrictions that all of OpenAI's reasoning models share, so they are added here.
    let is_openai = ["openai", "azure"].contains(&provider);
    let is_openai_reasoner = is_openai && reasons;
    let refusals = [
        (Setting::Temperature, flag("supports_sampling_params") == Some(false)),
        (Setting::TopP, flag("supports_sampling_params") == Some(false)),
        (Setting::Stop, is_openai_reasoner || flag("supports_stop_sequences") == Some(false)),
        (Setting::Effort, flag("supports_reasoning") == Some(false)),
    ];
    let refuses_effort = |effort: &&str| {
        flag(&format!("supports_{effort}_reasoning_effort")) == Some(false)
            || *effort == "none" && flag("thinking_always_on") == Some(true)
    };
    // `supports_tool_search` identifies the newer models, which accept tools on Chat Completions only with reasoning
    // off.
    let needs_responses = match (text("mode"), is_openai_reasoner && flag("supports_tool_search") == Some(true)) {
        (Some("responses"), _) => Some(NeedsResponses::Always),
        (_, true) if refuses_effort(&"none") => Some(NeedsResponses::Always),
        (_, true) => Some(NeedsResponses::ForTools),
        (_, false) => None,
    };
    let retires = text("deprecation_date");
    if let Some(day) = retires.filter(|day| humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).is_err()) {
        return Err(format!("its `deprecation_date` is `{day}`, and must be like 2027-01-31"));
    }
    Ok(Facts {
        embeds,
        context: count("max_input_tokens"),
        max_output: count("max_output_tokens").filter(|_| !embeds),
        prices: prices(entry, embeds)?,
        has_off_peak_prices: entry.contains_key("off_peak_pricing"),
        refuses: refusals.into_iter().filter(|(_, is_refused)| *is_refused).map(|(setting, _)| setting).collect(),
        refuses_while_reasoning: if is_openai_reasoner {
            vec![Setting::Temperature, Setting::TopP]
        } else {
            Vec::new()
        },
        refuses_efforts: EFFORTS.into_iter().filter(refuses_effort).map(String::from).collect(),
        reasons_by_default: reasons && text("default_reasoning_effort") != Some("none"),
        needs_max_completion_tokens: is_openai_reasoner,
        needs_responses: needs_responses.filter(|_| is_openai),
        retires: retires.map(String::from),
        successor: text("successor_model").map(|key| qualified(provider, key)),
        name,
    })
}

/// The model's current rates, followed by those of each announced price change.
fn prices(entry: &ModelEntry, embeds: bool) -> Result<Vec<Rates>, String> {
    let mut entry = entry.clone();
    if embeds {
        entry.insert("output_cost_per_token".into(), 0.into());
    }
    let changes = entry.get("scheduled_pricing").and_then(Value::as_array).cloned().unwrap_or_default();
    let mut current = tiers(&entry)?;
    let mut prices = current.clone();
    for change in changes.iter().filter_map(Value::as_object) {
        entry.extend(change.clone());
        let changed = tiers(&entry)?;
        if changed != current {
            let from = change.get("effective_at").and_then(Value::as_str).and_then(|time| time.get(..10));
            prices.extend(changed.iter().map(|rates| Rates { from: from.map(String::from), ..rates.clone() }));
            current = changed;
        }
    }
    Ok(prices)
}

/// The base rates, followed by the tiers for longer prompts in ascending order.
fn tiers(entry: &ModelEntry) -> Result<Vec<Rates>, String> {
    let threshold =
        |key: &String| key.strip_prefix("input_cost_per_token_above_")?.strip_suffix("k_tokens")?.parse().ok();
    let thresholds: BTreeSet<u64> = entry.keys().filter_map(threshold).collect();
    let mut tiers = Vec::new();
    for thousands in [None].into_iter().chain(thresholds.into_iter().map(Some)) {
        let rate = |key: &str| {
            let tiered = thousands.and_then(|thousands| entry.get(&format!("{key}_above_{thousands}k_tokens")));
            let Some(given) = tiered.or(entry.get(key)).filter(|given| !given.is_null()) else { return Ok(None) };
            // Convert dollars per token to dollars per million. The rounding only removes floating-point error.
            let rate = given.as_f64().filter(|rate| *rate >= 0.0).map(|rate| (rate * 1e15).round() / 1e9);
            rate.map(Some).ok_or_else(|| format!("its `{key}` is {given}, and must be a number, 0 or more"))
        };
        let (Some(input), Some(output)) = (rate("input_cost_per_token")?, rate("output_cost_per_token")?) else {
            break;
        };
        tiers.push(Rates {
            from: None,
            above: thousands.map(|thousands| thousands * 1000),
            input,
            output,
            cache_read: rate("cache_read_input_token_cost")?,
            cache_write: rate("cache_creation_input_token_cost")?.filter(|rate| *rate > 0.0),
            long_cache_write: rate("cache_creation_input_token_cost_above_1hr")?,
        });
    }
    Ok(tiers)
}
