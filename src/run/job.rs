//! `Job`: the files and settings of a run that starts from a flow file. The journal stores it, so that another process
//! can resume the run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Options;
use crate::check::{Checked, check_loaded};
use crate::flow::Agent;
use crate::host::{Cache, Recording};
use crate::journal::{JournalState, Store};
use crate::load::{Loaded, as_in_format_1, load, load_agents};
use crate::model::Env;
use crate::registry::Registry;
use crate::source::{Diagnostic, Diagnostics, Source};

/// The environment variables that choose the model and its server. A resumed run always keeps its stored
/// `NESTFLOW_MODEL`, and keeps the others unless the environment sets them.
const SETTINGS: [&str; 3] = ["NESTFLOW_MODEL", "OPENAI_BASE_URL", "OPENAI_API_BASE"];

/// A flow file with all that is needed to run it again. Its paths are absolute, and it holds no API key.
#[serde_with::skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Job {
    pub flow: Arc<Source>,
    /// The working folder.
    pub folder: PathBuf,
    pub agents: Vec<Arc<Source>>,
    /// The files that `use` read.
    pub used: Vec<Arc<Source>>,
    pub variables: Vec<(String, String)>,
    pub model: Option<String>,
    /// See [`Registry::is_format_1`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_format_1: bool,
    pub base_url: Option<String>,
    pub sampling: Agent,
    pub approves_all: bool,
    pub allows_host_code: bool,
    pub cache: Option<CacheSetting>,
    pub reuse: Option<String>,
    pub record: Option<PathBuf>,
    pub replay: Option<PathBuf>,
    pub batch: Option<BatchFiles>,
    /// The served folder, if a server started the run. A server of that folder resumes the run after a restart.
    pub served: Option<PathBuf>,
}

/// Turns the reply cache on. It is on disk in the store, or in the Redis server that `NESTFLOW_REDIS_URL` names.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CacheSetting {
    pub lifetime: Option<Duration>,
}

/// A batch's input, output file and concurrency.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BatchFiles {
    pub rows: PathBuf,
    pub out: PathBuf,
    pub concurrency: usize,
}

/// A job that is ready to run.
pub(crate) struct Prepared {
    pub loaded: Loaded,
    pub checked: Checked,
    pub options: Options,
}

impl Job {
    /// The flow in `file`, with the agents files at `agents` and nothing else set.
    pub fn new(file: &Path, agents: &[PathBuf]) -> Result<Self, Diagnostics> {
        let built_in = file.to_str().and_then(crate::load::pattern).filter(|_| !file.exists());
        Self::with_source(built_in.map_or_else(|| Source::read(file), Ok)?, agents)
    }

    /// As [`Self::new`], for a flow that has been read.
    pub fn with_source(flow: Arc<Source>, agents: &[PathBuf]) -> Result<Self, Diagnostics> {
        Ok(Self {
            flow,
            folder: std::env::current_dir().unwrap_or_default(),
            agents: agents.iter().map(|path| Source::read(path)).collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// The job that a stored run started with.
    pub fn of(journal_state: &JournalState) -> Result<Self, String> {
        let job = journal_state
            .setup
            .job
            .as_ref()
            .ok_or("a Rust program started this run, so only that program can go on with it")?;
        if job.get("temporal").is_some() {
            return Err("this batch runs on Temporal, so resume it with --temporal HOST:PORT".into());
        }
        let job = Self::deserialize(job).map_err(|error| format!("the journal's settings cannot be read: {error}"))?;
        Ok(Self { is_format_1: journal_state.format == 1, ..job })
    }

    /// Loads and checks the flow with the job's definitions added to `registry`, reporting every mistake at once.
    pub fn check(&self, registry: Registry) -> Result<(Loaded, Checked), Diagnostics> {
        let (registry, problems) = self.registry(registry)?;
        let flow = if registry.is_format_1 { as_in_format_1(self.flow.clone()) } else { self.flow.clone() };
        let mut loaded = load(&flow)?;
        loaded.problems.extend(problems);
        let checked = check_loaded(&loaded, &registry)?;
        Ok((loaded, checked))
    }

    /// `registry` with the job's definitions and settings, and the mistakes of its agents files.
    pub fn registry(&self, mut registry: Registry) -> Result<(Registry, Vec<Diagnostic>), Diagnostics> {
        let mut problems = Vec::new();
        for source in &self.agents {
            let (document, faults) = load_agents(source)?;
            registry.documents.push(document);
            problems.extend(faults);
        }
        (registry.files, registry.folder) = (self.used.clone(), Some(self.folder.clone()));
        (registry.model, registry.base_url, registry.settings) =
            (self.model.clone().or(registry.model), self.base_url.clone(), self.sampling.clone());
        registry.allows_host_code = self.allows_host_code;
        registry.is_format_1 |= self.is_format_1;
        Ok((registry, problems))
    }

    /// Checks the flow in the environment, and gives the options of a run of it in `store`.
    pub fn prepare(&mut self, store: &Store) -> Result<Prepared, Diagnostics> {
        let mut registry = Registry::in_folders(&self.folder, store.home()).map_err(Diagnostic::error)?;
        let env = &mut registry.env;
        for (name, value) in
            self.variables.iter().filter(|(name, _)| name == SETTINGS[0] || env.get(name).is_none()).collect::<Vec<_>>()
        {
            env.set(name, value);
        }
        self.variables = SETTINGS.iter().filter_map(|name| Some((name.to_string(), env.get(name)?.into()))).collect();
        let replay = self.recording()?;
        let registry =
            replay.iter().fold(registry, |registry, recording| registry.with_recorded_models(&recording.models));
        let (loaded, checked) = self.check(registry)?;
        self.used = checked.files.clone();
        let options = self.options(store, &checked, replay)?;
        Ok(Prepared { loaded, checked, options })
    }

    pub fn recording(&self) -> Result<Option<Recording>, Diagnostic> {
        self.replay.as_deref().map(Recording::read).transpose().map_err(Diagnostic::error)
    }

    /// The options of one run of a job that has been prepared.
    pub fn options(&self, store: &Store, checked: &Checked, replay: Option<Recording>) -> Result<Options, Diagnostic> {
        let cache = self.cache.as_ref().map(|setting| setting.open(&checked.registry.env, store));
        let mut options = Options {
            store: Some(store.clone()),
            cache: cache.transpose().map_err(Diagnostic::error)?,
            replay,
            reuse: self.reuse.clone(),
            record: self.record.clone(),
            ..Options::default()
        };
        (options.question_handler.approve_all, options.is_batch) = (self.approves_all, self.batch.is_some());
        let stored = serde_json::to_value(self)
            .map_err(|error| Diagnostic::error(format!("cannot journal this run's settings: {error}")))?;
        (options.title, options.job) = (Some(self.flow.name.clone()), Some(stored));
        Ok(options)
    }
}

impl CacheSetting {
    fn open(&self, env: &Env, store: &Store) -> Result<Cache, String> {
        let cache = match env.get("NESTFLOW_REDIS_URL") {
            #[cfg(feature = "redis")]
            Some(url) => Cache::redis(url).map_err(|error| format!("NESTFLOW_REDIS_URL: {error}"))?,
            #[cfg(not(feature = "redis"))]
            Some(_) => return Err("this build has no Redis client: build nestflow with the feature `redis`".into()),
            None => Cache::disk(store.home().join("cache")),
        };
        Ok(self.lifetime.into_iter().fold(cache, Cache::time_to_live))
    }
}
