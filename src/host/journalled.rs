//! The host that checkpoints a run: it journals each result before the flow uses it, and gives a resumed run the stored
//! results.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;

use super::{key_of, keyed};
use crate::data::{Data, Digest};
use crate::flow::{Path, Segment};
use crate::interpret::{
    Activity, Answer, Answered, Chat, FailureKind, Handled, Host, Invocation, Outcome, Question, QuestionKind,
    ReplyDisposition, Stop,
};
use crate::journal::{Journal, Progress, Record, StoredEffects, now_ms};
use crate::model::Reply;

pub(crate) struct Journalled<'a> {
    pub inner: &'a dyn Host,
    pub journal: &'a Arc<Journal>,
    pub history: &'a StoredEffects,
    /// False in a replay, where no function really runs.
    pub has_side_effects: bool,
}

impl Journalled<'_> {
    async fn reply(&self, chat: &Chat<'_>) -> Result<Reply, Stop> {
        let (request, key) = keyed(chat.request, chat.path);
        let identity = (chat.path.to_string(), key);
        if let Some(reply) = self.history.replies.get(&identity) {
            return Ok(reply.clone());
        }
        let start = Instant::now();
        let result = self.inner.chat(chat).await;
        let error = match &result {
            Ok(reply) => ((chat.disposition)(reply) == ReplyDisposition::Failed).then_some("the reply is no result"),
            Err(Stop::Failed(failure)) => Some(&*failure.message),
            Err(_) => return result,
        };
        let (reply, ms) = (result.as_ref().ok().map(Cow::Borrowed), start.elapsed().as_millis() as u64);
        self.journal.write(&Record::Chat {
            path: identity.0.into(),
            key,
            request: Cow::Borrowed(&request),
            reply,
            error: error.map(Cow::from),
            ms,
            ended: Some(now_ms()),
        })?;
        result
    }

    async fn result(&self, invocation: Invocation<'_>) -> Result<Data, Stop> {
        let Invocation { callee, argument, .. } = invocation;
        let identity = (invocation.path.to_string(), key_of(invocation));
        let (path, key) = (&*identity.0, identity.1);
        let is_risky = self.has_side_effects && !callee.is_idempotent;
        let given = match self.history.functions.get(&identity) {
            Some(Progress { result: Some(result), .. }) => return Ok(result.clone()),
            Some(Progress { is_open: true, starts, .. }) if is_risky => {
                self.after_interruption(invocation, *starts).await?
            }
            _ => None,
        };
        let result = match given {
            Some(value) => Ok(value),
            None => {
                let began = Record::Began {
                    path: path.into(),
                    key,
                    function: callee.name.as_str().into(),
                    argument: argument.clone(),
                };
                if is_risky {
                    self.journal.write(&began)?;
                    self.journal.sync().await?;
                } else {
                    self.journal.note(&began);
                }
                self.inner.call(invocation).await
            }
        };
        let outcome = match &result {
            Ok(value) => Outcome::Value(value.clone()),
            Err(Stop::Failed(failure)) => Outcome::Failed(failure.message.clone()),
            Err(_) => return result,
        };
        self.journal.write(&Record::Returned { path: path.into(), key, outcome })?;
        result
    }

    /// Asks a person about a function that was interrupted, and may or may not have had its side effect. Returns the
    /// result that they give, or `None` to run it again.
    async fn after_interruption(
        &self,
        Invocation { path, callee, argument, timers, .. }: Invocation<'_>,
        starts: usize,
    ) -> Result<Option<Data>, Stop> {
        let path = path.join(Segment::Turn("interruption", starts));
        let question =
            Question::new(QuestionKind::Interrupted, &callee.name, &path, argument.clone(), callee.output.as_ref());
        let _pause = timers.pause();
        match self.ask(&question).await?.answer {
            Answer::Approve => Ok(None),
            Answer::Value(value) => Ok(Some(value.into())),
            Answer::Reject(feedback) => Err(FailureKind::Abandoned
                .stop(format!("it was interrupted, and a person chose not to run it again: {feedback}"))),
        }
    }
}

impl Host for Journalled<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        Box::pin(self.reply(chat))
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>> {
        Box::pin(self.result(invocation))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        Box::pin(async move {
            if let Some((_, answered)) = self.history.answers.get(&question.id) {
                return Ok(answered.clone());
            }
            let answered = self.inner.ask(question).await?;
            self.journal.write(&Record::answer(question, &answered))?;
            if !answered.is_automatic {
                self.journal.sync().await?;
            }
            Ok(answered)
        })
    }

    fn wait<'a>(
        &'a self,
        path: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()> {
        self.inner.wait(path, time, pauses)
    }

    fn recall(&self, path: &Path, digest: &dyn Fn() -> Digest) -> Option<Handled> {
        let stored = (!self.history.handled.is_empty()).then(|| self.history.handled.get(&path.to_string())).flatten();
        stored
            .filter(|(known, _)| *known == digest())
            .map(|(_, handled)| handled.clone())
            // A replay counts the usage of a failure that it recalls. Journal it, so that a resume does not count it
            // twice.
            .or_else(|| self.inner.recall(path, digest).inspect(|handled| _ = self.remember(path, digest(), handled)))
    }

    fn remember(&self, path: &Path, digest: Digest, handled: &Handled) -> Result<(), Stop> {
        self.journal.write(&Record::Handled { path: path.to_string().into(), digest, handled: Cow::Borrowed(handled) })
    }

    fn forget(&self, path: &Path) -> Result<(), Stop> {
        self.journal.write(&Record::Unhandled { path: path.to_string().into() })
    }
}
