//! A model as read from its files, whatever their format.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use candle_core::quantized::QTensor;
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::chat::ChatTemplate;

/// Why a model that only continues text is refused.
pub const NO_CHAT_TEMPLATE: &str = "it has no chat template; choose an instruction-tuned model";

/// Why a model such as Llama 3.1 is refused.
pub const SCALED_ROPE: &str = "models with RoPE scaling are not supported";

/// All that is needed to run a model.
pub struct Checkpoint {
    /// The network's shape.
    pub config: Config,
    /// The weights, by their GGUF names.
    pub tensors: BTreeMap<String, QTensor>,
    /// Turns text into tokens.
    pub tokenizer: Tokenizer,
    /// Turns messages into text.
    pub chat: ChatTemplate,
}

/// The shape of a Llama network, in the words of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    /// The number of blocks.
    pub num_hidden_layers: usize,
    /// The number of query heads in a block.
    pub num_attention_heads: usize,
    /// The most tokens that a prompt and its reply may hold together.
    pub max_position_embeddings: usize,
    /// Keeps normalisation from dividing by zero.
    pub rms_norm_eps: f32,
    /// The base of the rotary position encoding, unless it is the usual one.
    pub rope_theta: Option<f32>,
    /// Whether that encoding pairs neighbouring values, rather than the two halves of a head.
    #[serde(default)]
    pub rope_interleaved: bool,
}

/// Refuses a network that is not a Llama.
pub fn check_architecture(name: &str) -> Result<()> {
    ensure!(name == "llama", "the architecture `{name}` is not supported; only `llama` is, such as SmolLM2");
    Ok(())
}
