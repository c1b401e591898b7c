//! `nestflow serve` on a folder's `flows/`. Every answer is held to the server's OpenAPI document.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::Folder;

pub struct Server {
    child: Child,
    pub address: String,
    pub token: String,
    pub edit_token: Option<String>,
    client: Client,
    openapi: Value,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

/// A server-sent event.
#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub name: String,
    pub id: Option<String>,
    pub data: Value,
}

pub struct Events(reqwest::Response, String);

impl Folder {
    /// Writes flows/NAME.json.
    pub fn flow(&self, name: &str, flow: Value) -> &Self {
        self.write(&format!("flows/{name}.json"), flow.to_string())
    }

    pub async fn serve(&self, options: &[&str]) -> Server {
        let mut child = self.command(&[&["serve", "flows", "--port", "0"], options].concat()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut link = || lines.next().unwrap_or_else(|| panic!("it ended: {}", stderr(&mut child))).unwrap();
        let token = |link: &str| link.split_once("#token=").map(|(_, token)| token.to_owned());
        let (first, edit_token) = (link(), options.contains(&"--edit").then(&mut link).and_then(|link| token(&link)));
        let address = format!("http://{}", first.split('/').nth(2).unwrap());
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90)).build().unwrap();
        let openapi = client.get(format!("{address}/api/openapi.json")).send().await.unwrap().json().await.unwrap();
        Server { child, address, token: token(&first).unwrap_or_default(), edit_token, client, openapi }
    }
}

fn stderr(child: &mut Child) -> String {
    let mut text = String::new();
    child.stderr.take().unwrap().read_to_string(&mut text).unwrap();
    text
}

/// Waits until `check` gives something.
pub async fn eventually<T>(mut check: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..2400 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    panic!("it did not happen within a minute");
}

impl Server {
    /// With no token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.address))
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send(self.request(Method::GET, path).bearer_auth(&self.token)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(self.request(Method::POST, path).bearer_auth(&self.token).json(&body)).await
    }

    pub async fn send(&self, request: RequestBuilder) -> Answer {
        let request = request.build().unwrap();
        let (method, path) = (request.method().as_str().to_lowercase(), request.url().path().to_owned());
        let response = self.client.execute(request).await.unwrap();
        let answer = Answer { status: response.status().as_u16(), body: response.json().await.unwrap() };
        self.assert_documented(&method, &path, &answer);
        answer
    }

    /// Starts a run, and gives its path.
    pub async fn start(&self, flow: &str, input: Value) -> String {
        self.post("/api/runs", json!({ "flow": flow, "input": input })).await.is(202).run()
    }

    /// The report of the run at `path`, once it has stopped.
    pub async fn stopped(&self, path: &str) -> Value {
        self.get(&format!("{path}?wait=60")).await.is(200).body
    }

    /// Answers the question about `value`, once there is one.
    pub async fn answer(&self, path: &str, value: &str, answer: Value) -> Answer {
        let find = async || {
            let waiting = self.get(path).await.body["waiting"].take();
            Some(waiting.as_array()?.iter().find(|question| question["value"] == value)?["id"].as_str()?.to_owned())
        };
        self.post(&format!("{path}/questions/{}", eventually(find).await), answer).await
    }

    pub async fn events(&self, path: &str, last: Option<&str>) -> Events {
        let request = self.request(Method::GET, &format!("{path}/events")).bearer_auth(&self.token);
        let request = last.into_iter().fold(request, |request, id| request.header("Last-Event-ID", id));
        Events(request.send().await.unwrap().error_for_status().unwrap(), String::new())
    }

    pub fn openapi(&self) -> &Value {
        &self.openapi
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for it to end, and gives its exit status and standard error.
    pub fn ended(mut self) -> (Option<i32>, String) {
        (self.child.wait().unwrap().code(), stderr(&mut self.child))
    }

    fn assert_documented(&self, method: &str, path: &str, answer: &Answer) {
        let fits = |template: &str| {
            let mut parts = template.split('/').zip(path.split('/'));
            template.split('/').count() == path.split('/').count()
                && parts.all(|(wanted, part)| wanted == part || wanted.starts_with('{'))
        };
        let item = self.openapi["paths"].as_object().unwrap().iter().find(|(template, _)| fits(template));
        let Some(operation) = item.and_then(|(_, item)| item.get(method)) else {
            return assert!(answer.status >= 400, "{method} {path} is not documented");
        };
        let key = if answer.status < 400 { answer.status.to_string() } else { "default".into() };
        let response = &operation["responses"][key];
        let response = response["$ref"].as_str().map_or(response, |target| self.openapi.pointer(&target[1..]).unwrap());
        let schema = json!({ "allOf": [response["content"]["application/json"]["schema"]], "components": self.openapi["components"] });
        jsonschema::validate(&schema, &answer.body).unwrap_or_else(|error| panic!("{method} {path}: {error}"));
    }
}

/// Kills it, as a crash would.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn refuses(self, status: u16, text: &str) {
        let body = self.is(status).body;
        assert!(body["error"].as_str().unwrap().contains(text), "`{text}` is not in: {body}");
    }

    /// The path of the run that it names.
    pub fn run(&self) -> String {
        format!("/api/runs/{}", self.body["run"].as_str().unwrap())
    }
}

impl Events {
    pub async fn next(&mut self) -> Option<Sent> {
        while !self.1.contains("\n\n") {
            self.1 += str::from_utf8(&self.0.chunk().await.unwrap()?).unwrap();
        }
        let block: String = self.1.drain(..self.1.find("\n\n")? + 2).collect();
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
        let data = field("data: ").map(|data| data.parse().unwrap()).unwrap_or_default();
        Some(Sent { name: field("event: ").unwrap_or_default(), id: field("id: "), data })
    }

    /// All up to the first that `is_last`, or to the end.
    pub async fn until(&mut self, is_last: impl Fn(&Sent) -> bool) -> Vec<Sent> {
        let mut events = Vec::new();
        while !events.last().is_some_and(&is_last)
            && let Some(event) = self.next().await
        {
            events.push(event);
        }
        events
    }
}
