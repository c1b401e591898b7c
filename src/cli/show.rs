//! The `show` command: prints a stored run as a tree of steps, with their prompts, replies and costs.

use std::fmt::Write;
use std::time::Duration;

use console::style;

use super::{Exit, output, questions};
use crate::data::text::escape_controls;
use crate::interpret::{Answer, Outcome as Ended};
use crate::model::Usage;
use crate::run::trace_text::{self, Line};
use crate::run::{Trace, TraceEntry};

pub(super) fn show(trace: &Trace, as_json: bool) -> Exit {
    if as_json {
        return output::json(trace);
    }
    let mut page = Page(format!("{}\n", style(format!("run {} {}: {}", trace.id, trace.status, trace.usage())).bold()));
    if !trace.input().is_null() {
        page.field(0, "input", &trace.input().to_string());
    }
    for (index, line) in trace.lines.iter().enumerate() {
        page.entry(line, trace.lines.get(index + 1).is_some_and(|next| next.depth > line.depth));
    }
    if let Some(error) = trace.error() {
        page.field(0, "error", error);
    }
    for question in trace.waiting() {
        let _ = writeln!(page.0, "\n{}", questions::heading(question));
        page.field(0, &format!("request {}", question.id), &questions::shown(question));
    }
    output::text(page.0.trim_end())
}

/// The text to print, as it is built.
struct Page(String);

impl Page {
    fn entry(&mut self, Line { depth, place, item }: &Line<TraceEntry>, has_children: bool) {
        let (depth, below) = (*depth, depth + 1);
        let mut heading = |name: Option<&str>, what: &str, facts: String| {
            let _ = writeln!(
                self.0,
                "{}{}  {}",
                "  ".repeat(depth),
                style(escape_controls(&trace_text::label(place, name, what))).bold(),
                style(facts).dim()
            );
            self.0.truncate(self.0.trim_end().len());
            self.0.push('\n');
        };
        let facts = |ms: u64, usage: Option<Usage>| {
            [output::duration(Duration::from_millis(ms))]
                .into_iter()
                .chain(usage.map(|usage| usage.to_string()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        match item {
            TraceEntry::Step(step) => {
                heading(step.name.as_deref(), &step.agent, facts(step.ms, step.usage));
                // A parent's value usually repeats its children's, so it is shown only for the root and for named
                // steps.
                if !has_children || step.name.is_some() || depth == 0 {
                    self.outcome(below, "value", Some(&step.outcome));
                }
            }
            TraceEntry::Chat { request, reply, error, ms, .. } => {
                let cached = if reply.as_ref().is_some_and(|reply| reply.cached) { ", cached" } else { "" };
                heading(None, &format!("model {}", request.model), facts(*ms, reply.as_ref().map(Usage::of)) + cached);
                for message in &request.messages {
                    message.attachments.iter().for_each(|file| self.field(below, "attached", &file.name));
                    self.field(below, &format!("{:?}", message.role).to_lowercase(), &message.content);
                }
                reply
                    .iter()
                    .filter(|reply| !reply.text.is_empty())
                    .for_each(|reply| self.field(below, "reply", &reply.text));
                reply
                    .iter()
                    .flat_map(|reply| &reply.tool_calls)
                    .for_each(|call| self.field(below, "calls", &format!("{}({})", call.name, call.arguments)));
                error.iter().for_each(|error| self.field(below, "failed", error));
            }
            TraceEntry::Call { function, argument, outcome, .. } => {
                heading(None, &format!("function {function}"), String::new());
                self.field(below, "argument", &argument.to_string());
                self.outcome(below, "result", outcome.as_ref());
            }
            TraceEntry::Answer { answer, is_automatic, .. } => {
                heading(None, if *is_automatic { "--yes" } else { "a person" }, String::new());
                match answer {
                    Answer::Approve => self.field(below, "approved", ""),
                    Answer::Reject(feedback) => self.field(below, "rejected", feedback),
                    Answer::Value(value) => self.field(below, "gave", &crate::data::as_text(value)),
                }
            }
        }
    }

    fn outcome(&mut self, depth: usize, label: &str, outcome: Option<&Ended>) {
        match outcome {
            Some(Ended::Value(value)) => self.field(depth, label, &value.to_string()),
            Some(Ended::Failed(cause)) => self.field(depth, "failed", cause),
            Some(Ended::Skipped) => self.field(depth, "skipped", ""),
            Some(Ended::Waiting) => self.field(depth, "waiting", ""),
            None => self.field(depth, "unfinished", ""),
        }
    }

    fn field(&mut self, depth: usize, label: &str, text: &str) {
        let indent = "  ".repeat(depth);
        let text = escape_controls(text).replace('\n', &format!("\n{indent}{}", " ".repeat(label.len() + 2)));
        let _ = writeln!(self.0, "{indent}{}{}{text}", style(label).cyan(), if text.is_empty() { "" } else { ": " });
    }
}
