//! Runs every test case of `patterns/` and `flows/` on a real Temporal server, with the case's mocks on the worker, and
//! compares the result with that of a local run.

use std::path::Path;
use std::sync::Arc;

use futures::StreamExt;

use super::flow_cache::{CachedFlow, FlowCache};
use super::{Cluster, Part, Stopped, Submission, Worker, WorkflowState};
use crate::data::Digest;
use crate::interpret::Outcome;
use crate::journal::Store;
use crate::registry::Registry;
use crate::run::TraceEntry;
use crate::run::{Keep, Run};
use crate::source::{Diagnostic, Diagnostics, Source};
use crate::suite::{Case, CaseResult, Suite, test_files};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn every_case_ends_as_it_does_locally_with_the_workflow_cache_on_and_off() {
    let address = std::env::var("NESTFLOW_TEST_TEMPORAL").expect("it must name a running server; see .ci/run");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files: Vec<_> = ["patterns", "flows"].iter().flat_map(|name| test_files(&root.join(name)).unwrap()).collect();
    for cached_runs in [1000, 0] {
        let cluster = &Cluster::connect(&address).await.unwrap().task_queue(Store::fresh_id());
        let flow_cache = &Arc::new(FlowCache::new(Registry::new(), Vec::new()));
        let cases: Vec<_> = files.iter().flat_map(|file| Suite::load(file, &Registry::new()).unwrap().cases).collect();
        assert!(!cases.is_empty());
        let mut differences = Vec::new();
        let compare = async {
            let each = futures::stream::iter(&cases)
                .map(async |case| difference(case, observe(case, cluster, flow_cache).await).await);
            differences = each.buffer_unordered(8).filter_map(std::future::ready).collect().await;
        };
        let worker = Worker::new(Registry::new()).cached_runs(cached_runs);
        worker.serve_cache(flow_cache.clone(), cluster, compare).await.unwrap();
        assert!(differences.is_empty(), "{}", differences.join("\n\n"));
        println!("{} cases, with {cached_runs} runs cached", cases.len());
    }
}

async fn difference(case: &Case, remote: CaseResult) -> Option<String> {
    let failures = Diagnostics::from(case.failures(&remote));
    let [local, again] = [case.run().await, case.run().await];
    // A function that really runs may say something else each time, such as the name of a temporary folder.
    let trace = |observed: &CaseResult| observed.run.as_ref().ok().map(Run::trace);
    let is_steady = trace(&local) == trace(&again);
    let told = |run: Run| {
        // How far a failure's siblings have got when it cancels them is a matter of timing.
        let has_failure = run.steps.iter().any(|step| matches!(step.outcome, Outcome::Failed(_)));
        let course = if has_failure || !is_steady { String::new() } else { format!("{}\n{}", run.usage, run.trace()) };
        let failure = run.failure.map(|failure| failure.message);
        format!("{}\n{:#}\n{failure:?}\n{:#?}\n{course}", run.status, *run.value, run.waiting)
    };
    let [remote, local] = [remote, local].map(|observed| observed.run.map(told).unwrap_or_default());
    let lines = similar::TextDiff::from_lines(&local, &remote).unified_diff().header("local", "Temporal").to_string();
    (!failures.is_empty() || remote != local).then(|| format!("{}\n{failures}\n{lines}", case.name))
}

async fn observe(case: &Case, cluster: &Cluster, flow_cache: &FlowCache) -> CaseResult {
    let (id, (agents, used, models, sampling)) = (Store::fresh_id(), Default::default());
    let submission =
        Submission { flow: Source::new(&id, ""), agents, used, models, sampling, format: Some(crate::journal::FORMAT) };
    let mut cached = CachedFlow::new(case.flow.clone(), |live| live.mock = Some(case.script.clone()));
    cached.keep = Keep::All;
    let digest = Digest::of(&submission);
    flow_cache.flows.insert(digest, cached.into());

    let mut latest =
        cluster.start(&id, WorkflowState::new(submission, Part::Whole, case.input.clone())).await.unwrap().unwrap();
    let stopped = loop {
        latest = cluster.follow(latest).await.unwrap();
        let last = latest.state.as_ref().unwrap();
        let waiting = last.report().iter().flat_map(|report| &report.waiting).collect::<Vec<_>>();
        let answers =
            waiting.iter().filter_map(|question| Some((Some(question.id.clone()), case.script.answer(question)?)));
        let state = WorkflowState { answers: answers.collect(), ..last.resumed() };
        if state.answers.is_empty() {
            break last.stopped.clone();
        }
        latest = cluster.resume(&latest, state).await.unwrap();
    };
    flow_cache.flows.invalidate(&digest);
    match stopped.unwrap() {
        Stopped::Ran(report) => {
            let calls = cluster.trace(latest).await.unwrap().lines.into_iter().filter_map(|line| match line.item {
                TraceEntry::Call { function, argument, .. } => Some((function, argument)),
                _ => None,
            });
            CaseResult { run: Ok(report.into_run(&id)), calls: calls.collect() }
        }
        Stopped::Refused(mistakes) => CaseResult { run: Err(Diagnostic::error(mistakes).into()), calls: Vec::new() },
        Stopped::Checked { .. } => unreachable!("it was run"),
    }
}
