//! Running a flow from start to end: options, hosts, observers and the result.

mod blocking;
mod execution;
mod job;
mod observers;
mod options;
mod report;
mod result;
mod session;
mod trace;
pub(crate) mod trace_text;

pub use execution::{Execution, execute};
pub(crate) use job::{BatchFiles, CacheSetting, Job, Prepared};
pub(crate) use observers::Keep;
pub(crate) use options::{Options, Start};
pub use result::{Error, Run};
pub(crate) use session::{Session, complete};
pub use trace::{Trace, TraceEntry};
