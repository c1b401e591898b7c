//! The `runs` command, which lists stored runs, and `prune`, which deletes old runs and expired cache files.

use serde_json::json;

use super::arguments::{Prune, Runs};
use super::{Exit, Outcome, output};
use crate::data::text::{count, escape_controls};
use crate::host::Cache;
use crate::journal::{RunSummary, Status, Store};

pub(super) fn list(arguments: &Runs, store: &Store) -> Outcome {
    let all = store.runs().map_err(|error| unusable(store, error))?;
    let total = all.len();
    let runs: Vec<_> = all.take(if arguments.all { total } else { arguments.limit }).collect();
    let started = |run: &RunSummary| humantime::format_rfc3339_seconds(run.started).to_string();
    if arguments.json {
        let runs = runs.iter().map(|run| json!({ "run": run.id, "flow": run.title, "started": started(run), "status": run.status, "usage": run.usage }));
        return Ok(output::json(&runs.collect::<Vec<_>>()));
    }
    if runs.is_empty() {
        output::aside(format!("There are no runs in {}.", store.home().display()));
        return Ok(Exit::Succeeded);
    }
    let width = |length: fn(&RunSummary) -> usize| runs.iter().map(length).max().unwrap_or(0);
    let (ids, titles) = (width(|run| run.id.chars().count()), width(|run| run.title.chars().count()));
    let lines = runs.iter().map(|run| {
        let usage = run.usage.filter(|usage| usage.calls > 0).map(|usage| usage.to_string()).unwrap_or_default();
        format!(
            "{:ids$}  {:11}  {}  {:titles$}  {usage}",
            run.id,
            run.status,
            started(run),
            escape_controls(&run.title)
        )
        .trim_end()
        .to_owned()
    });
    let exit = output::text(lines.collect::<Vec<_>>().join("\n"));
    if total > runs.len() {
        output::aside(format!("… and {} more; --all lists them", total - runs.len()));
    }
    Ok(exit)
}

pub(super) fn prune(arguments: &Prune, store: &Store) -> Outcome {
    let runs = store
        .prune(arguments.older_than, |run| arguments.unfinished || run.status == Status::Succeeded)
        .map_err(|error| unusable(store, error))?;
    let replies = Cache::disk(store.home().join("cache")).prune().map_err(|error| unusable(store, error))?;
    Ok(output::text(format!(
        "Deleted {}, and {} of the cache.",
        count(runs as u64, "run"),
        count(replies as u64, "expired file")
    )))
}

fn unusable(store: &Store, error: std::io::Error) -> String {
    format!("cannot use {}: {error}", store.home().display())
}
