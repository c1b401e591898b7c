//! Defines the errors for a model's reply that arrived but cannot be used as the node's value.

use crate::data::text::excerpt;

/// The [cause](crate::Failure::cause) of a failure in which the model did reply, but gave no usable answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// The model declined the task. This holds what it said.
    #[error("the model refused: {}", excerpt(.0, 500))]
    Refused(String),
    /// The provider's content filter stopped the reply.
    #[error("the provider's content filter stopped the reply")]
    Filtered,
    /// The reply reached the token limit. This holds the text so far.
    #[error("the reply was cut off at the token limit")]
    Truncated(String),
    /// The reply is not JSON, does not match the schema or is no answer, even after it was sent back for correction.
    #[error("{}", invalid(.reason, .text, *.tries))]
    Invalid {
        /// What is wrong with the last reply.
        reason: String,
        /// The last reply.
        text: String,
        /// How many replies the model gave.
        tries: usize,
    },
    /// The model still called tools after this many rounds.
    #[error("the model still calls tools after `max_tool_iterations` ({0}) rounds")]
    ToolLimit(usize),
}

fn invalid(reason: &str, text: &str, tries: usize) -> String {
    if tries == 1 {
        return reason.into();
    }
    format!("the reply is still invalid after {tries} tries: {reason}\nIt was: {}", excerpt(text, 500))
}
