//! The postprocessors of simpliflow's paper.

use crate::registry::process::{self, ChildEnv};

pub(super) fn first_chars(text: &str, count: usize) -> String {
    text.chars().take(count).collect()
}

pub(super) fn last_chars(text: &str, count: usize) -> String {
    text.chars().skip(text.chars().count().saturating_sub(count)).collect()
}

/// In pink on a terminal. The text itself cannot give the terminal orders.
pub(super) fn pink(text: &str) -> String {
    format!("\x1b[95m{}\x1b[00m", crate::data::text::inert(text))
}

/// What `ping` says of `host`, whether or not it answers.
pub(super) async fn ping(
    host: &str,
    access: &crate::registry::access::Access,
    env: &ChildEnv,
) -> Result<String, String> {
    let host = host.trim();
    let is_name = !host.starts_with('-')
        && host.chars().all(|character| character.is_ascii_alphanumeric() || ".-".contains(character));
    let url = reqwest::Url::parse(&format!("http://{host}")).ok().filter(|_| is_name);
    access.reachable(
        &url.ok_or_else(|| format!("`{}` is not a host's name or address", crate::data::text::excerpt(host, 80)))?,
    )?;
    let mut command = env.command("ping");
    command.args([if cfg!(windows) { "-n" } else { "-c" }, "1", host]);
    let output = process::run(command, b"").await?;
    Ok(output.stdout + &output.stderr)
}
