//! The model replies of an earlier run, for a new one to take.

use parking_lot::Mutex;

use super::placed::Placed;
use crate::data::Digest;
use crate::flow::Path;
use crate::journal::{Past, Record, Store};
use crate::model::Reply;

pub(crate) struct Reuse(Mutex<Placed<Reply>>);

impl Reuse {
    pub fn of(store: &Store, run: &str) -> Result<Self, String> {
        let mut replies = Placed::new();
        Past::read(&mut store.reader(run)?, |record| {
            if let Record::Chat { path, key, reply: Some(reply), error: None, .. } = record {
                replies.add(*key, path.to_string(), reply.clone().into_owned());
            }
        })?;
        Ok(Self(replies.into()))
    }

    pub(super) fn take(&self, key: Digest, path: &Path) -> Option<Reply> {
        self.0.lock().take(key, path.to_string())
    }
}
