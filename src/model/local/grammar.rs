//! Constrains decoding to a JSON Schema, by allowing only the tokens that keep the reply valid.

use std::sync::Arc;

use anyhow::{Context, Result};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory, token_bytes_from_tokenizer_json};
use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

/// For each type: its keywords for the minimum and maximum size, and how far the default maximum exceeds the minimum.
const BOUNDS: [(&str, &str, &str, u64); 3] = [
    ("string", "minLength", "maxLength", 400),
    ("array", "minItems", "maxItems", 12),
    ("object", "minProperties", "maxProperties", 12),
];

/// The bytes of every token, indexed for grammars.
pub struct Vocabulary(ParserFactory);

impl Vocabulary {
    /// Indexes the tokens of `tokenizer`, of which `end` ends a reply.
    pub fn new(tokenizer: &Tokenizer, end: u32) -> Result<Self> {
        let tokens = token_bytes_from_tokenizer_json(&serde_json::to_value(tokenizer)?)?;
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end), &tokens);
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new_simple(&environment)?;
        factory.quiet();
        Ok(Self(factory))
    }

    /// The number of tokens.
    pub fn size(&self) -> usize {
        self.0.tok_env().tok_trie().vocab_size()
    }

    /// The bytes that `token` adds to a reply, or none if it marks the edge of a turn.
    pub fn text_of(&self, token: u32) -> Option<&[u8]> {
        let trie = self.0.tok_env().tok_trie();
        (token != trie.eos_token() && !trie.is_special_token(token)).then(|| trie.token(token))
    }

    /// Builds the matcher that says which tokens may come next in a reply that must match `schema`.
    pub fn grammar(&self, schema: &Value) -> Result<Matcher> {
        let schema = Schema::try_from(schema.clone()).context("the schema is not a JSON Schema")?;
        let mut bounded = schema.clone();
        RecursiveTransform(bound).transform(&mut bounded);
        // The added size limits can contradict the schema, as when `allOf` joins two objects. Then use it without them.
        self.compile(bounded).or_else(|_| self.compile(schema)).context("cannot hold a reply to this schema")
    }

    fn compile(&self, mut schema: Schema) -> Result<Matcher> {
        // Lenient: a keyword that no grammar can express, such as `uniqueItems`, is left to the reply's validation.
        let options = json!({ "lenient": true, "coerce_one_of": true, "whitespace_pattern": r"[ \n\t]{1,16}" });
        schema.insert("x-guidance".into(), options);
        Ok(Matcher::new(Ok(self.0.create_parser(TopLevelGrammar::from_json_schema(schema.to_value()))?)))
    }
}

/// Adds size limits where `schema` has none, because a tiny model may never close a string or a list by itself.
fn bound(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.contains_key("enum") || keywords.contains_key("const") {
        return;
    }
    if keywords.contains_key("properties") {
        keywords.entry("additionalProperties").or_insert(false.into());
        return;
    }
    let types = keywords.get("type").cloned().unwrap_or_default();
    for (name, least, greatest, size) in BOUNDS {
        if types == name || types.as_array().is_some_and(|types| types.contains(&name.into())) {
            let least = keywords.get(least).and_then(Value::as_u64).unwrap_or(0);
            keywords.entry(greatest).or_insert(least.saturating_add(size).into());
        }
    }
}
