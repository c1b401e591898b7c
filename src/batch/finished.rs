//! Looks up the rows that succeeded before a batch was resumed. Each is read from the journal only when needed.

use std::collections::HashMap;

use super::Rows;
use crate::data::{Data, Digest};
use crate::journal::{Journal, Reader, Record, Row};

/// A reader of the journal, and the offset of each row's record by row number (0 if it has not succeeded).
#[derive(Default)]
pub(crate) struct Finished(Option<(Reader, Vec<u64>)>);

impl Finished {
    pub fn new(journal: &Journal, offsets: Vec<u64>) -> Result<Self, String> {
        Ok(Self(Some((journal.reader()?, offsets))))
    }

    /// Fails if a row has moved in the input: rows are identified by number, so it would run a second time. `begun`
    /// holds the input digests of the rows that started but did not succeed.
    pub fn check_unmoved(&mut self, rows: &Rows, begun: &HashMap<usize, Digest>) -> Result<(), String> {
        let end = begun.keys().map(|number| number + 1).fold(self.end(), usize::max);
        let mut was = |number| match begun.get(&number) {
            Some(input) => Ok(Some(*input)),
            None => self.row(number).map(|row| row.map(|row| row.input)),
        };
        let (mut inputs, mut displaced) = (rows.iter()?.fuse(), HashMap::new());
        for number in 1..end {
            let input = inputs.next().transpose()?.map(|input| Digest::of(&input.value));
            displaced.extend(was(number)?.filter(|old| Some(*old) != input).map(|old| (old, number)));
        }
        for (input, number) in rows.iter()?.zip(1..).take_while(|_| !displaced.is_empty()) {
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

    pub(super) fn output(&mut self, number: usize, input: &Data) -> Result<Option<Data>, String> {
        Ok(self.row(number)?.filter(|row| row.input == Digest::of(input)).map(|row| row.output))
    }

    fn row(&mut self, number: usize) -> Result<Option<Row>, String> {
        let Some((reader, offsets)) = &mut self.0 else { return Ok(None) };
        let Some(&offset) = offsets.get(number).filter(|offset| **offset > 0) else { return Ok(None) };
        reader.seek(offset)?;
        Ok(if let Some(Record::Row(row)) = reader.read()? { Some(row) } else { None })
    }
}
