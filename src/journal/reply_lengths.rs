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

/// The output tokens of a node's whole replies.
#[derive(Clone, Default)]
pub(crate) struct NodeLengths {
    latest: VecDeque<u64>,
    pub longest: u64,
}

#[derive(Clone, Default)]
pub(crate) struct ReplyLengths {
    /// By the node's path.
    pub whole: HashMap<String, NodeLengths>,
    /// The highest limit that cut each call's reply off before the run was resumed.
    pub cut_off: HashMap<Digest, u64>,
}

impl ReplyLengths {
    pub fn add_whole(&mut self, node: String, tokens: u64) {
        let lengths = self.whole.entry(node).or_default();
        lengths.latest.truncate(REMEMBERED - 1);
        lengths.latest.push_front(tokens);
        lengths.longest = lengths.longest.max(tokens);
    }
}

impl NodeLengths {
    /// The length of a long recent reply. One outlier is ignored, or it would make every later call reserve as much.
    pub fn expected(&self) -> u64 {
        let mut lengths = Vec::from(self.latest.clone());
        lengths.sort_unstable();
        lengths.iter().rev().nth(usize::from(lengths.len() >= ENOUGH_FOR_AN_OUTLIER)).copied().unwrap_or(0)
    }
}
