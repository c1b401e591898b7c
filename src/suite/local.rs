//! Runs a test case in this process, with its mocks, and records the function calls that it makes.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;

use super::Case;
use crate::data::Data;
use crate::flow::path_text::path_order;
use crate::interpret::Event;
use crate::run::{Error, Run};
use crate::source::Diagnostics;

/// The result of running a case, on any host.
pub(crate) struct CaseResult {
    /// The run, or the errors that kept it from starting.
    pub run: Result<Run, Diagnostics>,
    /// The name and argument of each function call, in the order of their steps.
    pub calls: Vec<(String, Data)>,
}

impl Case {
    /// Runs the case in this process, without writing a journal.
    pub async fn run(&self) -> CaseResult {
        let (script, calls) = (self.script.clone(), Arc::new(Mutex::new(Vec::new())));
        let mut execution = self.recording.iter().fold(self.flow.execute(), |execution, file| execution.replay(file));
        let (options, seen) = (&mut execution.options, calls.clone());
        options.input = Some(self.input.clone());
        options.mock = Some(script.clone());
        options.question_handler.person =
            Some(Arc::new(move |question| std::future::ready(script.answer(&question)).boxed()));
        options.watchers.push(Arc::new(move |event| {
            if let Event::Called { path, function, argument } = event {
                seen.lock().push((path_order(&path.to_string()), (function.clone(), argument.clone())));
            }
        }));
        let run = match execution.await {
            Ok(run) => Ok(run),
            Err(Error::Failed(run) | Error::Waiting(run)) => Ok(*run),
            Err(Error::Invalid(problems)) => Err(problems),
        };
        let mut calls = std::mem::take(&mut *calls.lock());
        calls.sort_by(|(left, _), (right, _)| left.cmp(right));
        CaseResult { run, calls: calls.into_iter().map(|(_, call)| call).collect() }
    }
}
