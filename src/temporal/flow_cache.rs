//! Checks and caches the flows that are submitted to a worker. A flow that matches a file in the worker's `--flows`
//! folders is trusted; any other is untrusted, and may use only what the worker defines and allows.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Submission;
use crate::check::{Checked, check_loaded};
use crate::data::Digest;
use crate::host::Live;
use crate::load::{load, load_agents};
use crate::model::is_local;
use crate::registry::{Body, ModelChoice, Registered, Registry};
use crate::run::Keep;
use crate::source::{Diagnostic, Diagnostics, Source, read_text};

const MAX_FLOWS: u64 = 256;
/// A flow that is unused for this long leaves the cache, which ends its Python processes and MCP sessions.
const IDLE: Duration = Duration::from_secs(3600);

pub(super) struct FlowCache {
    registry: Registry,
    folders: Vec<PathBuf>,
    /// The checked flows, by the digest of their submission.
    pub flows: moka::sync::Cache<Digest, Arc<CachedFlow>>,
}

/// A checked flow, and what its activities share.
pub(super) struct CachedFlow {
    hosted: FlowWithHost,
    /// The flow's function bodies, keyed by [`identity`]. A [`Target`] holds an index into these.
    bodies: IndexMap<String, Body>,
    /// For an untrusted flow, the models that the worker's own files and settings name. `None` for a trusted flow.
    own_models: Option<Vec<String>>,
    /// Which steps a run's report holds.
    pub keep: Keep,
}

self_cell::self_cell!(
    struct FlowWithHost {
        owner: Arc<Checked>,
        #[covariant]
        dependent: Live,
    }
);

/// Names a function by its index in the checked flow, so that an activity's payload cannot carry a command to run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Target {
    Function(usize),
    Verdict(usize),
    McpTool(usize, String),
    McpListing(usize),
}

impl FlowCache {
    pub fn new(registry: Registry, folders: Vec<PathBuf>) -> Self {
        Self {
            registry,
            folders,
            flows: moka::sync::Cache::builder().max_capacity(MAX_FLOWS).time_to_idle(IDLE).build(),
        }
    }

    pub fn serve(&self, submission: &Submission) -> Result<(Digest, Arc<CachedFlow>), Diagnostics> {
        let digest = Digest::of(submission);
        let prepare = || {
            let checked = self.check(submission)?;
            let own_models = checked.registry.hosting.map(|_| self.own_models());
            let cached = CachedFlow { own_models, ..CachedFlow::new(checked.into(), |_| {}) };
            cached.flow().needs.models.keys().try_for_each(|model| cached.admit(model)).map_err(Diagnostic::error)?;
            Ok(Arc::new(cached))
        };
        Ok((digest, self.flows.try_get_with(digest, prepare).map_err(Arc::<Diagnostics>::unwrap_or_clone)?))
    }

    fn check(
        &self,
        Submission { flow, agents, used, models, sampling, format }: &Submission,
    ) -> Result<Checked, Diagnostics> {
        let mut registry = self.registry.clone().with_recorded_models(models);
        registry.is_format_1 = format.is_none();
        registry.model = models.model.clone().or(registry.model);
        registry.settings.temperature = sampling.temperature.or(registry.settings.temperature);
        registry.settings.top_p = sampling.top_p.or(registry.settings.top_p);
        registry.settings.max_tokens = sampling.max_tokens.or(registry.settings.max_tokens);

        let included: Vec<_> = self.registry.documents.iter().filter_map(|document| document.origin.source()).collect();
        let mut problems = Vec::new();
        for source in agents.iter().filter(|source| included.iter().all(|own| !is_same(&own.text, &source.text))) {
            let (document, faults) = load_agents(&self.own_or_untrusted(source, &mut registry))?;
            registry.documents.push(document);
            problems.extend(faults);
        }
        let flow = self.own_or_untrusted(flow, &mut registry);
        let is_untrusted = registry.hosting.is_some();
        registry.files = if is_untrusted { used.clone() } else { Vec::new() };
        let mut loaded = load(&flow)?;
        loaded.problems.extend(problems);
        let checked = check_loaded(&loaded, &registry)?;
        match checked.files.iter().find(|own| used.iter().all(|source| !is_same(&own.text, &source.text))) {
            Some(own) => Err(Diagnostic::error(format!("the worker has another version of {}", own.name)).into()),
            None => Ok(checked),
        }
    }

    fn own_models(&self) -> Vec<String> {
        let Registry { documents, entries, .. } = &self.registry;
        let registered = entries
            .values()
            .filter_map(|entry| if let Registered::Agent(agent) = entry { Some(&**agent) } else { None });
        let agents = documents.iter().flat_map(|document| document.agents.values()).chain(registered);
        let named = documents.iter().map(|document| &document.model).chain(agents.map(|agent| &agent.model)).cloned();
        let ModelChoice { model, fallback_model, .. } = self.registry.model_choice();
        named.chain([model, fallback_model]).flatten().collect()
    }

    /// The worker's trusted copy of `source`. If there is none, `registry` is marked so that this file and all later
    /// ones are untrusted.
    fn own_or_untrusted(&self, source: &Arc<Source>, registry: &mut Registry) -> Arc<Source> {
        let mut copies = Vec::new();
        self.folders.iter().for_each(|folder| find(source, folder, &mut copies));
        let likeness =
            |path: &PathBuf| path.iter().rev().zip(source.path.iter().rev()).take_while(|(a, b)| a == b).count();
        copies.sort();
        match copies.into_iter().max_by_key(likeness).filter(|_| registry.hosting.is_none()) {
            Some(path) => Source::at(path, source.name.clone(), source.text.clone()),
            None => {
                registry.hosting.get_or_insert(registry.documents.len());
                source.clone()
            }
        }
    }
}

/// Compares two texts without their line ends, which differ in a checkout on Windows.
fn is_same(text: &str, other: &str) -> bool {
    text.lines().eq(other.lines())
}

/// Adds the files beneath `folder` that have the name and the text of `source`.
fn find(source: &Source, folder: &Path, copies: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !name.as_encoded_bytes().starts_with(b".") {
            find(source, &path, copies);
        } else if source.path.file_name() == Some(&name)
            && read_text(&path).is_ok_and(|text| is_same(&text, &source.text))
        {
            copies.push(path);
        }
    }
}

impl CachedFlow {
    pub fn new(checked: Arc<Checked>, set_up: impl FnOnce(&mut Live<'_>)) -> Self {
        let bodies = checked.needs.bodies.iter().map(|body| (identity(body), body.clone())).collect();
        let hosted = FlowWithHost::new(checked, |checked| {
            let mut live = Live::new(checked);
            set_up(&mut live);
            live
        });
        Self { hosted, bodies, own_models: None, keep: Keep::Named }
    }

    pub fn flow(&self) -> &Checked {
        self.hosted.borrow_owner()
    }

    pub fn live(&self) -> &Live<'_> {
        self.hosted.borrow_dependent()
    }

    /// Checks that the flow may call `model`. An untrusted flow may use any provider that needs a key; a model that
    /// needs none must be named by the worker, or belong to a declared provider.
    pub fn admit(&self, model: &str) -> Result<(), String> {
        let is_declared = model.split_once('/').is_some_and(|(prefix, _)| self.flow().providers.contains_key(prefix));
        let is_named = self.own_models.as_ref().is_none_or(|own| own.iter().any(|name| name == model));
        if is_named || is_declared || !is_local(model) {
            return Ok(());
        }
        Err(format!("the worker was not given the model `{model}`; name it in the worker's --agents file"))
    }

    pub fn target(&self, body: &Body) -> Option<Target> {
        let place = |server| self.flow().needs.servers.iter().position(|need| Arc::ptr_eq(&need.server, server));
        match body {
            Body::McpTool(server, tool) => place(server).map(|index| Target::McpTool(index, tool.clone())),
            Body::McpListing(server) => place(server).map(Target::McpListing),
            Body::Verdict(_) => self.bodies.get_index_of(&identity(body)).map(Target::Verdict),
            _ => self.bodies.get_index_of(&identity(body)).map(Target::Function),
        }
    }

    pub fn body(&self, target: Target) -> Option<Body> {
        let server = |index: usize| Some(self.flow().needs.servers.get(index)?.server.clone());
        Some(match target {
            Target::McpTool(index, tool) => Body::McpTool(server(index)?, tool),
            Target::McpListing(index) => Body::McpListing(server(index)?),
            Target::Verdict(index) => match self.bodies.get_index(index)? {
                (_, Body::Command(command)) => Body::Verdict(command.clone()),
                _ => return None,
            },
            Target::Function(index) => self.bodies.get_index(index)?.1.clone(),
        })
    }
}

/// A key that is equal for function bodies that do the same. It may hold addresses, so it is valid in one process only.
fn identity(body: &Body) -> String {
    match body {
        Body::Closure(closure) => format!("{:p}", Arc::as_ptr(closure).cast::<()>()),
        Body::Command(command) | Body::Verdict(command) => format!("{command:p}", command = *command),
        Body::Python { file, name, launch } => format!("{file:?} {name} {launch:?}"),
        Body::Builtin(granted) => {
            format!("{} {:?} {:?} {:?}", granted.builtin.name, granted.folder, granted.access, granted.secret_headers)
        }
        Body::McpTool(..) | Body::McpListing(_) => String::new(),
    }
}
