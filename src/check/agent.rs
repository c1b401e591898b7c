//! Checks model agents. A node's settings override its agent's, and each error points to where it was written.

use std::sync::Arc;

use serde_json::json;

use super::names::Resolved;
use super::tree::{Agent, Function, Node, Tool, Tools};
use super::{At, Checker};
use crate::data::text::suggest;
use crate::expression::JsonTemplate;
use crate::flow::{self, Call, Input};
use crate::model::{Request, ToolSpec};
use crate::registry::Body;
use crate::registry::builtin::ATTACH;

/// The usual values of `effort`. Any other is only a warning, because a provider may have its own.
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

impl Checker<'_> {
    pub(super) fn agent_node(&mut self, call: &Call, base: &flow::Agent, defined_at: &At, at: &At) -> Node {
        self.no_other_fields(call, serde_aux::serde_introspection::serde_introspect::<flow::Agent>(), at);
        if call.with.is_some() {
            self.error(at, "with", format!("`{}` is a model agent, and `with` is for functions", call.agent))
                .word("with")
                .help("put values in `input`, by `{{ }}`".to_owned());
        }
        let model = match (&call.settings.model, &base.model) {
            (None, Some(_)) => self.model(base.model.as_ref(), defined_at),
            (own, _) => self.model(own.as_ref(), at),
        };
        let mut agent = self.agent(&call.settings, base, at, defined_at, model);
        match &call.input {
            Some(Input::Text(text)) if !text.trim().is_empty() => {
                agent.instruction = Some(self.template(text, at, "input"))
            }
            _ if call.agent == "llm" && agent.system.is_none() && call.fields.is_empty() && call.input.is_none() => {
                self.report_missing(at, "`llm` needs an instruction as its `input`")
            }
            Some(Input::Text(_)) if call.agent == "llm" && agent.system.is_none() => {
                _ = self.error(at, "input", "this instruction is empty")
            }
            _ => {}
        }
        Node::Agent(agent.into())
    }

    pub(super) fn agent(
        &mut self,
        own: &flow::Agent,
        base: &flow::Agent,
        at: &At,
        defined_at: &At,
        model: String,
    ) -> Agent {
        let settings = own.or(base);
        let place = |is_own: bool| if is_own { at } else { defined_at };
        for (key, is_given) in [("extra", own.extra.is_some()), ("attach", own.attach.is_some())] {
            if is_given && at.names.allowed.is_some() {
                self.error(at, key, format!("a written flow may not have `{key}`"));
            }
        }
        let mut request = Request::default();
        request.apply(&self.registry.settings);
        request.apply(&settings);
        request.model = model;
        self.at_least(settings.temperature, 0.0, place(own.temperature.is_some()), "temperature");
        for key in
            ["model", "messages", "input", "stream", "n"].into_iter().filter(|key| request.extra.contains_key(*key))
        {
            self.error(place(own.extra.is_some()), &format!("extra/{key}"), format!("`extra` cannot set `{key}`"))
                .word(key);
        }
        if let Some(effort) = settings.effort.as_deref().filter(|effort| !EFFORTS.contains(effort)) {
            let help = suggest(effort, "usual values", EFFORTS);
            self.warning(place(own.effort.is_some()), "effort", format!("`{effort}` is not a usual `effort`"))
                .help(help);
        }
        if settings.top_p.is_some_and(|top_p| !(0.0..=1.0).contains(&top_p)) {
            self.error(place(own.top_p.is_some()), "top_p", "`top_p` must be from 0 to 1");
        }
        self.at_least(settings.max_tokens.map(|max| max as f64), 1.0, place(own.max_tokens.is_some()), "max_tokens");
        let output = self.schema(settings.output_schema.as_ref(), place(own.output_schema.is_some()), "output_schema");
        let attach_at = place(own.attach.is_some());
        let attachments = settings.attach.iter().flat_map(|paths| paths.iter()).enumerate().map(|(index, path)| {
            let mut callee = self.builtin("attach", &ATTACH, attach_at);
            self.builtin_argument(&mut callee, Some(&path.as_str().into()), attach_at);
            self.need_callee(&callee, attach_at, "attach");
            let argument: JsonTemplate = self.json(&path.as_str().into(), attach_at, &format!("attach/{index}"));
            Function { callee: callee.into(), argument: Some(argument.into()) }
        });
        Agent {
            attachments: attachments.collect(),
            request,
            system: settings.system.map(|text| self.template(&text, place(own.system.is_some()), "system")),
            instruction: None,
            tools: self.tools(&settings.tools.unwrap_or_default(), place(own.tools.is_some())),
            max_tool_rounds: settings.max_tool_iterations.unwrap_or(10) as usize,
            output,
            allows_truncated: settings.allow_truncated == Some(true),
        }
    }

    fn tools(&mut self, names: &[String], at: &At) -> Vec<Tools> {
        let tools = names.iter().enumerate().filter_map(|(index, name)| {
            let field = format!("tools/{index}");
            if names[..index].iter().any(|earlier| Tool::wire_name(earlier) == Tool::wire_name(name)) {
                self.error(at, &field, format!("the tool `{name}` is listed twice"));
            }
            if !self.is_allowed(name, at, &field) {
                return None;
            }
            match self.lookup(name, at) {
                Some(Resolved::Function(callee)) => return Some(self.tool(name, callee, at, &field)),
                Some(Resolved::Server(server)) => {
                    self.need_server(&server, None, at);
                    return Some(Tools::Mcp(server, None));
                }
                Some(_) => _ = self.error(at, &field, format!("`{name}` is not a function, so it cannot be a tool")),
                None => self.unknown("function", name, at, &field),
            }
            None
        });
        tools.collect()
    }

    fn tool(&mut self, name: &str, mut callee: Arc<crate::registry::Callee>, at: &At, field: &str) -> Tools {
        if matches!(callee.body, Body::Builtin(_)) {
            self.builtin_argument(Arc::make_mut(&mut callee), None, at);
        }
        self.uses(&callee, at, field);
        if let (Body::McpTool(server, _), None) = (&callee.body, &callee.parameters) {
            return Tools::Mcp(server.clone(), Some(callee));
        }
        let schema = callee.parameters.clone().unwrap_or_else(|| json!({ "type": "object", "properties": {} }).into());
        if schema.get("type").is_some_and(|kind| kind != "object") {
            self.error(at, field, format!("`{name}` cannot be a tool, because its parameters are not an object"));
        }
        let parameters = self.schema(Some(&schema), at, field);
        Tools::One(Tool {
            spec: ToolSpec { name: Tool::wire_name(name), description: callee.description.clone(), parameters: schema },
            parameters,
            callee,
        })
    }
}
