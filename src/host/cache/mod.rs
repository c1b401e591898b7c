//! Caches model replies across runs: in memory, on disk or in Redis.

#[cfg(feature = "redis")]
mod redis;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::data::Digest;
use crate::journal::{now_ms, private_folder};
use crate::model::Reply;

const MEMORY_BYTES: u64 = 256 << 20;
/// How long the cache is bypassed after it fails.
const BYPASS_AFTER_ERROR: Duration = Duration::from_secs(30);

/// A cache of accepted model replies. Clones share their contents. If it fails, the run warns and goes on without it.
#[derive(Clone)]
pub struct Cache {
    backend: Arc<Backend>,
    lifetime: Duration,
    bypassed_until: Arc<Mutex<Option<Instant>>>,
}

enum Backend {
    Memory(moka::sync::Cache<Digest, Arc<[u8]>>),
    Disk(PathBuf),
    #[cfg(feature = "redis")]
    Redis(Box<redis::Redis>),
}

#[derive(Serialize, Deserialize)]
struct CachedReply {
    /// When the reply was stored, in milliseconds since the Unix epoch.
    stored: u64,
    expires: u64,
    reply: Reply,
}

impl Cache {
    /// A cache in this process's memory, of up to 256 MiB.
    pub fn memory() -> Self {
        let weight = |_: &Digest, entry: &Arc<[u8]>| entry.len() as u32;
        Self::new(Backend::Memory(moka::sync::Cache::builder().max_capacity(MEMORY_BYTES).weigher(weight).build()))
    }

    /// A cache in `folder`, with one file for each reply, readable only by its owner.
    pub fn disk(folder: impl Into<PathBuf>) -> Self {
        Self::new(Backend::Disk(folder.into()))
    }

    /// A cache in the Redis server at `url`, such as `redis://localhost:6379`. It connects when it is first used.
    #[cfg(feature = "redis")]
    pub fn redis(url: &str) -> io::Result<Self> {
        Ok(Self::new(Backend::Redis(redis::Redis::new(url)?.into())))
    }

    /// Sets how long a cached reply stays valid. The default is a week.
    pub fn time_to_live(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Deletes a disk cache's expired replies, and returns their number. The other backends evict entries themselves.
    pub fn prune(&self) -> io::Result<usize> {
        let Backend::Disk(folder) = &*self.backend else { return Ok(0) };
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let has_expired = |file: &PathBuf| {
            std::fs::read(file)
                .ok()
                .and_then(|bytes| serde_json::from_slice::<CachedReply>(&bytes).ok())
                .is_some_and(|entry| entry.expires <= now_ms())
        };
        files.filter(has_expired).map(|file| std::fs::remove_file(file).map(|()| 1)).sum()
    }

    fn new(backend: Backend) -> Self {
        Self { backend: backend.into(), lifetime: Duration::from_secs(7 * 24 * 3600), bypassed_until: Arc::default() }
    }

    pub(super) async fn get(&self, key: Digest, warn: &(dyn Fn(String) + Sync)) -> Option<Reply> {
        let read = async {
            match &*self.backend {
                Backend::Memory(entries) => Ok(entries.get(&key).map(|entry| entry.to_vec())),
                Backend::Disk(folder) => match std::fs::read(folder.join(key.to_string())) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                    read => read.map(Some),
                },
                #[cfg(feature = "redis")]
                Backend::Redis(server) => server.get(key).await,
            }
        };
        let entry: CachedReply = serde_json::from_slice(&self.guarded(read, warn).await??).ok()?;
        (now_ms() < entry.expires.min(entry.stored.saturating_add(self.lifetime_ms()))).then_some(entry.reply)
    }

    pub(super) async fn put(&self, key: Digest, reply: &Reply, warn: &(dyn Fn(String) + Sync)) {
        let write = async {
            let bytes = serde_json::to_vec(&CachedReply {
                stored: now_ms(),
                expires: now_ms() + self.lifetime_ms(),
                reply: reply.clone(),
            })?;
            match &*self.backend {
                Backend::Memory(entries) => entries.insert(key, bytes.into()),
                Backend::Disk(folder) => {
                    private_folder(folder)?;
                    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                    draft.write_all(&bytes)?;
                    draft.persist(folder.join(key.to_string()))?;
                }
                #[cfg(feature = "redis")]
                Backend::Redis(server) => server.put(key, bytes, self.lifetime_ms()).await?,
            }
            Ok(())
        };
        self.guarded(write, warn).await;
    }

    fn lifetime_ms(&self) -> u64 {
        self.lifetime.as_millis().clamp(1, 1 << 50) as u64
    }

    async fn guarded<T>(&self, work: impl Future<Output = io::Result<T>>, warn: &(dyn Fn(String) + Sync)) -> Option<T> {
        let is_resting = |until: &Option<Instant>| until.is_some_and(|until| Instant::now() < until);
        if is_resting(&self.bypassed_until.lock()) {
            return None;
        }
        let rest = |error| {
            if !is_resting(&self.bypassed_until.lock().replace(Instant::now() + BYPASS_AFTER_ERROR)) {
                warn(format!("the cache is not working, so the run goes on without it: {error}"));
            }
        };
        work.await.map_err(rest).ok()
    }
}
