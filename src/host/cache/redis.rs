//! Stores the cache of model replies in a Redis server.

use std::io;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, FromRedisValue};
use tokio::sync::Mutex;

use crate::data::Digest;

/// The timeout of one Redis command. A cache that is slower than this is worse than no cache.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Redis {
    client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
}

impl Redis {
    pub fn new(url: &str) -> io::Result<Self> {
        Ok(Self { client: Client::open(url).map_err(io::Error::other)?, connection: Mutex::default() })
    }

    pub async fn get(&self, key: Digest) -> io::Result<Option<Vec<u8>>> {
        self.query(&Cmd::get(name(key))).await
    }

    pub async fn put(&self, key: Digest, entry: Vec<u8>, lifetime_ms: u64) -> io::Result<()> {
        self.query(&Cmd::pset_ex(name(key), entry, lifetime_ms)).await
    }

    async fn query<T: FromRedisValue>(&self, command: &Cmd) -> io::Result<T> {
        let exchange = async { command.query_async(&mut self.connect().await?).await };
        let result = tokio::time::timeout(COMMAND_TIMEOUT, exchange)
            .await
            .map_err(|_| "no answer".to_owned())
            .and_then(|result| result.map_err(|error| error.to_string()));
        if let (Err(_), Ok(mut connection)) = (&result, self.connection.try_lock()) {
            *connection = None;
        }
        result.map_err(|cause| {
            io::Error::other(format!("Redis at {}: {cause}", self.client.get_connection_info().addr()))
        })
    }

    async fn connect(&self) -> redis::RedisResult<MultiplexedConnection> {
        let mut kept = self.connection.lock().await;
        if let Some(connection) = &*kept {
            return Ok(connection.clone());
        }
        let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        Ok(kept.insert(self.client.get_multiplexed_async_connection_with_config(&config).await?).clone())
    }
}

fn name(key: Digest) -> String {
    format!("nestflow:reply:{key}")
}
