//! Holds what a run's functions share: Python workers, MCP sessions, an HTTP client and the environment. Dropping it
//! ends the processes that it keeps.

use std::sync::OnceLock;

use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::process::ChildEnv;
use super::{Registry, Server, python};
use crate::data::Data;
use crate::model::{Env, Secrets};

/// The limit on concurrent child processes. Each takes three of the usual 1,024 file descriptors.
const MAX_PROCESSES: usize = 128;

pub(crate) struct FunctionRuntime {
    pub secrets: Secrets,
    pub(super) allows_host_code: bool,
    pub(super) workers: python::Workers,
    pub(super) http: OnceLock<Result<reqwest::Client, String>>,
    env: Env,
    key_names: Vec<String>,
    child_env: OnceLock<ChildEnv>,
    processes: Semaphore,
    #[cfg(feature = "mcp")]
    sessions: super::mcp::Sessions,
}

impl FunctionRuntime {
    /// `key_names` are the variables that no child process may see.
    pub fn new(registry: &Registry, key_names: Vec<String>) -> Self {
        Self {
            secrets: registry.env.secrets(&key_names),
            allows_host_code: registry.allows_host_code,
            workers: python::Workers::default(),
            http: OnceLock::new(),
            env: registry.env.clone(),
            key_names,
            child_env: OnceLock::new(),
            processes: Semaphore::new(MAX_PROCESSES),
            #[cfg(feature = "mcp")]
            sessions: Default::default(),
        }
    }

    pub(super) fn env(&self) -> &ChildEnv {
        self.child_env.get_or_init(|| ChildEnv(self.env.without(&self.key_names)))
    }

    /// The variables that `${NAME}` reads, keys included.
    pub(super) fn variables(&self) -> &Env {
        &self.env
    }

    pub(super) async fn process_slot(&self) -> SemaphorePermit<'_> {
        self.processes.acquire().await.expect("it is never closed")
    }

    /// Calls a tool of `server`, or lists its tools if `call` is `None`.
    #[cfg(feature = "mcp")]
    pub(super) async fn mcp(
        &self,
        server: &std::sync::Arc<Server>,
        call: Option<(&str, &Data)>,
    ) -> Result<Value, String> {
        let session = self.sessions.of(server, &self.env, self.env()).await?;
        match call {
            Some((tool, argument)) => {
                session
                    .call(
                        tool,
                        argument.parse::<serde_json::Map<_, _>>().map_or_else(|_| (**argument).clone(), Value::from),
                    )
                    .await
            }
            None => Ok(serde_json::json!(session.tools().await?)),
        }
    }

    #[cfg(not(feature = "mcp"))]
    pub(super) async fn mcp(&self, _: &Server, _: Option<(&str, &Data)>) -> Result<Value, String> {
        Err("this build has no MCP client: build nestflow with the feature `mcp`".into())
    }
}
