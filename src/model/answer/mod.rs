//! Extracts the answer from a reply's text: removes thinking, applies stop sequences, and flags replies that are no
//! answer.
//!
//! This happens before a reply is journalled, so a stored run goes on with the replies as it first read them.

mod non_answer;
mod stop;
mod thinking;

pub(super) use stop::StopFilter;

use super::{Finish, Reply, Request};
use thinking::ThinkingFilter;

/// Passes on a streamed reply without its thinking, and up to its first stop text.
pub(crate) struct AnswerFilter<'a> {
    thinking: ThinkingFilter<'a>,
    stop: StopFilter<'a>,
}

impl<'a> AnswerFilter<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { thinking: ThinkingFilter::new(request), stop: StopFilter::new(&request.stop) }
    }

    /// Takes a piece of the reply, and gives the new text that is sure to be part of the answer.
    pub fn push(&mut self, piece: &str) -> String {
        self.stop.push(&self.thinking.push(piece))
    }

    /// Gives what was held back, once the reply has ended.
    pub fn flush(&mut self) -> String {
        self.stop.push(&self.thinking.flush()) + &self.stop.flush()
    }
}

/// Moves thinking out of the text of `reply`, applies the stop texts, and marks a reply that is no answer at all.
pub(crate) fn keep_answer(reply: &mut Reply, request: &Request) {
    let (unopened, text) = thinking::split_unopened(&reply.text, request);
    let mut filter = AnswerFilter::new(request);
    let answer = filter.push(text) + &filter.flush();
    let thoughts = [unopened, &filter.thinking.thoughts].concat();
    if !thoughts.trim().is_empty() {
        reply.reasoning.get_or_insert_default().push_str(thoughts.trim());
    }
    if filter.stop.has_stopped() && reply.finish == Finish::Length && reply.tool_calls.is_empty() {
        reply.finish = Finish::Stop;
    }
    reply.text = answer;
    if reply.tool_calls.is_empty() && reply.invalid.is_none() {
        reply.invalid = non_answer::reason(&reply.text, request).map(String::from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_gives_the_answer_however_it_is_cut_into_pieces() {
        let request = Request { stop: vec!["END".into()], ..Request::default() };
        let cases = [
            (" <think>a </thin b</think>\n◁think▷é◁/think▷ an EGG END more", "an EGG "),
            ("<thin ice", "<thin ice"),
            ("  <thi", "  <thi"),
            ("<think>never closed", ""),
            ("the EN", "the EN"),
        ];
        for (text, answer) in cases {
            let characters: Vec<_> = text.chars().collect();
            for size in 1..=characters.len() {
                let mut filter = AnswerFilter::new(&request);
                let pieces: String =
                    characters.chunks(size).map(|piece| filter.push(&String::from_iter(piece))).collect();
                assert_eq!(pieces + &filter.flush(), answer, "in pieces of {size}");
            }
        }
    }
}
