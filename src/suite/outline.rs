//! An index of a flow's steps by path. It gives the names that a test file may use for them, and reports the steps that
//! no case reached.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::check::Checked;
use crate::check::tree::{Node, Site, Step, Tools};
use crate::flow::path_text::{is_counter, segments};
use crate::interpret::{self, Outcome};
use crate::limits::with_stack;
use crate::run::trace_text::label;
use crate::source::Diagnostic;

/// The counters that a path may contain, as in `item 3`.
pub(super) const COUNTERS: [&str; 8] = ["item", "sample", "attempt", "draft", "try", "step", "call", "tool"];
/// The parts of a node that a rule may name. `planned` is any step of a flow that a model wrote.
const PARTS: [&str; 4] = ["judge", "split", "fallback", "planned"];

/// The steps and functions of one flow.
#[derive(Default)]
pub(crate) struct Outline {
    /// The steps, keyed by their paths without counters. Each comes after its parent.
    steps: IndexMap<String, OutlineNode>,
    /// The steps' names and agents.
    pub(super) labels: BTreeSet<String>,
    pub(super) functions: BTreeSet<String>,
}

struct OutlineNode {
    site: Arc<Site>,
    /// The index of the nearest enclosing step that is in the flow's own file, rather than in a used file.
    parent: Option<usize>,
}

/// The names and counters along the path of one request, which a rule's `at` is matched against.
#[derive(Default)]
pub(super) struct RequestLocation<'a> {
    /// The names of the step that makes the request.
    pub own: Vec<&'a str>,
    /// The names of the enclosing steps.
    pub around: Vec<&'a str>,
    pub counters: Vec<&'a str>,
}

impl Outline {
    pub(super) fn of(flow: &Checked) -> Self {
        let mut outline = Self::default();
        outline.step(&flow.root, "/flow".into(), None);
        outline.functions.extend(flow.needs.servers.iter().map(|need| need.server.name.clone()));
        outline
    }

    /// The names that a rule's `at` may contain, apart from counters.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.labels.iter().chain(&self.functions).map(String::as_str).chain(PARTS)
    }

    /// Whether `name` is a function, or may be a tool of an MCP server.
    pub(super) fn has_function(&self, name: &str) -> bool {
        self.functions.contains(name) || name.split_once('.').is_some_and(|(server, _)| self.functions.contains(server))
    }

    pub(super) fn location<'a>(&'a self, path: &'a str) -> RequestLocation<'a> {
        let (mut location, mut place) = (RequestLocation::default(), String::new());
        for segment in segments(path) {
            if is_counter(segment) {
                location.counters.push(segment);
                continue;
            }
            place.extend(["/", segment]);
            let site = self.steps.get(&place).map(|entry| &entry.site);
            let is_planned = site.is_none() && segment == "flow";
            if site.is_some() || is_planned {
                location.around.append(&mut location.own);
            }
            location
                .own
                .extend(site.into_iter().flat_map(|site| site.name.as_deref().into_iter().chain([&*site.agent])));
            location.own.extend(if is_planned {
                Some("planned")
            } else {
                PARTS.into_iter().find(|part| *part == segment)
            });
        }
        location
    }

    fn step(&mut self, step: &Step, path: String, parent: Option<usize>) {
        let site = &step.site;
        self.labels.extend(site.name.iter().cloned().chain([site.agent.to_string()]));
        let (index, _) = self.steps.insert_full(path.clone(), OutlineNode { site: site.clone(), parent });
        with_stack(|| self.node(&step.body, &path, if site.is_used { parent } else { Some(index) }));
    }

    fn node(&mut self, node: &Node, path: &str, parent: Option<usize>) {
        match node {
            Node::Agent(agent) => {
                let callees = agent.tools.iter().filter_map(|tools| match tools {
                    Tools::One(tool) => Some(&tool.callee),
                    Tools::Mcp(_, only) => only.as_ref(),
                });
                self.functions.extend(callees.map(|callee| callee.name.clone()));
            }
            Node::Function(function) => self.functions.extend([function.callee.name.clone()]),
            Node::Plan(plan) => self.functions.extend(plan.planner.allowed().iter().cloned()),
            Node::Wrapped(inner) => self.node(inner, &format!("{path}/input"), parent),
            other => other.inner().into_iter().for_each(|inner| self.node(inner, path, parent)),
        }
        node.parts().into_iter().for_each(|(segment, step)| self.step(step, format!("{path}{segment}"), parent));
    }
}

/// Identifies a node in the source, however often it is used: its file, offset and agent. The agent is needed because a
/// postprocessor has the same position as its node.
type SourceNodeId = (PathBuf, usize, Arc<str>);

fn written(site: &Site) -> Option<SourceNodeId> {
    site.origin.0.as_ref().map(|(source, offset)| (source.path.clone(), *offset, site.agent.clone()))
}

/// The nodes that have run, in any case of any file.
#[derive(Default)]
pub(crate) struct Coverage {
    outlines: Vec<Arc<Outline>>,
    reached: HashSet<SourceNodeId>,
}

impl Coverage {
    pub fn expect(&mut self, outline: &Arc<Outline>) {
        self.outlines.push(outline.clone());
    }

    pub fn add(&mut self, steps: &[interpret::Step]) {
        let ran = steps.iter().filter(|step| step.outcome != Outcome::Skipped);
        self.reached.extend(ran.filter_map(|step| written(&step.id.site)));
    }

    /// A warning for each outermost node of the flows' own files that never ran.
    pub fn unreached(&self) -> Vec<Diagnostic> {
        let is_reached = |site: &Site| written(site).is_none_or(|node| self.reached.contains(&node));
        let entries = self.outlines.iter().flat_map(|outline| {
            let is_outermost =
                |entry: &&OutlineNode| entry.parent.is_none_or(|parent| is_reached(&outline.steps[parent].site));
            outline.steps.values().filter(is_outermost)
        });
        let mut seen = HashSet::new();
        let missed = entries.map(|entry| &entry.site).filter(|site| !site.is_used && !is_reached(site));
        let warn = |site: &Arc<Site>| Diagnostic {
            severity: crate::source::Severity::Warning,
            ..super::error(
                &site.origin,
                "",
                format!("no case reaches {}", label("", site.name.as_deref(), &site.agent)),
            )
        };
        missed.filter(|site| seen.insert(written(site))).map(warn).collect()
    }
}
