//! Chooses the protocol for a request, and drops the settings that its model does not accept.

use serde::Serialize;
use serde_json::json;

use super::Endpoint;
use super::refusal::Refusal;
use crate::data::Digest;
use crate::flow::Protocol;
use crate::model::Request;
use crate::model::catalog::{NeedsResponses, Setting};
use crate::model::provider::Structured;
use crate::model::schema::{Dialect, Translation};

/// A request with only the settings that its model and its protocol accept.
pub(in crate::model) struct Call<'a> {
    pub endpoint: &'a Endpoint,
    /// The original request. Its messages, tools, token limit and `extra` are sent unchanged.
    pub request: &'a Request,
    pub protocol: Protocol,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub seed: Option<i64>,
    pub stop: Vec<&'a str>,
    pub effort: Option<&'a str>,
    pub schema: Option<Translation>,
    /// Whether Chat Completions gets the token limit as `max_completion_tokens`.
    pub max_completion_tokens: bool,
    /// A warning for each setting or schema that was left out.
    pub warnings: Vec<String>,
}

/// Leaves out the settings that a model refuses.
struct SettingFilter<'a> {
    endpoint: &'a Endpoint,
    request: &'a Request,
    refused: &'a [Refusal],
    warnings: Vec<String>,
}

impl<'a> Call<'a> {
    /// `refused` is what the server has rejected before, in addition to what the catalogue says.
    pub(super) fn new(endpoint: &'a Endpoint, request: &'a Request, refused: &[Refusal]) -> Self {
        let (provider, facts) = (&endpoint.provider, &endpoint.facts);
        let protocol = endpoint.protocol.unwrap_or_else(|| infer_protocol(endpoint, request, refused));
        let mut filter = SettingFilter { endpoint, request, refused, warnings: Vec::new() };
        let temperature = request.temperature.map(|wanted| wanted.min(provider.highest_temperature));
        let effort = request.effort.as_deref();
        let has_seed = protocol == Protocol::Chat && provider.chat.seed_field.is_some();
        // Anthropic's Messages API rejects a stop sequence that is only white space.
        let stop = request.stop.iter().map(String::as_str);
        let stop: Vec<_> = stop.filter(|text| protocol != Protocol::Messages || !text.trim().is_empty()).collect();
        let has_stop = protocol != Protocol::Responses && !stop.is_empty();
        Self {
            endpoint,
            request,
            protocol,
            temperature: filter.keep(Setting::Temperature, temperature, true),
            top_p: filter.keep(Setting::TopP, request.top_p, true),
            seed: filter.keep(Setting::Seed, request.seed, has_seed),
            stop: filter.keep(Setting::Stop, (!request.stop.is_empty()).then_some(stop), has_stop).unwrap_or_default(),
            effort: filter.keep(Setting::Effort, effort, !effort.is_some_and(|effort| facts.refuses_effort(effort))),
            schema: filter.schema(protocol),
            max_completion_tokens: provider.chat.max_completion_tokens
                || facts.needs_max_completion_tokens
                || refused.contains(&Refusal::MaxTokens),
            warnings: filter.warnings,
        }
    }
}

/// Chooses the protocol when the user has not configured one for the provider.
fn infer_protocol(endpoint: &Endpoint, request: &Request, refused: &[Refusal]) -> Protocol {
    // A tool loop keeps the protocol that it began in, because another could not carry its signed reasoning.
    if let Some(turn) = request.messages.iter().find(|message| !message.tool_calls.is_empty()) {
        return turn.opaque.as_ref().map_or(Protocol::Chat, |opaque| opaque.protocol);
    }
    let has_tools = !request.tools.is_empty();
    let needs_responses = match endpoint.facts.needs_responses {
        _ if has_tools && refused.contains(&Refusal::ToolsInChat) => true,
        Some(NeedsResponses::Always) => true,
        Some(NeedsResponses::ForTools) => has_tools && endpoint.facts.reasons(request.effort.as_deref()),
        None => false,
    };
    if needs_responses && !refused.contains(&Refusal::Responses) {
        Protocol::Responses
    } else {
        endpoint.provider.protocol
    }
}

impl SettingFilter<'_> {
    /// Returns `value`, or warns and returns `None` if the model refuses it or `can_send` is false.
    fn keep<T: Serialize>(&mut self, setting: Setting, value: Option<T>, can_send: bool) -> Option<T> {
        let (value, facts) = (value?, &self.endpoint.facts);
        let is_reasoning =
            facts.refuses_while_reasoning.contains(&setting) && facts.reasons(self.request.effort.as_deref());
        let was_refused = !self.refused.is_empty() && self.refused.contains(&Refusal::Setting(setting, json!(value)));
        if can_send && !is_reasoning && !was_refused && !facts.refuses.contains(&setting) {
            return Some(value);
        }
        let (model, name) = (&self.request.model, setting.name());
        self.warnings.push(match setting {
            Setting::Stop => format!("`{model}` does not take this `stop`, so nestflow cuts the reply there itself"),
            Setting::Effort => format!("`{model}` does not take an `effort` of {}, so it is left out", json!(value)),
            _ if is_reasoning => format!("`{model}` does not take `{name}` while it reasons, so it is left out"),
            _ => format!("`{model}` does not take this `{name}`, so it is left out"),
        });
        None
    }

    /// The schema for the provider to enforce. Without it, the prompt still asks for the schema.
    fn schema(&mut self, protocol: Protocol) -> Option<Translation> {
        let (provider, schema) = (&self.endpoint.provider, self.request.schema.as_deref()?);
        let Structured::Schema(dialect) = provider.structured else { return None };
        if protocol == Protocol::Chat && !self.request.tools.is_empty() && !provider.chat.structured_with_tools {
            return None;
        }
        if !self.refused.is_empty() && self.refused.contains(&Refusal::Schema(Digest::of(schema))) {
            let model = &self.request.model;
            self.warnings
                .push(format!("`{model}` refused to enforce a schema, so nestflow alone validates those replies"));
            return None;
        }
        if protocol == Protocol::Messages { Dialect::Anthropic } else { dialect }.translate(schema)
    }
}
