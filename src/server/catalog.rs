//! Finds, checks and saves the flow files of the served folder. They are read at each use, so an edit needs no restart.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use moka::sync::Cache;
use parking_lot::Mutex;

use super::ApiError;
use crate::check::Checked;
use crate::data::Digest;
use crate::data::text::{excerpt, list, suggest};
use crate::journal::Store;
use crate::load::holds_flow;
use crate::model::Connections;
use crate::registry::access::Access;
use crate::run::{Job, Options, Prepared};
use crate::source::{Source, read_text};

const ENDINGS: [&str; 4] = ["json", "jsonc", "yaml", "yml"];
/// How long a checked flow stays cached, if its files do not change.
const KEPT_FOR: Duration = Duration::from_secs(60);

pub(crate) struct Catalog {
    pub folder: PathBuf,
    agents: Vec<PathBuf>,
    job: Job,
    store: Store,
    /// Checked flows, by the digest of the job and its `.env`, so that many runs of a flow share one check.
    ready: Cache<Digest, Arc<Ready>>,
    connections: Arc<Connections>,
    /// The names of all flows' secret variables, so that the commands of one flow do not see the keys of another.
    secret_names: Arc<Mutex<BTreeSet<String>>>,
    saving: Mutex<()>,
}

/// A job that has been checked, and can be run many times.
pub(crate) struct Ready {
    pub job: Job,
    pub checked: Checked,
}

impl Ready {
    pub(super) fn options(&self, store: &Store) -> Result<Options, ApiError> {
        Ok(self.job.options(store, &self.checked, self.job.recording()?)?)
    }
}

impl Catalog {
    pub(super) fn new(folder: &Path, agents: Vec<PathBuf>, job: Job, store: Store) -> Result<Self, String> {
        let real = folder.read_dir().and_then(|_| folder.canonicalize());
        let folder = real.map_err(|error| format!("cannot serve the folder {}: {error}", folder.display()))?;
        let ready = Cache::builder().max_capacity(256).time_to_live(KEPT_FOR).build();
        let (connections, secret_names, saving) = Default::default();
        Ok(Self { folder, agents, job, store, ready, connections, secret_names, saving })
    }

    /// Every flow by its name, in order, with what is wrong with it if it cannot run.
    pub fn all(&self) -> Vec<(String, Result<Arc<Ready>, ApiError>)> {
        self.names().into_iter().map(|name| (name.clone(), self.flow(&name))).collect()
    }

    pub(super) fn flow(&self, name: &str) -> Result<Arc<Ready>, ApiError> {
        let job = self.job(self.source(name)?)?;
        let ready = self.ready(job.clone())?;
        let is_stale = |used: &Arc<Source>| read_text(&used.path).is_ok_and(|text| text != used.text);
        if !ready.job.used.iter().any(is_stale) {
            return Ok(ready);
        }
        self.ready.invalidate_all();
        self.ready(job)
    }

    pub(super) fn ready(&self, mut job: Job) -> Result<Arc<Ready>, ApiError> {
        let key = Digest::of(&(&job, read_text(&job.folder.join(".env")).ok()));
        let prepare = || {
            let Prepared { mut checked, .. } = job.prepare(&self.store)?;
            checked.registry.connections = self.connections.clone();
            self.secret_names.lock().extend(checked.secret_names());
            checked.registry.secret_names = self.secret_names.clone();
            Ok(Arc::new(Ready { job, checked }))
        };
        self.ready.try_get_with(key, prepare).map_err(Arc::unwrap_or_clone)
    }

    pub(super) fn job(&self, source: Arc<Source>) -> Result<Job, ApiError> {
        let Job { flow, folder, agents, .. } = Job::with_source(source, &self.agents)?;
        Ok(Job { flow, folder, agents, ..self.job.clone() })
    }

    pub(super) fn source(&self, name: &str) -> Result<Arc<Source>, ApiError> {
        match &self.files(name)[..] {
            [file] => self.draft(file, read_text(&self.path(file)?).map_err(ApiError::invalid)?),
            [] => {
                let help = suggest(name, "flows", self.names().iter().map(String::as_str));
                let help = help.map(|help| format!("; {help}")).unwrap_or_default();
                Err(ApiError::missing(format!("there is no flow `{}`{help}", excerpt(name, 80))))
            }
            files => Err(ApiError::invalid(format!(
                "these files define the same flow name, so rename all but one: {}",
                list(files)
            ))),
        }
    }

    /// A source that holds `text` as if it were in `file`, whose name is validated. Nothing is written.
    pub(super) fn draft(&self, file: &str, text: String) -> Result<Arc<Source>, ApiError> {
        name_of(file).ok_or_else(|| {
            let rule = "letters, digits, spaces, `-`, `_` and `.`, and ends in .json or .yaml";
            ApiError::invalid(format!("`{}` cannot be a flow's file: its name has {rule}", excerpt(file, 80)))
        })?;
        Ok(Source::at(self.folder.join(file), file.into(), text))
    }

    /// Writes a draft atomically. An existing file must still be at `version`, so that no other edit is overwritten.
    pub(super) fn save(&self, draft: &Source, version: Option<Digest>) -> Result<(), ApiError> {
        let _turn = self.saving.lock();
        let (file, path) = (&draft.name, self.path(&draft.name)?);
        if let Some(other) = self.files(name_of(file).unwrap_or_default()).iter().find(|other| *other != file) {
            return Err(ApiError::conflict(format!("`{other}` already has this name")));
        }
        match (path.exists().then(|| read_text(&path).ok().map(|text| version_of(&text))), version) {
            (Some(_), None) => return Err(ApiError::conflict(format!("there is already a file `{file}`"))),
            (Some(found), _) if found != version => {
                return Err(ApiError::conflict(format!("`{file}` has been changed since you opened it")));
            }
            _ => {}
        }
        let write = || {
            let hidden = path.with_file_name(".nestflow-saving");
            let mut saved = std::fs::File::create(&hidden)?;
            path.metadata().map_or(Ok(()), |old| saved.set_permissions(old.permissions()))?;
            saved.write_all(draft.text.as_bytes()).and_then(|()| saved.sync_all())?;
            std::fs::rename(hidden, &path)
        };
        write().map_err(|error| ApiError::internal(format!("cannot write `{file}`: {error}")))
    }

    /// The names of the flows, sorted. Test files, recordings and agents files in the folder are left out.
    pub fn names(&self) -> Vec<String> {
        let entries =
            self.folder.read_dir().into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string());
        let is_flow =
            |file: &String| Source::read(&self.folder.join(file)).ok().is_none_or(|source| holds_flow(&source));
        let names: BTreeSet<_> = entries.map(|entry| name_of(&entry).unwrap_or(&entry).to_owned()).collect();
        names.into_iter().filter(|name| self.files(name).iter().any(is_flow)).collect()
    }

    fn files(&self, name: &str) -> Vec<String> {
        let files = ENDINGS.iter().flat_map(|ending| [format!("{name}.{ending}"), format!("{name}/flow.{ending}")]);
        files.filter(|file| name_of(file) == Some(name) && self.path(file).is_ok_and(|path| path.exists())).collect()
    }

    /// The real path of `file`. Fails if a link leads out of the served folder.
    fn path(&self, file: &str) -> Result<PathBuf, ApiError> {
        let access = Access { write: vec![self.folder.clone()], ..Access::default() };
        access
            .writable(&self.folder, file)
            .map_err(|_| ApiError::invalid(format!("`{file}` is not inside the served folder")))
    }
}

pub(super) fn version_of(text: &str) -> Digest {
    Digest::of_bytes(text.as_bytes())
}

/// The name of the flow in `NAME.yaml` or `NAME/flow.yaml`.
pub(super) fn name_of(file: &str) -> Option<&str> {
    let (name, ending) = file.rsplit_once('.')?;
    let name = name.strip_suffix("/flow").unwrap_or(name);
    let is_plain = name.chars().all(|each| each.is_alphanumeric() || " -_.()".contains(each));
    let is_name = is_plain && (1..=120).contains(&name.len()) && !name.starts_with('.') && !name.ends_with(".test");
    (is_name && ENDINGS.contains(&ending)).then_some(name)
}
