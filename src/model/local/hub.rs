//! Downloads model files from Hugging Face, into the cache that its other clients share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// When stderr is not a terminal, only downloads of at least this size are announced.
const ANNOUNCED_BYTES: u64 = 20_000_000;

/// Whether `name` has the form `OWNER/NAME`.
pub fn is_repository(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

/// Whether `error` is a failed download that may work next time.
pub fn is_transient(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(HFError::Request { .. } | HFError::RateLimited { .. } | HFError::CacheLockTimeout { .. }) => true,
        Some(HFError::Http { context }) => context.status.is_server_error(),
        _ => false,
    }
}

/// The path of `file` in the cache, if the repository has it. Only a file that is not yet there needs the network.
pub async fn fetch(repository: &str, file: &str) -> Result<Option<PathBuf>> {
    let (owner, name) = hf_hub::split_id(repository);
    let model = HFClient::new()?.model(owner, name);
    let mut found = model.download_file().filename(file).local_files_only(true).send().await;
    if matches!(found, Err(HFError::LocalEntryNotFound { .. })) {
        if is_offline() {
            bail!("{file} is not in the Hugging Face cache, and HF_HUB_OFFLINE is set");
        }
        let progress = Arc::new(Progress::new(format!("Downloading {repository}/{file}"))?);
        found = model.download_file().filename(file).progress(progress).send().await;
    }
    match found {
        Ok(path) => Ok(Some(path)),
        Err(HFError::EntryNotFound { .. }) => Ok(None),
        // The hub does not tell a private repository from a missing one.
        Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => {
            bail!("Hugging Face has no such repository, or refuses access to it; a private or gated one needs HF_TOKEN")
        }
        Err(error) => Err(anyhow::Error::new(error).context(format!("cannot download {file}"))),
    }
}

fn is_offline() -> bool {
    std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| ["1", "on", "true", "yes"].contains(&&*value.to_lowercase()))
}

/// Shows a download on stderr: as a bar on a terminal, and as one line elsewhere.
struct Progress(ProgressBar);

impl Progress {
    fn new(message: String) -> Result<Self> {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}")?;
        Ok(Self(ProgressBar::no_length().with_style(style).with_message(message).with_finish(ProgressFinish::AndClear)))
    }
}

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        let (Self(bar), ProgressEvent::Download(event)) = (self, event) else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => {
                bar.set_length(*total_bytes);
                if bar.is_hidden() && *total_bytes >= ANNOUNCED_BYTES {
                    eprintln!("{} ({})", bar.message(), indicatif::DecimalBytes(*total_bytes));
                }
            }
            DownloadEvent::Progress { files } => files.iter().for_each(|file| bar.set_position(file.bytes_completed)),
            DownloadEvent::AggregateProgress { bytes_completed, .. } => bar.set_position(*bytes_completed),
            DownloadEvent::Complete => bar.finish_and_clear(),
        }
    }
}
