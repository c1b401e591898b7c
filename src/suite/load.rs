//! Loads a test file: parses it, checks its flow, and builds its cases. Mistakes in the cases are reported together.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::format::{AnswerRule, Expect, FunctionRule, ReplyRule, TestCase, TestFile};
use super::rules::{Rules, TestChecker};
use super::{Case, Outline, Script, Suite, error, find};
use crate::batch::read_input;
use crate::check::Checked;
use crate::data::Data;
use crate::host::Recording;
use crate::load::{Fields, Loader, given, pattern};
use crate::model::ScriptedModel;
use crate::registry::{ModelChoice, Registry};
use crate::run::Job;
use crate::source::{Diagnostics, Shape, Source};

impl Suite {
    pub fn load(path: &Path, registry: &Registry) -> Result<Self, Diagnostics> {
        let mut file = read(&Source::read(path)?)?;
        let job = job(&file, path)?;
        let flow = offline(&job, registry, &ModelChoice::default())?;
        let outline = Arc::new(Outline::of(&flow));
        let mut checker = TestChecker { outline: &outline, problems: Vec::new() };
        let real: Arc<[_]> = file.real.as_deref().unwrap_or_default().into();
        real.iter().for_each(|name| checker.function(name, &file.origin, "real"));
        if file.cases.is_empty() {
            checker.error(&file.origin, "cases", "a test file needs `cases`");
        }
        let shared = checker.rules(file.replies, file.functions, file.answers).into();
        let (names, replaying) = Default::default();
        let has_snapshot = file.snapshot;
        let mut cases =
            Cases { path, registry, job, flow, outline: &outline, real, shared, has_snapshot, names, replaying };
        let cases = file.cases.drain(..).map(|case| cases.case(case, &mut checker)).collect();
        let problems = checker.problems;
        if problems.is_empty() { Ok(Self { outline, cases }) } else { Err(problems.into()) }
    }
}

/// What the cases of one file share.
struct Cases<'a> {
    path: &'a Path,
    registry: &'a Registry,
    job: Job,
    flow: Arc<Checked>,
    outline: &'a Arc<Outline>,
    real: Arc<[String]>,
    shared: Arc<Rules>,
    has_snapshot: bool,
    names: HashSet<String>,
    /// The flow, checked once for each choice of models that a recording was made with.
    replaying: HashMap<ModelChoice, Arc<Checked>>,
}

impl Cases<'_> {
    fn case(&mut self, case: TestCase, checker: &mut TestChecker<'_>) -> Case {
        let TestCase { origin, name, input, input_file, recording, snapshot, replies, functions, answers, expect } =
            case;
        let name = name.trim().to_owned();
        let mistakes = [
            ("name", name.is_empty() || name.contains(char::is_control), "a case needs a `name` of one line"),
            ("name", !name.is_empty() && !self.names.insert(name.clone()), "another case has this name"),
            ("input_file", input.is_some() && input_file.is_some(), "give `input` or `input_file`, not both"),
            (
                "recording",
                recording.is_some() && !(replies.is_empty() && functions.is_empty()),
                "a `recording` takes the place of `replies` and `functions`",
            ),
        ];
        for (field, _, message) in mistakes.into_iter().filter(|(_, is_made, _)| *is_made) {
            checker.error(&origin, field, message);
        }
        checker.expectations(&expect);
        let input = input_file.map_or(Ok(input.unwrap_or_default()), |file| read_input(&beside(self.path, &file)));
        let input = input.and_then(Data::built).unwrap_or_else(|cause| {
            checker.error(&origin, "input_file", cause);
            Data::null()
        });
        let recording = recording.map(|file| beside(self.path, &file));
        let flow = recording
            .as_ref()
            .and_then(|file| self.replaying(file).map_err(|cause| _ = checker.error(&origin, "recording", cause)).ok());
        let own = checker.rules(replies, functions, answers);
        let script =
            Script { outline: self.outline.clone(), own, shared: self.shared.clone(), real: self.real.clone() };
        let (flow, has_snapshot) = (flow.unwrap_or(self.flow.clone()), snapshot.unwrap_or(self.has_snapshot));
        Case { name, flow, input, script: script.into(), recording, has_snapshot, expect, origin }
    }

    fn replaying(&mut self, recording: &Path) -> Result<Arc<Checked>, String> {
        let models = Recording::read(recording)?.models;
        if !self.replaying.contains_key(&models) {
            self.replaying.insert(
                models.clone(),
                offline(&self.job, self.registry, &models).map_err(|problems| problems.to_string())?,
            );
        }
        Ok(self.replaying[&models].clone())
    }
}

/// The job for the test file's flow. It depends on neither the working folder nor the environment, so that tests behave
/// the same everywhere.
fn job(file: &TestFile, path: &Path) -> Result<Job, Diagnostics> {
    let flow = match &file.flow {
        Some(name) if pattern(name).is_some() => name.into(),
        Some(name) => Some(beside(path, name))
            .filter(|flow| flow.is_file())
            .ok_or_else(|| error(&file.origin, "flow", format!("there is no flow `{name}` beside this file")))?,
        None => find::flow_beside(path)
            .ok_or_else(|| error(&file.origin, "", "no flow has this file's name without `.test`, so give `flow`"))?,
    };
    let agents: Vec<_> = file.agents.as_deref().unwrap_or_default().iter().map(|name| beside(path, name)).collect();
    Ok(Job { model: file.model.clone(), folder: file.origin.folder(), ..Job::new(&flow, &agents)? })
}

/// Checks the flow with a mock model as the backend, so that no model name resolves to a real provider.
fn offline(job: &Job, registry: &Registry, models: &ModelChoice) -> Result<Arc<Checked>, Diagnostics> {
    Ok(job.check(registry.clone().backend(ScriptedModel::new()).with_recorded_models(models))?.1.into())
}

fn beside(test_file: &Path, name: &str) -> PathBuf {
    test_file.with_file_name("").join(name)
}

/// Builds a `$record` from the given values, and deserialises its other fields from what is left in `$fields`.
macro_rules! record {
    ($loader:ident, $fields:ident, $record:ident { $($key:ident: $value:expr),* }) => {
        $record {
            origin: $loader.origin(&$fields),
            $($key: $value,)*
            ..$loader.record($fields, &[])
        }
    };
}

fn read(source: &Arc<Source>) -> Result<TestFile, Diagnostics> {
    let mut loader = Loader::new(source);
    let file = loader.fields(source.parse()?, "an object with `cases`").map(|mut fields| {
        let (replies, functions, answers) = rules(&mut loader, &mut fields);
        let cases = objects(&mut loader, &mut fields, "cases", read_case);
        record!(loader, fields, TestFile { replies: replies, functions: functions, answers: answers, cases: cases })
    });
    file.filter(|_| loader.problems.is_empty()).ok_or_else(|| loader.problems.into())
}

fn read_case(loader: &mut Loader<'_>, mut fields: Fields) -> TestCase {
    let (replies, functions, answers) = rules(loader, &mut fields);
    let expect = fields.take("expect").and_then(given).and_then(|tree| loader.fields(tree, "`expect` to be an object"));
    let expect = expect.map(|fields| record!(loader, fields, Expect {})).unwrap_or_default();
    record!(loader, fields, TestCase { replies: replies, functions: functions, answers: answers, expect: expect })
}

fn rules(loader: &mut Loader<'_>, fields: &mut Fields) -> (Vec<ReplyRule>, Vec<FunctionRule>, Vec<AnswerRule>) {
    (
        objects(loader, fields, "replies", |loader, fields| record!(loader, fields, ReplyRule {})),
        objects(loader, fields, "functions", |loader, fields| record!(loader, fields, FunctionRule {})),
        objects(loader, fields, "answers", |loader, fields| record!(loader, fields, AnswerRule {})),
    )
}

/// Takes the list at `key`, and converts each of its objects with `read`.
fn objects<T>(
    loader: &mut Loader<'_>,
    fields: &mut Fields,
    key: &str,
    read: impl Fn(&mut Loader<'_>, Fields) -> T,
) -> Vec<T> {
    let Some(tree) = fields.take(key).and_then(given) else { return Vec::new() };
    let found = tree.type_name();
    let Shape::Array(items) = tree.shape else {
        loader.error(&tree.span, format!("`{key}` must be a list, not {found}"));
        return Vec::new();
    };
    let what = format!("each of `{key}` to be an object");
    items.into_iter().filter_map(|item| loader.fields(item, &what).map(|fields| read(loader, fields))).collect()
}
