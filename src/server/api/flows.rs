//! The API's handlers for flows: listing and describing them, and checking and saving the editor's drafts.

use std::sync::Arc;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Body, Reply, Served, joined};
use crate::check::triggers::Schedule;
use crate::check::{Checked, tree_for_drawing};
use crate::data::Digest;
use crate::flow::Trigger;
use crate::load::{Loaded, load};
use crate::registry::Registry;
use crate::registry::builtin::Builtin;
use crate::render::Diagram;
use crate::run::Job;
use crate::server::catalog::{Ready, name_of, version_of};
use crate::server::{ApiError, Server};
use crate::source::{Diagnostic, Severity, Source};

/// More problems than these are not listed.
const MAX_PROBLEMS: usize = 100;

pub(super) async fn list(server: Served) -> Reply {
    let flows = server.blocking(|server| Ok(server.catalog.all())).await?;
    let flows: Vec<_> = flows.iter().map(|(name, ready)| described(name, ready)).collect();
    Ok(Json(json!({ "flows": flows })))
}

pub(super) async fn one(server: Served, Path(name): Path<String>) -> Reply {
    let describe = move |server: &Server| match server.catalog.flow(&name) {
        Err(error) if error.status == StatusCode::NOT_FOUND => Err(error),
        ready => {
            let diagram = ready.as_ref().ok().and_then(|ready| diagram(&ready.job));
            Ok(Json(joined(described(&name, &ready), json!({ "diagram": diagram }))))
        }
    };
    server.blocking(describe).await
}

fn described(name: &str, ready: &Result<Arc<Ready>, ApiError>) -> Value {
    let checked = ready.as_ref().ok().map(|ready| &ready.checked);
    let triggers = checked.iter().flat_map(|checked| &checked.triggers).map(|(own, each)| trigger(name, own, each));
    json!({
        "name": name,
        "description": checked.and_then(|checked| checked.description()),
        "input_schema": checked.and_then(|checked| checked.input_schema.as_ref()).map(|schema| &schema.json),
        "triggers": triggers.collect::<Vec<_>>(),
        "error": ready.as_ref().err().map(|error| &error.message),
    })
}

fn trigger(flow: &str, name: &str, trigger: &Trigger) -> Value {
    let Some(Ok(schedule)) = Schedule::of(trigger) else {
        return json!({ "name": name, "webhook": format!("/hooks/{flow}/{name}") });
    };
    let (zone, next) = (trigger.timezone.as_deref().unwrap_or("UTC"), schedule.after(jiff::Timestamp::now()));
    json!({ "name": name, "cron": trigger.cron, "timezone": zone, "words": schedule.describe(), "next": next.map(|time| time.to_string()) })
}

/// An SVG diagram of as much of the flow as can be loaded, even if it has mistakes.
pub(super) fn diagram(job: &Job) -> Option<String> {
    let (registry, _) = job.registry(Registry::new()).ok()?;
    Diagram::of(&tree_for_drawing(&load(&job.flow).ok()?.flow, &registry)).to_svg().ok()
}

pub(super) async fn source(server: Served, Path(name): Path<String>) -> Reply {
    let source = server.blocking(move |server| server.catalog.source(&name)).await?;
    Ok(Json(json!({ "file": source.name, "text": source.text, "version": version_of(&source.text) })))
}

/// A flow that is being written: as `text`, or as the `document` to make its text from.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    file: String,
    text: Option<String>,
    document: Option<Value>,
    /// The version of the file that the draft replaces. `None` for a new file.
    version: Option<Digest>,
}

impl Draft {
    fn source(self, server: &Server) -> Result<Arc<Source>, ApiError> {
        let text = match (self.text, self.document) {
            (Some(text), None) => text,
            (None, Some(document)) if self.file.ends_with("ml") => {
                serde_saphyr::to_string(&document).map_err(ApiError::invalid)?
            }
            (None, Some(document)) => format!("{document:#}\n"),
            _ => return Err(ApiError::invalid("a draft has either `text` or `document`")),
        };
        server.catalog.draft(&self.file, text)
    }
}

pub(super) async fn check(server: Served, Body(draft): Body<Draft>) -> Reply {
    let check = |server: &Server| {
        let source = draft.source(server)?;
        let job = server.catalog.job(source.clone())?;
        let checked = job.check(Registry::new()).map(|(_, checked)| checked);
        let problems = checked.as_ref().map_or_else(|problems| problems, Checked::warnings);
        let loaded = load(&source).ok();
        // The editor's forms know only nestflow's format, so a simpliflow file is given to them converted.
        let converted = loaded.as_ref().filter(|loaded| loaded.is_simpliflow);
        let is_whole = |loaded: &&Loaded| loaded.problems.iter().all(|problem| problem.severity == Severity::Warning);
        let document = converted.map_or_else(
            || source.value().ok(),
            |loaded| Some(loaded).filter(is_whole).map(|loaded| json!(loaded.flow)),
        );
        Ok(Json(json!({
            "text": source.text,
            "document": document,
            "is_simpliflow": converted.is_some(),
            "problems": problems.iter().take(MAX_PROBLEMS).map(problem).collect::<Vec<_>>(),
            "diagram": diagram(&job),
            "builtins": Vec::from_iter(Builtin::names()),
        })))
    };
    server.blocking(check).await
}

fn problem(diagnostic: &Diagnostic) -> Value {
    let severity = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
    let place =
        diagnostic.position().map(|(file, line, column)| json!({ "file": file, "line": line, "column": column }));
    json!({ "severity": severity, "message": diagnostic.message, "help": diagnostic.help, "place": place })
}

/// Saves a draft. One with a mistake is refused, since callers and triggers would use the saved file at once.
pub(super) async fn save(server: Served, Body(draft): Body<Draft>) -> Reply {
    let save = |server: &Server| {
        let (version, source) = (draft.version, draft.source(server)?);
        server.catalog.job(source.clone())?.check(Registry::new())?;
        server.catalog.save(&source, version)?;
        Ok(Json(json!({ "name": name_of(&source.name), "version": version_of(&source.text) })))
    };
    server.blocking(save).await
}
