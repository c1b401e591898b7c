//! The `serve` command, which starts the HTTP server and the cron triggers, and the server setup that `mcp` shares.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use clap::Args;
use tokio::net::{TcpListener, TcpSocket};

use super::arguments::up_to;
use super::run::interrupted;
use super::{CliError, Exit, Outcome, output};
use crate::data::text::count;
use crate::journal::Store;
use crate::model::Env;
use crate::run::Job;
use crate::server::api::{Auth, fresh_token, router};
use crate::server::{Server, Settings, schedules};

/// The open files that one run needs: its journal, its caller's connection, and a model's connection or a command's
/// three pipes.
const FILES_PER_RUN: u64 = 5;
const OTHER_FILES: u64 = 256;
/// How long a server that is told to stop lets its runs go on.
const GRACE: Duration = Duration::from_secs(8);

#[derive(Args)]
pub(super) struct Arguments {
    /// The port to listen on; 0 takes any free one
    #[arg(long, short, default_value_t = 7420)]
    port: u16,
    /// The address to listen on; any but loopback belongs behind a proxy that adds TLS
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// A name that the server is reached by, besides localhost and its addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Let the page save flows, and so run any command, by a second token [token: NESTFLOW_EDIT_TOKEN]
    #[arg(long)]
    edit: bool,
    #[command(flatten)]
    hosting: Hosting,
}

#[derive(Args)]
pub(super) struct Hosting {
    /// The folder of flow files
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// A file of agents and functions for the flows
    #[arg(long, value_name = "FILE")]
    agents: Vec<PathBuf>,
    /// The most that each run may cost, in US dollars
    #[arg(long, value_name = "USD", value_parser = up_to(f64::MAX))]
    budget: Option<f64>,
    /// The most runs in flight; those that wait for a person do not count
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    max_runs: u64,
    /// Run code that a model wrote with your rights, outside the sandbox
    #[arg(long)]
    allow_host_code: bool,
    /// The model for agents that name none [default: the file's, then NESTFLOW_MODEL]
    #[arg(long, short, help_heading = "Models")]
    model: Option<String>,
    /// An OpenAI-compatible server for openai/ and unprefixed models
    #[arg(long, value_name = "URL", help_heading = "Models")]
    base_url: Option<String>,
}

impl Hosting {
    /// Builds the server. With `recovers`, its runs are marked so that the next server of this folder resumes them.
    pub fn server(self, store: Store, recovers: bool) -> Result<Arc<Server>, CliError> {
        let Self { folder, agents, budget, max_runs, allow_host_code: allows_host_code, model, base_url } = self;
        let served = folder.canonicalize().ok().filter(|_| recovers);
        let job = Job { model, base_url, allows_host_code, served, ..Job::with_source(Arc::default(), &agents)? };
        let max_runs = room_for(max_runs) as usize;
        let server = Server::new(Settings { folder, agents, job, max_usd: budget, max_runs, warn }, store)?;
        for (name, flow) in server.catalog.all() {
            flow.inspect_err(|fault| warn(&format!("the flow `{name}` cannot run: {fault}"))).ok();
        }
        Ok(server)
    }
}

fn warn(message: &str) {
    output::diagnostics(&crate::source::Diagnostic::warning(message).into());
}

/// Raises the limit on open files for `runs` runs, and says how many there is room for.
fn room_for(runs: u64) -> u64 {
    let needed = runs * FILES_PER_RUN + OTHER_FILES;
    let Some(files) = rlimit::increase_nofile_limit(needed).ok().filter(|files| *files < needed) else { return runs };
    let room = (files.saturating_sub(OTHER_FILES) / FILES_PER_RUN).max(1);
    warn(&format!("only {files} files may be open (ulimit -n), so at most {room} runs will be in flight, not {runs}"));
    room
}

/// Runs `work` on all cores. The runs that it leaves are dropped, which ends their child processes.
pub(super) fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(32).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start the async runtime: {error}"))?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

pub(super) fn serve(arguments: Arguments, store: Store) -> Outcome {
    let env = Env::load("".as_ref())?;
    let token = |variable| match env.get(variable) {
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(format!("{variable} holds a space or another character that no header can carry"))
        }
        // A token that the user chose is not printed, so that it stays out of logs.
        Some(token) => Ok((token.to_owned(), format!("  (its token is {variable})"))),
        None => Ok(fresh_token()).map(|token| (token.clone(), format!("#token={token}"))),
    };
    let (running, editing) =
        (token("NESTFLOW_TOKEN")?, arguments.edit.then(|| token("NESTFLOW_EDIT_TOKEN")).transpose()?);
    if editing.as_ref().is_some_and(|editing| editing.0 == running.0) {
        return Err("NESTFLOW_EDIT_TOKEN must differ from NESTFLOW_TOKEN".to_owned().into());
    }
    let server = arguments.hosting.server(store, true)?;
    block_on(async {
        let wanted = SocketAddr::new(arguments.listen, arguments.port);
        let (listener, address) = listen(wanted).map_err(|error| format!("cannot listen on {wanted}: {error}"))?;
        let recovered = server.recover().await.map_err(|fault| fault.message)?;
        if recovered > 0 {
            output::aside(format!("Going on with {}.", count(recovered as u64, "unfinished run")));
        }
        output::aside(format!(
            "Serving {} from {}",
            count(server.catalog.names().len() as u64, "flow"),
            server.catalog.folder.display()
        ));
        let edit_link = editing.as_ref().map(|(_, end)| format!("\nEdit too:        http://{address}/{end}"));
        let guard = Auth { token: running.0, edit_token: editing.map(|(token, _)| token), hosts: arguments.allow_host };
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        tokio::spawn(axum::serve(listener, router(server.clone(), guard)).into_future());
        let schedules = tokio::spawn(schedules::keep(server.clone()));

        // Poll once to install the signal handlers before printing the link, after which a signal may come at once.
        let mut stopped = Box::pin(interrupted());
        let _ = futures::poll!(&mut stopped);
        output::text(format!("Run and approve: http://{address}/{}{}", running.1, edit_link.unwrap_or_default()));
        stopped.await;
        schedules.abort();
        stop(&server).await;
        Ok(Exit::Succeeded)
    })
}

/// Binds the listener, and also returns the address to show in the link for a browser.
fn listen(address: SocketAddr) -> std::io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // The usual backlog of 128 would drop connections when many clients come at once.
    let listener = socket.listen(4096)?;
    let shown = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    let port = listener.local_addr()?.port();
    Ok((listener, SocketAddr::new(shown, port)))
}

async fn stop(server: &Server) {
    let runs = || count(server.runs_in_flight() as u64, "run");
    if server.runs_in_flight() > 0 {
        output::aside(format!("Stopping: waiting up to {} s for {}. Ctrl-C stops at once.", GRACE.as_secs(), runs()));
        tokio::select! {
            // The pause lets the requests that waited for the last run send their responses.
            () = server.drain() => tokio::time::sleep(Duration::from_millis(200)).await,
            () = tokio::time::sleep(GRACE) => {}
            () = interrupted() => {}
        }
    }
    if server.runs_in_flight() > 0 {
        output::aside(format!("The next start goes on with {}.", runs()));
    }
}
