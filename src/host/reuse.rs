//! Loads the model replies from an earlier run's journal, so that a new run can reuse them.

use parking_lot::Mutex;

use super::earlier_results::EarlierResults;
use crate::data::Digest;
use crate::flow::Path;
use crate::flow::path_text::path_order;
use crate::journal::{JournalState, Record, Store};
use crate::model::Reply;

pub(crate) struct Reuse(Mutex<EarlierResults<Reply>>);

impl Reuse {
    /// Loads the replies of `run`. On a resume (`journal_state`), leaves out those already reused, and loads nothing if
    /// `run` has been pruned.
    pub fn of(store: &Store, run: &str, journal_state: Option<&JournalState>) -> Result<Self, String> {
        let mut replies = EarlierResults::new();
        if journal_state.is_none() || store.has(run) {
            JournalState::read(&mut store.reader(run)?, |record| {
                if let Record::Chat { path, key, reply: Some(reply), error: None, .. } = record {
                    replies.add(*key, path.to_string(), reply.clone().into_owned());
                }
            })?;
        }
        let stored = journal_state
            .iter()
            .flat_map(|journal_state| journal_state.stored_effects.values())
            .flat_map(|history| &history.replies);
        let mut taken: Vec<_> = stored.filter(|(_, reply)| reply.cached).map(|(identity, _)| identity).collect();
        taken.sort_by_cached_key(|(path, _)| path_order(path));
        taken.into_iter().for_each(|(path, key)| _ = replies.take(*key, path.clone()));
        Ok(Self(replies.into()))
    }

    pub(super) fn take(&self, key: Digest, path: &Path) -> Option<Reply> {
        self.0.lock().take(key, path.to_string())
    }
}
