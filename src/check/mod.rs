//! A flow and a registry to a [`Checked`] flow, or every mistake at once.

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
    /// The outermost document's.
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
    /// What its document says that it does.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The variables that it reads keys, tokens and secrets from.
    pub(crate) fn secret_names(&self) -> impl Iterator<Item = String> {
        let keys = self.providers.values().map(|provider| &provider.api_key_env);
        let tokens = self.needs.servers.iter().map(|need| &need.server.spec.token_env);
        let named = keys.chain(tokens).chain(self.triggers.values().map(|trigger| &trigger.secret_env)).flatten();
        named.chain(&self.needs.secrets).cloned()
    }

    /// Says where its models' names lead.
    pub(crate) fn router(&self) -> Router<'_> {
        let Registry { env, connections, catalog, backend, backends, base_url, .. } = &self.registry;
        let (backend, base_url, providers, prices) =
            (backend.as_ref(), base_url.as_deref(), &self.providers, &self.prices);
        Router { env, connections, catalog, backend, backends, base_url, providers, prices }
    }

    /// What is doubtful, but does not stop the flow.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

/// Checks `flow` against `registry`, without a model call or a key.
pub fn check(flow: &Flow, registry: &Registry) -> Result<Checked, Diagnostics> {
    Checker::new(registry).root(flow)
}

/// As [`check`], with the mistakes that loading found among the rest.
pub(crate) fn check_loaded(loaded: &Loaded, registry: &Registry) -> Result<Checked, Diagnostics> {
    let mut checker = Checker::new(registry);
    checker.adopt(loaded);
    checker.root(&loaded.flow)
}

/// The tree of a flow that may have mistakes: good to draw, never to run.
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
    /// Whether somebody else submitted what is being checked.
    is_untrusted: bool,
    model_choice: crate::registry::ModelChoice,
    problems: Vec<Diagnostic>,
    /// The nodes that did not load whole.
    faulty: std::collections::HashSet<(PathBuf, usize)>,
    steps: Steps,
    needs: Needs,
    providers: IndexMap<String, ProviderSpec>,
    prices: IndexMap<String, Price>,
    files: IndexMap<PathBuf, Arc<Loaded>>,
    /// The roles that a used flow has named, each by its layer of names.
    named_roles: Vec<(usize, String)>,
    /// The agent of each call so far.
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

    /// Its `warnings` hold the errors too.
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

    /// The warnings, or else everything.
    fn verdict(&mut self) -> Result<Diagnostics, Diagnostics> {
        let problems = Diagnostics::from(std::mem::take(&mut self.problems));
        if problems.has_errors() { Err(problems) } else { Ok(problems) }
    }

    fn adopt(&mut self, loaded: &Loaded) {
        self.problems.extend(loaded.problems.iter().cloned());
        self.faulty.extend(loaded.faulty_nodes.iter().map(|start| (loaded.source.path.clone(), *start)));
    }

    /// Checks a node with its wrappers, as the child of `parent` at `path`.
    fn step(&mut self, flow: &Flow, parent: &At, path: Path) -> Step {
        self.step_in(flow, parent, path, None)
    }

    /// As [`Self::step`]. A graph gives its nodes their slots beforehand.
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

    /// What `check` makes of `flow`, with a digest that changes with it or with an agent that it calls.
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

    /// Whether there are more mistakes than are shown. Each costs a search for a near name, so the rest are not sought.
    fn has_too_many_errors(&self) -> bool {
        self.errors > MAX_SHOWN
    }

    fn warning(&mut self, at: &At, field: &str, message: impl Into<String>) -> &mut Diagnostic {
        self.problems.push_mut(Diagnostic::warning(message).at(at.place(field)))
    }

    /// Says that a node lacks something, unless that may be because a part of it did not load.
    fn lacks(&mut self, at: &At, message: impl Into<String>) {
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
