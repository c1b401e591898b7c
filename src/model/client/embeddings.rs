//! Calls the OpenAI-style `/embeddings` endpoint, which is used for every provider whatever its chat protocol.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Connection, HttpError};
use crate::model::{Embeddings, Tokens};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    data: Option<Vec<Vector>>,
    usage: Value,
    error: Value,
}

#[derive(Deserialize)]
struct Vector {
    index: Option<u64>,
    embedding: Vec<f64>,
}

pub(super) async fn create(connection: &Connection, texts: &[&str]) -> Result<Embeddings, HttpError> {
    let body = json!({ "model": connection.endpoint().model, "input": texts });
    let Answer { data, usage, error } = connection.openai.embeddings().create_byot(body).await?;
    if !error.is_null() {
        return Err(HttpError::in_reply(error, false));
    }
    let mut data = data.unwrap_or_default();
    data.sort_by_key(|vector| vector.index);
    let input = usage["prompt_tokens"].as_u64().or(usage["total_tokens"].as_u64()).filter(|count| *count > 0);
    Ok(Embeddings {
        vectors: data.into_iter().map(|vector| vector.embedding).collect(),
        tokens: input.map(|input| Tokens { input, ..Tokens::default() }),
        cost_usd: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
    })
}
