//! Reads and decodes source files, parses them as JSON or YAML, and records where in them something was written.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Diagnostic, Diagnostics, Place, Tree, json, yaml};
use crate::limits::{FILE_MIB, with_stack};

/// The text of a JSON or YAML file, with its name and path.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Source {
    /// The name that messages show: the path as the user wrote it.
    pub name: String,
    /// The file's absolute path. A text that came from no file gets a path in the working folder.
    pub path: PathBuf,
    pub text: String,
    /// The tree with positions. The text is parsed again to fill this only when a message needs a position.
    #[serde(skip)]
    positions: OnceLock<Option<Tree>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        let name = name.into();
        Self::at(std::path::absolute(&name).unwrap_or_default(), name, text.into())
    }

    pub fn at(path: PathBuf, name: String, text: String) -> Arc<Self> {
        Arc::new(Self { name, path, text, positions: OnceLock::new() })
    }

    /// Reads the file at `path`. If `path` is a folder, reads the `flow.yaml` or `flow.json` in it.
    pub fn read(path: &Path) -> Result<Arc<Self>, Diagnostic> {
        let inside = ["flow.yaml", "flow.json"].map(|name| path.join(name));
        let path = inside.iter().find(|file| file.is_file()).map_or(path, PathBuf::as_path);
        Ok(Self::new(path.display().to_string(), read_text(path).map_err(Diagnostic::error)?))
    }

    /// The folder that paths written in this file are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub fn parse(self: &Arc<Self>) -> Result<Tree, Diagnostic> {
        let extension = self.path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_json = match extension.to_str() {
            Some("json" | "jsonc") => true,
            Some("yaml" | "yml") => false,
            _ => self.text.trim_start().starts_with(['{', '[', '/']),
        };
        let parsed = with_stack(|| if is_json { json::parse(&self.text) } else { yaml::parse(&self.text) });
        match parsed {
            Ok(Some(tree)) => Ok(tree),
            Ok(None) => Err(Diagnostic::error(format!("{} is empty", self.name))),
            Err((message, span)) => {
                let help = self.paste_hint(span.start).map(String::from);
                Err(Diagnostic { help, ..Diagnostic::error(message).at(Place::Span(self.clone(), span)) })
            }
        }
    }

    /// Help for a syntax error that pasting probably caused: a code fence or a no-break space. The parsers' own
    /// messages name neither.
    fn paste_hint(&self, offset: usize) -> Option<&'static str> {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(offset));
        if self.text.trim_start().starts_with("```") {
            return Some("remove the ``` lines around the text");
        }
        let mut near = before.rsplit('\n').take(2).chain(after.lines().next());
        near.any(|line| line.contains('\u{a0}')).then_some("there is a no-break space here; type an ordinary one")
    }

    /// Parses the text into a plain JSON value, without positions.
    pub fn value(self: &Arc<Self>) -> Result<Value, Diagnostics> {
        let mut problems = Vec::new();
        let value = self.parse()?.into_value(self, &mut problems);
        if problems.is_empty() { Ok(value) } else { Err(problems.into()) }
    }

    pub(super) fn positions(self: &Arc<Self>) -> Option<&Tree> {
        self.positions.get_or_init(|| self.parse().ok()).as_ref()
    }

    /// The line and column of the byte at `offset`, both counted from 1.
    pub(super) fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        (before.matches('\n').count() + 1, before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Reads a file as text. Fails if it is over the limit on a file's size.
pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    std::fs::File::open(path).and_then(decode).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. Fails if the text is over the limit on a file's size.
pub(crate) fn decode(bytes: impl Read) -> io::Result<String> {
    let mut text = Vec::new();
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    if decoder.take((FILE_MIB << 20) as u64 + 1).read_to_end(&mut text)? > FILE_MIB << 20 {
        return Err(io::Error::other(format!("it is over the limit of {FILE_MIB} MiB")));
    }
    String::from_utf8(text).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
    })
}

/// Where in a file something was written. All origins compare equal, so that comparing two flows ignores positions.
#[derive(Debug, Clone, Default)]
pub struct Origin(pub(crate) Option<(Arc<Source>, usize)>);

impl Origin {
    pub(crate) fn source(&self) -> Option<&Arc<Source>> {
        self.0.as_ref().map(|(source, _)| source)
    }

    /// The folder that paths written here are relative to.
    pub(crate) fn folder(&self) -> PathBuf {
        self.source().map_or_else(|| std::env::current_dir().unwrap_or_default(), |source| source.folder().into())
    }

    /// The position as `file:line:column`, if the origin is in a file.
    pub(crate) fn position(&self) -> Option<String> {
        let (source, offset) = self.0.as_ref()?;
        let (line, column) = source.line_and_column(*offset);
        Some(format!("{}:{line}:{column}", source.name))
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
