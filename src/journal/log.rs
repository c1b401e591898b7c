//! A run's file: one checksummed line of JSON for each record, only ever appended to.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;

use super::chunks::{Chunks, MARK, SHORTEST_CHUNKED, chunks};
use super::record::FORMAT;
use super::{Reader, Record, Setup};
use crate::interpret::{FailureKind, Stop};

/// The checksum and a space.
pub(super) const PREFIX: usize = 9;
const MAX_PENDING_BYTES: usize = 64 << 10;

/// A journal that is open for writing, and locked against every other writer.
pub(crate) struct Journal {
    pub id: String,
    path: PathBuf,
    /// With none, all of it stays in [`Tail::pending`].
    file: Option<Arc<File>>,
    tail: Mutex<Tail>,
    /// How much of the file a power cut would leave.
    synced: AtomicU64,
    syncing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Tail {
    written: u64,
    pending: Vec<u8>,
    chunks: Chunks,
    /// After a failed write nothing more is added, so that the file stays a prefix of the run.
    failure: Option<String>,
}

impl Tail {
    fn push(&mut self, record: &Record<'_>) {
        let start = self.pending.len();
        self.pending.extend([b' '; PREFIX]);
        crate::limits::with_stack(|| serde_json::to_writer(&mut self.pending, record)).expect("records serialise");
        if self.pending.len() - start - PREFIX >= SHORTEST_CHUNKED {
            let json = self.pending.split_off(start + PREFIX);
            self.push_chunked(&json);
        }
        let checksum = crc32fast::hash(&self.pending[start + PREFIX..]);
        write!(&mut self.pending[start..], "{checksum:08x}").expect("there is room for it");
        self.pending.push(b'\n');
    }

    fn push_chunked(&mut self, json: &[u8]) {
        // The reference that the line ends with so far, and where it starts.
        let mut last: Option<(usize, Range<u64>)> = None;
        for chunk in chunks(json) {
            let Some(offset) = self.chunks.find_or_note(chunk, self.written + self.pending.len() as u64) else {
                self.pending.extend(chunk);
                last = None;
                continue;
            };
            let (at, start) = last
                .filter(|(_, range)| range.end == offset)
                .map_or((self.pending.len(), offset), |(at, range)| (at, range.start));
            let range = start..offset + chunk.len() as u64;
            self.pending.truncate(at);
            self.pending
                .extend(format!("{0}{1}+{2}{0}", MARK as char, range.start, range.end - range.start).as_bytes());
            last = Some((at, range));
        }
    }
}

impl Journal {
    /// `file` is locked, open for appending, and holds `length` bytes of whole records.
    pub(super) fn new(id: &str, path: PathBuf, file: Option<File>, length: u64, chunks: Chunks) -> Self {
        let tail = Mutex::new(Tail { written: length, chunks, ..Tail::default() });
        Self { id: id.into(), path, file: file.map(Arc::new), tail, synced: 0.into(), syncing: Default::default() }
    }

    /// Writes the records that a journal starts with.
    pub fn begin(&self, title: String, setup: &Setup) -> Result<(), Stop> {
        self.note(&Record::Run { format: FORMAT, title, started: UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() });
        self.write(&Record::Setup(Cow::Borrowed(setup)))
    }

    /// Hands the record to the operating system, so that it outlives this process.
    pub fn write(&self, record: &Record<'_>) -> Result<(), Stop> {
        self.add(record, 0)
    }

    /// Adds a record that can wait for the next write.
    pub fn note(&self, record: &Record<'_>) {
        // The failure is kept, and the next write reports it.
        let _ = self.add(record, MAX_PENDING_BYTES);
    }

    /// Writes the records that were waiting, for someone who reads along.
    pub fn flush(&self) {
        let mut tail = self.tail.lock();
        if tail.failure.is_none() {
            self.hand_over(&mut tail);
        }
    }

    /// Makes all that is written outlive a power cut. Callers that come together share one flush.
    pub async fn sync(&self) -> Result<(), Stop> {
        let needed = self.tail.lock().written;
        let _turn = self.syncing.lock().await;
        if self.synced.load(Ordering::Relaxed) >= needed {
            return Ok(());
        }
        let (file, written) = (self.file.clone(), self.tail.lock().written);
        // The first flush makes its name last too.
        let folder = self.path.parent().filter(|_| cfg!(unix) && self.synced.load(Ordering::Relaxed) == 0);
        let folder = folder.map(PathBuf::from);
        let flush = tokio::task::spawn_blocking(move || {
            file.as_deref().map(File::sync_data).transpose()?;
            folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        });
        let flushed = flush.await.unwrap_or_else(|error| Err(io::Error::other(error)));
        flushed.map(|()| self.synced.store(written, Ordering::Relaxed)).map_err(|error| self.fatal(&error.to_string()))
    }

    pub fn reader(&self) -> Result<Reader, String> {
        Reader::open(&self.path)
    }

    fn add(&self, record: &Record<'_>, max_pending: usize) -> Result<(), Stop> {
        let mut tail = self.tail.lock();
        if tail.failure.is_none() {
            tail.push(record);
            if tail.pending.len() > max_pending {
                self.hand_over(&mut tail);
            }
        }
        tail.failure.as_ref().map_or(Ok(()), |cause| Err(self.fatal(cause)))
    }

    fn hand_over(&self, tail: &mut Tail) {
        let Some(mut file) = self.file.as_deref() else { return };
        match file.write_all(&tail.pending) {
            Ok(()) => tail.written += tail.pending.len() as u64,
            Err(error) => tail.failure = Some(error.to_string()),
        }
        tail.pending.clear();
        tail.pending.shrink_to(2 * MAX_PENDING_BYTES);
    }

    fn fatal(&self, cause: &str) -> Stop {
        let message = format!(
            "cannot write the journal {}: {cause}\nAll that it held is intact, so the run can be resumed once this is mended.",
            self.path.display()
        );
        Stop::Fatal(FailureKind::Journal.failure(message))
    }
}

/// Closing the file is not enough to free the run: a flush, or a child that is being started, may still have it open.
impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.file.as_deref().map(File::unlock);
    }
}

/// A journal that its owner stores. It is never written, so it never waits for a flush.
#[cfg(feature = "temporal")]
impl Journal {
    /// Goes on from `bytes`, which another one held.
    pub fn in_memory(id: &str, bytes: Arc<[u8]>) -> Result<(Self, super::JournalState), String> {
        let mut reader = Reader::of(id, bytes.clone());
        reader.chunks = Some(Chunks::default());
        let journal_state = super::JournalState::read(&mut reader, |_| {})?;
        let journal = Self::new(id, id.into(), None, 0, reader.chunks.unwrap_or_default());
        journal.tail.lock().pending.extend(&*bytes);
        Ok((journal, journal_state))
    }

    pub fn empty(id: &str) -> Self {
        Self::new(id, id.into(), None, 0, Chunks::default())
    }

    pub fn bytes(&self) -> Arc<[u8]> {
        self.tail.lock().pending[..].into()
    }
}
