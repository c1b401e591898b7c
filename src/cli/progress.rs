//! A live tree of steps on the terminal, with their time, tokens and cost, and the text being written.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use parking_lot::Mutex;

use super::output;
use crate::data::text::escape_controls;
use crate::interpret::{Event, Outcome, StepId};
use crate::model::Usage;
use crate::run::{Options, trace_text};

/// How many ended children of a step stay in view.
const ENDED_SHOWN: usize = 6;
const TEXT_LINES: usize = 6;
/// The most steps that the tree holds, which bounds the cost of each event in a very wide run.
const MAX_NODES: usize = 400;

/// The progress display that is on the terminal, so that other output can suspend it.
static SHOWN: OnceLock<ProgressBar> = OnceLock::new();
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);

pub(super) fn show(bar: ProgressBar) -> ProgressBar {
    SHOWN.get_or_init(|| bar).clone()
}

/// Clears the display while `work` uses the terminal. The run is not held up meanwhile.
pub(super) fn suspend<T>(work: impl FnOnce() -> T) -> T {
    let Some(bar) = SHOWN.get().filter(|_| !IS_SUSPENDED.swap(true, Ordering::Relaxed)) else { return work() };
    // `ProgressBar::suspend` would hold the lock that every update needs.
    let lines = bar.style();
    bar.set_style(ProgressStyle::with_template("").expect("the template is valid"));
    bar.force_draw();
    bar.set_draw_target(ProgressDrawTarget::hidden());
    let result = work();
    bar.set_style(lines);
    bar.set_draw_target(ProgressDrawTarget::stderr());
    IS_SUSPENDED.store(false, Ordering::Relaxed);
    result
}

/// The live display of a run. Dropping it leaves the final tree on the screen.
pub(super) struct Progress(ProgressBar);

/// The steps in view, each after its parent.
#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
}

struct Node {
    id: StepId,
    depth: usize,
    start: Instant,
    /// Once it has ended: how, and after how long.
    end: Option<(Outcome, Duration)>,
    usage: Usage,
    note: String,
    text: String,
    /// How many of its ended children are no longer in view.
    folded: usize,
}

impl Progress {
    pub fn watch(options: &mut Options) -> Self {
        let tree = Arc::new(Mutex::new(Tree::default()));
        let seen = tree.clone();
        options.streams = true;
        options.watchers.push(Arc::new(move |event| seen.lock().add(event)));
        let draw = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = out.write_str(&tree.lock().render(state.elapsed()))
        };
        let bar =
            show(ProgressBar::no_length().with_style(
                ProgressStyle::with_template("{tree}").expect("the template is valid").with_key("tree", draw),
            ));
        bar.enable_steady_tick(Duration::from_millis(80));
        Self(bar)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl Tree {
    fn add(&mut self, event: &Event) {
        match event {
            Event::Started(id) => self.insert(id),
            Event::Skipped(id) => {
                if self.innermost(&id.path).is_none_or(|at| !self.nodes[at].id.path.is_within(&id.path)) {
                    self.insert(id);
                }
                self.end(id, Outcome::Skipped, Duration::ZERO);
            }
            Event::Finished(step) => {
                self.update(&step.id.path, |node| {
                    node.note = if step.cached { "cached".into() } else { String::new() }
                });
                self.end(&step.id, step.outcome.clone(), step.elapsed);
            }
            Event::Text { path, text } => self.update(path, |node| node.text.push_str(text)),
            Event::Called { path, function, .. } => self.update(path, |node| {
                node.note = if node.id.agent() == function { String::new() } else { format!("calling {function}") }
            }),
            Event::Retrying { path, reason, .. } => {
                self.update(path, |node| (node.note, node.text) = (format!("retrying: {reason}"), String::new()))
            }
            Event::Replied { path, reply, .. } => {
                let usage = Usage::of(reply);
                self.nodes.iter_mut().filter(|node| path.is_within(&node.id.path)).for_each(|node| node.usage += usage);
                self.update(path, |node| node.text.clear());
            }
            Event::ToolUsed { .. } | Event::Warning(_) => {}
        }
    }

    fn innermost(&self, path: &crate::flow::Path) -> Option<usize> {
        self.nodes.iter().rposition(|node| node.end.is_none() && path.is_within(&node.id.path))
    }

    fn update(&mut self, path: &crate::flow::Path, change: impl FnOnce(&mut Node)) {
        if let Some(at) = self.innermost(path).filter(|at| self.nodes[*at].id.path.is_within(path)) {
            change(&mut self.nodes[at]);
        }
    }

    /// The index just past the last descendant of the node at `at`.
    fn subtree_end(&self, at: usize) -> usize {
        at + 1 + self.nodes[at + 1..].iter().take_while(|node| node.depth > self.nodes[at].depth).count()
    }

    fn insert(&mut self, id: &StepId) {
        let (at, depth) =
            self.innermost(&id.path).map_or((0, 0), |parent| (self.subtree_end(parent), self.nodes[parent].depth + 1));
        if self.nodes.len() < MAX_NODES {
            let (end, usage, note, text, folded) = Default::default();
            self.nodes
                .insert(at, Node { id: id.clone(), depth, start: Instant::now(), end, usage, note, text, folded });
        }
    }

    fn end(&mut self, id: &StepId, outcome: Outcome, elapsed: Duration) {
        let Some(at) = self.innermost(&id.path).filter(|at| self.nodes[*at].id.path.is_within(&id.path)) else {
            return;
        };
        let (depth, subtree_end) = (self.nodes[at].depth, self.subtree_end(at));
        // A deeply nested step that has succeeded hides its children. Children that never ended were cancelled, and are
        // always removed.
        let folds = depth > 1 && matches!(outcome, Outcome::Value(_));
        self.nodes.extract_if(at + 1..subtree_end, |node| folds || node.end.is_none()).for_each(drop);
        (self.nodes[at].end, self.nodes[at].text) = (Some((outcome, elapsed)), String::new());
        self.nodes[at].folded *= usize::from(!folds);
        let Some(parent) = self.nodes[..at].iter().rposition(|node| node.depth < depth) else { return };
        let ended: Vec<_> = (parent + 1..self.subtree_end(parent))
            .filter(|child| self.nodes[*child].depth == depth && self.nodes[*child].end.is_some())
            .collect();
        if ended.len() > ENDED_SHOWN {
            self.nodes.drain(ended[0]..self.subtree_end(ended[0]));
            self.nodes[parent].folded += 1;
        }
    }

    fn render(&self, elapsed: Duration) -> String {
        let (height, width) = Term::stderr().size();
        let spinner = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'][(elapsed.as_millis() / 80 % 10) as usize];
        let mut parents: Vec<String> = Vec::new();
        let mut lines = Vec::new();
        for node in &self.nodes {
            parents.truncate(node.depth);
            let path = node.id.path.to_string();
            lines.push(node.line(&trace_text::place(&path, parents.last().map_or("", String::as_str)), spinner));
            lines.extend((node.folded > 0).then(|| {
                format!(
                    "{}  {}",
                    "  ".repeat(node.depth),
                    style(format!("… {} more ended", node.folded)).for_stderr().dim()
                )
            }));
            parents.push(path);
        }
        let text = self
            .nodes
            .iter()
            .find(|node| !node.text.is_empty())
            .map(|node| last_lines(&node.text, usize::from(width).saturating_sub(4).max(1)))
            .unwrap_or_default();
        let room = usize::from(height).saturating_sub(text.len() + 2).max(3);
        if lines.len() > room {
            let hidden = lines.len() + 1 - room;
            lines.splice(1..=hidden, [format!("  … {hidden} more")]);
        }
        let all =
            lines.into_iter().chain(text.into_iter().map(|line| format!("{} {line}", style("│").for_stderr().dim())));
        all.map(|line| truncate_str(&line, usize::from(width).saturating_sub(1), "…").into_owned())
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Node {
    fn line(&self, place: &str, spinner: char) -> String {
        let mark = match &self.end {
            None => style(spinner).cyan(),
            Some((Outcome::Value(_), _)) => style('✓').green(),
            Some((Outcome::Failed(_), _)) => style('✗').red(),
            Some((Outcome::Waiting, _)) => style('?').yellow(),
            Some((Outcome::Skipped, _)) => style('–').dim(),
        };
        let time = match &self.end {
            Some((Outcome::Skipped, _)) => "skipped".into(),
            end => output::duration(end.as_ref().map_or_else(|| self.start.elapsed(), |(_, elapsed)| *elapsed)),
        };
        let facts = [
            Some(time),
            (self.usage.calls > 0).then(|| self.usage.to_string()),
            self.note.lines().next().map(escape_controls),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let label = escape_controls(&trace_text::label(place, self.id.name(), self.id.agent()));
        format!("{}{} {label}  {}", "  ".repeat(self.depth), mark.for_stderr(), style(facts).for_stderr().dim())
    }
}

/// The end of `text`, wrapped.
fn last_lines(text: &str, width: usize) -> Vec<String> {
    let paragraphs: Vec<_> = text.rsplit('\n').take(TEXT_LINES).collect();
    let wrapped = paragraphs.into_iter().rev().flat_map(|paragraph| {
        textwrap::wrap(&escape_controls(paragraph).replace('\t', " "), width)
            .into_iter()
            .map(String::from)
            .collect::<Vec<_>>()
    });
    let mut lines: Vec<_> = wrapped.collect();
    lines.split_off(lines.len().saturating_sub(TEXT_LINES))
}
