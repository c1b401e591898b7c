//! Validates a flow against a registry and compiles it into a [`Checked`] flow, or reports every error at once.

mod agent;
mod at;
mod call;
mod dag;
mod definitions;
mod graph;
mod keywords;
mod models;
mod names;
mod needs;
mod node;
mod patterns;
mod plan;
mod reach;
mod steps;
mod templates;
pub(crate) mod tree;
pub(crate) mod triggers;
mod untrusted;
mod use_file;
mod wrappers;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use indexmap::IndexMap;

pub(crate) use call::EMBEDDING_MODEL;
pub(crate) use needs::{Needs, ServerNeed};
pub(crate) use plan::Planner;

use crate::data::{Digest, Schema};
use crate::expression::Expression;
use crate::flow::{Agent, Budget, Flow, Path, Price, ProviderSpec, Trigger};
use crate::limits::{NODE_DEPTH, USED_NODES};
use crate::load::Loaded;
use crate::model::Router;
use crate::registry::{Registry, python};
use crate::source::{Diagnostic, Diagnostics, MAX_SHOWN, Source};
use at::{At, Has};
use names::Names;
use steps::Steps;
use tree::{Guarded, Node, Site, Step};

/// A flow in which every name is resolved and every expression and schema compiled. It can be run many times.
pub struct Checked {
    pub(crate) root: Step,
    pub(crate) registry: Registry,
    description: Option<String>,
    pub(crate) input_schema: Option<Schema>,
    /// The budget of the outermost document.
    pub(crate) budget: Budget,
    pub(crate) triggers: IndexMap<String, Trigger>,
    pub(crate) providers: IndexMap<String, ProviderSpec>,
    pub(crate) prices: IndexMap<String, Price>,
    pub(crate) needs: Needs,
    /// The files that `use` read.
    pub(crate) files: Vec<Arc<Source>>,
    warnings: Diagnostics,
}

impl Checked {
    /// The `description` of the flow's document.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The environment variables from which the flow reads keys, tokens and other secrets.
    pub(crate) fn secret_names(&self) -> impl Iterator<Item = String> {
        let keys = self.providers.values().map(|provider| &provider.api_key_env);
        let tokens = self.needs.servers.iter().map(|need| &need.server.spec.token_env);
        let named = keys.chain(tokens).chain(self.triggers.values().map(|trigger| &trigger.secret_env)).flatten();
        named.chain(&self.needs.secrets).cloned()
    }

    /// The router that resolves this flow's model names to providers.
    pub(crate) fn router(&self) -> Router<'_> {
        let Registry { env, connections, catalog, backend, backends, base_url, .. } = &self.registry;
        let (backend, base_url, providers, prices) =
            (backend.as_ref(), base_url.as_deref(), &self.providers, &self.prices);
        Router { env, connections, catalog, backend, backends, base_url, providers, prices }
    }

    /// The problems that the check found but that do not stop the flow from running.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

/// Checks `flow` against `registry`, without a model call or a key.
pub fn check(flow: &Flow, registry: &Registry) -> Result<Checked, Diagnostics> {
    Checker::new(registry).root(flow)
}

/// Like [`check`], but also reports the errors that loading found.
pub(crate) fn check_loaded(loaded: &Loaded, registry: &Registry) -> Result<Checked, Diagnostics> {
    let mut checker = Checker::new(registry);
    checker.add_load_errors(loaded);
    checker.root(&loaded.flow)
}

/// Compiles a flow even if it has errors. The tree is for drawing only, and must never be run.
pub(crate) fn tree_for_drawing(flow: &Flow, registry: &Registry) -> Step {
    Checker::new(registry).check_leniently(flow).root
}

/// The files that `use` reads, whether or not the flow has mistakes.
#[cfg(feature = "temporal")]
pub(crate) fn used_files(flow: &Flow, registry: &Registry) -> Vec<Arc<Source>> {
    Checker::new(registry).check_leniently(flow).files
}

struct Checker<'a> {
    registry: &'a Registry,
    /// Whether the part being checked was submitted to a worker, rather than provided by the worker's operator.
    is_untrusted: bool,
    model_choice: crate::registry::ModelChoice,
    problems: Vec<Diagnostic>,
    /// The nodes that had load errors, by file and offset.
    faulty: std::collections::HashSet<(PathBuf, usize)>,
    steps: Steps,
    needs: Needs,
    providers: IndexMap<String, ProviderSpec>,
    prices: IndexMap<String, Price>,
    files: IndexMap<PathBuf, Arc<Loaded>>,
    /// The bound roles that used flows have referred to, each with its scope. A binding that is not here is unused.
    named_roles: Vec<(usize, String)>,
    /// The agent definition of each call checked so far, for the digests that `guarded` computes.
    agents_called: Vec<Arc<Agent>>,
    errors: usize,
    nodes: usize,
    used_nodes: usize,
    expressions: HashMap<String, Arc<Expression>>,
    texts: std::collections::HashSet<Arc<str>>,
    schemas: HashMap<String, Schema>,
    python_names: HashMap<PathBuf, Result<python::Names, String>>,
}

impl<'a> Checker<'a> {
    fn new(registry: &'a Registry) -> Self {
        Self {
            registry,
            is_untrusted: registry.hosting.is_some(),
            model_choice: registry.model_choice(),
            problems: Vec::new(),
            faulty: Default::default(),
            steps: Steps::default(),
            needs: Needs::default(),
            providers: IndexMap::new(),
            prices: IndexMap::new(),
            files: IndexMap::new(),
            named_roles: Vec::new(),
            agents_called: Vec::new(),
            errors: 0,
            nodes: 0,
            used_nodes: 0,
            expressions: HashMap::new(),
            texts: Default::default(),
            schemas: HashMap::new(),
            python_names: HashMap::new(),
        }
    }

    fn root(self, flow: &Flow) -> Result<Checked, Diagnostics> {
        let checked = self.check_leniently(flow);
        if checked.warnings.has_errors() { Err(checked.warnings) } else { Ok(checked) }
    }

    /// Checks the flow without failing. The result's `warnings` hold the errors too.
    fn check_leniently(mut self, mut flow: &Flow) -> Checked {
        let mut at = At {
            path: Path::root(None),
            origin: flow.meta().origin.clone(),
            within: None,
            names: Names::root(flow),
            depth: 0,
            has: Has::default(),
            states: 0,
            rerun_by: None,
            is_optional: false,
            is_priced: false,
        };
        self.registered(&at);
        let mut documents: Vec<_> = self.registry.documents.iter().collect();
        while let Flow::Document(inner, document) = flow {
            documents.push(document);
            flow = inner;
        }
        let (mut budget, mut description, mut triggers) = (Budget::default(), None, IndexMap::new());
        for (index, document) in documents.into_iter().enumerate() {
            self.is_untrusted = self.registry.hosting.is_some_and(|own| index >= own);
            at = self.document(document, &at);
            budget = document.budget.unwrap_or_default().or(budget);
            description = document.description.clone().or(description);
            triggers.extend(document.triggers.clone());
        }
        self.is_untrusted = self.registry.hosting.is_some();
        let root = self.step(flow, &at, at.path.clone());
        let (registry, input_schema) = (self.registry.clone(), at.names.input_schema.clone());
        self.providers.extend(registry.providers.clone());
        self.prices.extend(registry.prices.clone());
        let Self { providers, prices, needs, files, mut problems, .. } = self;
        let warnings = Diagnostics::from(Vec::new());
        let files = files.into_values().map(|loaded| loaded.source.clone()).collect();
        let checked = Checked {
            root,
            registry,
            description,
            input_schema,
            budget,
            triggers,
            providers,
            prices,
            needs,
            files,
            warnings,
        };
        problems.extend(models::warnings(&checked, SystemTime::now()));
        Checked { warnings: problems.into(), ..checked }
    }

    /// Takes the diagnostics: `Ok` if they are only warnings, and `Err` with all of them otherwise.
    fn verdict(&mut self) -> Result<Diagnostics, Diagnostics> {
        let problems = Diagnostics::from(std::mem::take(&mut self.problems));
        if problems.has_errors() { Err(problems) } else { Ok(problems) }
    }

    fn add_load_errors(&mut self, loaded: &Loaded) {
        self.problems.extend(loaded.problems.iter().cloned());
        self.faulty.extend(loaded.faulty_nodes.iter().map(|start| (loaded.source.path.clone(), *start)));
    }

    /// Checks a node with its wrappers, as the child of `parent` at `path`.
    fn step(&mut self, flow: &Flow, parent: &At, path: Path) -> Step {
        self.step_in(flow, parent, path, None)
    }

    /// Like [`Self::step`], with an optional `slot` that a graph has already declared for the node.
    fn step_in(&mut self, flow: &Flow, parent: &At, path: Path, slot: Option<usize>) -> Step {
        let meta = flow.meta();
        let at = At {
            path,
            origin: meta.origin.clone(),
            names: parent.names.clone(),
            within: None,
            depth: parent.depth + 1,
            ..*parent
        };
        let first_slot = self.steps.count();
        self.nodes += 1;
        self.used_nodes += usize::from(at.names.used_at.is_some());
        let body = if at.depth > NODE_DEPTH {
            self.error(&at, "", format!("nested too deep: the limit is {NODE_DEPTH} nodes"));
            Node::default()
        } else if self.has_too_many_errors() {
            Node::default()
        } else if self.used_nodes > USED_NODES {
            if self.used_nodes == USED_NODES + 1 {
                self.error(&at, "", format!("`use` brings in more than the limit of {USED_NODES} nodes"));
            }
            Node::default()
        } else {
            self.node(flow, &at)
        };
        let inner_slots = first_slot..self.steps.count();
        let slot = slot.or_else(|| Some(self.declare(meta.name.as_ref()?, &at)));
        let site = Site {
            agent: self.intern(flow.agent()),
            name: meta.name.clone(),
            description: meta.description.clone(),
            origin: at.origin,
            is_used: at.names.used_at.is_some(),
        };
        Step { site: site.into(), slot, inner_slots, body }
    }

    /// Runs `check` on `flow`, and adds a digest of the flow and the agents that it calls. A journalled failure is
    /// reused only while that digest is unchanged.
    fn guarded<T>(&mut self, flow: &Flow, check: impl FnOnce(&mut Self) -> T) -> Guarded<T> {
        let earlier = self.agents_called.len();
        let inner = check(self);
        Guarded { inner, digest: Digest::of(&(flow, &self.agents_called[earlier..])) }
    }

    /// The nodes of an `input`, any of which may fail or not run, so that their names are hidden afterwards.
    fn guarded_children(&mut self, flows: &[Flow], at: &At) -> Vec<Guarded<Step>> {
        let steps = flows.iter().enumerate().map(|(index, flow)| {
            self.guarded(flow, |checker| checker.hidden(|checker| checker.step(flow, at, at.path.child(index))))
        });
        steps.collect()
    }

    fn error(&mut self, at: &At, field: &str, message: impl Into<String>) -> &mut Diagnostic {
        self.errors += 1;
        self.problems.push_mut(Diagnostic::error(message).at(at.place(field)))
    }

    /// Whether there are more errors than can be shown. Checking stops then, since each suggestion costs a search.
    fn has_too_many_errors(&self) -> bool {
        self.errors > MAX_SHOWN
    }

    fn warning(&mut self, at: &At, field: &str, message: impl Into<String>) -> &mut Diagnostic {
        self.problems.push_mut(Diagnostic::warning(message).at(at.place(field)))
    }

    /// Reports that a node is missing something, unless a load error in that node may be the cause.
    fn report_missing(&mut self, at: &At, message: impl Into<String>) {
        if !at.origin.0.as_ref().is_some_and(|(source, start)| self.faulty.contains(&(source.path.clone(), *start))) {
            self.error(at, "", message);
        }
    }

    fn intern(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let shared = Arc::<str>::from(text);
            self.texts.insert(shared.clone());
            shared
        })
    }
}
