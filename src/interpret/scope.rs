//! Defines `Scope`: the variables, context, budgets and timeouts that apply to a node. Each part is borrowed from the
//! future of the enclosing node, so entering a node copies no values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use futures::channel::mpsc::UnboundedSender;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::effect::{Cap, Host, Observer};
use super::graph::Turn;
use super::state::State;
use super::timers::Activity;
use super::tools::Listing;
use super::{Event, NodeResult, StepId, Stop, ToolUse};
use crate::check::tree::Count;
use crate::data::{Data, Digest};
use crate::expression::{Bound, JsonTemplate, Slot, Template, Variable};
use crate::flow::Path;
use crate::limits::COUNT;
use crate::model::Usage;
use crate::registry::Registry;

/// What all the nodes of a run share.
pub(super) struct RunContext<'a> {
    pub host: &'a dyn Host,
    pub observer: &'a dyn Observer,
    pub registry: &'a Registry,
    /// Each MCP server's tools, as it listed them at the start.
    pub listings: Vec<Listing>,
    /// The values that a person has approved.
    pub approved: Mutex<BTreeSet<Digest>>,
    pub steps_begun: AtomicUsize,
    pub input: (&'a Data, OnceLock<Digest>),
}

impl RunContext<'_> {
    pub fn input_digest(&self) -> Digest {
        *self.input.1.get_or_init(|| Digest::of(self.input.0))
    }
}

/// A list whose tail is borrowed.
pub(super) struct Chain<'a, T> {
    pub head: T,
    pub tail: Option<&'a Chain<'a, T>>,
}

/// Iterates over a chain from the innermost link outwards.
pub(super) fn links<'a, T>(chain: Option<&'a Chain<'a, T>>) -> impl Iterator<Item = &'a T> + Clone {
    std::iter::successors(chain, |link| link.tail).map(|link| &link.head)
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub run: &'a RunContext<'a>,
    /// The innermost step.
    pub step: &'a StepId,
    pub path: &'a Path,
    pub input: &'a Data,
    /// The scope of the `use` that runs this flow.
    pub caller: Option<&'a Scope<'a>>,
    pub previous: &'a Data,
    pub context: Option<&'a Chain<'a, &'a [ContextEntry]>>,
    /// The values of named nodes. Concurrent executions of one node, as in `forEach`, each get their own frame.
    pub frames: &'a Chain<'a, Frame>,
    pub meters: &'a Chain<'a, Meter>,
    pub item: Option<&'a (Data, usize)>,
    pub attempts: Option<&'a Chain<'a, Attempt>>,
    pub output: Option<&'a Data>,
    pub error: Option<&'a Data>,
    pub state: Option<&'a State>,
    pub caps: Option<&'a Chain<'a, Cap>>,
    /// The channels through which the enclosing timeouts are paused.
    pub timers: Option<&'a Chain<'a, UnboundedSender<Activity>>>,
    pub turn: Option<&'a Turn<'a>>,
    /// The argument that a person has approved for the function inside.
    pub confirmed: Option<&'a Data>,
    /// About how many nodes run concurrently, counting this one.
    pub width: usize,
}

/// One value of the context.
#[derive(Clone)]
pub(super) struct ContextEntry {
    pub value: Data,
    pub name: Option<String>,
    /// In a dag, the `previous` object of which this value is one field.
    pub whole: Option<Data>,
}

impl From<Data> for ContextEntry {
    fn from(value: Data) -> Self {
        Self { value, name: None, whole: None }
    }
}

impl ContextEntry {
    pub fn is_part_of(&self, other: &Data) -> bool {
        self.value.is(other) || self.whole.as_ref().is_some_and(|whole| whole.is(other))
    }
}

pub(super) type Frame = Mutex<BTreeMap<Slot, Data>>;
pub(super) type Meter = Mutex<Tally>;

/// The usage, tool calls and answers inside a step so far.
#[derive(Default)]
pub(super) struct Tally {
    pub usage: Usage,
    pub has_cached_reply: bool,
    pub was_answered: bool,
    pub tools: Vec<ToolUse>,
}

/// The last try inside `optimize` or `approve`.
pub(super) struct Attempt {
    /// `{number, value, reason}`; the number is 0 before the first.
    pub record: Data,
    pub was_judged_by_person: bool,
    /// Whether prompts include this attempt as feedback. It is false for a judge's prompt.
    pub is_feedback: bool,
}

impl Attempt {
    pub fn new(number: usize, value: &Value, reason: Option<&str>, was_judged_by_person: bool) -> Self {
        Self {
            record: json!({ "number": number, "value": value, "reason": reason }).into(),
            was_judged_by_person,
            is_feedback: true,
        }
    }
}

impl<'a> Scope<'a> {
    pub fn at(self, path: &'a Path) -> Self {
        Self { path, ..self }
    }

    pub fn lookup(&self, variable: &Variable) -> Data {
        let step = |slot| links(Some(self.frames)).find_map(|frame| frame.lock().get(slot).cloned());
        let found = match variable {
            Variable::Input => Some(self.input.clone()),
            Variable::Previous => Some(self.previous.clone()),
            Variable::Item => self.item.map(|(item, _)| item.clone()),
            Variable::Index => self.item.map(|(_, index)| json!(index).into()),
            Variable::Attempt(_) => {
                // Prefer the innermost loop that has a failed attempt, such as an `approve` around a fresh `optimize`.
                let mut records = links(self.attempts).map(|attempt| &attempt.record);
                records.clone().find(|record| record["number"] != 0).or(records.next()).cloned()
            }
            Variable::Output => self.output.cloned(),
            Variable::State => self.state.map(State::value),
            Variable::Error => self.error.cloned(),
            Variable::Step(slot) => step(slot),
            Variable::Steps(slots) => {
                Some(Value::from_iter(slots.iter().map(|(name, slot)| (name, step(slot).map(Data::into_value)))).into())
            }
        };
        found.unwrap_or_else(Data::null)
    }

    pub fn evaluate(&self, bound: &Bound) -> NodeResult {
        Ok(bound.evaluate(&|variable| self.lookup(variable))?)
    }

    pub fn holds(&self, bound: &Bound) -> Result<bool, Stop> {
        Ok(bound.holds(&|variable| self.lookup(variable))?)
    }

    pub fn render(&self, template: &Template) -> Result<String, Stop> {
        Ok(template.render(&|variable| self.lookup(variable))?)
    }

    pub fn fill(&self, template: &JsonTemplate) -> NodeResult {
        Ok(template.fill(&|variable| self.lookup(variable))?)
    }

    /// A call's `with` or `input`, or else `previous`.
    pub fn argument(&self, template: Option<&JsonTemplate>) -> NodeResult {
        template.map_or_else(|| Ok(self.previous.clone()), |template| self.fill(template))
    }

    pub fn count(&self, count: &Count) -> Result<usize, Stop> {
        match count {
            Count::Fixed(number) => Ok(*number),
            Count::Computed(template, field, least) => {
                let value = self.fill(template)?;
                let number = value
                    .parse::<f64>()
                    .ok()
                    .filter(|number| number.fract() == 0.0 && (*least as f64..=COUNT as f64).contains(number));
                let shown = || crate::data::text::excerpt(&format!("{value:?}"), 60).into_owned();
                Ok(number.ok_or_else(|| {
                    format!("`{field}` must be a whole number from {least} to {COUNT}, not {}", shown())
                })? as usize)
            }
        }
    }

    /// The context, oldest first, with each value once and no nulls.
    pub fn entries(&self) -> Vec<&'a ContextEntry> {
        let mut entries: Vec<&ContextEntry> = Vec::new();
        for part in links(self.context) {
            let newer = entries.len().min(16);
            for entry in part.iter().rev().filter(|entry| !entry.value.is_null()) {
                if !entries[..newer].iter().any(|kept| kept.value.is(&entry.value)) {
                    entries.push(entry);
                }
            }
        }
        entries.reverse();
        entries
    }

    /// Applies `change` to the tally of this step and of every enclosing step.
    pub fn tally(&self, change: impl Fn(&mut Tally)) {
        links(Some(self.meters)).for_each(|meter| change(&mut meter.lock()));
    }

    pub fn emit(&self, event: impl FnOnce() -> Event) {
        if self.run.observer.is_watched() {
            self.run.observer.observe(event());
        }
    }
}
