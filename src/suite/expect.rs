//! Validates a test case's `expect`, and compares the result of a run with it.

use serde_json::{Value, json};

use super::format::Expect;
use super::rules::TestChecker;
use super::{Case, CaseResult, diff, error};
use crate::data::as_text;
use crate::data::text::{count, excerpt};
use crate::flow::OneOrMany;
use crate::flow::path_text::path_order;
use crate::interpret::{FailureKind, Outcome, Step};
use crate::run::Run;
use crate::source::Diagnostic;

impl TestChecker<'_> {
    pub(super) fn expectations(&mut self, expect: &Expect) {
        let origin = &expect.origin;
        expect.path.iter().for_each(|name| self.step(name, origin, "path"));
        texts(&expect.never).for_each(|name| self.step(name, origin, "never"));
        expect.steps.keys().for_each(|name| self.step(name, origin, "steps"));
        expect.called.keys().for_each(|name| self.function(name, origin, "called"));
        let has_value = expect.output.is_some() || expect.includes.is_some() || expect.excludes.is_some();
        if [has_value, expect.error.is_some(), expect.waiting.is_some()].iter().filter(|is_set| **is_set).count() > 1 {
            self.error(origin, "", "expect only one of an output, `error` and `waiting`");
        }
    }
}

impl Case {
    /// A diagnostic for each way in which `observed` differs from `expect`. Snapshots are compared separately.
    pub fn failures(&self, observed: &CaseResult) -> Vec<Diagnostic> {
        let expect = &self.expect;
        let run = match &observed.run {
            Ok(run) => run,
            Err(problems) => return expect.check_error(problems.to_vec()),
        };
        let mut failures = match (&run.failure, run.waiting.first()) {
            // A missing rule or recorded result always fails the case, even one that expects an `error`.
            (Some(failure), _) if failure.kind == FailureKind::Replay => return vec![failure.diagnostic()],
            (Some(failure), _) => expect.check_error(vec![failure.diagnostic()]),
            (_, Some(question)) if expect.waiting.is_none() => vec![self.failure(format!(
                "`{}` waits at {}, since no rule of `answers` resolves the question:\n{}",
                question.subject,
                question.path,
                shown(&question.value)
            ))],
            _ if expect.error.is_some() => vec![expect.failure("error", "the run did not fail")],
            _ => Vec::new(),
        };
        // If the run ended in the wrong way, the other checks are skipped, as their failures would only follow from
        // that.
        if failures.is_empty() {
            failures.extend(
                expect.ending(run).chain(expect.check_steps(run, &observed.calls)).chain(expect.check_usage(run)),
            );
            failures.extend(self.script.own.unused());
        }
        failures
    }
}

impl Expect {
    fn failure(&self, field: &str, message: impl Into<String>) -> Diagnostic {
        error(&self.origin, field, message)
    }

    /// Compares a failed run's `problems` with the expected `error`. Returns none if they match.
    fn check_error(&self, mut problems: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let is_missing = |text: &&String| !problems.iter().any(|problem| problem.message.contains(*text));
        match texts(&self.error).find(is_missing) {
            Some(text) => problems.push(self.failure("error", format!("the run failed, but not with `{text}`"))),
            None if self.error.is_some() => problems.clear(),
            None => {}
        }
        problems
    }

    /// Checks `output`, `includes`, `excludes` and `waiting`.
    fn ending(&self, run: &Run) -> impl Iterator<Item = Diagnostic> {
        let output = self.output.iter().filter(|wanted| !equal(&run.value, wanted)).map(|wanted| {
            let is_text = wanted.is_string() && run.value.is_string();
            let spelt = |value: &Value| if is_text { as_text(value).into() } else { format!("{value:#}") } + "\n";
            self.failure("output", format!("the output differs\n{}", diff(&spelt(wanted), &spelt(&run.value))))
        });
        let includes = self.includes.iter().filter_map(|part| self.lacking("includes", "the output", &run.value, part));
        let excludes = texts(&self.excludes)
            .filter(|text| run.text().contains(*text))
            .map(|text| self.failure("excludes", format!("the output holds `{text}`:\n{}", shown(&run.value))));
        let questions: Vec<_> = run.waiting.iter().map(|question| &*question.value).collect();
        let waiting = self.waiting.as_ref().and_then(|wanted| self.each("waiting", "question", &questions, wanted));
        output.chain(includes).chain(excludes).chain(waiting)
    }

    /// Checks `path`, `never`, `steps` and `called`.
    fn check_steps(&self, run: &Run, calls: &[(String, crate::data::Data)]) -> Vec<Diagnostic> {
        let is_called = |step: &Step, name: &str| step.id.name() == Some(name) || step.id.agent() == name;
        let mut ran: Vec<_> = run.steps.iter().filter(|step| step.outcome != Outcome::Skipped).collect();
        ran.sort_by_cached_key(|step| path_order(&step.id.path.to_string()));
        let mut failures = Vec::new();
        let path: Vec<_> = ran.iter().filter_map(|step| self.path.iter().find(|name| is_called(step, name))).collect();
        if !path.iter().copied().eq(&self.path) {
            let taken = path.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ");
            failures.push(self.failure("path", format!("of these steps, the run took [{taken}]")));
        }
        for name in texts(&self.never).filter(|name| ran.iter().any(|step| is_called(step, name))) {
            failures.push_mut(self.failure("never", format!("`{name}` ran"))).word(name);
        }
        for (name, part) in &self.steps {
            let step = run.step(name).or_else(|| ran.iter().copied().rfind(|step| is_called(step, name)));
            let field = format!("steps/{name}");
            failures.extend(match step.and_then(Step::value) {
                Some(value) => self.lacking(&field, &format!("the value of `{name}`"), value, part),
                None => Some(self.failure(&field, format!("`{name}` yielded no value"))),
            });
        }
        for (name, wanted) in &self.called {
            let made = calls.iter().filter(|(function, _)| function == name);
            let arguments: Vec<_> = made.map(|(_, argument)| &**argument).collect();
            failures.extend(self.each(&format!("called/{name}"), "call", &arguments, wanted));
        }
        failures
    }

    fn check_usage(&self, Run { usage, .. }: &Run) -> impl Iterator<Item = Diagnostic> {
        let calls = self.calls.filter(|calls| *calls != usage.calls);
        let cost = self.max_usd.and_then(|max| match usage.cost_usd {
            Some(cost) => (cost > max).then(|| format!("the run cost ${cost}")),
            None => Some("the cost is unknown: give this file a `model` that has a price".into()),
        });
        let calls = calls.map(|_| self.failure("calls", format!("the run made {}", count(usage.calls, "model call"))));
        calls.into_iter().chain(cost.map(|message| self.failure("max_usd", message)))
    }

    /// Checks that there are as many `values` as `parts`, and that each value includes the part at its index.
    fn each(&self, field: &str, noun: &str, values: &[&Value], parts: &[Value]) -> Option<Diagnostic> {
        if values.len() != parts.len() {
            let (found, wanted) = (count(values.len() as u64, noun), parts.len());
            return Some(self.failure(field, format!("the run has {found}, not {wanted}:\n{}", shown(&json!(values)))));
        }
        let mut pairs = values.iter().zip(parts).enumerate();
        pairs.find_map(|(index, (value, part))| {
            self.lacking(&format!("{field}/{index}"), &format!("{noun} {}", index + 1), value, part)
        })
    }

    fn lacking(&self, field: &str, subject: &str, value: &Value, part: &Value) -> Option<Diagnostic> {
        let missing = missing(value, part)?;
        Some(self.failure(
            field,
            format!("{subject} lacks {}. It is:\n{}", excerpt(&missing.to_string(), 300), shown(value)),
        ))
    }
}

/// The first piece of `part` that `value` does not include.
fn missing(value: &Value, part: &Value) -> Option<Value> {
    match (value, part) {
        (Value::Object(fields), Value::Object(wanted)) => wanted.iter().find_map(|(key, part)| {
            fields.get(key).map_or(Some(part.clone()), |field| missing(field, part)).map(|piece| json!({ key: piece }))
        }),
        (Value::Array(items), Value::Array(wanted)) if !wanted.is_empty() => {
            wanted.iter().find(|part| items.iter().all(|item| missing(item, part).is_some())).map(|part| json!([part]))
        }
        (Value::String(_), Value::Array(wanted)) if !wanted.is_empty() => {
            wanted.iter().find_map(|part| missing(value, part))
        }
        (_, Value::String(text)) if !text.is_empty() => (!as_text(value).contains(text)).then(|| part.clone()),
        _ => (!equal(value, part)).then(|| part.clone()),
    }
}

/// JSON equality, in which 1 equals 1.0.
fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, field)| right.get(key).is_some_and(|other| equal(field, other)))
        }
        _ => left == right,
    }
}

fn shown(value: &Value) -> String {
    excerpt(&crate::data::as_indented_text(value), 2000).into()
}

fn texts(texts: &Option<OneOrMany>) -> impl Iterator<Item = &String> {
    texts.as_deref().unwrap_or_default().iter()
}
