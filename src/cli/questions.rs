//! Asks a run's questions on the terminal, one at a time, and reads the answers.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use console::style;
use futures::FutureExt;
use futures::channel::oneshot;

use super::{output, progress};
use crate::data::text::escape_controls;
use crate::host::AskPerson;
use crate::interpret::{Answer, Question, QuestionKind};

/// A callback that asks questions on the terminal, or `None` if there is no terminal.
pub(super) fn on_terminal() -> Option<AskPerson> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return None;
    }
    let (queue, questions) = std::sync::mpsc::channel::<(Question, oneshot::Sender<Answer>)>();
    // Questions are asked on a thread of their own, since a read of the terminal cannot be cancelled.
    std::thread::spawn(move || {
        for (question, reply) in questions.into_iter().filter(|(_, reply)| !reply.is_canceled()) {
            progress::suspend(|| ask(&question)).map(|answer| reply.send(answer));
        }
    });
    Some(Arc::new(move |question| {
        let (reply, answer) = oneshot::channel();
        let _ = queue.send((question, reply));
        answer.map(Result::ok).boxed()
    }))
}

pub(super) fn heading(question: &Question) -> String {
    let subject = escape_controls(&question.subject);
    let text = match question.kind {
        QuestionKind::Approval => format!("`{subject}` needs approval of this:"),
        QuestionKind::Call => format!("`{subject}` needs approval to run with this:"),
        QuestionKind::Ask => format!("`{subject}` asks:"),
        QuestionKind::Interrupted => {
            format!("`{subject}` was interrupted, and may or may not have done its work on this:")
        }
    };
    let row = crate::flow::path_text::row_of(&question.path).map(|row| format!("Row {row}: "));
    style(row.unwrap_or_default() + &text).for_stderr().bold().to_string()
}

pub(super) fn shown(question: &Question) -> String {
    crate::data::as_indented_text(&question.value)
}

/// The options of `nestflow resume` that can answer this question.
pub(super) fn options(question: &Question) -> &'static str {
    match question.kind {
        QuestionKind::Approval | QuestionKind::Call => "--approve | --reject FEEDBACK | --value TEXT",
        QuestionKind::Ask => "--value TEXT",
        QuestionKind::Interrupted => "--approve (to run it again) | --value RESULT",
    }
}

/// Asks until the answer is valid. `None` leaves the question waiting: the user chose "later", or the input ended.
fn ask(question: &Question) -> Option<Answer> {
    output::say(format!("\n{}\n{}\n", heading(question), escape_controls(&shown(question))));
    loop {
        let text = match question.kind {
            QuestionKind::Ask => line("Your answer:")?,
            QuestionKind::Interrupted => match choice("Run it again? [y]es, [n]o and give its result, [l]ater:")? {
                'y' => return Some(Answer::Approve),
                'n' => line("Its result:")?,
                _ => continue,
            },
            QuestionKind::Approval | QuestionKind::Call => match choice("Approve? [y]es, [n]o, [e]dit, [l]ater:")? {
                'y' => return Some(Answer::Approve),
                'n' => return line("What is wrong with it?").map(Answer::Reject),
                'e' => edited(question)?,
                _ => continue,
            },
        };
        match question.typed(&text) {
            _ if text.trim().is_empty() => {}
            Ok(answer) => return Some(answer),
            Err(cause) => output::say(escape_controls(&cause)),
        }
    }
}

/// Reads a choice as `y`, `n` or `e`, or a space if it is not recognised. `None` means "later".
fn choice(prompt: &str) -> Option<char> {
    match &*line(prompt)?.trim().to_lowercase() {
        "y" | "yes" | "a" | "approve" => Some('y'),
        "n" | "no" | "r" | "reject" => Some('n'),
        "e" | "edit" => Some('e'),
        "l" | "later" => None,
        _ => Some(' '),
    }
}

/// Lets the user edit the question's value in their editor or, with none set, type a new one. The text is empty if the
/// editor was closed without saving.
fn edited(question: &Question) -> Option<String> {
    if ["VISUAL", "EDITOR"].iter().all(|name| std::env::var_os(name).is_none()) {
        return line("Use this instead:");
    }
    let saved = dialoguer::Editor::default()
        .extension(if question.value.is_string() { ".txt" } else { ".json" })
        .edit(&shown(question));
    Some(
        saved
            .unwrap_or_else(|error| {
                output::say(format!("the editor failed: {error}"));
                None
            })
            .unwrap_or_default(),
    )
}

fn line(prompt: &str) -> Option<String> {
    let _ = write!(io::stderr(), "{} ", style(prompt).for_stderr().cyan());
    io::stdin().lines().next()?.ok()
}
