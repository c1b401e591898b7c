//! The functions that every flow has.

mod code;
mod files;
mod http;
mod simple;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use self::http::SecretHeader;

use super::access::Access;
use super::callee::parameters_of;
use super::python::PYTHON;
use super::{Body, Callee, FunctionRuntime, sandbox};
use crate::data::{Data, as_text};
use crate::flow::OneOrMany;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Http,
    ReadFile,
    WriteFile,
    /// A model call, which the interpreter makes.
    Embed,
    ExtractCode,
    RunPython,
    /// Fails, with its argument as the message.
    Fail,
    First50,
    Last20,
    Pink,
    Ping,
    /// Reads a file for an agent's `attach`. It has no name.
    Attach,
}

pub(crate) const BUILTINS: [(&str, Builtin); 12] = [
    ("http", Builtin::Http),
    ("read_file", Builtin::ReadFile),
    ("write_file", Builtin::WriteFile),
    ("embed", Builtin::Embed),
    ("extract_code", Builtin::ExtractCode),
    ("run_python", Builtin::RunPython),
    ("execute_python_code", Builtin::RunPython),
    ("fail", Builtin::Fail),
    ("trimtoonly50chars", Builtin::First50),
    ("last20chars", Builtin::Last20),
    ("printinpink", Builtin::Pink),
    ("pingserver", Builtin::Ping),
];

/// A built-in, with what it may touch in the place where it is used.
#[derive(Clone)]
pub(crate) struct BuiltinUse {
    pub builtin: Builtin,
    /// What its paths are relative to.
    pub folder: PathBuf,
    pub access: Arc<Access>,
    /// Of `http`.
    pub secret_headers: Vec<SecretHeader>,
}

/// Run a Python program and get what it prints. It has no network and no files but its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunPython {
    /// The whole program.
    code: String,
    #[schemars(skip)]
    timeout: Option<f64>,
    #[schemars(skip)]
    memory_mib: Option<u64>,
}

/// Turn a text, or each of several, into a vector.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Embed {
    /// The text or the texts.
    pub input: OneOrMany,
    #[schemars(skip)]
    pub model: Option<String>,
}

/// Transform a text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Text {
    /// The text.
    text: String,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        BUILTINS.iter().find(|(known, _)| *known == name).map(|(_, builtin)| *builtin)
    }

    /// The field that an argument fills if it is no object.
    pub fn main_field(self) -> &'static str {
        match self {
            Self::Http => "url",
            Self::ReadFile | Self::WriteFile => "path",
            Self::Embed => "input",
            Self::RunPython => "code",
            Self::ExtractCode | Self::Fail | Self::First50 | Self::Last20 | Self::Pink | Self::Ping | Self::Attach => {
                "text"
            }
        }
    }

    /// The fields that a flow may give it and a model may not.
    pub fn private_fields(self) -> &'static [&'static str] {
        match self {
            Self::RunPython => &["timeout", "memory_mib"],
            Self::Embed => &["model"],
            _ => &[],
        }
    }

    pub fn arguments<T: DeserializeOwned>(self, argument: &Value) -> Result<T, String> {
        let parsed = if argument.is_object() {
            T::deserialize(argument)
        } else {
            T::deserialize(json!({ self.main_field(): argument }))
        };
        parsed.map_err(|error| {
            format!("its argument does not fit: {}", crate::data::text::excerpt(&error.to_string(), 300))
        })
    }

    fn parameters(self) -> Arc<Value> {
        match self {
            Self::Http => parameters_of::<http::Http>(),
            Self::ReadFile => parameters_of::<files::ReadFile>(),
            Self::WriteFile => parameters_of::<files::WriteFile>(),
            Self::Embed => parameters_of::<Embed>(),
            Self::ExtractCode => parameters_of::<code::ExtractCode>(),
            Self::RunPython => parameters_of::<RunPython>(),
            Self::Fail | Self::First50 | Self::Last20 | Self::Pink | Self::Ping | Self::Attach => {
                parameters_of::<Text>()
            }
        }
    }
}

impl BuiltinUse {
    pub fn callee(self, name: &str, allows_host_code: bool) -> Callee {
        let mut parameters = Arc::unwrap_or_clone(self.builtin.parameters());
        let description =
            parameters.as_object_mut().and_then(|schema| schema.shift_remove("description")).unwrap_or_default();
        let is_idempotent = match self.builtin {
            Builtin::Http | Builtin::WriteFile => false,
            Builtin::RunPython => !allows_host_code && sandbox::available().is_ok(),
            _ => true,
        };
        let description = as_text(&description).into();
        Callee {
            description,
            parameters: Some(parameters.into()),
            is_idempotent,
            ..Callee::new(name, Body::Builtin(self))
        }
    }

    pub(super) async fn call(
        &self,
        argument: &Data,
        is_approved: bool,
        runtime: &FunctionRuntime,
    ) -> Result<Value, String> {
        let builtin = self.builtin;
        let text = || as_text(argument.get("text").unwrap_or(argument));
        Ok(match builtin {
            Builtin::Http => {
                let client = runtime.http.get_or_init(http::client).clone()?;
                let mut request: http::Http = builtin.arguments(argument)?;
                self.secret_headers
                    .iter()
                    .try_for_each(|header| header.fill_in(&mut request.headers, runtime.variables()))?;
                http::request(request, &self.access, &client).await?
            }
            Builtin::ReadFile => self.blocking(argument, files::read).await?,
            Builtin::WriteFile => self.blocking(argument, files::write).await?,
            Builtin::Attach => {
                self.blocking(argument, |Text { text }, folder, access| files::attach(&text, folder, access)).await?
            }
            Builtin::ExtractCode => code::extract_code(builtin.arguments(argument)?).into(),
            Builtin::RunPython => run_python(builtin.arguments(argument)?, is_approved, runtime).await?.into(),
            Builtin::Fail => return Err(text().into()),
            Builtin::First50 => simple::first_chars(&text(), 50).into(),
            Builtin::Last20 => simple::last_chars(&text(), 20).into(),
            Builtin::Pink => simple::pink(&text()).into(),
            Builtin::Ping => simple::ping(&text(), &self.access, runtime.env()).await?.into(),
            Builtin::Embed => unreachable!("the interpreter makes it a model call"),
        })
    }

    async fn blocking<A, R>(
        &self,
        argument: &Value,
        work: fn(A, &Path, &Access) -> Result<R, String>,
    ) -> Result<Value, String>
    where
        A: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
    {
        let (arguments, granted) = (self.builtin.arguments(argument)?, self.clone());
        let task = tokio::task::spawn_blocking(move || Ok(json!(work(arguments, &granted.folder, &granted.access)?)));
        task.await.map_err(|error| error.to_string())?
    }
}

async fn run_python(
    RunPython { code, timeout, memory_mib }: RunPython,
    is_approved: bool,
    runtime: &FunctionRuntime,
) -> Result<String, String> {
    let usual = sandbox::Limits::default();
    let time = timeout
        .map_or(Ok(usual.time), Duration::try_from_secs_f64)
        .map_err(|error| format!("its `timeout`: {error}"))?;
    let limits = sandbox::Limits { time, memory_mib: memory_mib.unwrap_or(usual.memory_mib), ..usual };
    // Models fence their code even when told not to.
    let is_fenced = code.trim_start().starts_with("```");
    let code = if is_fenced { code::extract_code(code::ExtractCode { text: code, language: None }) } else { code };
    let _slot = runtime.process_slot().await;
    match sandbox::available() {
        Ok(()) if !runtime.allows_host_code => sandbox::run(&code, PYTHON.as_ref(), limits).await,
        Err(reason) if !runtime.allows_host_code && !is_approved => Err(format!(
            "the code was not run, because there is no sandbox here ({reason}). \
             Have a person approve it with `approve`, or pass --allow-host-code"
        )),
        _ => sandbox::run_on_host(&code, PYTHON.as_ref(), limits, runtime.env()).await,
    }
}
