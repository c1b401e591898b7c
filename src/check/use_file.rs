//! Checks `use` nodes: loads the other file's flow, and binds its roles to the caller's agents or flows.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::names::{Binding, Definition, Names, Resolved};
use super::templates::has_template;
use super::tree::{self, Node};
use super::{At, Checker, Has};
use crate::data::text::suggest;
use crate::data::{Data, Schema};
use crate::flow::{Call, Flow, Role, Use};
use crate::load::{Loaded, PATTERNS, as_in_format_1, load, pattern};
use crate::source::{Source, read_text};

impl Checker<'_> {
    pub(super) fn use_file(&mut self, used: &Use, at: &At) -> Node {
        let with = used.with.as_ref().map(|with| self.json(with, at, "with"));
        let scope = self.steps.fresh_id();
        let mut names = Names {
            scope,
            uses: at.names.uses + 1,
            root_depth: at.depth + 1,
            input_schema: None,
            used_at: Some((at.clone(), used.flow.clone()).into()),
            ..at.names.layer()
        };
        for (name, role) in &used.agents {
            if let Role::Name(other) = role
                && self.lookup(other, at).is_none()
            {
                self.unknown("agent", other, at, &format!("agents/{name}"));
            }
            names.definitions.insert(
                name.clone(),
                Definition::Role(Binding { role: role.clone(), caller: at.clone(), scope }.into()),
            );
        }
        let Some(loaded) = self.used_file(used, at) else { return Node::default() };
        let file = loaded.source.path.canonicalize().unwrap_or(loaded.source.path.clone());
        if let Some(first) = names.files.iter().position(|other| *other == file) {
            let cycle: Vec<_> = names.files[first..]
                .iter()
                .chain([&file])
                .map(|path| path.file_name().unwrap_or_default().to_string_lossy())
                .collect();
            self.error(at, "flow", format!("a cycle of `use`: {}", cycle.join(" → ")));
            return Node::default();
        }
        names.files.push(file);

        let inside = At { names: names.into(), has: Has::default(), ..at.clone() };
        let body = self.hidden(|checker| checker.step(&loaded.flow, &inside, at.path.field("flow")));
        if let Node::Input(_, schema) = &body.body {
            self.arguments(used, schema, at);
        }
        for name in used.agents.keys() {
            if !self.named_roles.contains(&(scope, name.clone())) {
                let roles = if let Flow::Document(_, document) = &loaded.flow {
                    document.agents.keys().collect()
                } else {
                    Vec::new()
                };
                let help = suggest(name, "roles", roles.into_iter().map(String::as_str));
                self.error(at, &format!("agents/{name}"), format!("{} has no role `{name}`", used.flow))
                    .word(name)
                    .help(help);
            }
        }
        self.named_roles.retain(|(other, _)| *other != scope);
        Node::Use(tree::Use { file: used.flow.clone(), with, body }.into())
    }

    /// Checks a call of a role that is bound to a flow. That flow's names resolve in the file where it was written.
    pub(super) fn role(&mut self, call: &Call, binding: &Binding, at: &At) -> Node {
        let Role::Flow(flow) = &binding.role else { unreachable!("a name is followed by the lookup") };
        self.no_other_fields(call, &["with"], at);
        let (outer, inner) = (binding.caller.has, at.has);
        let is_state_hidden = outer.state && at.states > binding.caller.states;
        let has = Has {
            copied_state: outer.copied_state || is_state_hidden,
            item: outer.item || inner.item,
            attempt: outer.attempt || inner.attempt,
            state: outer.state || inner.state,
            ..outer
        };
        let as_written = At { names: binding.caller.names.clone(), has, ..at.clone() };
        let role = tree::Role {
            argument: self.argument(call, at),
            output: self.schema(call.settings.output_schema.as_ref(), at, "output_schema"),
            is_state_hidden,
            use_levels_up: at.names.uses - binding.caller.names.uses,
            body: self.hidden(|checker| checker.step(flow, &as_written, at.path.field("flow"))),
        };
        Node::Role(role.into())
    }

    /// If `name` is a role that is bound to a flow, returns that flow and a location with its own file's names.
    pub(super) fn bound(&mut self, name: &str, at: &At) -> Option<(Flow, At)> {
        let Resolved::Flow(binding) = self.defined(name, at)? else { return None };
        let Role::Flow(flow) = &binding.role else { return None };
        Some((Flow::clone(flow), at.with(|at| at.names = binding.caller.names.clone())))
    }

    fn used_file(&mut self, used: &Use, at: &At) -> Option<Arc<Loaded>> {
        if at.names.allowed.is_some() {
            self.error(at, "agent", "a written flow may not `use` a file");
            return None;
        }
        if used.flow.is_empty() {
            self.report_missing(at, "this node needs `flow`: a file, or `patterns/NAME`");
            return None;
        }
        let built_in =
            pattern(&used.flow).map(|source| if self.registry.is_format_1 { as_in_format_1(source) } else { source });
        let path = if built_in.is_some() { used.flow.clone().into() } else { at.origin.folder().join(&used.flow) };
        if !self.files.contains_key(&path) {
            let shown = Path::new(at.origin.source().map_or("", |source| &source.name)).with_file_name(&used.flow);
            let stored = self.registry.files.iter().find(|source| source.path == path).cloned();
            let built_in = built_in.map(|source| Source::at(path.clone(), source.name.clone(), source.text.clone()));
            if self.is_untrusted && stored.is_none() && built_in.is_none() {
                self.error(at, "flow", format!("{} was not submitted with this flow", shown.display()));
                return None;
            }
            let source = stored.or(built_in).map_or_else(
                || read_text(&path).map(|text| Source::at(path.clone(), shown.display().to_string(), text)),
                Ok,
            );
            let source = source.map_err(|cause| {
                let help = suggest(&used.flow, "patterns", PATTERNS.iter().map(|(name, _)| *name))
                    .filter(|_| used.flow.starts_with("patterns/"));
                self.error(at, "flow", cause.replace(&*path.to_string_lossy(), &shown.to_string_lossy())).help(help);
            });
            let loaded = load(&source.ok()?).map_err(|problem| self.problems.push(problem)).ok()?;
            self.add_load_errors(&loaded);
            self.files.insert(path.clone(), loaded.into());
        }
        self.files.get(&path).cloned()
    }

    /// Checks `with` against the used flow's `input_schema`, as far as it is known before the run.
    fn arguments(&mut self, used: &Use, schema: &Schema, at: &At) {
        let with = used.with.clone().unwrap_or_default();
        let known = schema.json["properties"].as_object();
        let unknown = |key: &&String| {
            schema.json["additionalProperties"] == false && !known.is_some_and(|known| known.contains_key(*key))
        };
        let problems = self.problems.len();
        for key in with.as_object().into_iter().flat_map(|given| given.keys()).filter(unknown) {
            let help = suggest(key, "arguments", known.into_iter().flat_map(|known| known.keys()).map(String::as_str));
            self.error(at, &format!("with/{key}"), format!("{} takes no `{key}`", used.flow)).word(key).help(help);
        }
        if self.problems.len() > problems {
            return;
        }
        if !has_template(&with) {
            if let Err(cause) = schema.complete(&Data::from(with)) {
                self.error(at, "with", format!("this is not what {} takes: {cause}", used.flow));
            }
        } else if let Value::Object(given) = &with {
            let required = schema.json["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for key in required
                .filter(|key| !given.contains_key(*key) && schema.json["properties"][key].get("default").is_none())
            {
                self.error(at, "with", format!("{} needs `{key}`", used.flow));
            }
        }
    }
}
