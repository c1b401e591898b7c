//! Reads a journal's records, verifying their checksums and expanding references to earlier chunks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use super::chunks::{Chunks, MARK, SHORTEST_CHUNKED, chunks};
use super::log::PREFIX;
use super::record::FORMAT;
use super::{Record, Setup};

trait Medium: Read + Seek + Send {}

impl<T: Read + Seek + Send> Medium for T {}

/// The two records that a journal starts with.
pub(crate) struct Opening {
    pub format: u32,
    pub title: String,
    pub started: SystemTime,
    pub setup: Setup,
}

/// Reads a journal's records in order. A last line with no end is a write that was cut short, and is left out.
pub(crate) struct Reader {
    path: PathBuf,
    lines: BufReader<Box<dyn Medium>>,
    /// A second handle on the same journal, for reading the chunks that references point to.
    earlier: Box<dyn Medium>,
    /// Where the next record starts.
    pub offset: u64,
    /// If set, the reader indexes chunks here, so that a writer that continues the journal can refer to them.
    pub(super) chunks: Option<Chunks>,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        let open = || File::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
        Ok(Self::new(path, Box::new(open()?), Box::new(open()?)))
    }

    #[cfg(feature = "temporal")]
    pub fn of(id: &str, bytes: std::sync::Arc<[u8]>) -> Self {
        Self::new(id.as_ref(), Box::new(io::Cursor::new(bytes.clone())), Box::new(io::Cursor::new(bytes)))
    }

    fn new(path: &Path, lines: Box<dyn Medium>, earlier: Box<dyn Medium>) -> Self {
        Self { path: path.into(), lines: BufReader::new(lines), earlier, offset: 0, chunks: None }
    }

    pub fn opening(&mut self) -> Result<Opening, String> {
        let (format, title, started) = match self.read()? {
            Some(Record::Run { format: format @ 1..=FORMAT, title, started }) => {
                (format, title, UNIX_EPOCH + Duration::from_secs(started))
            }
            Some(Record::Run { format, .. }) => {
                return Err(format!(
                    "this journal has format {format}, which a later nestflow wrote; this one reads up to {FORMAT}"
                ));
            }
            _ => return Err(self.damaged("it does not start as a journal does")),
        };
        match self.read()? {
            Some(Record::Setup(setup)) => Ok(Opening { format, title, started, setup: setup.into_owned() }),
            _ => Err(self.damaged("it ends before the run's settings")),
        }
    }

    /// Goes to `offset`, which is where a record starts.
    pub fn seek(&mut self, offset: u64) -> Result<(), String> {
        let distance = offset as i64 - std::mem::replace(&mut self.offset, offset) as i64;
        self.lines.seek_relative(distance).map_err(|error| self.damaged(error))
    }

    /// Seeks to the last record if it is short, as `Ended` always is; otherwise to the end of the file.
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

    fn damaged(&self, cause: impl std::fmt::Display) -> String {
        format!(
            "the journal {} is damaged at byte {}: {cause}\nIt has been left as it is.",
            self.path.display(),
            self.offset
        )
    }
}
