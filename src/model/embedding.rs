//! Defines embeddings, and converts them to a chat `Request` and `Reply` so that journals and recordings can store
//! them.

use super::{Message, ModelError, ModelErrorKind, Reply, Request, Role, Tokens};

/// The answer to [`Model::embed`](super::Model::embed).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Embeddings {
    /// One vector for each text, in order.
    pub vectors: Vec<Vec<f64>>,
    /// What the call used, if the provider said.
    pub tokens: Option<Tokens>,
    /// What the call cost, if the provider said.
    pub cost_usd: Option<f64>,
}

impl Request {
    /// The request for a vector of each of `texts`.
    pub(crate) fn embedding(model: &str, texts: &[impl AsRef<str>]) -> Self {
        let messages = texts.iter().map(|text| Message::new(Role::User, text.as_ref())).collect();
        Self { model: model.into(), messages, embed: true, ..Self::default() }
    }
}

impl From<Embeddings> for Reply {
    fn from(Embeddings { vectors, tokens, cost_usd }: Embeddings) -> Self {
        Self { tokens, cost_usd, ..Self::text(serde_json::to_string(&vectors).expect("numbers serialise")) }
    }
}

impl TryFrom<Reply> for Embeddings {
    type Error = ModelError;

    fn try_from(Reply { text, tokens, cost_usd, .. }: Reply) -> Result<Self, ModelError> {
        let unreadable = |_| ModelError::new(ModelErrorKind::Unreadable, "the reply is not one vector for each text");
        Ok(Self { vectors: serde_json::from_str(&text).map_err(unreadable)?, tokens, cost_usd })
    }
}
