//! The `run_python` built-in: runs a model's code in the sandbox, or on the host if a person allowed that.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::BuiltinCall;
use super::code::{ExtractCode, extract_code};
use crate::registry::python::PYTHON;
use crate::registry::sandbox;

/// Run a Python program and get what it prints. It has no network and no files but its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RunPython {
    /// The whole program.
    code: String,
    #[schemars(skip)]
    timeout: Option<f64>,
    #[schemars(skip)]
    memory_mib: Option<u64>,
}

/// Yields what the program printed.
pub(super) async fn call(call: BuiltinCall<'_>) -> Result<Value, String> {
    let (RunPython { code, timeout, memory_mib }, runtime) = (call.arguments()?, call.runtime);
    let defaults = sandbox::Limits::default();
    let time = timeout
        .map_or(Ok(defaults.time), Duration::try_from_secs_f64)
        .map_err(|error| format!("its `timeout`: {error}"))?;
    let limits = sandbox::Limits { time, memory_mib: memory_mib.unwrap_or(defaults.memory_mib), ..defaults };
    // Models wrap their code in a Markdown fence even when told not to.
    let is_fenced = code.trim_start().starts_with("```");
    let code = if is_fenced { extract_code(ExtractCode { text: code, language: None }) } else { code };
    let _slot = runtime.process_slot().await;
    let printed = match sandbox::available() {
        Ok(()) if !runtime.allows_host_code => sandbox::run(&code, PYTHON.as_ref(), limits).await,
        Err(reason) if !runtime.allows_host_code && !call.is_approved => Err(format!(
            "the code was not run, because there is no sandbox here ({reason}). \
             Have a person approve it with `approve`, or pass --allow-host-code"
        )),
        _ => sandbox::run_on_host(&code, PYTHON.as_ref(), limits, runtime.env()).await,
    };
    printed.map(Value::from)
}
