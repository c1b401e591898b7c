//! Takes a reply from an earlier run or from the cache, and otherwise has the call made and caches its reply.

use std::collections::HashMap;

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::data::Digest;
use crate::flow::Path;
use crate::flow::path_text::row_of;
use crate::host::{Live, keyed};
use crate::interpret::{Chat, Event, ReplyDisposition, Stop};
use crate::model::{Finish, Reply, Request, Route};

/// By key, the paths that have asked the cache.
type Askers = HashMap<Digest, IndexSet<String>>;

/// Keeps equal requests of one run, or of one row, distinct samples in the cache.
#[derive(Default)]
pub(in crate::host) struct Samples(Mutex<HashMap<Option<usize>, Askers>>);

impl Samples {
    fn cache_key(&self, request: &Request, path: &Path, route: &Route) -> Digest {
        let (key, path, mut rows) = (keyed(request, path).1, path.to_string(), self.0.lock());
        let (sample, _) = rows.entry(row_of(&path)).or_default().entry(key).or_default().insert_full(path);
        Digest::of(&(key, sample, &route.address))
    }

    pub fn forget_row(&self, row: usize) {
        self.0.lock().remove(&Some(row));
    }
}

impl Live<'_> {
    pub(in crate::host) async fn reply(&self, chat: &Chat<'_>) -> Result<Reply, Stop> {
        let route = self.route_of(chat)?;
        let free = |reply: Reply| Reply { cached: true, cost_usd: Some(0.0), ..reply };
        // With no limit of the request's own, it may be a budget that cut a reply off.
        let is_whole = |reply: &Reply| reply.finish != Finish::Length || chat.request.max_tokens.is_some();
        let reused = self.reuse.as_ref().and_then(|reuse| reuse.take(keyed(chat.request, chat.path).1, chat.path));
        if let Some(reply) =
            reused.filter(|reply| is_whole(reply) && (chat.disposition)(reply) != ReplyDisposition::Failed)
        {
            return Ok(free(reply));
        }
        let warn = |message| self.emit(Event::Warning(message));
        // A repaired reply is kept as the answer to what was first asked, unless its signed reasoning must go back to
        // the provider, which binds that to the whole conversation.
        let (request, path) = chat.repaired.unwrap_or((chat.request, chat.path));
        let is_bound =
            |reply: &Reply| chat.repaired.is_some() && reply.opaque.is_some() && !reply.tool_calls.is_empty();
        let is_cacheable = |reply: &Reply| {
            is_whole(reply) && !is_bound(reply) && (chat.disposition)(reply) == ReplyDisposition::Accepted
        };
        let cache = self.cache.as_ref().map(|cache| (cache, self.samples.cache_key(request, path, &route)));
        // What most calls do without is boxed, so that each of thousands in flight does not carry room for it.
        if let Some((cache, key)) = cache
            && let Some(reply) = Box::pin(cache.get(key, &warn)).await.filter(is_cacheable)
        {
            return Ok(free(reply));
        }
        // The reservation is settled last, so that the reply is stored before a call that waits on it can fail the run.
        let (reply, _reservation) = self.split(chat, &route).await?;
        if let Some((cache, key)) = cache.filter(|_| is_cacheable(&reply)) {
            Box::pin(cache.put(key, &reply, &warn)).await;
        }
        Ok(reply)
    }
}
