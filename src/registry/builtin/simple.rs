//! Implements the example postprocessors from simpliflow's paper: trimming, colouring and `ping`.

use serde_json::Value;

use super::BuiltinCall;
use crate::registry::process;

pub(super) fn first_chars(text: &str, count: usize) -> String {
    text.chars().take(count).collect()
}

pub(super) fn last_chars(text: &str, count: usize) -> String {
    text.chars().skip(text.chars().count().saturating_sub(count)).collect()
}

/// The text in pink, for a terminal. Escape sequences in the text itself are made harmless.
pub(super) fn pink(text: &str) -> String {
    format!("\x1b[95m{}\x1b[00m", crate::data::text::escape_controls(text))
}

/// What `ping` prints about the host in the argument, whether or not the host answers.
pub(super) async fn ping(call: BuiltinCall<'_>) -> Result<Value, String> {
    let text = call.text();
    let host = text.trim();
    let is_name = !host.starts_with('-')
        && host.chars().all(|character| character.is_ascii_alphanumeric() || ".-".contains(character));
    let url = reqwest::Url::parse(&format!("http://{host}")).ok().filter(|_| is_name);
    call.used.access.reachable(
        &url.ok_or_else(|| format!("`{}` is not a host's name or address", crate::data::text::excerpt(host, 80)))?,
    )?;
    let mut command = call.runtime.env().command("ping");
    command.args([if cfg!(windows) { "-n" } else { "-c" }, "1", host]);
    let output = process::run(command, b"").await?;
    Ok((output.stdout + &output.stderr).into())
}
