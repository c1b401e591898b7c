//! Journals: the file in which each run records its effects, so that it can be resumed, shown and reused.
//! `docs/runs.md` has the format.

mod chunks;
mod log;
mod reader;
mod record;
mod reply_lengths;
mod state;
mod store;

pub(crate) use log::Journal;
pub(crate) use reader::{Opening, Reader};
#[cfg(feature = "temporal")]
pub(crate) use record::FORMAT;
pub(crate) use record::{Amount, Ending, Record, Row, Setup, now_ms};
pub use record::{Status, StepRecord};
pub(crate) use reply_lengths::{LimitedReply, NodeLengths, ReplyLengths};
pub(crate) use state::{JournalState, Progress, StoredEffects};
pub(crate) use store::private_folder;
pub use store::{RunSummary, Store};
