//! Learns from a server's errors which parts of a request a model rejects, where the catalogue does not say.

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Call, HttpError};
use crate::data::Digest;
use crate::flow::Protocol;
use crate::model::ModelErrorKind;
use crate::model::catalog::Setting;

/// A part of a request that a server refused, and that the request can do without.
#[derive(Clone, PartialEq)]
pub(super) enum Refusal {
    /// A setting with the refused value. The model may accept another value.
    Setting(Setting, Value),
    /// A structured-output schema, identified by its digest.
    Schema(Digest),
    /// The model requires `max_completion_tokens` instead of `max_tokens`.
    MaxTokens,
    /// The model accepts tools only through the Responses API.
    ToolsInChat,
    /// The server, such as a gateway, has only Chat Completions.
    Responses,
}

/// What one model on one server has refused.
#[derive(Default)]
pub(in crate::model) struct Refusals(Mutex<Vec<Refusal>>);

impl Refusals {
    pub(super) fn known(&self) -> Vec<Refusal> {
        self.0.lock().clone()
    }

    pub(super) fn learn(&self, refusals: Vec<Refusal>) {
        for refusal in refusals {
            let mut known = self.0.lock();
            if !known.contains(&refusal) {
                known.push(refusal);
            }
        }
    }
}

/// The part of `call` that `error` blames, if the call can be sent again without it.
pub(super) fn named_by(error: &HttpError, call: &Call<'_>) -> Option<Refusal> {
    let (status, details) = error.answer.as_deref()?;
    let (code, request) = (details["code"].as_str().unwrap_or_default(), call.request);
    let is_inferred = call.endpoint.protocol.is_none() && call.endpoint.provider.protocol == Protocol::Chat;
    if matches!(status, 404 | 405) && is_inferred && call.protocol == Protocol::Responses && code != "model_not_found" {
        return Some(Refusal::Responses);
    }
    // An out-of-range number is the user's error. It does not mean that the model lacks the setting.
    let is_out_of_range = code.ends_with("_max_value") || code.ends_with("_min_value");
    if !matches!(status, 400 | 422) || error.error.kind != ModelErrorKind::Rejected || is_out_of_range {
        return None;
    }
    let message = &error.error.message;
    let named = details["param"].as_str().filter(|param| !param.is_empty()).unwrap_or(message).to_lowercase();
    let words: Vec<_> = named.split(|character: char| !character.is_alphanumeric() && character != '_').collect();
    let names = |any: &[&str]| any.iter().any(|word| words.contains(word));
    let is_chat = call.protocol == Protocol::Chat;
    if is_chat && is_inferred && !request.tools.is_empty() && message.contains("/v1/responses") {
        return Some(Refusal::ToolsInChat);
    }
    let is_unsupported = code == "unsupported_parameter" || message.contains("Unsupported parameter");
    let wants_newer_name = message.contains("max_completion_tokens") || is_unsupported && names(&["max_tokens"]);
    if is_chat && !call.max_completion_tokens && request.max_tokens.is_some() && wants_newer_name {
        return Some(Refusal::MaxTokens);
    }
    // `top_p` comes first: some models refuse it only together with `temperature`, and then it is the one to drop.
    let settings: [(_, Value, &[_]); 5] = [
        (Setting::TopP, json!(call.top_p), &["top_p"]),
        (Setting::Temperature, json!(call.temperature), &["temperature"]),
        (Setting::Seed, json!(call.seed), &["seed", "random_seed"]),
        (Setting::Stop, json!((!call.stop.is_empty()).then_some(&call.stop)), &["stop", "stop_sequences"]),
        (
            Setting::Effort,
            json!(call.effort),
            &["effort", "reasoning_effort", "reasoningeffort", "reasoning", "thinking"],
        ),
    ];
    let setting = settings.into_iter().find(|(_, value, words)| !value.is_null() && names(words));
    setting.map(|(setting, value, _)| Refusal::Setting(setting, value)).or_else(|| {
        let names_schema = names(&["response_format", "json_schema", "schema", "format", "grammar"]);
        Some(Refusal::Schema(Digest::of(request.schema.as_deref().filter(|_| call.schema.is_some() && names_schema)?)))
    })
}
