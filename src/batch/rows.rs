//! Reads the inputs of a batch from JSON Lines, a table, a folder of files or a JSON list.
//! Only a JSON list is loaded whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use super::table;
use crate::data::{Data, Schema};
use crate::limits::FILE_MIB;
use crate::source::{Source, read_text};

/// How many bytes at the start of a file are examined to detect its format and its separator.
const START_BYTES: u64 = 64 << 10;

pub(crate) struct RowSource {
    path: PathBuf,
    schema: Option<Schema>,
    pub count: u64,
}

/// The input of one row.
#[derive(Clone)]
pub(crate) struct Input {
    pub value: Data,
    /// The file's name, when the rows are the files of a folder.
    pub file: Option<String>,
    /// Why this row could not be read. It fails alone, and the other rows still run.
    pub error: Option<String>,
}

/// An iterator over rows. An `Err` means that the whole file is unreadable; a bad row is an `Input` that says why.
pub(crate) type Inputs<'a> = Box<dyn Iterator<Item = Result<Input, String>> + 'a>;

impl Input {
    /// If `value` is an error, the row fails, and `shown` gives the raw text to report as its input.
    pub fn new(value: Result<Value, String>, shown: impl FnOnce() -> Value) -> Self {
        let error = value.as_ref().err().cloned();
        Self { value: value.unwrap_or_else(|_| shown()).into(), file: None, error }
    }
}

impl RowSource {
    /// Reads through the rows once to count them, so that a broken file is found before anything is spent.
    pub fn open(path: &Path, schema: Option<&Schema>) -> Result<Self, String> {
        let mut rows = Self { path: path.into(), schema: schema.cloned(), count: 0 };
        rows.count = if path.is_dir() {
            files_in(path)?.len() as u64
        } else {
            rows.iter()?.map(|row| row.map(|_| 1)).sum::<Result<_, _>>()?
        };
        if rows.count == 0 {
            return Err(format!("{} has no rows", path.display()));
        }
        Ok(rows)
    }

    pub fn iter(&self) -> Result<Inputs<'_>, String> {
        let path = &*self.path;
        if path.is_dir() {
            let row = |file: PathBuf| Input {
                file: file.file_name().map(|name| name.display().to_string()),
                ..Input::new(read_input(&file), Value::default)
            };
            return Ok(Box::new(files_in(path)?.into_iter().map(row).map(Ok)));
        }
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(format!("{} must be a file or a folder, since a resumed batch reads it again", path.display()));
        }
        let (mut text, mut start) = (open(path)?, Vec::new());
        (&mut text).take(START_BYTES).read_to_end(&mut start).map_err(|error| unreadable(path, error))?;
        let text = Cursor::new(start.clone()).chain(text);
        if start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(format!("{} is a spreadsheet workbook, not CSV; save it as CSV UTF-8", path.display()));
        }
        let first = start.trim_ascii_start().first().copied();
        let first_line = start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        match (path.extension().unwrap_or_default().to_ascii_lowercase().to_str(), first) {
            (extension, Some(b'[')) if extension == Some("json") || first_line.trim_ascii() == b"[" => {
                let Value::Array(items) = read_json(path)? else { unreachable!("it starts as a list") };
                Ok(Box::new(items.into_iter().map(|item| Ok(Input::new(Ok(item), Value::default)))))
            }
            (Some("csv" | "tsv"), _) => table::rows(path, &start, text, self.schema.as_ref()),
            (Some("jsonl" | "ndjson" | "json"), _) | (_, Some(b'{')) => Ok(json_lines(path, text)),
            _ => table::rows(path, &start, text, self.schema.as_ref()),
        }
    }
}

/// A file as a flow's input: the JSON of a `.json` file, or else its text.
pub(crate) fn read_input(path: &Path) -> Result<Value, String> {
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    if is_json { read_json(path) } else { read_text(path).map(Value::from) }
}

fn read_json(path: &Path) -> Result<Value, String> {
    Source::new(path.display().to_string(), read_text(path)?).value().map_err(|problems| problems[0].in_one_line())
}

fn open(path: &Path) -> Result<BufReader<impl Read + use<>>, String> {
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    Ok(BufReader::with_capacity(
        64 << 10,
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file),
    ))
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", path.display())
}

/// The files of `folder`, sorted by name, without hidden files and subfolders.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(folder, error))?;
    files.retain(|file| {
        file.is_file() && !file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    Ok(files)
}

fn json_lines<'a>(path: &'a Path, mut text: impl BufRead + 'a) -> Inputs<'a> {
    let lines = (1_u64..).map_while(move |number| {
        let mut line = String::new();
        match (&mut text).take(FILE_MIB as u64 * (1 << 20)).read_line(&mut line) {
            Ok(0) => None,
            Ok(length) if length == FILE_MIB << 20 => {
                Some(Err(unreadable(path, format!("line {number} is over the limit of {FILE_MIB} MiB"))))
            }
            Ok(_) => Some(Ok((number, line))),
            Err(_) => Some(Err(unreadable(path, format!("line {number} is not UTF-8 text; save the file as UTF-8")))),
        }
    });
    let row = move |(number, line): (u64, String)| {
        let value = serde_json::from_str(line.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("{}:{number}: this line is not JSON: {error}", path.display()));
        Input::new(value, || line.trim_end().into())
    };
    Box::new(
        lines
            .filter(|line| !line.as_ref().is_ok_and(|(_, line)| line.trim().is_empty()))
            .map(move |line| line.map(row)),
    )
}
