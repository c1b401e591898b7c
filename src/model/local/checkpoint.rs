//! Defines a model's weights, tokenizer and chat template as read from its files, whatever their format.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use candle_core::quantized::QTensor;
use nestflow_llama::Config;
use tokenizers::Tokenizer;

use super::chat::ChatTemplate;

/// The error for a base model, which has no chat template.
pub const NO_CHAT_TEMPLATE: &str = "it has no chat template; choose an instruction-tuned model";

/// The error for a model that uses RoPE scaling, such as Llama 3.1.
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

/// Refuses a network that is not a Llama.
pub fn check_architecture(name: &str) -> Result<()> {
    ensure!(name == "llama", "the architecture `{name}` is not supported; only `llama` is, such as SmolLM2");
    Ok(())
}
