//! Defines `Host`, through which the interpreter performs every effect: model calls, function calls, questions and
//! waits. Each effect is named by a path that is the same in every run.

use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::timers::{Activity, Timers};
use super::{Answered, Event, Failure, Question, Stop};
use crate::data::{Data, Digest};
use crate::flow::path_text::node_path;
use crate::flow::{Budget, Path};
use crate::model::{Reply, Request, Usage};
use crate::registry::Callee;

/// Performs effects. Dropping an effect's future cancels it.
pub(crate) trait Host: Send + Sync {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>>;

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>>;

    /// Returns a person's answer, or [`Stop::Parked`] if there is none yet.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>>;

    /// Sleeps for `time`. A timeout passes `pauses`, its node's activity, and is paused while the node only waits.
    fn wait<'a>(
        &'a self,
        path: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()>;

    /// The handled failure stored for `path`, if any. It counts only if `digest`, of the node and its inputs, matches.
    fn recall(&self, _path: &Path, _digest: &dyn Fn() -> Digest) -> Option<Handled> {
        None
    }

    /// Journals a failure before its handler runs, so that a resumed run does not enter the failed node again.
    fn remember(&self, _path: &Path, _digest: Digest, _handled: &Handled) -> Result<(), Stop> {
        Ok(())
    }

    /// Takes back [`Self::remember`], for a failure that has turned out not to be handled.
    fn forget(&self, _path: &Path) -> Result<(), Stop> {
        Ok(())
    }
}

/// Receives a run's events. It cannot affect the run.
pub(crate) trait Observer: Send + Sync {
    fn observe(&self, event: Event);

    /// Whether anyone wants events other than finished and skipped steps. If not, those events are not built.
    fn is_watched(&self) -> bool;

    /// A monotonic time, used only to report durations.
    fn now(&self) -> Duration;
}

/// A model call.
pub(crate) struct Chat<'a> {
    pub path: &'a Path,
    /// The path of the step that makes it.
    pub step: &'a Path,
    pub request: &'a Request,
    /// The budgets that the call counts against.
    pub caps: Vec<&'a Cap>,
    /// About how many calls may run concurrently with this one, so that a budget can leave a share for each.
    pub width: usize,
    /// If this call repairs an invalid reply, the original request and its path.
    pub repaired: Option<(&'a Request, &'a Path)>,
    /// The enclosing timeouts, which the host pauses while the call is queued.
    pub timers: Timers<'a>,
    /// Tells the host how the interpreter will treat a reply, so that it knows what to journal and cache.
    pub disposition: &'a (dyn Fn(&Reply) -> ReplyDisposition + Sync),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyDisposition {
    /// The reply is valid, so it may be cached.
    Accepted,
    /// The reply is sent back to the model for repair, so it is journalled but not cached.
    SentBack,
    /// The reply fails the node, so a resumed run makes the call again.
    Failed,
}

/// One budget of one run.
#[derive(Debug, Clone)]
pub(crate) struct Cap {
    /// Empty for the budget of the whole run. Otherwise it starts with the path of the step or row that has the budget.
    pub id: String,
    pub budget: Budget,
    /// The [`Chat::width`] at the node that has the budget. Only branches inside that node share the budget.
    pub width: usize,
}

impl Cap {
    /// The path of the node that has the budget, unless it is the whole run's.
    pub fn node(&self) -> Option<String> {
        Some(node_path(self.id.split('#').next()?)).filter(|path| !path.is_empty())
    }
}

/// A function call.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    pub path: &'a Path,
    pub callee: &'a Callee,
    pub argument: &'a Data,
    /// Whether a person has approved this very argument.
    pub is_approved: bool,
    /// The enclosing timeouts, which the host pauses if it has to ask a person about the call.
    pub timers: Timers<'a>,
}

impl<'a> Invocation<'a> {
    /// An invocation with no approval and no enclosing timeout.
    pub fn new(path: &'a Path, callee: &'a Callee, argument: &'a Data) -> Self {
        Self { path, callee, argument, is_approved: false, timers: Timers::default() }
    }
}

/// A handled failure as it is journalled, with the usage that the node had run up before it failed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Handled {
    #[serde(flatten)]
    pub failure: Failure,
    pub usage: Usage,
    /// Whether a person answered a question inside the failed node.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_answered: bool,
}
