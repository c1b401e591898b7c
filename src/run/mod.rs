//! Running a flow from start to end: options, hosts, observers and the result.

mod blocking;
mod execution;
mod job;
mod observers;
mod result;
mod session;
pub(crate) mod story;
pub(crate) mod trace;

pub use execution::{Execution, execute};
pub(crate) use job::{BatchFiles, CacheSetting, Job, Prepared};
pub use result::{Error, Run};
pub(crate) use session::{Options, Session, Start};
pub(crate) use {observers::Keep, session::complete};
