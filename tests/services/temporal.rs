//! Runs on a real Temporal server, with workers as processes. Each test has a task queue of its own.
#![cfg(all(feature = "temporal", unix))]

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, UntypedWorkflow, UntypedWorkflowHandle, Url,
};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::support::{Endpoint, Folder, Output};

automod::dir!("tests/services/temporal");

/// A folder of flows, and a queue to run them on.
struct Site {
    folder: Folder,
    address: String,
    queue: String,
}

/// It is killed when it is dropped.
struct Process(Option<Child>);

impl Site {
    fn new(endpoint: &Endpoint) -> Self {
        let queue = format!("test-{:x}", fastrand::u64(..));
        let folder = Folder::new().with_server(&endpoint.url()).env("TEMPORAL_TASK_QUEUE", &queue);
        Self { folder, address: crate::address("NESTFLOW_TEST_TEMPORAL"), queue }
    }

    fn with_flow(self, flow: Value) -> Self {
        self.folder.write("flow.json", format!("{flow:#}"));
        self
    }

    /// The binary with `--temporal`. The word `ID` stands for an id that no other test has.
    fn command(&self, arguments: &[&str]) -> Command {
        let words: Vec<_> = arguments.iter().map(|word| word.replace("ID", &self.queue)).collect();
        let mut command = self.folder.command(&words.iter().map(String::as_str).collect::<Vec<_>>());
        command.args(["--temporal", &self.address]);
        command
    }

    fn spawn(&self, arguments: &[&str]) -> Process {
        Process(self.command(arguments).spawn().ok())
    }

    fn nestflow(&self, arguments: &[&str]) -> Output {
        self.spawn(arguments).output()
    }

    fn run(&self, options: &[&str]) -> Output {
        self.nestflow(&[&["run", "flow.json", "--run-id", "ID"], options].concat())
    }

    /// The workflow of the run `ID` + `suffix`, through Temporal's own client.
    async fn workflow(&self, suffix: &str) -> UntypedWorkflowHandle<Client> {
        let address: Url = format!("http://{}", self.address).parse().unwrap();
        let connection = Connection::connect(ConnectionOptions::new(address).build()).await.unwrap();
        let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
        client.get_workflow_handle::<UntypedWorkflow>(format!("{}{suffix}", self.queue))
    }

    /// The results of activities in its history.
    async fn recorded(&self, suffix: &str) -> Vec<String> {
        let events = self.workflow(suffix).await.fetch_history(Default::default()).into_events().await.unwrap();
        let results = events.into_iter().filter_map(|event| match event.attributes? {
            Attributes::ActivityTaskCompletedEventAttributes(completed) => completed.result?.payloads.pop(),
            _ => None,
        });
        results.map(|payload| String::from_utf8(payload.data).unwrap()).collect()
    }

    /// One that trusts the folder.
    fn worker(&self, options: &[&str]) -> Process {
        Process::of(&mut self.command(&[&["worker", "--flows", "."], options].concat()))
    }
}

impl Process {
    fn of(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    /// Whether it has installed a handler for SIGINT, which is bit 2 of the mask that Linux shows.
    fn handles_ctrl_c(&self) -> bool {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.as_ref().unwrap().id())).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() & 2 != 0
    }

    fn signal(&self, name: &str) {
        let id = self.0.as_ref().unwrap().id().to_string();
        assert!(Command::new("kill").args(["-s", name, &id]).status().unwrap().success());
    }

    fn output(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[track_caller]
fn until(seconds: u64, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < seconds, "it did not come about in {seconds} s");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn prompt(body: &Value) -> String {
    body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().into()
}

fn prompts(endpoint: &Endpoint) -> Vec<String> {
    endpoint.bodies().iter().map(prompt).collect()
}
