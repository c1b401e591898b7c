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
pub use record::Status;
pub(crate) use record::{Amount, Ending, Record, Row, Setup, StepRecord, now_ms};
pub(crate) use reply_lengths::{LimitedReply, ReplyLengths};
pub(crate) use state::{JournalState, Progress, StoredEffects};
pub(crate) use store::private_folder;
pub use store::{RunSummary, Store};
