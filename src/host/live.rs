//! The host that really calls models and functions, in this process.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tracing::Instrument;

use super::call::Samples;
use super::ledger::unpriced;
use super::{Cache, Ledger, Reuse, timer};
use crate::check::Checked;
use crate::data::Data;
use crate::flow::Path;
use crate::interpret::{
    Activity, Answer, Answered, Chat, Event, Failure, FailureKind, Host, Invocation, Observer, Question, QuestionKind,
    Stop,
};
use crate::model::{Reply, Request, Route, Scripted, ScriptedModel, key_variables};
use crate::registry::{Callee, FunctionRuntime};
use crate::source::Diagnostic;

/// A callback that answers a question, or returns `None` to park the run.
pub(crate) type AskPerson = Arc<dyn Fn(Question) -> BoxFuture<'static, Option<Answer>> + Send + Sync>;

/// Replaces models and functions in a test. Budgets and prices still apply, and a `retry` skips its backoff.
pub(crate) trait Mock: Send + Sync {
    fn reply(&self, path: &str, request: &Request) -> Result<Scripted, Stop>;

    /// The mocked result of a function call, or `None` to run the real function.
    fn result(&self, path: &str, callee: &Callee, argument: &Data) -> Option<Result<Data, Stop>>;
}

/// How questions are answered: by approving all automatically, or by asking a person.
#[derive(Clone, Default)]
pub(crate) struct QuestionHandler {
    pub approve_all: bool,
    pub person: Option<AskPerson>,
}

pub(crate) struct Live<'a> {
    pub ledger: Ledger,
    pub observer: Option<Arc<dyn Observer>>,
    /// Whether replies are streamed to the observer.
    pub streams: bool,
    pub question_handler: QuestionHandler,
    pub cache: Option<Cache>,
    pub embedding_parts: super::EmbeddingParts,
    pub(super) samples: Samples,
    /// The warnings that have been given.
    warned: Mutex<HashSet<String>>,
    pub reuse: Option<Reuse>,
    pub mock: Option<Arc<dyn Mock>>,
    /// With a mock, real functions run one at a time, so that their timing cannot change a test's outcome.
    turns: tokio::sync::Mutex<()>,
    #[cfg(feature = "temporal")]
    pub remote_caller: Option<Arc<dyn super::remote_call::RemoteCaller>>,
    pub runtime: FunctionRuntime,
    flow: &'a Checked,
    routes: Mutex<HashMap<String, Arc<Route>>>,
}

impl<'a> Live<'a> {
    pub fn new(flow: &'a Checked) -> Self {
        let ours = ["NESTFLOW_TOKEN", "NESTFLOW_EDIT_TOKEN"].into_iter().chain(key_variables()).map(String::from);
        let key_names = flow.secret_names().chain(flow.registry.secret_names.lock().clone()).chain(ours).collect();
        let (ledger, observer, streams, question_handler, cache, reuse, mock, routes) = Default::default();
        Self {
            runtime: FunctionRuntime::new(&flow.registry, key_names),
            #[cfg(feature = "temporal")]
            remote_caller: None,
            flow,
            observer,
            ledger,
            streams,
            question_handler,
            cache,
            reuse,
            mock,
            turns: Default::default(),
            embedding_parts: Default::default(),
            samples: Default::default(),
            warned: Default::default(),
            routes,
        }
    }

    /// Reports the keys, prices, programs and variables that the flow needs and this machine lacks. `is_priced` says
    /// that a budget in dollars covers the whole flow.
    pub fn unmet_needs(&self, is_priced: bool) -> Vec<Diagnostic> {
        let models = self.flow.needs.models.iter().filter_map(|(name, need)| {
            let cause = match self.route(name) {
                Ok(route) if (is_priced || need.is_priced) && !route.has_price() => unpriced(name),
                Ok(_) => return None,
                Err(cause) => cause,
            };
            let (message, help) =
                cause.split_once('\n').map_or((&*cause, None), |(message, help)| (message, Some(help.to_owned())));
            Some(Diagnostic { help, ..Diagnostic::error(message).at(need.place.clone()) })
        });
        // A program given by a path that does not exist yet is not reported, because an earlier step may build it.
        let programs = self.flow.needs.programs.iter().filter(|(program, need)| {
            self.mock.is_none() && !need.is_optional && (program.is_relative() || program.exists())
        });
        let missing = programs.filter(|(program, _)| which::which(program).is_err());
        let unset = self.flow.needs.expansions.iter().filter(|_| self.mock.is_none()).filter_map(|(text, need)| {
            Some(Diagnostic::error(self.flow.registry.env.expand(text).err()?).at(need.place.clone()))
        });
        models
            .chain(unset)
            .chain(missing.map(|(program, need)| {
                let fault = if program.is_relative() {
                    "is not on PATH; one beside the flow starts with `./`"
                } else {
                    "is not executable"
                };
                Diagnostic::error(format!("the program `{}` {fault}", program.display())).at(need.place.clone())
            }))
            .collect()
    }

    pub(super) fn emit(&self, event: Event) {
        if let Some(observer) = &self.observer {
            observer.observe(event);
        }
    }

    /// Emits a warning, unless this run has already emitted the same text.
    pub(super) fn warn_once(&self, message: String) {
        if self.warned.lock().insert(message.clone()) {
            match &self.observer {
                Some(observer) => observer.observe(Event::Warning(message)),
                None => tracing::warn!("{message}"),
            }
        }
    }

    fn route(&self, name: &str) -> Result<Arc<Route>, String> {
        if name.is_empty() {
            return Err("no model is given\npass --model openai/gpt-6-luna, say; or set NESTFLOW_MODEL, or `model` in the flow file".into());
        }
        let mut routes = self.routes.lock();
        if !routes.contains_key(name) {
            routes.insert(name.into(), self.flow.router().route(name)?.into());
        }
        Ok(routes[name].clone())
    }

    pub(super) fn route_of(&self, chat: &Chat<'_>) -> Result<Arc<Route>, Stop> {
        let route = self.route(&chat.request.model).map_err(|cause| FailureKind::Account.stop(cause))?;
        let Some(mock) = &self.mock else { return Ok(route) };
        let reply = mock.reply(&chat.path.to_string(), chat.request)?;
        Ok(route.through(ScriptedModel::new().on("", [reply])).into())
    }

    /// Frees the budget accounts and sample numbers of a batch row that has ended.
    pub fn close(&self, row: usize) {
        self.ledger.close(row);
        self.samples.forget_row(row);
    }
}

impl Host for Live<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        Box::pin(self.reply(chat))
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>> {
        let Invocation { path, callee, argument, is_approved, .. } = invocation;
        let name = &*callee.name;
        let span = tracing::info_span!(
            "function",
            otel.name = format_args!("execute_tool {name}"),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = name
        );
        let call = async move {
            let _turn = match self.mock.as_ref().map(|mock| mock.result(&path.to_string(), callee, argument)) {
                Some(Some(outcome)) => return outcome,
                Some(None) => Some(self.turns.lock().await),
                None => None,
            };
            let result = callee.call(argument, is_approved, &self.runtime).await;
            result.and_then(|value| Ok(Data::built(value)?)).map_err(|error| Stop::Failed(Failure::of_function(error)))
        };
        Box::pin(call.instrument(span))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        Box::pin(async move {
            if self.question_handler.approve_all && matches!(question.kind, QuestionKind::Approval | QuestionKind::Call)
            {
                return Ok(Answered { answer: Answer::Approve, is_automatic: true });
            }
            let answer =
                if let Some(person) = &self.question_handler.person { person(question.clone()).await } else { None };
            let answer = answer.ok_or_else(|| Stop::Parked(vec![question.clone()]))?;
            question.admits(&answer)?;
            Ok(Answered { answer, is_automatic: false })
        })
    }

    fn wait<'a>(
        &'a self,
        _: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()> {
        let skips_backoff = self.mock.is_some() && pauses.is_none();
        Box::pin(timer::wait(if skips_backoff { Duration::ZERO } else { time }, pauses))
    }
}
