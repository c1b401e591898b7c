//! Writes results to standard output and messages to standard error. A closed pipe is not an error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use console::style;
use serde::Serialize;

use super::{Exit, logs};
pub(super) use crate::data::text::duration;
use crate::source::{Diagnostic, Diagnostics};

/// Prints a result and a line end.
pub(super) fn text(text: impl Display) -> Exit {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match writeln!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            diagnostics(&Diagnostic::error(format!("cannot write the result: {error}")).into());
            Exit::Failed
        }
        _ => Exit::Succeeded,
    }
}

/// Prints JSON: indented on a terminal, and otherwise on one line.
pub(super) fn json(value: &impl Serialize) -> Exit {
    let written =
        if io::stdout().is_terminal() { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
    text(written.expect("our types serialise"))
}

/// Prints a message to standard error. With `--log json` it is logged instead, so that every line stays JSON.
pub(super) fn say(message: impl Display) {
    if logs::is_json() {
        tracing::warn!("{}", console::strip_ansi_codes(&message.to_string()));
    } else {
        let _ = writeln!(io::stderr(), "{message}");
    }
}

pub(super) fn aside(message: impl Display) {
    say(style(message).for_stderr().dim());
}

pub(super) fn warn(message: &str) {
    if !logs::is_on() {
        super::progress::suspend(|| diagnostics(&Diagnostic::warning(message).into()));
    }
}

pub(super) fn diagnostics(diagnostics: &Diagnostics) {
    if !diagnostics.is_empty() {
        say(diagnostics.render(console::colors_enabled_stderr()));
    }
}
