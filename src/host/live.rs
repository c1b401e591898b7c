//! The host that really calls models and functions, in this process.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use indexmap::IndexSet;
use parking_lot::Mutex;
use tracing::Instrument;

use super::ledger::unpriced;
use super::{Cache, Ledger, Reuse, keyed, timer};
use crate::check::Checked;
use crate::data::{Data, Digest};
use crate::flow::Path;
use crate::flow::path_text::row_of;
use crate::interpret::{
    Answer, Answered, Chat, Event, FailureKind, Fate, Host, Invocation, Observer, Question, QuestionKind, Stop,
};
use crate::model::{Finish, Reply, Request, Route, Router, Scripted, ScriptedModel, Tokens, key_variables};
use crate::registry::{Callee, Workbench};
use crate::source::Diagnostic;

/// Answers a question, or with `None` leaves it waiting.
pub(crate) type Person = Arc<dyn Fn(Question) -> BoxFuture<'static, Option<Answer>> + Send + Sync>;

/// Takes the place of models and functions in a test. Budgets and prices still apply, and a `retry` does not wait.
pub(crate) trait StandIn: Send + Sync {
    fn reply(&self, path: &str, request: &Request) -> Result<Scripted, Stop>;

    /// `None` lets the function run.
    fn result(&self, path: &str, callee: &Callee, argument: &Data) -> Option<Result<Data, Stop>>;
}

/// By key, the paths that have asked the cache: equal requests of one run are distinct samples.
type Askers = HashMap<Digest, IndexSet<String>>;

/// Who answers questions.
#[derive(Clone, Default)]
pub(crate) struct People {
    pub approve_all: bool,
    pub person: Option<Person>,
}

pub(crate) struct Live<'a> {
    pub ledger: Ledger,
    pub observer: Option<Arc<dyn Observer>>,
    /// Whether anyone wants replies piece by piece.
    pub streams: bool,
    pub people: People,
    pub cache: Option<Cache>,
    /// By row, of a batch.
    askers: Mutex<HashMap<Option<usize>, Askers>>,
    pub reuse: Option<Reuse>,
    pub stand_in: Option<Arc<dyn StandIn>>,
    /// Beside a stand-in, functions run one at a time, so that their speed cannot change the outcome.
    turns: tokio::sync::Mutex<()>,
    #[cfg(feature = "temporal")]
    pub courier: Option<Arc<dyn super::courier::Courier>>,
    pub bench: Workbench,
    flow: &'a Checked,
    routes: Mutex<HashMap<String, Arc<Route>>>,
}

impl<'a> Live<'a> {
    pub fn new(flow: &'a Checked) -> Self {
        let ours = ["NESTFLOW_TOKEN", "NESTFLOW_EDIT_TOKEN"].into_iter().chain(key_variables()).map(String::from);
        let key_names = flow.secret_names().chain(flow.registry.secret_names.lock().clone()).chain(ours).collect();
        let (ledger, observer, streams, people, cache, reuse, stand_in, routes) = Default::default();
        Self {
            bench: Workbench::new(&flow.registry, key_names),
            #[cfg(feature = "temporal")]
            courier: None,
            flow,
            observer,
            ledger,
            streams,
            people,
            cache,
            reuse,
            stand_in,
            turns: Default::default(),
            askers: Default::default(),
            routes,
        }
    }

    /// What this machine lacks for the flow. `is_priced` says that a budget in dollars covers all of it.
    pub fn unmet_needs(&self, is_priced: bool) -> Vec<Diagnostic> {
        let models = self.flow.needs.models.iter().filter_map(|(name, need)| {
            let cause = match self.route(name) {
                Ok(route) if (is_priced || need.is_priced) && route.cost(Tokens::default()).is_none() => unpriced(name),
                Ok(_) => return None,
                Err(cause) => cause,
            };
            let (message, help) =
                cause.split_once('\n').map_or((&*cause, None), |(message, help)| (message, Some(help.to_owned())));
            Some(Diagnostic { help, ..Diagnostic::error(message).at(need.place.clone()) })
        });
        // A program that is missing from its path may be one that an earlier step builds.
        let programs = self.flow.needs.programs.iter().filter(|(program, need)| {
            self.stand_in.is_none() && !need.is_optional && (program.is_relative() || program.exists())
        });
        let missing = programs.filter(|(program, _)| which::which(program).is_err());
        models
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

    fn route(&self, name: &str) -> Result<Arc<Route>, String> {
        if name.is_empty() {
            return Err("no model is given\npass --model openai/gpt-4o-mini, say; or set NESTFLOW_MODEL, or `model` in the flow file".into());
        }
        let mut routes = self.routes.lock();
        if !routes.contains_key(name) {
            let Checked { registry, providers, prices, .. } = self.flow;
            let (backend, base_url) = (registry.backend.as_ref(), registry.base_url.as_deref());
            let router =
                Router { env: &registry.env, connections: &registry.connections, backend, base_url, providers, prices };
            routes.insert(name.into(), router.route(name)?.into());
        }
        Ok(routes[name].clone())
    }

    pub(super) fn route_of(&self, chat: &Chat<'_>) -> Result<Arc<Route>, Stop> {
        let route = self.route(&chat.request.model).map_err(|cause| FailureKind::Account.stop(cause))?;
        let Some(stand_in) = &self.stand_in else { return Ok(route) };
        let reply = stand_in.reply(&chat.path.to_string(), chat.request)?;
        Ok(route.through(ScriptedModel::new().on("", [reply])).into())
    }

    fn cache_key(&self, request: &Request, path: &Path, route: &Route) -> Digest {
        let (key, path, mut askers) = (keyed(request, path).1, path.to_string(), self.askers.lock());
        let (sample, _) = askers.entry(row_of(&path)).or_default().entry(key).or_default().insert_full(path);
        Digest::of(&(key, sample, &route.address))
    }

    /// Forgets a row that has ended.
    pub fn close(&self, row: usize) {
        self.ledger.close(row);
        self.askers.lock().remove(&Some(row));
    }

    async fn reply(&self, chat: &Chat<'_>) -> Result<Reply, Stop> {
        let route = self.route_of(chat)?;
        let free = |reply: Reply| Reply { cached: true, cost_usd: Some(0.0), ..reply };
        // With no limit of the request's own, it may be a budget that cut a reply off.
        let is_whole = |reply: &Reply| reply.finish != Finish::Length || chat.request.max_tokens.is_some();
        let reused = self.reuse.as_ref().and_then(|reuse| reuse.take(keyed(chat.request, chat.path).1, chat.path));
        if let Some(reply) = reused.filter(|reply| is_whole(reply) && (chat.fate)(reply) != Fate::Failed) {
            return Ok(free(reply));
        }
        let warn = |message| self.emit(Event::Warning(message));
        let is_cacheable = |reply: &Reply| is_whole(reply) && (chat.fate)(reply) == Fate::Accepted;
        // A repaired reply is kept as the answer to what was first asked.
        let (request, path) = chat.repaired.unwrap_or((chat.request, chat.path));
        let cache = self.cache.as_ref().map(|cache| (cache, self.cache_key(request, path, &route)));
        // What most calls do without is boxed, so that each of thousands in flight does not carry room for it.
        if let Some((cache, key)) = cache
            && let Some(reply) = Box::pin(cache.get(key, &warn)).await.filter(is_cacheable)
        {
            return Ok(free(reply));
        }
        // The reservation is settled last, so that the reply is stored before a call that waits on it can fail the run.
        let (reply, _reservation) = self.send(chat, &route).await?;
        if let Some((cache, key)) = cache.filter(|_| is_cacheable(&reply)) {
            Box::pin(cache.put(key, &reply, &warn)).await;
        }
        Ok(reply)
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
            let _turn =
                match self.stand_in.as_ref().map(|stand_in| stand_in.result(&path.to_string(), callee, argument)) {
                    Some(Some(outcome)) => return outcome,
                    Some(None) => Some(self.turns.lock().await),
                    None => None,
                };
            callee
                .call(argument, is_approved, &self.bench)
                .await
                .and_then(Data::built)
                .map_err(|cause| FailureKind::Function.stop(cause))
        };
        Box::pin(call.instrument(span))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        Box::pin(async move {
            if self.people.approve_all && matches!(question.kind, QuestionKind::Approval | QuestionKind::Call) {
                return Ok(Answered { answer: Answer::Approve, is_automatic: true });
            }
            let answer = if let Some(person) = &self.people.person { person(question.clone()).await } else { None };
            let answer = answer.ok_or_else(|| Stop::Parked(vec![question.clone()]))?;
            question.admits(&answer)?;
            Ok(Answered { answer, is_automatic: false })
        })
    }

    fn wait<'a>(&'a self, _: &'a Path, time: Duration, pauses: Option<UnboundedReceiver<bool>>) -> BoxFuture<'a, ()> {
        let is_spared = self.stand_in.is_some() && pauses.is_none();
        Box::pin(timer::wait(if is_spared { Duration::ZERO } else { time }, pauses))
    }
}
