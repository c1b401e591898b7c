//! All that the interpreter needs from the world. Each effect is named by a path that is the same in every run.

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

    /// Gives the answer, or parks.
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>>;

    /// Waits out `time`. A timeout has `pauses`, which say what its node is doing, and stops while that only waits.
    fn wait<'a>(
        &'a self,
        path: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()>;

    /// The failure that was handled at `path` before. `digest` gives what the node there is and sees now.
    fn recall(&self, _path: &Path, _digest: &dyn Fn() -> Digest) -> Option<Handled> {
        None
    }

    /// Makes a failure history, before its handler runs.
    fn remember(&self, _path: &Path, _digest: Digest, _handled: &Handled) -> Result<(), Stop> {
        Ok(())
    }

    /// Takes back [`Self::remember`], for a failure that has turned out not to be handled.
    fn forget(&self, _path: &Path) -> Result<(), Stop> {
        Ok(())
    }
}

/// Is told what happens. It cannot change the run.
pub(crate) trait Observer: Send + Sync {
    fn observe(&self, event: Event);

    /// Whether anyone wants more than finished steps.
    fn is_watched(&self) -> bool;

    /// The time since some fixed moment, for reports alone.
    fn now(&self) -> Duration;
}

/// A model call.
pub(crate) struct Chat<'a> {
    pub path: &'a Path,
    /// The path of the step that makes it.
    pub step: &'a Path,
    pub request: &'a Request,
    /// The budgets that it counts against.
    pub caps: Vec<&'a Cap>,
    /// About how many calls may be under way beside it, for which a budget should leave room.
    pub width: usize,
    /// The request that this one repeats after an invalid reply, and its path.
    pub repaired: Option<(&'a Request, &'a Path)>,
    /// For a host that makes the call wait in a queue of its own.
    pub timers: Timers<'a>,
    /// What the interpreter will make of a reply.
    pub disposition: &'a (dyn Fn(&Reply) -> ReplyDisposition + Sync),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyDisposition {
    /// It is a result, so it may be cached.
    Accepted,
    /// It goes back to the model with the reason, so it is part of the run's history.
    SentBack,
    /// It fails the node, so a resumed run asks again.
    Failed,
}

/// One budget of one run.
#[derive(Debug, Clone)]
pub(crate) struct Cap {
    /// Empty for the whole run's. Any other starts with the path of the step or the row that it caps.
    pub id: String,
    pub budget: Budget,
    /// The [`Chat::width`] where it begins. Only the branches beneath it share it.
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
    /// For a host that has to ask a person about it.
    pub timers: Timers<'a>,
}

impl<'a> Invocation<'a> {
    /// With no approval, and under no timeout.
    pub fn new(path: &'a Path, callee: &'a Callee, argument: &'a Data) -> Self {
        Self { path, callee, argument, is_approved: false, timers: Timers::default() }
    }
}

/// A failure that was handled, and what the node had done by then that outlasts it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Handled {
    #[serde(flatten)]
    pub failure: Failure,
    pub usage: Usage,
    /// Whether a person answered a question in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_answered: bool,
}
