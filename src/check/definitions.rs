//! Checks the agents, functions, MCP servers, providers and prices that documents and the registry define.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::names::{Defined, Definition, Names, Resolved};
use super::{At, Checker};
use crate::data::text::suggest;
use crate::flow::{Budget, Document, FunctionSpec, Kind, McpServer, Price, ProviderSpec};
use crate::registry::builtin::Builtin;
use crate::registry::{Body, Callee, Command, Launch, Server, python};

impl Checker<'_> {
    /// Checks a document's definitions, and returns the location inside it, where those names are in scope.
    pub(super) fn document(&mut self, document: &Document, outer: &At) -> At {
        let mut here = outer.with(|at| at.origin = document.origin.clone());
        if here.names.allowed.is_some()
            && *document != (Document { description: document.description.clone(), ..Document::default() })
        {
            self.error(&here, "", "a written flow is one node, and defines nothing");
            return outer.clone();
        }
        self.untrusted_document(document, &here);
        let folder = document.origin.folder();
        let mut names = outer.names.layer();
        let is_replaced = outer.depth <= names.root_depth || self.registry.is_format_1;
        let replacement = self.model_choice.model.as_ref().filter(|_| is_replaced);
        names.model = document.model.as_ref().map(|own| replacement.unwrap_or(own).clone()).or(names.model);
        let functions = document.functions.values().map(|function| &function.env);
        let environments = functions.chain(document.mcp.values().map(|server| &server.env));
        environments.flat_map(IndexMap::values).for_each(|value| self.needs.note_secrets(value));
        names.input_schema = self.schema(document.input_schema.as_ref(), &here, "input_schema").or(names.input_schema);
        if let Some(allow) = &document.allow {
            let access = Arc::make_mut(&mut names.access);
            access.read.extend(allow.read.iter().map(|path| folder.join(path)));
            access.write.extend(allow.write.iter().map(|path| folder.join(path)));
            access.hosts.extend(allow.hosts.iter().cloned());
        }
        for (name, spec) in &document.mcp {
            self.server(spec, &within(&here, "mcp", name));
            let server = Server { name: name.clone(), spec: spec.clone(), folder: folder.clone() };
            self.define(&mut names, &here, "mcp", name, Definition::Server(server.into()));
        }
        // The functions below may refer to these servers' tools, and built-ins among them need the `allow` rules.
        here.names = names.clone().into();
        for (name, spec) in &document.functions {
            let callee = self.function(name, spec, &folder, &within(&here, "functions", name));
            self.define(&mut names, &here, "functions", name, Definition::Function(callee.into()));
        }
        for (name, agent) in &document.agents {
            let defined = Defined { origin: document.origin.clone(), within: format!("agents/{name}").into() };
            self.define(
                &mut names,
                &here,
                "agents",
                name,
                Definition::Agent(agent.clone().into(), Some(defined.into())),
            );
        }
        for (name, trigger) in &document.triggers {
            self.trigger(name, trigger, names.input_schema.as_ref(), &within(&here, "triggers", name));
        }
        // The roles that the caller of `use` bound override the used flow's own definitions.
        let roles = outer.names.definitions.iter().filter(|(_, definition)| matches!(definition, Definition::Role(_)));
        names.definitions.extend(roles.map(|(name, binding)| (name.clone(), binding.clone())));
        self.models(document.providers.iter(), document.prices.iter(), &here);
        let is_priced = document.budget.is_some_and(|budget| self.budget(&budget, &here));
        outer.with(|at| {
            at.names = names.into();
            at.is_priced |= is_priced;
        })
    }

    pub(super) fn registered(&mut self, at: &At) {
        let at = at.with(|at| at.origin = Default::default());
        for name in self.registry.entries.keys().filter(|name| Kind::named(name).is_some()) {
            self.error(&at, "", format!("the registry defines `{name}`, which is a built-in kind of node"));
        }
        self.models(self.registry.providers.iter(), self.registry.prices.iter(), &at);
    }

    /// Checks a budget, and returns whether it has a limit in dollars.
    pub(super) fn budget(&mut self, budget: &Budget, at: &At) -> bool {
        self.at_least(budget.usd, 0.0, at, "budget/usd");
        if *budget == Budget::default() {
            self.report_missing(at, "a `budget` needs `usd`, `tokens` or `calls`");
        }
        budget.usd.is_some()
    }

    fn define(&mut self, names: &mut Names, at: &At, table: &str, name: &str, definition: Definition) {
        let field = format!("{table}/{name}");
        if Kind::named(name).is_some() {
            self.error(at, &field, format!("`{name}` is a built-in kind of node"))
                .help("choose another name".to_owned());
        } else if names.definitions.insert(name.into(), definition).is_some() {
            self.error(at, &field, format!("`{name}` is defined twice"))
                .help("agents, functions and MCP servers share their names".to_owned());
        }
    }

    fn models<'a>(
        &mut self,
        providers: impl Iterator<Item = (&'a String, &'a ProviderSpec)>,
        prices: impl Iterator<Item = (&'a String, &'a Price)>,
        at: &At,
    ) {
        // A file loaded by `use` may add providers and prices, but may not override those of its caller.
        let overrides = at.names.used_at.is_none();
        for (prefix, spec) in providers {
            let at = within(at, "providers", prefix);
            self.at_least(spec.requests_per_minute, 0.01, &at, "requests_per_minute");
            self.at_least(spec.tokens_per_minute, 1.0, &at, "tokens_per_minute");
            self.at_least(spec.concurrency.map(|max| max as f64), 1.0, &at, "concurrency");
            self.at_least(spec.timeout, 0.001, &at, "timeout");
            for (name, value) in &spec.headers {
                self.needs.note_secrets(value);
                if http::HeaderName::try_from(name).is_err() {
                    self.error(&at, "headers", format!("`{name}` is not the name of a header")).word(name);
                }
            }
            if overrides || !self.providers.contains_key(prefix) {
                self.providers.insert(prefix.clone(), spec.clone());
            }
        }
        for (model, price) in prices {
            if price.input.is_none() || price.output.is_none() {
                self.error(
                    at,
                    "prices",
                    format!("the price of `{model}` needs `input` and `output`, in US dollars per million tokens"),
                )
                .word(model);
            }
            for rate in [price.input, price.output, price.cached_input, price.cache_write] {
                self.at_least(rate, 0.0, at, "prices");
            }
            if overrides || !self.prices.contains_key(model) {
                self.prices.insert(model.clone(), price.clone());
            }
        }
    }

    fn server(&mut self, spec: &McpServer, at: &At) {
        if spec.command.as_ref().is_some_and(|words| !words.is_empty()) == spec.url.is_some() {
            self.error(at, "", "an MCP server needs either a `command` or a `url`");
        }
    }

    fn function(&mut self, name: &str, spec: &FunctionSpec, folder: &Path, at: &At) -> Callee {
        let launch = Launch {
            folder: folder.join(spec.cwd.as_deref().unwrap_or("")),
            env: spec.env.clone().into_iter().collect(),
        };
        let callee = match (&spec.command, &spec.python, &spec.mcp, &spec.builtin) {
            (Some(_), ..) | (_, Some(_), ..) if self.is_untrusted => {
                self.refuse_untrusted(at, "", "define a command or a Python function");
                None
            }
            (Some(words), None, None, None) => {
                self.command(words, launch, folder, at).map(|body| Callee::new(name, body))
            }
            (None, Some(target), None, None) => self.python(target, launch, folder, at),
            (None, None, Some(tool), None) => match self.defined(tool, at) {
                Some(Resolved::Function(callee)) if matches!(callee.body, Body::McpTool(..)) => {
                    Some(Arc::unwrap_or_clone(callee))
                }
                _ => self.refuse(at, "mcp", format!("`{tool}` is not SERVER.TOOL for a server under `mcp`"), None),
            },
            (None, None, None, Some(builtin)) => match Builtin::named(builtin) {
                Some(known) => Some(self.builtin(name, known, at)),
                None => self.refuse(
                    at,
                    "builtin",
                    format!("unknown built-in `{builtin}`"),
                    suggest(builtin, "built-ins", Builtin::names()),
                ),
            },
            _ => self.refuse(
                at,
                "",
                "a function needs exactly one of `command`, `python`, `mcp` and `builtin`".into(),
                None,
            ),
        };
        // An invalid function is defined as a placeholder, so that its calls are not also reported as unknown.
        let base = callee.unwrap_or_else(|| {
            Callee::new(
                name,
                Body::Python {
                    file: folder.into(),
                    name: name.into(),
                    launch: Launch { folder: folder.into(), env: Vec::new() },
                },
            )
        });
        Callee {
            name: name.into(),
            description: spec.description.clone().unwrap_or(base.description),
            parameters: self
                .schema(spec.parameters.as_ref(), at, "parameters")
                .map(|schema| schema.json)
                .or(base.parameters),
            output: self.schema(spec.output_schema.as_ref(), at, "output_schema"),
            is_idempotent: spec.idempotent || base.is_idempotent,
            needs_approval: spec.approve || base.needs_approval,
            ..base
        }
    }

    fn command(&mut self, words: &[String], launch: Launch, folder: &Path, at: &At) -> Option<Body> {
        let Some((program, words)) = words.split_first().filter(|(program, _)| !program.is_empty()) else {
            return self.refuse(at, "command", "this command has no program".into(), None);
        };
        if program.contains("{{") {
            return self.refuse(
                at,
                "command/0",
                "the program cannot be a template".into(),
                Some("data may fill only the words after it".into()),
            );
        }
        let words = words
            .iter()
            .enumerate()
            .map(|(index, word)| self.word(word, at, &format!("command/{}", index + 1)))
            .collect();
        // With a `cwd`, a relative program is looked for there too, as a shell would.
        let program = [folder, &launch.folder].map(|folder| Command::locate(program, folder));
        let program = program.iter().find(|path| path.exists()).unwrap_or(&program[0]).clone();
        Some(Body::Command(Command { program, words, launch }.into()))
    }

    fn python(&mut self, target: &str, launch: Launch, folder: &Path, at: &At) -> Option<Callee> {
        let Some((file, name)) = target.rsplit_once(':') else {
            return self.refuse(at, "python", "expected `file.py:name`".into(), None);
        };
        let path = folder.join(file);
        match self.python_names(&path) {
            Ok(names) if names.contains_key(name) || names.contains_key("*") => {
                let (description, parameters) = names.get(name).cloned().flatten().unzip();
                let callee = Callee::new(name, Body::Python { file: path, name: name.into(), launch });
                Some(Callee { description: description.unwrap_or_default(), parameters, ..callee })
            }
            Ok(names) => self.refuse(
                at,
                "python",
                format!("{file} does not define `{name}`"),
                suggest(name, "names", names.keys().map(String::as_str)),
            ),
            Err(cause) => self.refuse(at, "python", format!("cannot read {file}: {cause}"), None),
        }
    }

    pub(super) fn python_names(&mut self, file: &Path) -> Result<python::Names, String> {
        let read = || file.metadata().map_err(|error| error.to_string()).and_then(|_| python::names(file));
        self.python_names.entry(file.into()).or_insert_with(read).clone()
    }

    fn refuse<T>(&mut self, at: &At, field: &str, message: String, help: Option<String>) -> Option<T> {
        self.error(at, field, message).help(help);
        None
    }
}

fn within(at: &At, table: &str, name: &str) -> At {
    at.with(|at| at.within = Some(format!("{table}/{name}").into()))
}
