//! Writes a run's journal: an append-only file with one checksummed line of JSON for each record.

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

/// The length of a line's prefix: eight hexadecimal digits of checksum, and a space.
pub(super) const PREFIX: usize = 9;
const MAX_PENDING_BYTES: usize = 64 << 10;

/// A journal that is open for writing, and locked against every other writer.
pub(crate) struct Journal {
    pub id: String,
    path: PathBuf,
    /// `None` for an in-memory journal, whose records all stay in [`Tail::pending`].
    file: Option<Arc<File>>,
    tail: Mutex<Tail>,
    /// How many bytes of the file are known to be on disk, and so would survive a power cut.
    synced: AtomicU64,
    syncing: tokio::sync::Mutex<()>,
}

/// The end of the journal: how many bytes are written, and the records that are still buffered.
#[derive(Default)]
struct Tail {
    written: u64,
    pending: Vec<u8>,
    chunks: Chunks,
    /// The error of a failed write. Nothing is added after one, so that the file has no gap.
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
        // The reference that the line ends with so far, if any: its position in `pending`, and the file range that it
        // points to. A chunk that follows that range extends it.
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

    /// Buffers a record that may be lost in a crash. It reaches the file with the next write, or when the buffer fills.
    pub fn note(&self, record: &Record<'_>) {
        // The failure is kept, and the next write reports it.
        let _ = self.add(record, MAX_PENDING_BYTES);
    }

    /// Writes the buffered records, so that a reader of the running journal sees them.
    pub fn flush(&self) {
        let mut tail = self.tail.lock();
        if tail.failure.is_none() {
            self.write_pending(&mut tail);
        }
    }

    /// Syncs all that is written to disk, so that it survives a power cut. Concurrent callers share one sync.
    pub async fn sync(&self) -> Result<(), Stop> {
        let needed = self.tail.lock().written;
        let _turn = self.syncing.lock().await;
        if self.synced.load(Ordering::Relaxed) >= needed {
            return Ok(());
        }
        let (file, written) = (self.file.clone(), self.tail.lock().written);
        // The first sync also syncs the folder, so that the file's name survives too.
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
                self.write_pending(&mut tail);
            }
        }
        tail.failure.as_ref().map_or(Ok(()), |cause| Err(self.fatal(cause)))
    }

    fn write_pending(&self, tail: &mut Tail) {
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
            "cannot write the journal {}: {cause}\nAll that it held is intact, so the run can be resumed once this is fixed.",
            self.path.display()
        );
        Stop::Fatal(FailureKind::Journal.failure(message))
    }
}

/// Unlocks the file explicitly. Closing it is not enough, since a sync in progress, or a child process that is being
/// started, may still have it open.
impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.file.as_deref().map(File::unlock);
    }
}

/// An in-memory journal, whose bytes a Temporal workflow stores. It has no file, so it never waits for a sync.
#[cfg(feature = "temporal")]
impl Journal {
    /// Continues the journal whose content is `bytes`, and also returns what it holds so far.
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
