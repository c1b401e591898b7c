//! The API's paged lists of runs and of open questions.

use std::sync::Arc;

use axum::Json;
use axum::extract::Query;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Served};
use crate::journal::{RunSummary, Status};
use crate::server::catalog::name_of;
use crate::server::run_index::{cursor, heading};
use crate::server::{ApiError, Server};

const USUAL_PAGE: usize = 50;
const LONGEST_PAGE: usize = 1000;

/// A listing's query parameters: its filters, page size and cursor.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    flow: Option<String>,
    status: Option<Status>,
    limit: Option<usize>,
    after: Option<String>,
}

struct Page {
    runs: Vec<Arc<RunSummary>>,
    total: usize,
    next: Option<String>,
}

impl Selection {
    fn page(&self, server: &Server, is_wanted: impl Fn(&RunSummary) -> bool) -> Result<Page, ApiError> {
        let mut runs = server.run_index.runs()?;
        runs.retain(|run| {
            self.status.is_none_or(|status| status == run.status)
                && self.flow.as_ref().is_none_or(|flow| name_of(&run.title).unwrap_or(&run.title) == flow)
                && is_wanted(run)
        });
        let start = self.after.as_ref().map_or(0, |after| runs.partition_point(|run| cursor(run) >= *after));
        let (total, end) = (runs.len(), start + self.limit.unwrap_or(USUAL_PAGE).clamp(1, LONGEST_PAGE));
        let next = (end < total).then(|| cursor(&runs[end - 1]));
        Ok(Page { runs: runs[start..end.min(total)].to_vec(), total, next })
    }
}

pub(super) async fn runs(server: Served, Query(selection): Query<Selection>) -> Reply {
    let Page { runs, total, next } = server.blocking(move |server| selection.page(server, |_| true)).await?;
    let runs: Vec<_> = runs.iter().map(|run| line(run, json!({ "status": run.status, "usage": run.usage }))).collect();
    Ok(Json(json!({ "runs": runs, "total": total, "next": next })))
}

pub(super) async fn questions(server: Served, Query(selection): Query<Selection>) -> Reply {
    let list = move |server: &Server| {
        let Page { runs, total, next } = selection.page(server, |run| server.is_asking(run))?;
        // One run that has just been pruned, or is damaged, does not hide the others' questions.
        let questions = runs.iter().flat_map(|run| {
            server.questions(&run.id).unwrap_or_default().into_iter().map(|question| line(run, json!(question)))
        });
        Ok(Json(json!({ "questions": questions.collect::<Vec<_>>(), "total": total, "next": next })))
    };
    server.blocking(list).await
}

fn line(run: &RunSummary, rest: Value) -> Value {
    super::joined(heading(&run.id, &run.title, run.started), rest)
}
