//! Strips the thinking that some servers leave in tags such as `<think>` at the start of a reply's text.

use std::mem::take;

use crate::model::{Request, Role};

/// The opening and closing tags that models put around their thinking.
const TAGS: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("<|channel>thought", "<channel|>"),
];
/// Tags that a prompt may ask for too. If the request mentions one, its content is part of the answer.
const ORDINARY_WORDS: [&str; 3] = ["<thinking>", "<thought>", "<reasoning>"];

/// Takes a text piece by piece, and gives out what follows the thinking.
pub(super) struct ThinkingFilter<'a> {
    request: &'a Request,
    position: Position,
    /// Buffered text that may turn out to be the start of a tag.
    held: String,
    pub thoughts: String,
}

#[derive(Clone, Copy)]
enum Position {
    Start,
    /// Inside thinking, which this closing tag ends.
    Inside(&'static str),
    AfterThinking,
    InAnswer,
}

impl<'a> ThinkingFilter<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, position: Position::Start, held: String::new(), thoughts: String::new() }
    }

    /// Adds a piece, and gives the new text of the answer.
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        loop {
            match self.position {
                Position::InAnswer => return take(&mut self.held),
                Position::Inside(closing) => {
                    let Some((thought, rest)) = self.held.split_once(closing) else {
                        let sure = self.held.floor_char_boundary(self.held.len().saturating_sub(closing.len()));
                        self.thoughts.extend(self.held.drain(..sure));
                        return String::new();
                    };
                    self.thoughts.push_str(thought);
                    (self.held, self.position) = (rest.into(), Position::AfterThinking);
                }
                Position::Start | Position::AfterThinking => {
                    if matches!(self.position, Position::AfterThinking) {
                        self.held = self.held.trim_start().into();
                    }
                    let start = self.held.trim_start();
                    let is_asked_for = |opening| ORDINARY_WORDS.contains(&opening) && asks_for(self.request, opening);
                    match TAGS.iter().find(|(opening, _)| start.starts_with(opening) && !is_asked_for(opening)) {
                        Some((opening, closing)) => {
                            (self.held, self.position) = (start[opening.len()..].into(), Position::Inside(closing));
                        }
                        None if TAGS.iter().any(|(opening, _)| opening.starts_with(start)) => return String::new(),
                        None => self.position = Position::InAnswer,
                    }
                }
            }
        }
    }

    /// Gives what was held back, once the text has ended. Thinking that was never closed is no answer.
    pub fn flush(&mut self) -> String {
        if matches!(self.position, Position::Inside(_)) {
            self.thoughts.push_str(&take(&mut self.held));
        }
        take(&mut self.held)
    }
}

/// Splits a reply that has `</think>` but no opening tag into its thinking and the rest.
///
/// Some chat templates write `<think>` into the prompt. A reply that merely talks about the tag is left whole.
pub(super) fn split_unopened<'t>(text: &'t str, request: &Request) -> (&'t str, &'t str) {
    let (opening, closing) = TAGS[0];
    let is_thinking = |(before, after): &(&str, &str)| {
        let is_in_a_sentence = before.trim_end().ends_with(':') || before.ends_with(' ') && !after.starts_with('\n');
        let is_quoted = before.ends_with(['`', '"', '\'']) || before.matches("```").count() % 2 == 1;
        let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        !(before.contains(opening) || is_quoted || is_in_a_sentence || request.contains(closing) || is_json())
    };
    text.split_once(closing).filter(is_thinking).map_or(("", text), |(thinking, rest)| (thinking, rest.trim_start()))
}

/// Whether a prompt asks for `tag`, by writing it out or in words, as in "put your reasoning in reasoning tags".
fn asks_for(request: &Request, tag: &str) -> bool {
    let prompts = request.messages.iter().filter(|message| matches!(message.role, Role::System | Role::User));
    let in_words = prompts.map(|message| message.content.to_lowercase()).any(|prompt| {
        let has =
            |wanted: &[&str]| prompt.split(|letter: char| !letter.is_alphabetic()).any(|word| wanted.contains(&word));
        has(&[tag.trim_matches(['<', '>'])]) && has(&["tag", "tags", "xml"])
    });
    in_words || request.contains(tag)
}
