//! The Llama network, for inference on the CPU.
//!
//! Unlike the one in candle-transformers, it can rewind its key-value cache to an earlier position, so that prompts
//! share a prefix, and it supports the model's whole context length.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{DType, Device::Cpu, Module, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use serde::Deserialize;

const DEFAULT_ROPE_THETA: f32 = 10_000.0;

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

/// The weights, and what they have computed for the tokens read so far.
pub struct Network {
    config: Config,
    head_size: usize,
    embedding: QMatMul,
    blocks: Vec<Block>,
    output_norm: Tensor,
    output: QMatMul,
}

struct Block {
    attention_norm: Tensor,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    attention_output: QMatMul,
    feed_forward_norm: Tensor,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
    keys: KvCache,
    values: KvCache,
}

/// Where the tokens being read stand, in the forms that every block needs.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides from each token those that follow it.
    mask: Tensor,
}

impl Network {
    /// Assembles `tensors`, which have their GGUF names.
    pub fn new(config: Config, mut tensors: BTreeMap<String, QTensor>) -> Result<Self> {
        let (query_rows, _) =
            tensors.get("blk.0.attn_q.weight").context("it has no attention weights")?.shape().dims2()?;
        let head_size = query_rows.checked_div(config.num_attention_heads).unwrap_or(0);
        ensure!(head_size > 0, "its number of attention heads does not fit its weights");

        let mut take = |name: &str| {
            tensors.remove(&format!("{name}.weight")).with_context(|| format!("it lacks the weights `{name}`"))
        };
        let blocks = (0..config.num_hidden_layers).map(|index| Block::new(|name| take(&format!("blk.{index}.{name}"))));
        let blocks = blocks.collect::<Result<_>>()?;
        let embedding = QMatMul::from_qtensor(take("token_embd")?)?;
        let output_norm = take("output_norm")?.dequantize(&Cpu)?;
        // A small model saves space by using its embedding for output too.
        let output = take("output").map_or_else(|_| Ok(embedding.clone()), QMatMul::from_qtensor)?;
        if let Some(name) = tensors.keys().find(|name| !name.ends_with("rotary_emb.inv_freq")) {
            bail!("it has weights that a plain Llama does not, such as `{name}`");
        }
        Ok(Self { config, head_size, embedding, blocks, output_norm, output })
    }

    /// The most tokens that it can attend to.
    pub fn context(&self) -> usize {
        self.config.max_position_embeddings
    }

    /// Reads `tokens` in place of all from position `start` on, and scores every token that could come next.
    pub fn read(&mut self, tokens: &[u32], start: usize) -> Result<Vec<f32>> {
        let positions = self.positions(start, tokens.len())?;
        let mut state = self.embedding.embedding(&Tensor::new(tokens, &Cpu)?)?;
        for block in &mut self.blocks {
            state = (block.attend(&state, &positions, self.head_size, &self.config)? + state)?;
            state = (block.feed_forward(&state, &self.config)? + state)?;
        }
        let last = rms_norm(&state.narrow(0, tokens.len() - 1, 1)?, &self.output_norm, self.config.rms_norm_eps)?;
        Ok(self.output.forward(&last)?.flatten_all()?.to_vec1()?)
    }

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let (end, pairs) = (start + count, self.head_size / 2);
        let theta = self.config.rope_theta.unwrap_or(DEFAULT_ROPE_THETA);
        let frequencies = Tensor::from_iter((0..pairs).map(|pair| theta.powf(-(pair as f32) / pairs as f32)), &Cpu)?;
        let own = Tensor::arange(start as f32, end as f32, &Cpu)?.unsqueeze(1)?;
        let angles = own.broadcast_mul(&frequencies)?;
        let is_later = Tensor::arange(0.0, end as f32, &Cpu)?.broadcast_gt(&own)?;
        Ok(Positions { start, cos: angles.cos()?, sin: angles.sin()?, mask: (is_later.to_dtype(DType::F32)? * -1e30)? })
    }
}

impl Block {
    fn new(mut take: impl FnMut(&str) -> Result<QTensor>) -> Result<Self> {
        Ok(Self {
            attention_norm: take("attn_norm")?.dequantize(&Cpu)?,
            query: QMatMul::from_qtensor(take("attn_q")?)?,
            key: QMatMul::from_qtensor(take("attn_k")?)?,
            value: QMatMul::from_qtensor(take("attn_v")?)?,
            attention_output: QMatMul::from_qtensor(take("attn_output")?)?,
            feed_forward_norm: take("ffn_norm")?.dequantize(&Cpu)?,
            gate: QMatMul::from_qtensor(take("ffn_gate")?)?,
            up: QMatMul::from_qtensor(take("ffn_up")?)?,
            down: QMatMul::from_qtensor(take("ffn_down")?)?,
            keys: KvCache::default(),
            values: KvCache::default(),
        })
    }

    fn attend(&mut self, state: &Tensor, positions: &Positions, head_size: usize, config: &Config) -> Result<Tensor> {
        let count = state.dim(0)?;
        let state = rms_norm(state, &self.attention_norm, config.rms_norm_eps)?;
        let heads =
            |weights: &QMatMul| weights.forward(&state)?.reshape((count, (), head_size))?.transpose(0, 1)?.contiguous();
        let rotate = if config.rope_interleaved { rope_i } else { rope };
        let placed = |heads: Tensor| rotate(&heads.unsqueeze(0)?, &positions.cos, &positions.sin)?.squeeze(0);

        let keys = self.keys.write(&placed(heads(&self.key)?)?, positions.start)?;
        let values = self.values.write(&heads(&self.value)?, positions.start)?;
        // Query heads that share a key head are stacked, so that the keys need no copy for each.
        let queries = placed(heads(&self.query)?)?.reshape((keys.dim(0)?, (), head_size))?;
        let scores = (queries / (head_size as f64).sqrt())?.matmul(&keys.t()?)?;
        let masked = scores.reshape(((), count, keys.dim(1)?))?.broadcast_add(&positions.mask)?;
        let mixed = softmax_last_dim(&masked)?.reshape(scores.shape())?.matmul(&values)?;
        let joined = mixed.reshape(((), count, head_size))?.transpose(0, 1)?.reshape((count, ()))?;
        Ok(self.attention_output.forward(&joined)?)
    }

    fn feed_forward(&self, state: &Tensor, config: &Config) -> Result<Tensor> {
        let state = rms_norm(state, &self.feed_forward_norm, config.rms_norm_eps)?;
        Ok(self.down.forward(&(self.gate.forward(&state)?.silu()? * self.up.forward(&state)?)?)?)
    }
}

/// A block's keys or values, by head and position, with room to grow.
#[derive(Default)]
struct KvCache(Option<Tensor>);

impl KvCache {
    /// Writes `new` at position `start`, and gives all that leads up to its end.
    fn write(&mut self, new: &Tensor, start: usize) -> Result<Tensor> {
        let end = start + new.dim(1)?;
        let mut all = self.0.clone().unwrap_or_else(|| new.clone());
        if self.0.is_none() || all.dim(1)? < end {
            all = all.pad_with_zeros(1, 0, end)?.contiguous()?;
        }
        all.slice_set(new, 1, start)?;
        Ok(self.0.insert(all).narrow(1, 0, end)?)
    }
}
