//! Resolves a name: first in the enclosing documents from the innermost out, then in the registry and the built-ins.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{At, Checker};
use crate::data::Schema;
use crate::data::text::nearest;
use crate::flow::{Agent, Flow, Kind, Role};
use crate::registry::access::Access;
use crate::registry::builtin::{Builtin, BuiltinUse};
use crate::registry::{Callee, CustomAgent, Registered, Server};

/// One layer of definitions. An inner layer copies the other fields, and finds definitions through `parent`.
#[derive(Clone, Default)]
pub(super) struct Names {
    pub parent: Option<Arc<Names>>,
    pub definitions: IndexMap<String, Definition>,
    /// The default model, from the innermost document that sets one.
    pub model: Option<String>,
    /// The depth of the root node of the file. A document deeper than this is written inside a flow.
    pub root_depth: usize,
    pub input_schema: Option<Schema>,
    pub access: Arc<Access>,
    /// The namespace of `steps.NAME`. Each `use` starts a new one.
    pub scope: usize,
    /// The chain of files that `use` has entered, the outermost first, for detecting cycles.
    pub files: Vec<PathBuf>,
    /// The number of enclosing `use` nodes.
    pub uses: usize,
    /// The location of the `use` node that loaded this file, and the file name as written there.
    pub used_at: Option<Arc<(At, String)>>,
    /// In a flow that a model wrote for a `plan`, the only names that it may call. `None` in any other flow.
    pub allowed: Option<Vec<String>>,
}

#[derive(Clone)]
pub(super) enum Definition {
    /// A model agent, and where its settings were written.
    Agent(Arc<Agent>, Option<Box<Defined>>),
    Function(Arc<Callee>),
    Server(Arc<Server>),
    Role(Arc<Binding>),
}

#[derive(Clone)]
pub(super) struct Defined {
    pub origin: crate::source::Origin,
    pub within: Arc<str>,
}

pub(super) struct Binding {
    pub role: Role,
    pub caller: At,
    /// The scope of the used flow whose role this binds.
    pub scope: usize,
}

pub(super) enum Resolved {
    /// A model agent, and the location of its definition.
    Agent(Arc<Agent>, At),
    Function(Arc<Callee>),
    Custom(CustomAgent),
    Server(Arc<Server>),
    Flow(Arc<Binding>),
}

impl Names {
    pub fn root(flow: &Flow) -> Arc<Self> {
        let files = flow.meta().origin.source().map(|source| source.path.canonicalize().unwrap_or(source.path.clone()));
        Arc::new(Self { files: files.into_iter().collect(), root_depth: 1, ..Self::default() })
    }

    /// An empty layer on top of this one.
    pub fn layer(self: &Arc<Self>) -> Self {
        Self { parent: Some(self.clone()), definitions: IndexMap::new(), ..self.shallow() }
    }

    fn shallow(&self) -> Self {
        let Self { model, input_schema, access, files, used_at, allowed, .. } = self;
        Self {
            parent: None,
            definitions: IndexMap::new(),
            model: model.clone(),
            input_schema: input_schema.clone(),
            access: access.clone(),
            files: files.clone(),
            used_at: used_at.clone(),
            allowed: allowed.clone(),
            ..*self
        }
    }

    fn layers(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |names| names.parent.as_ref())
    }
}

impl Checker<'_> {
    pub(super) fn lookup(&mut self, name: &str, at: &At) -> Option<Resolved> {
        let defined = self.defined(name, at);
        if let Some(Resolved::Agent(agent, _)) = &defined {
            self.agents_called.push(agent.clone());
        }
        defined.or_else(|| Some(Resolved::Function(self.builtin(name, Builtin::named(name)?, at).into())))
    }

    /// As [`Self::lookup`], without the built-ins.
    pub(super) fn defined(&mut self, name: &str, at: &At) -> Option<Resolved> {
        if name == "llm" {
            return Some(Resolved::Agent(Arc::default(), at.clone()));
        }
        let found = at.names.layers().find_map(|layer| Some((layer, layer.definitions.get(name)?)));
        Some(match found {
            Some((layer, Definition::Agent(agent, defined))) => {
                let defined_at = at.with(|at| {
                    at.names = Arc::new(Names { parent: Some(layer.clone()), allowed: None, ..at.names.shallow() });
                    (at.origin, at.within) =
                        defined.clone().map(|defined| (defined.origin, Some(defined.within))).unwrap_or_default();
                });
                Resolved::Agent(agent.clone(), defined_at)
            }
            Some((_, Definition::Function(callee))) => Resolved::Function(callee.clone()),
            Some((_, Definition::Server(server))) => Resolved::Server(server.clone()),
            Some((_, Definition::Role(binding))) => {
                let named = (binding.scope, name.to_owned());
                if !self.named_roles.contains(&named) {
                    self.named_roles.push(named);
                }
                match &binding.role {
                    // A binding to an unknown name is reported where it is written.
                    Role::Name(other) => {
                        let caller = at.with(|at| at.names = binding.caller.names.clone());
                        self.lookup(other, &caller).unwrap_or_else(|| Resolved::Agent(Arc::default(), at.clone()))
                    }
                    Role::Flow(_) => Resolved::Flow(binding.clone()),
                }
            }
            None => match self.registry.entries.get(name) {
                Some(Registered::Agent(agent)) => Resolved::Agent(
                    agent.clone(),
                    at.with(|at| at.names = Arc::new(Names { allowed: None, ..at.names.layer() })),
                ),
                Some(Registered::Function(callee)) => Resolved::Function(callee.clone()),
                Some(Registered::Custom(body)) => Resolved::Custom(body.clone()),
                None => {
                    let (server, tool) = name.split_once('.')?;
                    let Resolved::Server(server) = self.defined(server, at)? else { return None };
                    Resolved::Function(Callee::mcp_tool(&server, tool).into())
                }
            },
        })
    }

    /// Makes a built-in callable, with the file and network access that is allowed at `at`.
    pub(super) fn builtin(&self, name: &str, builtin: &'static Builtin, at: &At) -> Callee {
        let working_folder = self.registry.working_folder();
        // A built-in pattern or a flow built in Rust has no folder, so its paths are relative to the working folder.
        let folder = at
            .origin
            .source()
            .map(|source| source.folder().to_owned())
            .filter(|folder| !self.is_untrusted && folder.is_dir())
            .unwrap_or(working_folder.clone());
        let mut access = (*at.names.access).clone();
        access.read.extend([folder.clone(), working_folder].into_iter().filter(|_| !self.is_untrusted));
        BuiltinUse { builtin, folder, access: access.into(), secret_headers: Vec::new() }
            .callee(name, self.registry.allows_host_code)
    }

    /// In a flow that a model wrote, whether `name` is among those that it may call.
    pub(super) fn is_allowed(&mut self, name: &str, at: &At, field: &str) -> bool {
        let Some(allowed) = at.names.allowed.as_ref().filter(|allowed| !allowed.iter().any(|each| each == name)) else {
            return true;
        };
        let help = format!("use only {}", crate::data::text::list(allowed));
        self.error(at, field, format!("`{name}` is not allowed here")).help(help);
        false
    }

    pub(super) fn unknown(&mut self, what: &str, name: &str, at: &At, field: &str) {
        let defined = at.names.layers().flat_map(|layer| layer.definitions.keys()).chain(self.registry.entries.keys());
        let defined: Vec<_> = defined.map(String::as_str).collect();
        let kinds = Kind::all_spellings().filter(|_| field == "agent");
        let near = nearest(name, defined.iter().copied().chain(kinds).chain(Builtin::names()));
        let near = near.map(|near| format!("did you mean `{near}`?"));
        let name = crate::data::text::excerpt(name, 80);
        match at.names.used_at.as_deref().filter(|_| near.is_none()) {
            Some((caller, file)) => {
                let help = format!("bind it here, as in \"agents\": {{\"{name}\": \"llm\"}}");
                self.error(caller, "flow", format!("the role `{name}` of {file} is not bound")).help(help);
            }
            None => {
                let help = near.unwrap_or_else(|| match &defined[..] {
                    [] => "define it under `agents` or `functions`, or pass a file that does with --agents".into(),
                    names => format!("the defined names are {}", crate::data::text::list(names)),
                });
                self.error(at, field, format!("unknown {what} `{name}`")).word(&name).help(help);
            }
        }
    }
}
