//! Looks up the rows that succeeded before a batch was resumed. Each is read from the journal only when needed.

use std::collections::HashMap;

use super::rows::Input;
use crate::data::{Data, Digest};
use crate::journal::{Journal, JournalState, Reader, Record, Row};

/// A reader of the journal, and the offset of each row's record by row number (0 if it has not succeeded).
#[derive(Default)]
pub(crate) struct Finished(Option<(Reader, Vec<u64>)>);

impl Finished {
    pub fn new(journal: &Journal, offsets: Vec<u64>) -> Result<Self, String> {
        Ok(Self(Some((journal.reader()?, offsets))))
    }

    /// Fails if a row has moved in the input: rows are identified by number, so it would run a second time. `inputs`
    /// reads the rows from the start.
    pub fn check_resumable<I: Iterator<Item = Result<Input, String>>>(
        journal: &Journal,
        state: &JournalState,
        inputs: impl Fn() -> Result<I, String>,
    ) -> Result<(), String> {
        let (mut finished, begun) = (Self::new(journal, state.rows.clone())?, &state.begun);
        let end = begun.keys().map(|number| number + 1).fold(finished.end(), usize::max);
        let mut was = |number| match begun.get(&number) {
            Some(input) => Ok(Some(*input)),
            None => finished.row(number).map(|row| row.map(|row| row.input)),
        };
        let (mut current, mut displaced) = (inputs()?.fuse(), HashMap::new());
        for number in 1..end {
            let input = current.next().transpose()?.map(|input| Digest::of(&input.value));
            displaced.extend(was(number)?.filter(|old| Some(*old) != input).map(|old| (old, number)));
        }
        for (input, number) in inputs()?.zip(1..).take_while(|_| !displaced.is_empty()) {
            let input = Digest::of(&input?.value);
            if let Some(old) = displaced.get(&input)
                && was(number)? != Some(input)
            {
                let stage = if begun.contains_key(old) { "begun" } else { "succeeded" };
                return Err(format!(
                    "row {old} has {stage} and is now row {number}, so it would run again\n\
                     Keep each row in its place: fix a bad one there, and add new ones at the end, or last by name."
                ));
            }
        }
        Ok(())
    }

    /// No row from this number on has succeeded.
    pub(super) fn end(&self) -> usize {
        self.0.as_ref().map_or(0, |(_, offsets)| offsets.len())
    }

    pub(super) fn result(&mut self, number: usize, input: &Data) -> Result<Option<Row>, String> {
        Ok(self.row(number)?.filter(|row| row.input == Digest::of(input)))
    }

    fn row(&mut self, number: usize) -> Result<Option<Row>, String> {
        let Some((reader, offsets)) = &mut self.0 else { return Ok(None) };
        let Some(&offset) = offsets.get(number).filter(|offset| **offset > 0) else { return Ok(None) };
        reader.seek(offset)?;
        Ok(if let Some(Record::Row(row)) = reader.read()? { Some(row) } else { None })
    }
}
