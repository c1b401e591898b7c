//! The shared state of a graph or a fold.
//!
//! Concurrent branches each write a fork, and forks are merged in written order, so timing cannot change the result.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::Stop;
use crate::data::{Data, type_name};

pub(super) struct State(Mutex<Contents>);

#[derive(Clone)]
struct Contents {
    fields: Arc<Value>,
    /// How many writes of each key led to its value.
    versions: BTreeMap<String, u64>,
}

impl State {
    pub fn new(initial: Data) -> Result<Self, Stop> {
        if !initial.is_object() {
            return Err(format!("`state` must be an object, not {}", type_name(&initial)).into());
        }
        Ok(Self(Mutex::new(Contents { fields: initial.into_value().into(), versions: BTreeMap::new() })))
    }

    pub fn value(&self) -> Data {
        self.0.lock().fields.clone().into()
    }

    pub fn write(&self, values: Map<String, Value>) {
        let mut contents = self.0.lock();
        for (key, value) in values {
            Arc::make_mut(&mut contents.fields)[&key] = value;
            *contents.versions.entry(key).or_default() += 1;
        }
    }

    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }

    /// Takes what `fork` wrote, unless this has a value that came of more writes.
    pub fn absorb(&self, fork: &Self) {
        let (mut ours, theirs) = (self.0.lock(), fork.0.lock());
        if Arc::ptr_eq(&ours.fields, &theirs.fields) {
            return;
        }
        for (key, version) in &theirs.versions {
            if ours.versions.get(key).is_none_or(|own| own <= version) {
                if ours.fields.get(key) != theirs.fields.get(key) {
                    Arc::make_mut(&mut ours.fields)[key] = theirs.fields[key].clone();
                }
                ours.versions.insert(key.clone(), *version);
            }
        }
    }
}

/// Has `state` absorb `fork`, where there is a state.
pub(super) fn merge(state: Option<&State>, fork: &Option<State>) {
    state.zip(fork.as_ref()).inspect(|(state, fork)| state.absorb(fork));
}
