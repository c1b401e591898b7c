//! The mock rules of a test file (`replies`, `functions` and `answers`): checks them against the flow, and matches them
//! to requests.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use super::format::{AnswerRule, FunctionRule, ReplyRule};
use super::outline::{COUNTERS, RequestLocation};
use super::{Outline, error};
use crate::data::as_text;
use crate::data::text::{list, suggest};
use crate::flow::OneOrMany;
use crate::interpret::Answer;
use crate::model::{Reply, Scripted, Tokens, ToolCall};
use crate::source::{Diagnostic, Origin};

/// A mocked `outcome` for the requests that match `at` and `when`.
pub(super) struct Rule<T> {
    origin: Origin,
    at: Vec<String>,
    when: Vec<String>,
    pub outcome: T,
    was_used: AtomicBool,
}

/// The rules of one case, or the rules that all the cases of a file share.
pub(super) struct Rules {
    pub replies: Vec<Rule<Scripted>>,
    pub results: Vec<Rule<Result<Value, String>>>,
    pub answers: Vec<Rule<Answer>>,
}

impl<T> Rule<T> {
    /// Whether the rule matches the request at `location`, and if so marks it as used. `holds` says whether the request
    /// contains a text.
    pub fn takes(&self, location: &RequestLocation<'_>, holds: impl Fn(&str) -> bool) -> bool {
        let among = |words: &[&str], word: &String| words.contains(&word.as_str());
        let names = || self.at.iter().filter(|word| !among(&location.counters, word));
        let fits = names().all(|name| among(&location.own, name) || among(&location.around, name))
            && (names().next().is_none() || names().any(|name| among(&location.own, name)))
            && self.when.iter().all(|text| holds(text));
        self.was_used.fetch_or(fits, Ordering::Relaxed);
        fits
    }

    fn unused(&self) -> Option<Diagnostic> {
        (!self.was_used.load(Ordering::Relaxed))
            .then(|| error(&self.origin, "", "this rule was never used: no request matched it"))
    }
}

impl Rules {
    pub fn unused(&self) -> Vec<Diagnostic> {
        let replies = self.replies.iter().filter_map(Rule::unused);
        let results = self.results.iter().filter_map(Rule::unused);
        replies.chain(results).chain(self.answers.iter().filter_map(Rule::unused)).collect()
    }
}

/// Checks what a test file says against its flow.
pub(super) struct TestChecker<'a> {
    pub outline: &'a Outline,
    pub problems: Vec<Diagnostic>,
}

impl TestChecker<'_> {
    pub fn rules(&mut self, replies: Vec<ReplyRule>, functions: Vec<FunctionRule>, answers: Vec<AnswerRule>) -> Rules {
        Rules {
            replies: replies.into_iter().filter_map(|rule| self.reply(rule)).collect(),
            results: functions.into_iter().filter_map(|rule| self.result(rule)).collect(),
            answers: answers.into_iter().filter_map(|rule| self.answer(rule)).collect(),
        }
    }

    pub fn error(&mut self, origin: &Origin, field: &str, message: impl Into<String>) -> &mut Diagnostic {
        self.problems.push_mut(error(origin, field, message))
    }

    pub fn step(&mut self, name: &str, origin: &Origin, field: &str) {
        if !self.outline.labels.contains(name) {
            let help = suggest(name, "names", self.outline.labels.iter().map(String::as_str));
            self.error(origin, field, format!("the flow has no step `{name}`")).word(name).help(help);
        }
    }

    pub fn function(&mut self, name: &str, origin: &Origin, field: &str) {
        if !self.outline.has_function(name) {
            let help = suggest(name, "functions", self.outline.functions.iter().map(String::as_str));
            self.error(origin, field, format!("the flow calls no function `{name}`")).word(name).help(help);
        }
    }

    fn reply(
        &mut self,
        ReplyRule { origin, at, when, reply, tools, fail, tokens }: ReplyRule,
    ) -> Option<Rule<Scripted>> {
        let call = |(name, arguments): (_, Value)| ToolCall {
            name,
            arguments: if arguments.is_null() { "{}".into() } else { as_text(&arguments).into() },
            ..ToolCall::default()
        };
        let reply = (reply.is_some() || !tools.is_empty()).then(|| Reply {
            tool_calls: tools.into_iter().flatten().map(call).collect(),
            tokens: tokens.map(|tokens| Tokens { input: tokens.input, cached_input: 0, output: tokens.output }),
            ..Reply::text(reply.as_ref().map(as_text).unwrap_or_default())
        });
        let outcomes = [reply.map(Scripted::from), fail.map(Scripted::failure)];
        self.rule(origin, at, when, outcomes, "a `reply` or `tools`, or else `fail`")
    }

    fn result(&mut self, rule: FunctionRule) -> Option<Rule<Result<Value, String>>> {
        self.rule(rule.origin, rule.at, rule.when, [rule.result.map(Ok), rule.fail.map(Err)], "`result` or else `fail`")
    }

    fn answer(&mut self, AnswerRule { origin, at, when, approve, reject, value }: AnswerRule) -> Option<Rule<Answer>> {
        let outcomes = [approve.then_some(Answer::Approve), reject.map(Answer::Reject), value.map(Answer::Value)];
        self.rule(origin, at, when, outcomes, "one of `approve: true`, `reject` and `value`")
    }

    fn rule<T>(
        &mut self,
        origin: Origin,
        at: Option<OneOrMany>,
        when: Option<OneOrMany>,
        outcomes: impl IntoIterator<Item = Option<T>>,
        needed: &str,
    ) -> Option<Rule<T>> {
        let [at, when] = [at, when].map(|texts| texts.as_deref().unwrap_or_default().to_vec());
        at.iter().for_each(|word| self.word(word, &origin));
        let Ok([outcome]) = <[T; 1]>::try_from(outcomes.into_iter().flatten().collect::<Vec<_>>()) else {
            self.error(&origin, "", format!("this rule needs {needed}"));
            return None;
        };
        Some(Rule { origin, at, when, outcome, was_used: false.into() })
    }

    fn word(&mut self, word: &str, origin: &Origin) {
        let counted = word.split_once(' ').filter(|(_, number)| number.parse::<usize>().is_ok());
        let is_known = counted.is_some_and(|(counter, _)| COUNTERS.contains(&counter))
            || self.outline.has_function(word)
            || self.outline.labels.contains(word)
            || self.outline.words().any(|known| known == word);
        if !is_known {
            let help = match counted {
                Some(_) => Some(format!("the counters are {}; write several words as a list", list(&COUNTERS))),
                None => suggest(word, "names", self.outline.words()),
            };
            self.error(origin, "at", format!("the flow has no step or function `{word}`")).word(word).help(help);
        }
    }
}
