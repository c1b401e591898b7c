//! Runs one flow over many inputs, called rows: as a stream for Rust programs, or from file to file.
//!
//! All rows share one journal, in which the path of each step starts with its row's number: `[row 7]/flow/input/0`.

mod finished;
mod jsonl;
mod rows;
mod scheduler;
mod stream;
mod table;

pub(crate) use finished::Finished;
pub(crate) use jsonl::run_to_file;
pub(crate) use rows::{RowSource, read_input};
pub(crate) use scheduler::Counts;

use crate::data::Data;
use crate::interpret::{Failure, Question};
use crate::journal::Status;
use crate::model::Usage;

/// The result of one input of [a batch](crate::Execution::batch).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Row {
    /// Its position among the inputs, from 1.
    pub number: usize,
    /// The input, as it was given.
    pub input: Data,
    /// Whether it succeeded, failed or waits for a person.
    pub status: Status,
    /// The flow's value, or null if it has none.
    pub value: Data,
    /// What its steps used, including the replies that they took from the journal.
    pub usage: Usage,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// The questions that it waits for.
    pub waiting: Vec<Question>,
    /// The file's name, when the rows are the files of a folder.
    pub(crate) file: Option<String>,
}
