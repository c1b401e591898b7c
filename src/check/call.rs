//! Checks nodes whose `agent` names a model agent, a function, a custom agent or a role, and checks postprocessors.

use std::sync::Arc;

use serde_json::Value;

use super::names::Resolved;
use super::templates::has_template;
use super::tree::{Custom, Function, Guarded, Node, Site, Step};
use super::{At, Checker};
use crate::data::text::{nearest, suggest};
use crate::expression::JsonTemplate;
use crate::flow::{self, Call, Input, Wrappers};
use crate::model::secrets_in;
use crate::registry::builtin::{Builtin, SecretHeader};
use crate::registry::{Body, Callee, CustomAgent, Launch};

pub(crate) const EMBEDDING_MODEL: &str = "openai/text-embedding-3-small";

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &Call, at: &At) -> Node {
        if !self.is_allowed(&call.agent, at, "agent") {
            return Node::default();
        }
        match self.lookup(&call.agent, at) {
            Some(Resolved::Agent(agent, defined_at)) => self.agent_node(call, &agent, &defined_at, at),
            Some(Resolved::Function(callee)) => self.function_node(call, callee, at).into(),
            Some(Resolved::Custom(body)) => self.custom(call, body, at),
            Some(Resolved::Flow(binding)) => self.role(call, &binding, at),
            Some(Resolved::Server(server)) => {
                let help = format!("name one of its tools, as in `{}.TOOL`", server.name);
                self.error(at, "agent", format!("`{}` is an MCP server", call.agent)).help(help);
                Node::default()
            }
            None => {
                self.unknown("agent", &call.agent, at, "agent");
                // Check the children too. The variables in scope there are unknown, so assume that these exist.
                let anywhere = at.with(|at| at.has = super::Has { item: true, attempt: true, state: true, ..at.has });
                self.nested(call, &anywhere);
                self.argument(call, at);
                Node::default()
            }
        }
    }

    /// Compiles a call's argument: its `with`, or else its `input` text.
    pub(super) fn argument(&mut self, call: &Call, at: &At) -> Option<JsonTemplate> {
        match (&call.with, &call.input) {
            (Some(with), _) => Some(self.json(with, at, "with")),
            (None, Some(Input::Text(text))) => Some(JsonTemplate::Text(self.template(text, at, "input"))),
            _ => None,
        }
    }

    /// Reports the keys that only a custom agent takes. `own` are the keys that this kind has.
    pub(super) fn no_other_fields(&mut self, call: &Call, own: &[&str], at: &At) {
        for key in call.fields.keys() {
            let known = ["input", "name", "description"].iter().chain(own).chain(&Wrappers::KEYS).copied();
            let help = suggest(key, "keys", known);
            self.error(at, key, format!("unknown key `{}`", crate::data::text::excerpt(key, 80))).word(key).help(help);
        }
        if matches!(call.input, Some(Input::Flows(_))) {
            self.error(at, "input", format!("the `input` of `{}` must be text", call.agent));
        }
    }

    fn function_node(&mut self, call: &Call, mut callee: Arc<Callee>, at: &At) -> Function {
        self.no_other_fields(call, &["with"], at);
        if call.settings != flow::Agent::default() {
            let others = flow::Agent { output_schema: None, ..call.settings.clone() };
            // A pattern may give settings for a role that turns out to be a function.
            for key in serde_json::json!(others)
                .as_object()
                .into_iter()
                .flat_map(|settings| settings.keys())
                .filter(|_| callee.name == call.agent)
            {
                self.error(
                    at,
                    key,
                    format!("`{}` is a function, and `{key}` is a setting of model agents", call.agent),
                )
                .word(key);
            }
            if let Some(schema) = self.schema(call.settings.output_schema.as_ref(), at, "output_schema") {
                Arc::make_mut(&mut callee).output = Some(schema);
            }
        }
        if callee.is_on_state && (!at.has.state || at.has.copied_state) {
            self.error(at, "agent", format!("`{}` takes the state, and there is none here", call.agent));
        }
        if matches!(callee.body, Body::Builtin(_)) {
            let text = if let Some(Input::Text(text)) = &call.input { Some(Value::from(&**text)) } else { None };
            self.builtin_argument(Arc::make_mut(&mut callee), call.with.as_ref().or(text.as_ref()), at);
        }
        self.uses(&callee, at, "agent");
        Function { argument: self.argument(call, at).map(Arc::new), callee }
    }

    /// Records `callee` as needed, and warns if it is not idempotent and could run twice here.
    pub(super) fn uses(&mut self, callee: &Callee, at: &At, field: &str) {
        self.need_callee(callee, at, field);
        if let Some(cause) = at.rerun_by.filter(|_| !callee.is_idempotent) {
            let help = "if that is safe, define it with \"idempotent\": true; if not, move it outside".to_owned();
            self.warning(at, field, format!("{cause} could run `{}` again, and it is not idempotent", callee.name))
                .help(help);
        }
    }

    /// Checks the keys of a built-in's argument, and grants access to the paths and hosts that are literals in it.
    pub(super) fn builtin_argument(&mut self, callee: &mut Callee, argument: Option<&Value>, at: &At) {
        let Body::Builtin(used) = &mut callee.body else { return };
        let (builtin, argument) = (used.builtin, argument.unwrap_or(&Value::Null));
        if let (Value::Object(given), Some(schema)) = (argument, &callee.parameters) {
            let public =
                schema["properties"].as_object().into_iter().flat_map(|known| known.keys()).map(String::as_str);
            let known: Vec<_> =
                public.chain(builtin.private_fields.iter().copied().filter(|_| at.names.allowed.is_none())).collect();
            for key in given.keys().filter(|key| !known.contains(&&***key)) {
                self.error(at, &format!("with/{key}"), format!("`{}` takes no `{key}`", callee.name))
                    .word(key)
                    .help(suggest(key, "keys", known.iter().copied()));
            }
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for key in required.filter(|key| nearest(key, given.keys().map(String::as_str)).is_none()) {
                self.error(at, "with", format!("`{}` needs `{key}`", callee.name));
            }
        }
        // A model wrote this flow for a `plan`, so its literals are untrusted and grant no access.
        if at.names.allowed.is_some() {
            return;
        }
        if builtin.has_secret_headers {
            used.secret_headers = self.secret_headers(&argument["headers"], at);
        }
        if builtin.is_embedding() && !has_template(&argument["model"]) {
            self.need_model(argument["model"].as_str().unwrap_or(EMBEDDING_MODEL), at, "");
        }
        if !self.is_untrusted {
            callee.is_idempotent |= used.grant(argument);
        }
    }

    /// Collects the `headers` of an `http` call whose literal text reads environment variables by `${NAME}`.
    fn secret_headers(&mut self, headers: &Value, at: &At) -> Vec<SecretHeader> {
        let written =
            headers.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
        let secret = written.filter_map(|(name, written)| {
            let ((header, templates), field) = (SecretHeader::split(name, written), format!("with/headers/{name}"));
            if secrets_in(templates).next().is_some() {
                self.error(at, &field, "`${NAME}` must stand before the first `{{ }}` of a header, or after the last");
            }
            let texts = [&header.start, &header.end];
            if texts.iter().all(|text| !text.contains("${")) {
                return None;
            }
            if self.is_untrusted {
                self.refuse_untrusted(at, &field, "read a variable by `${NAME}`");
            }
            texts.iter().for_each(|text| self.needs.note_secrets(text));
            self.need_variables(texts, at, &field);
            Some(header)
        });
        secret.collect()
    }

    fn custom(&mut self, call: &Call, body: CustomAgent, at: &At) -> Node {
        // A custom agent may never call the model, so a missing model is not an error at this point.
        let model = self.model_name(call.settings.model.as_ref(), at);
        let agent = self.agent(&call.settings, &flow::Agent::default(), at, at, model);
        let (argument, nested) = (self.argument(call, at), self.nested(call, at));
        Node::Custom(Custom { body, node: call.clone().into(), argument, nested, agent }.into())
    }

    fn nested(&mut self, call: &Call, at: &At) -> Vec<Guarded<Step>> {
        let flows = if let Some(Input::Flows(flows)) = &call.input { &flows[..] } else { &[] };
        self.guarded_children(flows, at)
    }

    /// A postprocessor is looked for among the definitions, then in `func.py`, then among the built-ins.
    pub(super) fn postprocessor(&mut self, name: &str, at: &At) -> Step {
        let site = Site {
            agent: self.intern(name),
            name: None,
            description: None,
            origin: at.origin.clone(),
            is_used: at.names.used_at.is_some(),
        };
        let is_allowed = self.is_allowed(name, at, "postprocess");
        let meaning = self.defined(name, at).or_else(|| self.in_func_py(name, at)).or_else(|| self.lookup(name, at));
        let body = match meaning.filter(|_| is_allowed) {
            Some(Resolved::Function(mut callee)) => {
                if matches!(callee.body, Body::Builtin(_)) {
                    self.builtin_argument(Arc::make_mut(&mut callee), None, at);
                }
                self.uses(&callee, at, "postprocess");
                Function { callee, argument: None }.into()
            }
            Some(Resolved::Flow(binding)) => self.role(&flow::call(name), &binding, at),
            Some(_) => {
                self.error(at, "postprocess", format!("`{name}` is not a function"))
                    .word(name)
                    .help("make it the next step of a `sequence`".to_owned());
                Node::default()
            }
            None if is_allowed => {
                self.unknown_postprocessor(name, at);
                Node::default()
            }
            None => Node::default(),
        };
        Step { site: site.into(), slot: None, inner_slots: 0..0, body }
    }

    fn func_py(&self, at: &At) -> Vec<std::path::PathBuf> {
        let mut files = vec![self.registry.working_folder().join("func.py"), at.origin.folder().join("func.py")];
        files.dedup();
        files.retain(|file| !self.is_untrusted && file.is_file() && at.names.allowed.is_none());
        files
    }

    fn in_func_py(&mut self, name: &str, at: &At) -> Option<Resolved> {
        for file in self.func_py(at) {
            let names = self.python_names(&file).unwrap_or_else(|cause| {
                self.error(at, "postprocess", format!("cannot read func.py: {cause}"));
                [(name.into(), None)].into()
            });
            // The names that `import *` defines are unknown, so a built-in of this name takes precedence.
            if names.contains_key(name) || names.contains_key("*") && Builtin::named(name).is_none() {
                let launch = Launch { folder: self.registry.working_folder(), env: Vec::new() };
                return Some(Resolved::Function(
                    Callee::new(name, Body::Python { file, name: name.into(), launch }).into(),
                ));
            }
        }
        None
    }

    fn unknown_postprocessor(&mut self, name: &str, at: &At) {
        let in_python: Vec<_> =
            self.func_py(at).iter().flat_map(|file| self.python_names(file).unwrap_or_default().into_keys()).collect();
        let is_simpliflow = at.origin.source().is_some_and(|source| source.text.contains("postprocessor_function"));
        let field = if is_simpliflow { "postprocessor_function" } else { "postprocess" };
        self.unknown("function", name, at, field);
        let help = match nearest(name, in_python.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if is_simpliflow => "define it in func.py, in the working folder or beside this file".into(),
            None => return,
        };
        if let Some(diagnostic) = self.problems.last_mut() {
            diagnostic.help(help);
        }
    }
}
