//! Reuses a reply from an earlier run or from the cache. Otherwise makes the call, and caches its reply.

use std::collections::HashMap;

use indexmap::IndexSet;
use parking_lot::Mutex;

use crate::data::Digest;
use crate::flow::Path;
use crate::flow::path_text::row_of;
use crate::host::{Live, keyed};
use crate::interpret::{Chat, Event, ReplyDisposition, Stop};
use crate::model::{Finish, Reply, Request, Route};

/// For each request key, the paths that have looked it up in the cache. A path's index is its sample number.
type PathsByKey = HashMap<Digest, IndexSet<String>>;

/// Numbers the equal requests of one run or row, so that each gets its own cache entry and they stay distinct samples.
#[derive(Default)]
pub(in crate::host) struct Samples(Mutex<HashMap<Option<usize>, PathsByKey>>);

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
        // If the request has no `max_tokens`, a budget may have cut the reply off, so it is neither reused nor cached.
        let is_whole = |reply: &Reply| reply.finish != Finish::Length || chat.request.max_tokens.is_some();
        let reused = self.reuse.as_ref().and_then(|reuse| reuse.take(keyed(chat.request, chat.path).1, chat.path));
        if let Some(reply) =
            reused.filter(|reply| is_whole(reply) && (chat.disposition)(reply) != ReplyDisposition::Failed)
        {
            return Ok(free(reply));
        }
        let warn = |message| self.emit(Event::Warning(message));
        // A repaired reply is cached under the original request. The exception is a tool call with signed reasoning,
        // which the provider accepts back only within the same conversation.
        let (request, path) = chat.repaired.unwrap_or((chat.request, chat.path));
        let is_bound =
            |reply: &Reply| chat.repaired.is_some() && reply.opaque.is_some() && !reply.tool_calls.is_empty();
        let is_cacheable = |reply: &Reply| {
            is_whole(reply) && !is_bound(reply) && (chat.disposition)(reply) == ReplyDisposition::Accepted
        };
        let cache = self.cache.as_ref().map(|cache| (cache, self.samples.cache_key(request, path, &route)));
        // The cache's futures are boxed. Most calls have no cache, and thousands in flight would each carry their size.
        if let Some((cache, key)) = cache
            && let Some(reply) = Box::pin(cache.get(key, &warn)).await.filter(is_cacheable)
        {
            return Ok(free(reply));
        }
        // Keep the reservation until the reply is cached. Settling it wakes waiting calls, which may fail the run.
        let (reply, _reservation) = self.split(chat, &route).await?;
        if let Some((cache, key)) = cache.filter(|_| is_cacheable(&reply)) {
            Box::pin(cache.put(key, &reply, &warn)).await;
        }
        Ok(reply)
    }
}
