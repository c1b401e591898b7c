//! Errors and warnings about a flow, shown as a compiler shows them: with the source line and an underline.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Origin, Shape, Source};
use crate::data::text::{escape_controls, excerpt};
use crate::limits::with_stack;

/// The most diagnostics that one report shows.
pub(crate) const MAX_SHOWN: usize = 100;

/// Whether a flow can run in spite of a diagnostic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// The flow cannot run.
    Error,
    /// The flow can still run.
    Warning,
}

/// One error or warning, with its position in the source.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    /// Whether it stops the flow.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: Option<String>,
    pub(crate) note: Option<String>,
    pub(crate) place: Option<Box<Place>>,
}

/// What a diagnostic points at: a range of bytes, or a field whose position is looked up when it is needed.
#[derive(Debug, Clone)]
pub(crate) enum Place {
    Span(Arc<Source>, Range<usize>),
    /// The `field` (keys joined by `/`) of the object at `origin`, narrowed to the text `word` if that is given. The
    /// node's `path` is shown instead when the flow did not come from a file.
    Field {
        origin: Origin,
        path: String,
        field: String,
        word: Option<String>,
    },
}

impl Diagnostic {
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: None, note: None, place: None }
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub(crate) fn at(self, place: Place) -> Self {
        Self { place: Some(place.into()), ..self }
    }

    pub(crate) fn help(&mut self, help: impl Into<Option<String>>) -> &mut Self {
        self.help = help.into();
        self
    }

    /// Narrows the place to `text` in the field's key or value.
    pub(crate) fn word(&mut self, text: &str) -> &mut Self {
        if let Some(Place::Field { word, .. }) = self.place.as_deref_mut() {
            *word = Some(text.into());
        }
        self
    }

    /// The file's name, and the line and column, both counted from 1.
    pub fn position(&self) -> Option<(&str, usize, usize)> {
        let (source, span) = self.place.as_ref()?.locate()?;
        let (line, column) = source.line_and_column(span.start);
        Some((&source.name, line, column))
    }

    /// The diagnostic as `file:line:column: message`, or the message alone if it has no position.
    pub(crate) fn in_one_line(&self) -> String {
        self.position()
            .map_or(self.message.clone(), |(file, line, column)| format!("{file}:{line}:{column}: {}", self.message))
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(escape_controls(&excerpt(&self.message, 6000))));
        match self.place.as_deref().map(|place| (place, place.locate())) {
            Some((_, Some((source, span)))) => group = group.element(snippet(source, span)),
            Some((Place::Field { path, field, .. }, None)) if !path.is_empty() => {
                group = group
                    .element(Level::NOTE.message(format!("at {}", format!("{path}/{field}").trim_end_matches('/'))));
            }
            _ => {}
        }
        let help = self.help.iter().map(|help| Level::HELP.message(escape_controls(help)));
        if colour { Renderer::styled() } else { Renderer::plain() }
            .render(&[group.elements(self.note.iter().map(|note| Level::NOTE.message(note))).elements(help)])
    }
}

/// The first line of `span`, underlined.
fn snippet(source: &Source, span: Range<usize>) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let text = &source.text;
    let start = text.floor_char_boundary(span.start);
    let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
    let rest = text[start..text.floor_char_boundary(start + 400)].split(['\r', '\n']).next().unwrap_or_default();
    let end = text.floor_char_boundary(span.end.clamp(start, start + rest.len().min(100)));
    Snippet::source(&text[line_start..start + rest.len()])
        .path(&source.name)
        .line_start(source.line_and_column(start).0)
        .annotation(AnnotationKind::Primary.span(start - line_start..end - line_start))
}

impl Place {
    fn locate(&self) -> Option<(&Source, Range<usize>)> {
        let (origin, field, word) = match self {
            Self::Span(source, span) => return Some((source, span.clone())),
            Self::Field { origin, field, word, .. } => (origin, field, word),
        };
        let (source, offset) = origin.0.as_ref()?;
        let Some(mut tree) = with_stack(|| source.positions()?.object_at(*offset)) else {
            return Some((source, *offset..*offset));
        };
        let mut key_span = None;
        // A field may be missing or spelt differently in the file. The deepest key that was found is used then.
        for key in if field.is_empty() { "agent" } else { field }.split('/') {
            (tree, key_span) = match (&tree.shape, tree.entry(key), key.parse::<usize>()) {
                (_, Some(entry), _) => (&entry.value, Some(entry.key_span.clone())),
                (Shape::Array(items), _, Ok(index)) if index < items.len() => (&items[index], None),
                _ => break,
            };
        }
        let find = |span: &Range<usize>| {
            let word = word.as_ref()?;
            let start = span.start + source.text.get(span.clone())?.find(word)?;
            Some(start..start + word.len())
        };
        let whole_key = key_span.as_ref().filter(|span| find(span).is_some_and(|found| found.len() + 2 >= span.len()));
        let nested = key_span.clone().filter(|_| !matches!(tree.shape, Shape::Scalar(_)));
        Some((source, whole_key.cloned().or_else(|| find(&tree.span)).or(nested).unwrap_or(tree.span.clone())))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Everything that is wrong with a flow.
#[derive(Clone, Default, thiserror::Error)]
#[error("{}", self.render(false))]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Whether any of them stops the flow.
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Renders the diagnostics in order of file and line. If there are too many, warnings are dropped first.
    pub(crate) fn render(&self, colour: bool) -> String {
        let mut shown: Vec<_> = self.0.iter().collect();
        shown.sort_by_key(|diagnostic| diagnostic.severity == Severity::Warning);
        shown.truncate(MAX_SHOWN);
        shown.sort_by_cached_key(|diagnostic| diagnostic.position());
        let mut parts: Vec<_> = shown.iter().map(|diagnostic| diagnostic.render(colour)).collect();
        // An agent or a file that is used twice is checked twice, and so reports each problem twice.
        parts.dedup();
        if self.0.len() > MAX_SHOWN {
            parts.push(format!("… and more; only the first {MAX_SHOWN} are shown"));
        }
        parts.join("\n\n")
    }
}

/// As [`Display`](fmt::Display), so that `?` in `main` and `unwrap` print the messages.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self(diagnostics)
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}
