//! Detects when Ollama has silently truncated a prompt, or dropped old messages, to fit the model's context window.

use serde_json::{Value, json};

use super::Connection;
use crate::model::{Message, ModelError, ModelErrorKind, Reply, Request, Role};

/// The smallest usual context window. A prompt with fewer bytes than this cannot have been truncated.
const SMALLEST_CONTEXT: u64 = 2048;
/// Text has about four bytes a token. If Ollama cannot be asked, twice that ratio is taken as proof of truncation.
const MAX_BYTES_PER_TOKEN: u64 = 8;

/// Fails if `reply` is the answer to only a part of `request`.
pub(super) async fn check_prompt_is_whole(
    connection: &Connection,
    request: &Request,
    reply: &Reply,
) -> Result<(), ModelError> {
    let Some(read) = reply.tokens.map(|tokens| tokens.input) else { return Ok(()) };
    let max_tokens = request.max_input_tokens();
    if max_tokens < SMALLEST_CONTEXT {
        return Ok(());
    }
    let has_one_turn = request.messages.iter().filter(|message| message.role != Role::System).count() == 1;
    let verdict = match context_length(connection).await {
        // Ollama truncates a single turn to the context window, or in later versions to half of it.
        Some(context) if max_tokens < context || has_one_turn && read < context / 2 => Some(false),
        Some(_) => is_too_long(connection, request).await,
        None => None,
    };
    let was_cut = verdict.unwrap_or_else(|| {
        let texts = || request.messages.iter().map(|message| &message.content);
        let words: usize = texts().map(|text| text.split_whitespace().count()).sum();
        words as u64 > read || texts().map(|text| text.len() as u64).sum::<u64>() / MAX_BYTES_PER_TOKEN > read
    });
    if !was_cut {
        return Ok(());
    }
    let message = format!(
        "the prompt does not fit in the model's context, and Ollama cut it to {read} tokens\n\
         Shorten it, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
    );
    Err(ModelError::new(ModelErrorKind::Rejected, message))
}

/// The context window, in tokens, with which Ollama has loaded the model.
async fn context_length(connection: &Connection) -> Option<u64> {
    let (_, loaded) = connection.beside("../api/ps", None).await?;
    let wanted = connection.endpoint().model.trim_end_matches(":latest");
    let is_wanted =
        |model: &&Value| model["name"].as_str().is_some_and(|name| name.trim_end_matches(":latest") == wanted);
    loaded["models"].as_array()?.iter().find(is_wanted)?["context_length"].as_u64()
}

/// Resends the prompt to Ollama's native API with truncation off, to see whether it is rejected. This is cheap, because
/// a prompt that fits is still in Ollama's cache.
async fn is_too_long(connection: &Connection, request: &Request) -> Option<bool> {
    let message = |Message { role, content, attachments, tool_calls, .. }: &Message| {
        let images = attachments.iter().filter_map(|file| Some(file.url.split_once(";base64,")?.1));
        let calls = tool_calls
            .iter()
            .map(|call| json!({ "function": { "name": call.name, "arguments": call.valid_arguments() } }));
        json!({ "role": role, "content": content, "images": Value::from_iter(images), "tool_calls": Value::from_iter(calls) })
    };
    let tools = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
    let body = json!({
        "model": connection.endpoint().model,
        "messages": Value::from_iter(request.messages.iter().map(message)),
        "tools": Value::from_iter(tools),
        "truncate": false,
        "stream": false,
        "options": { "num_predict": 1 },
    });
    match connection.beside("../api/chat", Some(&body)).await? {
        (400, answer) if answer["error"].to_string().contains("context") => Some(true),
        (200, answer) if answer["done"] == true => Some(false),
        _ => None,
    }
}
