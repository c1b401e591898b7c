//! The model replies of an earlier run, for a new one to take.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::data::Digest;
use crate::flow::Path;
use crate::journal::{Past, Record, Store};
use crate::model::Reply;

/// Each reply is taken once, so that two equal requests stay two samples.
pub(crate) struct Reuse(Mutex<Placed<Reply>>);

/// Results by the digest of their request, each with its path.
pub(super) type Placed<T> = HashMap<Digest, Vec<(String, T)>>;

impl Reuse {
    pub fn of(store: &Store, run: &str) -> Result<Self, String> {
        let mut replies = HashMap::<_, Vec<_>>::new();
        Past::read(&mut store.reader(run)?, |record| {
            if let Record::Chat { path, key, reply: Some(reply), error: None, .. } = record {
                replies.entry(*key).or_default().push((path.to_string(), reply.clone().into_owned()));
            }
        })?;
        Ok(Self(replies.into()))
    }

    pub(super) fn take(&self, key: Digest, path: &Path) -> Option<Reply> {
        take_nearest(self.0.lock().get_mut(&key)?, path)
    }
}

/// The one that was at `path`, or else the first: nodes may have moved.
pub(super) fn take_nearest<T>(candidates: &mut Vec<(String, T)>, path: &Path) -> Option<T> {
    let path = path.to_string();
    let index = candidates.iter().position(|(other, _)| *other == path).unwrap_or(0);
    (index < candidates.len()).then(|| candidates.remove(index).1)
}
