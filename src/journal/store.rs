//! A folder of journals, one file for each run, so that any number of processes can use it at once.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Journal, JournalState, Reader, Record, Setup, Status};
use crate::data::text::nearest;
use crate::interpret::Stop;
use crate::model::Usage;

const EXTENSION: &str = "journal";

/// Where runs are journalled. Its files are readable by their owner alone, and none is made until a run starts.
#[derive(Debug, Clone)]
pub struct Store {
    home: PathBuf,
}

/// One line of [`Store::runs`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunSummary {
    /// The run's id.
    pub id: String,
    /// Its flow file, or else its root's name.
    pub title: String,
    /// When it started.
    pub started: SystemTime,
    /// Where it stands.
    pub status: Status,
    /// What the run had used when it stopped. `None` if it is running, interrupted or damaged.
    pub usage: Option<Usage>,
}

impl Store {
    /// The store in the folder `home`.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into() }
    }

    /// The command line's store: `NESTFLOW_HOME`, or else `.nestflow`.
    pub fn from_env() -> Self {
        Self::new(crate::registry::home())
    }

    /// Its folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Its runs, the latest to have changed first. Each is read only when the iterator reaches it.
    pub fn runs(&self) -> io::Result<impl ExactSizeIterator<Item = RunSummary>> {
        Ok(self.ids()?.into_iter().map(|(changed, id)| self.summary(id, changed)))
    }

    /// Deletes the runs that have not changed for `age` and that `chosen` picks, never a running one, and counts them.
    pub fn prune(&self, age: Duration, chosen: impl Fn(&RunSummary) -> bool) -> io::Result<usize> {
        let mut deleted = 0;
        for (changed, id) in self.ids()?.into_iter().filter(|(changed, _)| changed.elapsed().unwrap_or_default() >= age)
        {
            let (path, summary) = (self.file(&id), self.summary(id, changed));
            // The lock is held while the file is removed, so that no resume can begin in between.
            if let Some(_held) = File::open(&path).ok().filter(|file| chosen(&summary) && file.try_lock().is_ok()) {
                fs::remove_file(&path)?;
                deleted += 1;
            }
        }
        Ok(deleted)
    }

    /// A new id, which sorts by time.
    pub(crate) fn fresh_id() -> String {
        let time = humantime::format_rfc3339_seconds(SystemTime::now())
            .to_string()
            .replace(['-', ':', 'Z'], "")
            .replace('T', "-");
        format!("{time}-{:010x}", fastrand::u64(..1 << 40))
    }

    /// The store's subfolder `purpose`, created if need be. A new store also gets a `.gitignore`.
    pub(crate) fn folder(&self, purpose: &str) -> io::Result<PathBuf> {
        let (folder, is_new) = (self.home.join(purpose), !self.home.exists());
        private_folder(&folder)?;
        if is_new {
            private_file()
                .write(true)
                .create(true)
                .open(self.home.join(".gitignore"))
                .and_then(|mut file| io::Write::write_all(&mut file, b"*\n"))?;
        }
        Ok(folder)
    }

    pub(crate) fn create(&self, id: &str, title: String, setup: &Setup) -> Result<Arc<Journal>, String> {
        let path = self.checked_file(id)?;
        let unwritable = |error: io::Error| {
            format!("cannot start a journal in {}: {error}\nNESTFLOW_HOME names another folder.", self.home.display())
        };
        // The file is renamed into place only once it holds the run's settings, so that a crash here cannot leave a run
        // that is impossible to resume.
        let draft = self.folder("runs").and_then(|runs| tempfile::Builder::new().append(true).tempfile_in(runs));
        let (file, draft) = draft.map_err(unwritable)?.into_parts();
        file.lock().map_err(unwritable)?;
        let journal = Journal::new(id, path.clone(), Some(file), 0, Default::default());
        if let Err(Stop::Fatal(failure)) = journal.begin(title, setup) {
            return Err(failure.message.lines().next().unwrap_or_default().into());
        }
        draft.persist_noclobber(&path).map_err(|failure| match failure.error.kind() {
            ErrorKind::AlreadyExists => format!("there is already a run `{id}`; resume it, or choose another id"),
            _ => unwritable(failure.error),
        })?;
        Ok(journal.into())
    }

    /// Locks a run's journal and reads it, to resume the run. A last record that was cut short is removed.
    pub(crate) fn reopen(&self, id: &str) -> Result<(Arc<Journal>, JournalState), String> {
        let (mut reader, path) = (self.reader(id)?, self.file(id));
        let unwritable = |error: io::Error| format!("cannot write {}: {error}", path.display());
        let file = File::options().append(true).open(&path).map_err(unwritable)?;
        // The lock is tried a few times, since a listing of runs holds it for an instant.
        let mut attempts = (0..5).map(|attempt| {
            std::thread::sleep(Duration::from_millis(attempt));
            file.try_lock()
        });
        match attempts.find(|attempt| !matches!(attempt, Err(TryLockError::WouldBlock))) {
            Some(locked) => locked.map_err(|error| unwritable(error.into()))?,
            None => return Err(format!("the run `{id}` is already being run")),
        }
        if !path.exists() {
            return Err(format!("the run `{id}` has just been pruned"));
        }
        reader.chunks = Some(Default::default());
        let journal_state = JournalState::read(&mut reader, |_| {})?;
        if file.metadata().map_err(unwritable)?.len() > reader.offset {
            file.set_len(reader.offset).map_err(unwritable)?;
        }
        Ok((
            Journal::new(id, path.clone(), Some(file), reader.offset, reader.chunks.unwrap_or_default()).into(),
            journal_state,
        ))
    }

    pub(crate) fn reader(&self, id: &str) -> Result<Reader, String> {
        let path = self.checked_file(id)?;
        if !path.exists() {
            let ids = self.ids().unwrap_or_default();
            let near =
                nearest(id, ids.iter().take(1000).map(|(_, id)| &**id)).map(|near| format!("; did you mean `{near}`?"));
            return Err(format!("there is no run `{id}` in {}{}", self.home.display(), near.unwrap_or_default()));
        }
        Reader::open(&path)
    }

    /// The status of a run whose journal has no ending: running if a process holds its lock, else interrupted.
    pub(crate) fn unended(&self, id: &str) -> Status {
        let is_held =
            File::open(self.file(id)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)));
        if is_held { Status::Running } else { Status::Interrupted }
    }

    /// Each run's id and when it last changed, the latest first.
    pub(crate) fn ids(&self) -> io::Result<Vec<(SystemTime, String)>> {
        let entries = match fs::read_dir(self.home.join("runs")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let described = entries.flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned();
            Some((entry.metadata().ok()?.modified().ok()?, id))
        });
        let mut ids: Vec<_> = described.collect();
        ids.sort_unstable_by(|left, right| right.cmp(left));
        Ok(ids)
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.checked_file(id).is_ok_and(|path| path.exists())
    }

    pub(crate) fn summary(&self, id: String, changed: SystemTime) -> RunSummary {
        let mut summary =
            RunSummary { title: String::new(), started: changed, status: Status::Damaged, usage: None, id };
        let Ok(mut reader) = Reader::open(&self.file(&summary.id)) else { return summary };
        if let Ok(Some(Record::Run { title, started, .. })) = reader.read() {
            (summary.title, summary.started) = (title, UNIX_EPOCH + Duration::from_secs(started));
            match reader.seek_last().map_err(|error| error.to_string()).and_then(|()| reader.read()) {
                Ok(Some(Record::Ended(ending))) => {
                    (summary.status, summary.usage) = (ending.status, Some(ending.usage))
                }
                Ok(_) => summary.status = self.unended(&summary.id),
                Err(_) => {}
            }
        }
        summary
    }

    fn checked_file(&self, id: &str) -> Result<PathBuf, String> {
        Self::check_id(id).map(|()| self.file(id))
    }

    pub(crate) fn check_id(id: &str) -> Result<(), String> {
        let is_plain = id.chars().all(|character| character.is_alphanumeric() || "-_.".contains(character));
        if !is_plain || !(1..=200).contains(&id.len()) || id.starts_with(['.', '-']) {
            return Err(format!(
                "`{}` is not a valid run id: use up to 200 letters, digits, `-`, `_` and `.`, and do not start with `.` or `-`",
                crate::data::text::excerpt(id, 80)
            ));
        }
        Ok(())
    }

    fn file(&self, id: &str) -> PathBuf {
        self.home.join("runs").join(format!("{id}.{EXTENSION}"))
    }
}

pub(crate) fn private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
