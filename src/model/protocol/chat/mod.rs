//! OpenAI's Chat Completions, which most other servers speak too, through async-openai with our own lenient types.

mod request;
mod response;

use futures::StreamExt;
use futures::future::BoxFuture;

use super::Adapter;
use crate::model::client::{Call, Connection, HttpError};
use crate::model::{Reply, TextSink};
use response::{Chunk, Draft};

pub(super) struct ChatCompletions;

impl Adapter for ChatCompletions {
    fn send<'a>(
        &self,
        connection: &'a Connection,
        call: &'a Call<'a>,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, HttpError>> {
        Box::pin(async move {
            let (api, body) = (connection.openai.chat(), request::body(call, on_text.is_some()));
            let mut draft = Draft::default();
            if on_text.is_some() {
                let mut chunks = api.create_stream_byot::<_, Chunk>(body).await?;
                while let Some(chunk) = chunks.next().await {
                    draft.add(chunk?, on_text)?;
                }
            } else {
                draft.add(api.create_byot(body).await?, None)?;
            }
            if draft.is_from_ollama {
                connection.note_ollama();
            }
            Ok(draft.finish(&call.endpoint.provider.chat, on_text.is_some())?)
        })
    }
}
