//! Deduplication within a journal. A long record is cut into chunks by its content, and a chunk that the file already
//! holds is written as a reference. So a value is stored once, however many prompts, arguments and steps it is part of.

use std::collections::HashMap;

use fastcdc::v2020::FastCDC;

use crate::data::Digest;

/// The byte before and after a reference. It is unambiguous, since JSON text never holds a raw control character.
pub(super) const MARK: u8 = 1;
pub(super) const SHORTEST_CHUNKED: usize = 1024;
/// The most chunks in one table, which bounds the memory of a long batch. A table covers about 30 MB of distinct text,
/// and two are kept.
const MAX_CHUNKS: usize = 28_000;

/// The file offsets of recently seen chunks, by digest.
#[derive(Default)]
pub(super) struct Chunks {
    recent: HashMap<Digest, u64>,
    older: HashMap<Digest, u64>,
}

impl Chunks {
    /// Returns the offset of an earlier copy of `chunk`. If there is none, notes that it will be written at `offset`.
    pub fn find_or_note(&mut self, chunk: &[u8], offset: u64) -> Option<u64> {
        let digest = Digest::of_bytes(chunk);
        let known = self.recent.get(&digest).or(self.older.get(&digest)).copied();
        if self.recent.len() == MAX_CHUNKS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(digest, known.unwrap_or(offset));
        known
    }
}

pub(super) fn chunks(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    FastCDC::new(bytes, 256, 1024, 8192).map(|chunk| &bytes[chunk.offset..][..chunk.length])
}
