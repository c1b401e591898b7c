//! How long the replies of a run have been, from which a budget sets the token limit of later calls.
//!
//! The lengths are journalled, so that a resumed run does not pay again for attempts with too low a limit.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use crate::data::Digest;

/// How many of a node's latest replies are remembered.
const REMEMBERED: usize = 16;
/// With at least this many replies, the longest is taken for an outlier.
const ENOUGH_FOR_AN_OUTLIER: usize = 4;

/// A reply whose token limit was set by a budget.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LimitedReply {
    /// It ended within its limit. This holds the path of its node.
    Whole(String),
    /// It reached `limit`. `call` is the digest of the call's path and request.
    CutOff { call: Digest, limit: u64 },
}

#[derive(Clone, Default)]
pub(crate) struct ReplyLengths {
    /// The output tokens of each node's latest whole replies, by the node's path.
    whole: HashMap<String, VecDeque<u64>>,
    /// The highest limit that cut each call's reply off before the run was resumed.
    pub cut_off: HashMap<Digest, u64>,
}

impl ReplyLengths {
    pub fn add_whole(&mut self, node: String, tokens: u64) {
        let latest = self.whole.entry(node).or_default();
        latest.truncate(REMEMBERED - 1);
        latest.push_front(tokens);
    }

    /// The length of a long reply of `node`. One outlier is ignored, or it would make every later call reserve as much.
    pub fn expected(&self, node: &str) -> Option<u64> {
        let mut lengths = Vec::from(self.whole.get(node)?.clone());
        lengths.sort_unstable();
        lengths.iter().rev().nth(usize::from(lengths.len() >= ENOUGH_FOR_AN_OUTLIER)).copied()
    }
}
