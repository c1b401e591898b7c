//! Collects the models, programs, MCP servers and environment variables that a flow needs from the machine. They are
//! verified separately from the check, because a replay needs none of them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{At, Checker};
use crate::model::secrets_in;
use crate::registry::{Body, Callee, ModelChoice, Server};
use crate::source::Place;

#[derive(Default)]
pub(crate) struct Needs {
    /// The models, by name. The name is empty for nodes that were given no model.
    pub models: IndexMap<String, Need>,
    pub programs: IndexMap<PathBuf, Need>,
    pub servers: Vec<ServerNeed>,
    /// The texts that contain a `${NAME}`, whose environment variables must be set.
    pub expansions: IndexMap<String, Need>,
    /// The environment variables that any `${NAME}` reads. Their values are treated as secrets.
    pub secrets: BTreeSet<String>,
    /// Every function that the flow may call, in an order that is the same on every machine.
    #[cfg(feature = "temporal")]
    pub bodies: Vec<Body>,
}

pub(crate) struct Need {
    /// The location of the first use, for diagnostics.
    pub place: Place,
    /// Whether the flow could succeed without it.
    pub is_optional: bool,
    /// Whether a budget in dollars covers any use of it.
    pub is_priced: bool,
}

pub(crate) struct ServerNeed {
    pub server: Arc<Server>,
    /// The tools that the flow names.
    pub tools: Vec<String>,
    pub is_optional: bool,
}

impl Needs {
    pub(super) fn note_secrets(&mut self, text: &str) {
        self.secrets.extend(secrets_in(text).map(String::from));
    }
}

fn note<K: std::hash::Hash + Eq>(needs: &mut IndexMap<K, Need>, key: K, at: &At, field: &str) {
    let need = needs.entry(key).or_insert_with(|| Need { place: at.place(field), is_optional: true, is_priced: false });
    need.is_optional &= at.is_optional;
    need.is_priced |= at.is_priced;
}

impl Checker<'_> {
    /// Resolves a node's model and records it as needed. `own` is the model that the node itself names.
    pub(super) fn model(&mut self, own: Option<&String>, at: &At) -> String {
        let model = self.model_name(own, at);
        self.need_model(&model, at, if own.is_some() { "model" } else { "" });
        model
    }

    pub(super) fn model_name(&mut self, own: Option<&String>, at: &At) -> String {
        if own.is_some() && at.names.allowed.is_some() {
            self.error(at, "model", "a written flow may not choose its `model`");
        }
        let ModelChoice { model, fallback_model, .. } = &self.model_choice;
        own.or(at.names.model.as_ref())
            .or(model.as_ref())
            .or(fallback_model.as_ref())
            .map_or("", |name| name.trim())
            .into()
    }

    pub(super) fn need_model(&mut self, model: &str, at: &At, field: &str) {
        note(&mut self.needs.models, model.into(), at, field);
    }

    pub(super) fn need_callee(&mut self, callee: &Callee, at: &At, field: &str) {
        #[cfg(feature = "temporal")]
        self.needs.bodies.push(callee.body.clone());
        match &callee.body {
            Body::Command(command) => {
                note(&mut self.needs.programs, command.program.clone(), at, field);
                self.need_variables(command.launch.env.iter().map(|(_, value)| value), at, field);
            }
            Body::Python { launch, .. } => self.need_variables(launch.env.iter().map(|(_, value)| value), at, field),
            Body::McpTool(server, tool) => self.need_server(server, Some(tool), at),
            _ => {}
        }
    }

    /// Notes that each `${NAME}` of `texts` must be set.
    pub(super) fn need_variables<'t>(&mut self, texts: impl IntoIterator<Item = &'t String>, at: &At, field: &str) {
        for text in texts.into_iter().filter(|text| text.contains("${")) {
            note(&mut self.needs.expansions, text.clone(), at, field);
        }
    }

    pub(super) fn need_server(&mut self, server: &Arc<Server>, tool: Option<&String>, at: &At) {
        self.need_variables(server.spec.env.values(), at, "");
        let servers = &mut self.needs.servers;
        let index = servers.iter().position(|need| Arc::ptr_eq(&need.server, server)).unwrap_or_else(|| {
            servers.push(ServerNeed { server: server.clone(), tools: Vec::new(), is_optional: true });
            servers.len() - 1
        });
        let need = &mut servers[index];
        need.tools.extend(tool.filter(|tool| !need.tools.contains(tool)).cloned());
        need.is_optional &= at.is_optional;
    }
}
