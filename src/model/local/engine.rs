//! Runs the embedded model's inference loop: reads the prompt, and generates the reply token by token.

use anyhow::{Context, Result, anyhow, ensure};
use nestflow_llama::Network;
use tokenizers::Tokenizer;
use tokio::sync::mpsc::UnboundedSender;

use super::chat::ChatTemplate;
use super::checkpoint::Checkpoint;
use super::grammar::Vocabulary;
use super::sampler::Sampler;
use super::text::ReplyText;
use crate::model::{Finish, Reply, Request, Tokens};

/// The tokens of a prompt that are read at once. A cancelled request stops between two batches.
const BATCH: usize = 32;

/// Keeps a model that rambles from holding up the requests behind it.
const DEFAULT_MAX_TOKENS: u64 = 2048;

/// A loaded model.
pub struct Engine {
    network: Network,
    tokenizer: Tokenizer,
    chat: ChatTemplate,
    vocabulary: Vocabulary,
    /// The tokens of the last prompt that are still in the network's key-value cache.
    cached_prompt: Vec<u32>,
}

impl Engine {
    /// Makes `checkpoint` ready to run.
    pub fn new(Checkpoint { config, tensors, mut tokenizer, chat }: Checkpoint) -> Result<Self> {
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
        let end = tokenizer.token_to_id(&chat.end_token).context("it names no end token")?;
        let vocabulary = Vocabulary::new(&tokenizer, end).context("its tokenizer is not supported")?;
        Ok(Self { network: Network::new(config, tensors)?, tokenizer, chat, vocabulary, cached_prompt: Vec::new() })
    }

    /// Writes a reply, sending each piece to `listener` and giving up once that is closed.
    pub fn answer(&mut self, request: &Request, listener: &UnboundedSender<String>) -> Result<Reply> {
        let prompt = self.prompt(request)?;
        let room = (self.network.context() - prompt.len()) as u64;
        let limit = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(room) as usize;
        let mut grammar = request.schema.as_deref().map(|schema| self.vocabulary.grammar(schema)).transpose()?;
        let mut sampler = Sampler::new(request)?;
        let mut text = ReplyText::new(&request.stop);
        let send = |piece: &str| if piece.is_empty() { Ok(()) } else { listener.send(piece.to_owned()) };

        let reused = self.keep_shared_start(&prompt);
        let mut scores = self.read_prompt(&prompt, listener)?;
        let mut written = Vec::new();
        let mut finish = Finish::Length;
        while written.len() < limit {
            ensure!(!listener.is_closed(), "cancelled");
            if let Some(&last) = written.last() {
                scores = self.network.read(&[last], prompt.len() + written.len() - 1)?;
            }
            // A network may score padding beyond the last real token.
            scores.truncate(self.vocabulary.size());
            let allowed = grammar.as_mut().map(|grammar| grammar.compute_mask()).transpose()?;
            let token = sampler.choose(&mut scores, allowed.as_ref(), &written)?;
            written.push(token);
            let Some(bytes) = self.vocabulary.text_of(token) else {
                finish = Finish::Stop;
                break;
            };
            send(text.push(bytes))?;
            if let Some(grammar) = &mut grammar {
                grammar.consume_token(token)?;
            }
            if text.is_stopped() || grammar.as_ref().is_some_and(|grammar| grammar.is_stopped()) {
                finish = Finish::Stop;
                break;
            }
        }
        send(text.flush())?;

        let tokens = Tokens { input: prompt.len() as u64, cached_input: reused as u64, output: written.len() as u64 };
        Ok(Reply { finish, tokens: Some(tokens), cost_usd: Some(0.0), ..Reply::text(text.as_str()) })
    }

    fn prompt(&self, request: &Request) -> Result<Vec<u32>> {
        let text = self.chat.render(&request.messages)?;
        let prompt = self.tokenizer.encode_fast(text, false).map_err(|error| anyhow!(error))?.get_ids().to_vec();
        let (length, context) = (prompt.len(), self.network.context());
        ensure!(length > 0, "the prompt is empty");
        ensure!(length < context, "the prompt has {length} tokens, but the context holds {context} with the reply");
        Ok(prompt)
    }

    /// Keeps in the key-value cache only the prefix that `prompt` shares with the last prompt, and returns its length.
    ///
    /// It keeps whole batches only: other boundaries would round differently, and a seed would not repeat its reply.
    fn keep_shared_start(&mut self, prompt: &[u32]) -> usize {
        let shared = self.cached_prompt.iter().zip(prompt).take_while(|(old, new)| old == new).count();
        self.cached_prompt.truncate(shared.min(prompt.len() - 1) / BATCH * BATCH);
        self.cached_prompt.len()
    }

    /// Reads the rest of `prompt`, and scores the reply's first token.
    fn read_prompt(&mut self, prompt: &[u32], listener: &UnboundedSender<String>) -> Result<Vec<f32>> {
        let mut scores = Vec::new();
        for batch in prompt[self.cached_prompt.len()..].chunks(BATCH) {
            ensure!(!listener.is_closed(), "cancelled");
            scores = self.network.read(batch, self.cached_prompt.len())?;
            self.cached_prompt.extend(batch);
        }
        Ok(scores)
    }
}
