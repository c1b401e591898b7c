//! Makes one model call through a stack of layers. Each layer is a file, and calls the next:
//!
//! ```text
//! earlier ▸ split ▸ budget ▸ retry ▸ attempt ▸ model
//! ```

mod attempt;
mod budget;
mod earlier;
mod retry;
mod span;
mod split;

pub(super) use earlier::Samples;
pub(crate) use retry::RetryState;
#[cfg(feature = "temporal")]
pub(super) use retry::failure;
pub(crate) use split::EmbeddingParts;

use super::ledger::Reservation;
use crate::model::Reply;

/// A reply that has been paid for. Its reservation is settled when it is dropped.
type Paid<'a> = (Reply, Option<Reservation<'a>>);
