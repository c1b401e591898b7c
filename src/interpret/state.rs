//! Holds the `state` that the nodes of a `graph`, or the items of a `forEach`, share.
//!
//! Concurrent branches each write a fork, and forks are merged in written order, so timing cannot change the result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::Stop;
use crate::data::{Data, type_name};

pub(super) struct State(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// The state as of the last read. Forks share it, so a fork that only writes never copies it.
    fields: Arc<Value>,
    unread: IndexMap<String, Data>,
    /// The keys that were written since the fork.
    written: BTreeSet<String>,
    /// How many writes of each key led to its value.
    versions: BTreeMap<String, u64>,
}

/// The writes of a finished fork: each key that it wrote, with its version and value.
#[derive(Default)]
pub(super) struct Writes(Vec<(String, u64, Data)>);

impl Contents {
    fn read(&mut self) -> Arc<Value> {
        for (key, value) in self.unread.drain(..) {
            Arc::make_mut(&mut self.fields)[key] = value.into_value();
        }
        self.fields.clone()
    }

    fn version(&self, key: &str) -> u64 {
        self.versions.get(key).copied().unwrap_or(0)
    }

    fn write(&mut self, key: String, version: u64, value: Data) {
        self.versions.insert(key.clone(), version);
        self.written.insert(key.clone());
        self.unread.insert(key, value);
    }
}

impl State {
    pub fn new(initial: Data) -> Result<Self, Stop> {
        if !initial.is_object() {
            return Err(format!("`state` must be an object, not {}", type_name(&initial)).into());
        }
        Ok(Self(Mutex::new(Contents { fields: initial.into_value().into(), ..Contents::default() })))
    }

    pub fn value(&self) -> Data {
        self.0.lock().read().into()
    }

    pub fn write(&self, values: Map<String, Value>) {
        let mut contents = self.0.lock();
        for (key, value) in values {
            let version = contents.version(&key) + 1;
            contents.write(key, version, value.into());
        }
    }

    pub fn fork(&self) -> Self {
        let mut contents = self.0.lock();
        Self(Mutex::new(Contents {
            fields: contents.read(),
            versions: contents.versions.clone(),
            ..Contents::default()
        }))
    }
}

impl Writes {
    pub fn of(fork: &Option<State>) -> Self {
        let Some(fork) = fork.as_ref().map(|fork| fork.0.lock()) else { return Self::default() };
        let value = |key: &String| fork.unread.get(key).cloned().unwrap_or_else(|| fork.fields[key].clone().into());
        Self(fork.written.iter().map(|key| (key.clone(), fork.version(key), value(key))).collect())
    }

    /// Applies the writes to `state`, except to keys that have a higher version there.
    pub fn merge_into(&self, state: Option<&State>) {
        let Some(mut state) = state.map(|state| state.0.lock()) else { return };
        for (key, version, value) in &self.0 {
            if state.version(key) <= *version {
                state.write(key.clone(), *version, value.clone());
            }
        }
    }
}
