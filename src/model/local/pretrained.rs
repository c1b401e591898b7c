//! Reads a model as `transformers` saves it: JSON settings and safetensors weights.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, safetensors};
use nestflow_llama::Config;
use serde::Deserialize;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::chat::ChatTemplate;
use super::checkpoint::{Checkpoint, NO_CHAT_TEMPLATE, SCALED_ROPE, check_architecture};
use super::source::Store;

/// Parts of a tensor's name, and what GGUF calls them.
const GGUF_NAMES: [(&str, &str); 13] = [
    ("model.embed_tokens", "token_embd"),
    ("model.layers", "blk"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// A model's settings, and the paths of its large files.
pub struct Pretrained {
    config: Config,
    chat: ChatTemplate,
    tokenizer: PathBuf,
    weights: Vec<PathBuf>,
}

impl Pretrained {
    /// Gathers the files. The weights come last, so that an unusable model costs no long download.
    pub async fn fetch(store: &Store) -> Result<Self> {
        Ok(Self {
            config: fetch_config(store).await?,
            chat: fetch_chat_template(store).await?,
            tokenizer: require(store, "tokenizer.json").await?,
            weights: fetch_weights(store).await?,
        })
    }

    /// Reads the weights, quantising them to 8 bits for speed.
    pub fn read(self) -> Result<Checkpoint> {
        let mut tensors = BTreeMap::new();
        for path in &self.weights {
            let shard = safetensors::load(path, &Device::Cpu).with_context(|| cannot_read(path))?;
            for (name, tensor) in shard {
                let name = GGUF_NAMES.iter().fold(name, |name, (from, to)| name.replace(from, to));
                let fits_blocks = tensor.dims2().is_ok_and(|(_, width)| width % GgmlDType::Q8_0.block_size() == 0);
                let precision = if fits_blocks { GgmlDType::Q8_0 } else { GgmlDType::F32 };
                tensors.insert(name, QTensor::quantize(&tensor, precision)?);
            }
        }
        Ok(Checkpoint { config: self.config, tensors, tokenizer: read_tokenizer(&self.tokenizer)?, chat: self.chat })
    }
}

/// Reads a `tokenizer.json`.
pub fn read_tokenizer(path: &Path) -> Result<Tokenizer> {
    let text = std::fs::read_to_string(path).with_context(|| cannot_read(path))?;
    text.parse().map_err(|error| anyhow!("{}: {error}", cannot_read(path)))
}

async fn fetch_config(store: &Store) -> Result<Config> {
    let path = store.find("config.json").await?.context("there is no such model, or it has no config.json")?;
    let json = read_json(&path).await?;
    check_architecture(json["model_type"].as_str().unwrap_or("unknown"))?;
    let mut config = Config::deserialize(&json).with_context(|| cannot_read(&path))?;
    // From version 5, `transformers` writes these settings under one key.
    let rope = &json["rope_parameters"];
    ensure!(json["rope_scaling"].is_null() && (rope.is_null() || rope["rope_type"] == "default"), SCALED_ROPE);
    config.rope_theta = config.rope_theta.or(rope["rope_theta"].as_f64().map(|theta| theta as f32));
    Ok(config)
}

async fn fetch_chat_template(store: &Store) -> Result<ChatTemplate> {
    let json = read_json(&require(store, "tokenizer_config.json").await?).await?;
    let source = match json["chat_template"].as_str() {
        Some(source) => source.to_owned(),
        None => tokio::fs::read_to_string(store.find("chat_template.jinja").await?.context(NO_CHAT_TEMPLATE)?).await?,
    };
    let token = |key: &str| json[key].as_str().or(json[key]["content"].as_str()).unwrap_or_default();
    ChatTemplate::new(source, token("bos_token"), token("eos_token"))
}

async fn fetch_weights(store: &Store) -> Result<Vec<PathBuf>> {
    if let Some(whole) = store.find("model.safetensors").await? {
        return Ok(vec![whole]);
    }
    let index = store.find("model.safetensors.index.json").await?.context("it has no model.safetensors")?;
    let index = read_json(&index).await?;
    let shard_of = index["weight_map"].as_object().context("model.safetensors.index.json has no weight_map")?;
    let mut paths = Vec::new();
    for shard in shard_of.values().filter_map(Value::as_str).collect::<BTreeSet<_>>() {
        // The downloaded index is untrusted, so reject a shard name that could point outside the cache.
        ensure!(Path::new(shard).file_name().is_some_and(|name| name == shard), "`{shard}` is not a file's name");
        paths.push(require(store, shard).await?);
    }
    Ok(paths)
}

async fn require(store: &Store, file: &str) -> Result<PathBuf> {
    store.find(file).await?.with_context(|| format!("it has no {file}"))
}

async fn read_json(path: &Path) -> Result<Value> {
    let bytes = tokio::fs::read(path).await.with_context(|| cannot_read(path))?;
    serde_json::from_slice(&bytes).with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
