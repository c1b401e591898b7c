//! Reads a model from one GGUF file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use nestflow_llama::Config;
use tokenizers::{PreTokenizerWrapper, Tokenizer};

use super::chat::ChatTemplate;
use super::checkpoint::{Checkpoint, NO_CHAT_TEMPLATE, SCALED_ROPE, check_architecture};
use super::pretrained::read_tokenizer;

/// Reads the file at `path`, keeping its weights as they are quantised.
pub fn read(path: &Path) -> Result<Checkpoint> {
    let mut file = BufReader::new(File::open(path)?);
    let content = Content::read(&mut file).context("it is not a valid GGUF file")?;
    check_architecture(field(&content, "general.architecture")?.to_string()?)?;
    let tokenizer = find_tokenizer(&content, path)?;
    let chat = chat_template(&content, &tokenizer)?;
    let config = config(&content)?;
    let tensors = content.tensor_infos.keys().map(|name| {
        let tensor = content.tensor(&mut file, name, &Device::Cpu).context("its weights are damaged or cut short")?;
        Ok((name.clone(), tensor))
    });
    Ok(Checkpoint { config, tensors: tensors.collect::<Result<_>>()?, tokenizer, chat })
}

fn config(content: &Content) -> Result<Config> {
    let scaling = field(content, "llama.rope.scaling.type").ok().map(Value::to_string).transpose()?;
    let has_factors = content.tensor_infos.contains_key("rope_freqs.weight");
    ensure!(!has_factors && scaling.is_none_or(|kind| kind == "none"), SCALED_ROPE);
    let count = |key| anyhow::Ok(usize::try_from(field(content, key)?.to_u64()?)?);
    Ok(Config {
        num_hidden_layers: count("llama.block_count")?,
        num_attention_heads: count("llama.attention.head_count")?,
        max_position_embeddings: count("llama.context_length")?,
        rms_norm_eps: field(content, "llama.attention.layer_norm_rms_epsilon")?.to_f32()?,
        rope_theta: field(content, "llama.rope.freq_base").ok().map(Value::to_f32).transpose()?,
        rope_interleaved: true,
    })
}

fn find_tokenizer(content: &Content, path: &Path) -> Result<Tokenizer> {
    let Ok(mut tokenizer) = Tokenizer::from_gguf(content) else {
        let beside = path.with_file_name("tokenizer.json");
        ensure!(beside.is_file(), "it holds no byte-level BPE tokenizer; put the model's tokenizer.json beside it");
        return read_tokenizer(&beside);
    };
    // candle's default would put a space after every special token, which the model never saw in training.
    if let Some(&PreTokenizerWrapper::ByteLevel(splitter)) = tokenizer.get_pre_tokenizer() {
        tokenizer.with_pre_tokenizer(Some(splitter.add_prefix_space(false)));
    }
    Ok(tokenizer)
}

fn chat_template(content: &Content, tokenizer: &Tokenizer) -> Result<ChatTemplate> {
    let source = content.metadata.get("tokenizer.chat_template").context(NO_CHAT_TEMPLATE)?.to_string()?;
    let token = |key| tokenizer.id_to_token(field(content, key).ok()?.to_u32().ok()?);
    let [start, end] = ["tokenizer.ggml.bos_token_id", "tokenizer.ggml.eos_token_id"].map(token);
    ChatTemplate::new(source.clone(), &start.unwrap_or_default(), &end.unwrap_or_default())
}

fn field<'a>(content: &'a Content, key: &str) -> Result<&'a Value> {
    content.metadata.get(key).with_context(|| format!("its metadata has no `{key}`"))
}
