//! A run's connections to MCP servers: one for each server, opened when it is first needed.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Connection, Transport};
use crate::model::Env;
use crate::registry::process::ChildEnv;
use crate::registry::{Command, Server};

type Session = Arc<OnceCell<Arc<Connection>>>;

#[derive(Default)]
pub(in crate::registry) struct Sessions(Mutex<Vec<(Arc<Server>, Session)>>);

impl Sessions {
    pub async fn of(&self, server: &Arc<Server>, env: &Env, child_env: &ChildEnv) -> Result<Arc<Connection>, String> {
        let session = {
            let mut sessions = self.0.lock();
            let known =
                sessions.iter().find(|(known, _)| Arc::ptr_eq(known, server)).map(|(_, session)| session.clone());
            known.unwrap_or_else(|| sessions.push_mut((server.clone(), Session::default())).1.clone())
        };
        let open = async || Connection::open(&transport(server, env)?, child_env).await.map(Arc::new);
        session.get_or_try_init(open).await.cloned()
    }
}

fn transport(Server { spec, folder, .. }: &Server, env: &Env) -> Result<Transport, String> {
    let Some(mut command) = spec.command.clone() else {
        let token = spec
            .token_env
            .as_ref()
            .map(|name| env.get(name).ok_or_else(|| format!("set {name} to the server's token")));
        let headers = token.transpose()?.map(|token| ("authorization".into(), format!("Bearer {token}")));
        return Ok(Transport::Http {
            url: spec.url.clone().unwrap_or_default(),
            headers: headers.into_iter().collect(),
        });
    };
    if let Some(program) = command.first_mut() {
        *program = Command::locate(program, folder).display().to_string();
    }
    Ok(Transport::Stdio { command, cwd: folder.clone(), env: env.expand_all(&spec.env)?.into_iter().collect() })
}
