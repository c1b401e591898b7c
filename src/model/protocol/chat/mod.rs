//! The adapter for OpenAI's Chat Completions API, which most other servers implement too. It uses async-openai with our
//! own lenient types.

mod request;
mod response;

use futures::TryStreamExt;
use futures::future::BoxFuture;

use super::Adapter;
use crate::model::client::{Call, Connection, DONE, HttpError, ResponseBody, ended_early, parse};
use crate::model::{Reply, TextSink};
use response::Draft;

pub(super) struct ChatCompletions;

impl Adapter for ChatCompletions {
    fn send<'a>(
        &self,
        connection: &'a Connection,
        call: &'a Call<'a>,
        on_text: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, HttpError>> {
        Box::pin(async move {
            let (body, mut draft) = (request::body(call, on_text.is_some()), Draft::default());
            if on_text.is_none() {
                draft.add(connection.openai.chat().create_byot(body).await?, None)?;
            } else {
                match connection.post_as_openai("/chat/completions", &body).await? {
                    ResponseBody::Whole(json) => draft.add(parse(&json)?, on_text)?,
                    ResponseBody::Events(mut events) => loop {
                        match events.try_next().await? {
                            Some(data) if data == DONE => break,
                            Some(data) => draft.add(parse(data.as_bytes())?, on_text)?,
                            None if draft.has_finish_reason() => break,
                            None => return Err(ended_early().into()),
                        }
                    },
                }
            }
            if draft.is_from_ollama {
                connection.note_ollama();
            }
            Ok(draft.finish(&call.endpoint.provider.chat)?)
        })
    }
}
