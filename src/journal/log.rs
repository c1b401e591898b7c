//! A run's file: one checksummed line of JSON for each record, only ever appended to.
//!
//! A long record is cut into chunks by its content, and a chunk that the file already holds is written as a
//! reference to it. So a value is stored once, however many prompts, arguments and steps it is part of.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use fastcdc::v2020::FastCDC;
use parking_lot::Mutex;
use serde::Deserialize;

use super::record::FORMAT;
use super::{Record, Setup};
use crate::data::Digest;
use crate::interpret::{FailureKind, Stop};

/// Encloses a reference. JSON text never holds a raw control character.
const MARK: u8 = 1;
/// The checksum and a space.
const PREFIX: usize = 9;
const SHORTEST_CHUNKED: usize = 1024;
/// Bounds the memory of a long batch. It covers about 30 MB of distinct text, and twice that with the older table.
const MOST_CHUNKS: usize = 28_000;
const MOST_PENDING_BYTES: usize = 64 << 10;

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

/// Where in the file recent chunks are.
#[derive(Default)]
pub(super) struct Chunks {
    recent: HashMap<Digest, u64>,
    older: HashMap<Digest, u64>,
}

impl Chunks {
    /// Where `chunk` already is; or else notes that it is about to be at `offset`.
    fn find_or_note(&mut self, chunk: &[u8], offset: u64) -> Option<u64> {
        let digest = Digest::of_bytes(chunk);
        let known = self.recent.get(&digest).or(self.older.get(&digest)).copied();
        if self.recent.len() == MOST_CHUNKS {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(digest, known.unwrap_or(offset));
        known
    }
}

fn chunks(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    FastCDC::new(bytes, 256, 1024, 8192).map(|chunk| &bytes[chunk.offset..][..chunk.length])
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
        let _ = self.add(record, MOST_PENDING_BYTES);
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

    fn add(&self, record: &Record<'_>, most_pending: usize) -> Result<(), Stop> {
        let mut tail = self.tail.lock();
        if tail.failure.is_none() {
            tail.push(record);
            if tail.pending.len() > most_pending {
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
        tail.pending.shrink_to(2 * MOST_PENDING_BYTES);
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
    pub fn in_memory(id: &str, bytes: Arc<[u8]>) -> Result<(Self, super::Past), String> {
        let mut reader = Reader { chunks: Some(Chunks::default()), ..Reader::of(id, bytes.clone()) };
        let past = super::Past::read(&mut reader, |_| {})?;
        let journal = Self::new(id, id.into(), None, 0, reader.chunks.unwrap_or_default());
        journal.tail.lock().pending.extend(&*bytes);
        Ok((journal, past))
    }

    pub fn empty(id: &str) -> Self {
        Self::new(id, id.into(), None, 0, Chunks::default())
    }

    pub fn bytes(&self) -> Arc<[u8]> {
        self.tail.lock().pending[..].into()
    }
}

trait Medium: Read + Seek + Send {}

impl<T: Read + Seek + Send> Medium for T {}

/// Reads a journal's records in order. A last line with no end is a write that was cut short, and is left out.
pub(crate) struct Reader {
    path: PathBuf,
    lines: BufReader<Box<dyn Medium>>,
    /// A second handle, for references.
    earlier: Box<dyn Medium>,
    /// Where the next record starts.
    pub offset: u64,
    /// Filled in if the journal is to be continued.
    pub(super) chunks: Option<Chunks>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let open = || File::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
        Ok(Self::new(path, Box::new(open()?), Box::new(open()?)))
    }

    #[cfg(feature = "temporal")]
    pub fn of(id: &str, bytes: Arc<[u8]>) -> Self {
        Self::new(id.as_ref(), Box::new(io::Cursor::new(bytes.clone())), Box::new(io::Cursor::new(bytes)))
    }

    fn new(path: &Path, lines: Box<dyn Medium>, earlier: Box<dyn Medium>) -> Self {
        Self { path: path.into(), lines: BufReader::new(lines), earlier, offset: 0, chunks: None }
    }

    /// Goes to `offset`, which is where a record starts.
    pub fn seek(&mut self, offset: u64) -> Result<(), String> {
        let distance = offset as i64 - std::mem::replace(&mut self.offset, offset) as i64;
        self.lines.seek_relative(distance).map_err(|error| self.damaged(error))
    }

    /// Goes to the last record, if that is a short one.
    pub(super) fn seek_last(&mut self) -> io::Result<()> {
        let start = self.earlier.seek(SeekFrom::End(0))?.saturating_sub(SHORTEST_CHUNKED as u64);
        let mut end = Vec::new();
        self.earlier.seek(SeekFrom::Start(start)).and_then(|_| self.earlier.read_to_end(&mut end))?;
        let last = end[..end.len().saturating_sub(1)]
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(end.len(), |before| before + 1);
        self.seek(start + last as u64).map_err(io::Error::other)
    }

    pub fn read(&mut self) -> Result<Option<Record<'static>>, String> {
        let mut line = Vec::new();
        self.lines.read_until(b'\n', &mut line).map_err(|error| self.damaged(error))?;
        let Some(whole) = line.strip_suffix(b"\n") else {
            self.lines.seek_relative(-(line.len() as i64)).map_err(|error| self.damaged(error))?;
            return Ok(None);
        };
        let intact = whole
            .split_at_checked(PREFIX)
            .filter(|(prefix, rest)| *prefix == format!("{:08x} ", crc32fast::hash(rest)).as_bytes());
        let (_, stored) = intact.ok_or_else(|| self.damaged("a record does not match its checksum"))?;
        let json = self.expand(stored).map_err(|error| self.damaged(error))?;
        let mut parser = serde_json::Deserializer::from_slice(&json);
        parser.disable_recursion_limit();
        let record =
            crate::limits::with_stack(|| Record::deserialize(&mut parser)).map_err(|error| self.damaged(error))?;
        self.offset += line.len() as u64;
        Ok(Some(record))
    }

    fn expand(&mut self, stored: &[u8]) -> io::Result<Vec<u8>> {
        let (mut json, mut offset) = (Vec::with_capacity(stored.len()), self.offset + PREFIX as u64);
        for (index, part) in stored.split(|byte| *byte == MARK).enumerate() {
            if index % 2 == 1 {
                let numbers = str::from_utf8(part).ok().and_then(|text| text.split_once('+'));
                let (start, length) = numbers
                    .and_then(|(start, length)| start.parse().ok().zip(length.parse().ok()))
                    .ok_or(io::ErrorKind::InvalidData)?;
                self.earlier.seek(SeekFrom::Start(start))?;
                (&mut self.earlier).take(length).read_to_end(&mut json)?;
            } else {
                json.extend(part);
                if let Some(known) = self.chunks.as_mut().filter(|_| part.len() >= SHORTEST_CHUNKED) {
                    chunks(part).fold(offset, |at, chunk| {
                        known.find_or_note(chunk, at);
                        at + chunk.len() as u64
                    });
                }
            }
            offset += part.len() as u64 + 1;
        }
        Ok(json)
    }

    pub(super) fn damaged(&self, cause: impl std::fmt::Display) -> String {
        format!(
            "the journal {} is damaged at byte {}: {cause}\nIt has been left as it is.",
            self.path.display(),
            self.offset
        )
    }
}
