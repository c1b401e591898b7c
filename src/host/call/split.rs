//! Sends an embedding request that is over its provider's limits as several, and joins their vectors.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;

use super::Paid;
use super::retry::failure;
use crate::data::Digest;
use crate::flow::Segment;
use crate::host::{Live, call_key};
use crate::interpret::{Chat, FailureKind, Stop};
use crate::journal::{Journal, Record};
use crate::model::{Embeddings, Reply, Request, Route, Tokens};

/// The most bytes in one request. OpenAI accepts 300,000 tokens, and a token is at least one byte.
const MAX_BYTES: usize = 300_000;
const PARTS_AT_ONCE: usize = 8;

/// Keeps the finished parts of a call that failed, so that a resumed run does not pay for them again.
#[derive(Default)]
pub(crate) struct EmbeddingParts {
    pub journal: Option<Arc<Journal>>,
    /// The parts that were journalled before the run was resumed, by their keys.
    pub stored: Mutex<HashMap<Digest, Reply>>,
}

impl Live<'_> {
    pub(super) async fn split<'a>(&'a self, chat: &'a Chat<'a>, route: &Route) -> Result<Paid<'a>, Stop> {
        // A mock gives all of a request's vectors in one reply, so a mocked request is not split.
        let parts = if chat.request.embed && self.mock.is_none() { parts(chat.request, route) } else { Vec::new() };
        if parts.len() > 1 {
            return Ok((Box::pin(self.embed_in_parts(chat, route, parts)).await?, None));
        }
        self.within_budget(chat, route).await.map(|(reply, reservation)| (reply, Some(reservation)))
    }

    async fn embed_in_parts(&self, chat: &Chat<'_>, route: &Route, parts: Vec<Vec<&str>>) -> Result<Reply, Stop> {
        let each = parts.iter().enumerate().map(|(index, texts)| async move {
            let (path, request) =
                (chat.path.join(Segment::Each("part", index)), Request::embedding(&chat.request.model, texts));
            let part = Chat { path: &path, request: &request, caps: chat.caps.clone(), ..*chat };
            let key = call_key(&part);
            let (stored, _working) = (self.embedding_parts.stored.lock().remove(&key), chat.timers.work());
            let (new_key, reply) = match stored {
                Some(reply) => (None, reply),
                None => (Some(key), self.within_budget(&part, route).await?.0),
            };
            let embeddings = Embeddings::try_from(reply).map_err(|error| failure(&request.model, &error))?;
            if embeddings.vectors.len() != texts.len() {
                return Err(FailureKind::Model.stop("the reply is not one vector for each text"));
            }
            Ok((new_key, embeddings))
        });
        // Mark the outer call as queued, so that only its parts decide whether a timeout pauses.
        let _queued = chat.timers.queue();
        let results: Vec<_> = futures::stream::iter(Vec::from_iter(each)).buffered(PARTS_AT_ONCE).collect().await;
        // The whole call is journalled if it succeeds. If not, the parts that were paid for are, for a resumed run.
        if let Some(journal) = self.embedding_parts.journal.as_ref().filter(|_| results.iter().any(Result::is_err)) {
            for (key, part) in results.iter().flatten().filter_map(|(key, part)| Some(((*key)?, part.clone()))) {
                journal.write(&Record::EmbeddingPart { key, reply: Cow::Owned(part.into()) })?;
            }
        }
        let answers: Vec<_> =
            results.into_iter().map(|result| result.map(|(_, part)| part)).collect::<Result<_, _>>()?;
        let input: Option<u64> = answers.iter().map(|part| Some(part.tokens?.input)).sum();
        let joined = Embeddings {
            tokens: input.map(|input| Tokens { input, ..Tokens::default() }),
            cost_usd: answers.iter().map(|part| part.cost_usd).sum(),
            vectors: answers.into_iter().flat_map(|part| part.vectors).collect(),
        };
        Ok(joined.into())
    }
}

/// The request's texts in order, in as few parts as the limits allow.
fn parts<'a>(request: &'a Request, route: &Route) -> Vec<Vec<&'a str>> {
    let (mut parts, mut bytes) = (Vec::<Vec<&str>>::new(), 0);
    for text in request.messages.iter().map(|message| message.content.as_str()) {
        bytes += text.len();
        match parts.last_mut() {
            Some(part) if part.len() < route.max_embedding_texts && bytes <= MAX_BYTES => part.push(text),
            _ => {
                parts.push(vec![text]);
                bytes = text.len();
            }
        }
    }
    parts
}
