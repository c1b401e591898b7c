//! Parses JSON or YAML text into a [`Flow`]. Loading continues after an error, so that all are reported at once.

mod document;
mod fields;
mod node;
mod patterns;
mod simpliflow;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

pub(crate) use fields::{Fields, given};
pub(crate) use patterns::{PATTERN_TESTS, PATTERNS, as_in_format_1, pattern};

use crate::flow::{Document, Flow};
use crate::source::{Diagnostic, Diagnostics, Source};

/// As much of a flow as could be read.
pub(crate) struct Loaded {
    pub source: Arc<Source>,
    pub flow: Flow,
    pub problems: Vec<Diagnostic>,
    /// The offsets of the nodes that had load errors. The checker does not also report these nodes as incomplete.
    pub faulty_nodes: Vec<usize>,
    pub is_simpliflow: bool,
}

/// Loads one file and collects its diagnostics.
pub(crate) struct Loader<'a> {
    source: &'a Arc<Source>,
    pub problems: Vec<Diagnostic>,
    faulty_nodes: Vec<usize>,
    depth: usize,
}

impl<'a> Loader<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, problems: Vec::new(), faulty_nodes: Vec::new(), depth: 0 }
    }
}

pub(crate) fn load(source: &Arc<Source>) -> Result<Loaded, Diagnostic> {
    let tree = source.parse()?;
    let mut loader = Loader::new(source);
    let is_simpliflow = simpliflow::recognises(&tree);
    let flow = if is_simpliflow { loader.simpliflow(tree) } else { loader.node(tree) };
    Ok(Loaded {
        source: source.clone(),
        flow,
        problems: loader.problems,
        faulty_nodes: loader.faulty_nodes,
        is_simpliflow,
    })
}

/// Whether `source` is meant to be a flow, even an invalid one, rather than an agents file or data.
pub(crate) fn holds_flow(source: &Arc<Source>) -> bool {
    let is_flow = |tree| simpliflow::recognises(&tree) || tree.entry("agent").or(tree.entry("flow")).is_some();
    source.parse().ok().is_none_or(is_flow)
}

/// As much of an agents file as could be read, and its mistakes.
pub(crate) fn load_agents(source: &Arc<Source>) -> Result<(Document, Vec<Diagnostic>), Diagnostic> {
    let mut loader = Loader::new(source);
    Ok((loader.agents_file(source.parse()?), loader.problems))
}

fn ok_if_no_errors<T>(loaded: T, problems: Vec<Diagnostic>) -> Result<T, Diagnostics> {
    let problems = Diagnostics::from(problems);
    if problems.has_errors() {
        return Err(problems);
    }
    problems.iter().for_each(|warning| tracing::warn!("{}", warning.message));
    Ok(loaded)
}

impl Flow {
    /// Loads a flow file: JSON or YAML that holds a node, a document or a simpliflow list.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Diagnostics> {
        Self::from_source(&Source::read(path.as_ref())?)
    }

    /// The JSON Schema of flow files and agents files, for editors.
    pub fn file_schema() -> Value {
        let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
        let (node, simpliflow) = (generator.subschema_for::<Self>(), simpliflow::schema(&mut generator));
        json!({
            "$schema": generator.settings().meta_schema,
            "title": "nestflow flow",
            "if": { "required": ["agents"], "properties": { "agents": { "type": "array" } }, "not": { "type": "object", "required": ["agent"] } },
            "then": simpliflow,
            "else": node,
            "definitions": generator.take_definitions(true),
        })
    }

    fn from_source(source: &Arc<Source>) -> Result<Self, Diagnostics> {
        let loaded = load(source)?;
        ok_if_no_errors(loaded.flow, loaded.problems)
    }
}

/// Loads JSON or YAML text. Its paths are relative to the working folder.
impl std::str::FromStr for Flow {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self, Diagnostics> {
        Self::from_source(&Source::new("<text>", text))
    }
}

impl<'de> Deserialize<'de> for Flow {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        format!("{:#}", Value::deserialize(deserializer)?).parse().map_err(serde::de::Error::custom)
    }
}

impl Document {
    /// Loads an agents file: a document without `flow`.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Diagnostics> {
        let (document, problems) = load_agents(&Source::read(path.as_ref())?)?;
        ok_if_no_errors(document, problems)
    }
}
