//! The embedded model, run for real. The first run downloads 269 MB from Hugging Face.
#![cfg(feature = "local")]

use std::fs;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use candle_core::quantized::gguf_file::{self, Value as Field};
use candle_core::quantized::{GgmlDType, QTensor};
use nestflow::model::{Attachment, Finish, LocalModel, Message, Model, ModelErrorKind, Reply, Request, Role, ToolSpec};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{MutexGuard, Notify};

const NAME: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const CAPITAL: &str = "What is the capital of France?";
const STORY: &str = "Write a long story about a lighthouse keeper.";

/// The shared model. Tests take turns, since one inference already uses every core.
async fn model() -> MutexGuard<'static, LocalModel> {
    static MODEL: LazyLock<tokio::sync::Mutex<LocalModel>> = LazyLock::new(|| LocalModel::new(NAME).unwrap().into());
    MODEL.lock().await
}

fn ask(prompt: &str) -> Request {
    Request { messages: vec![Message::new(Role::User, prompt)], ..Request::default() }
}

fn greedy(prompt: &str, max_tokens: u64) -> Request {
    Request { temperature: Some(0.0), max_tokens: Some(max_tokens), ..ask(prompt) }
}

fn open(path: &Path) -> LocalModel {
    LocalModel::new(path.to_str().unwrap()).unwrap()
}

async fn answer(model: &LocalModel, request: Request) -> Reply {
    model.complete(&request, None).await.unwrap()
}

async fn assert_rejected(model: &LocalModel, request: Request, cause: &str) {
    let error = model.complete(&request, None).await.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Rejected, "{error}");
    assert!(error.message.contains(cause), "{error}");
}

/// The model's folder in the Hugging Face cache.
async fn snapshot(model: &LocalModel) -> PathBuf {
    answer(model, greedy("Hi", 1)).await;
    let (owner, name) = hf_hub::split_id(NAME);
    let repository = hf_hub::HFClient::new().unwrap().model(owner, name);
    repository.snapshot_download().local_files_only(true).send().await.unwrap()
}

/// A copy of the small files in `snapshot`.
fn without_weights(snapshot: &Path) -> TempDir {
    let folder = TempDir::new().unwrap();
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        fs::copy(snapshot.join(file), folder.path().join(file)).unwrap();
    }
    folder
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[tokio::test]
async fn answers_and_streams() {
    let pieces = Mutex::new(Vec::new());
    let on_text = |piece: &str| pieces.lock().push(piece.to_owned());
    let reply = model().await.complete(&greedy(CAPITAL, 200), Some(&on_text)).await.unwrap();
    assert!(reply.text.contains("Paris"), "{reply:?}");
    assert_eq!((reply.finish, reply.cost_usd), (Finish::Stop, Some(0.0)));
    assert_eq!(reply.tokens.unwrap().input, 37);
    assert!(pieces.lock().len() > 3);
    assert_eq!(pieces.lock().concat(), reply.text);
}

#[tokio::test]
async fn a_stop_text_ends_the_reply() {
    let reply = answer(&*model().await, Request { stop: vec!["ance is".into()], ..greedy(CAPITAL, 50) }).await;
    assert_eq!((&*reply.text, reply.finish), ("The capital of Fr", Finish::Stop));
}

#[tokio::test]
async fn samples_differ_unless_seeded() {
    let model = model().await;
    let sample = |seed| answer(&model, Request { seed, temperature: Some(1.5), ..greedy(STORY, 24) });
    let (first, again) = (sample(Some(7)).await, sample(Some(7)).await);
    assert_eq!(first.text, again.text);
    assert_eq!(again.tokens.unwrap().cached_input, 32);
    assert_ne!(first.text, sample(Some(8)).await.text);
    assert_ne!(sample(None).await.text, sample(None).await.text);
}

#[tokio::test]
async fn default_sampling_ends_its_replies() {
    let model = model().await;
    for seed in 0..3 {
        let reply = answer(&model, Request { seed: Some(seed), ..ask("Write a tagline for a coffee shop.") }).await;
        assert_eq!(reply.finish, Finish::Stop, "{reply:?}");
    }
}

#[tokio::test]
async fn replies_match_their_schema_even_when_asked_to_ramble() {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        json!({ "type": "object", "properties": properties, "required": required })
    };
    let model = model().await;
    for schema in [
        object(json!({ "reason": { "type": "string" }, "index": { "type": "integer", "minimum": 3, "maximum": 5 } })),
        object(json!({ "reason": { "type": "string" }, "pass": { "type": "boolean" } })),
        object(json!({ "items": { "type": "array", "minItems": 2, "items": { "enum": ["né", "🦀"] } } })),
        json!({ "allOf": [object(json!({ "a": { "type": "boolean" } })), object(json!({ "b": { "const": 1 } }))] }),
    ] {
        let reply = answer(&model, Request { seed: Some(1), schema: Some(schema.clone().into()), ..ask(STORY) }).await;
        assert_eq!(reply.finish, Finish::Stop, "{reply:?}");
        assert!(jsonschema::is_valid(&schema, &serde_json::from_str(&reply.text).unwrap()), "{reply:?}");
    }
}

/// Prints the figures of docs/local-model.md.
#[tokio::test]
async fn is_cut_off_at_max_tokens_and_reports_its_speed() {
    let _turn = model().await;
    let model = LocalModel::new(NAME).unwrap();
    let timed = async |request| {
        let start = Instant::now();
        let reply = answer(&model, request).await;
        assert_eq!(reply.finish, Finish::Length);
        (reply.tokens.unwrap(), start.elapsed().as_secs_f64())
    };
    let (_, seconds) = timed(greedy("Hi", 1)).await;
    println!("first token, loading included: {seconds:.1} s");
    let (tokens, seconds) = timed(greedy(&"The sea was calm. ".repeat(50), 1)).await;
    println!("reading {} tokens: {:.0} a second", tokens.input, tokens.input as f64 / seconds);
    let (tokens, seconds) = timed(greedy(STORY, 128)).await;
    println!("writing {} tokens: {:.0} a second", tokens.output, tokens.output as f64 / seconds);
    assert_eq!(tokens.output, 128);
}

#[tokio::test]
async fn dropping_a_call_frees_the_model() {
    let model = model().await;
    let started = Notify::new();
    let on_text = |_: &str| started.notify_one();
    // Left to run, this would write for minutes.
    let endless = json!({ "type": "array", "minItems": 3000, "items": { "type": "boolean" } });
    let request = Request { schema: Some(endless.into()), ..greedy(STORY, 8000) };
    tokio::select! {
        reply = model.complete(&request, Some(&on_text)) => panic!("it ended by itself: {reply:?}"),
        () = started.notified() => {}
    }
    let next = tokio::time::timeout(Duration::from_secs(20), answer(&model, greedy(CAPITAL, 12))).await.unwrap();
    assert!(next.text.contains("Paris"), "{next:?}");
}

#[tokio::test]
async fn rejects_what_it_cannot_do() {
    let model = model().await;
    let tool = ToolSpec { name: "add".into(), description: String::new(), parameters: json!({}).into() };
    assert_rejected(&model, Request { tools: vec![tool], ..ask("Hi") }, "cannot call tools").await;
    let mut pictured = ask("Hi");
    pictured.messages[0].attachments.push(Attachment { name: "a.png".into(), url: "data:image/png;base64,".into() });
    assert_rejected(&model, pictured, "cannot read attachments").await;
    assert_rejected(&model, ask(&"word ".repeat(9000)), "the context holds 8192").await;
    assert_rejected(&model, Request { temperature: Some(-1.0), ..ask("Hi") }, "temperature").await;
    let impossible = json!({ "type": "integer", "minimum": 2, "maximum": 1 });
    assert_rejected(&model, Request { schema: Some(impossible.into()), ..ask("Hi") }, "this schema").await;
}

#[test]
fn rejects_names_that_cannot_be_models() {
    for name in ["", "smollm", "./missing", "/no/such", "a/b/c", "models/missing.gguf", "Cargo.toml", "src"] {
        assert!(LocalModel::new(name).is_err(), "{name}");
    }
}

#[tokio::test]
async fn rejects_a_missing_repository() {
    let model = LocalModel::new("HuggingFaceTB/no-such-model").unwrap();
    assert_rejected(&model, ask("Hi"), "no such").await;
}

#[tokio::test]
async fn runs_a_folder() {
    let by_name = model().await;
    let snapshot = snapshot(&by_name).await;
    let folder = without_weights(&snapshot);
    let index = json!({ "weight_map": { "a": "part-1.safetensors", "b": "part-1.safetensors" } });
    fs::write(folder.path().join("model.safetensors.index.json"), index.to_string()).unwrap();
    fs::copy(snapshot.join("model.safetensors"), folder.path().join("part-1.safetensors")).unwrap();
    let reply = answer(&open(folder.path()), greedy(CAPITAL, 12)).await;
    assert_eq!(reply.text, answer(&by_name, greedy(CAPITAL, 12)).await.text);
}

#[tokio::test]
async fn rejects_broken_folders() {
    let snapshot = snapshot(&*model().await).await;
    for (file, content, cause) in [
        ("config.json", "{", "config.json"),
        ("config.json", r#"{ "model_type": "gpt2" }"#, "`gpt2` is not supported"),
        ("tokenizer_config.json", "{}", "no chat template"),
        ("tokenizer_config.json", r#"{ "chat_template": "{% if" }"#, "cannot read its chat template"),
        ("model.safetensors", "not weights", "cannot read"),
        ("model.safetensors.index.json", r#"{ "weight_map": { "a": "../b" } }"#, "not a file's name"),
        ("README.md", "", "no model.safetensors"),
    ] {
        let folder = without_weights(&snapshot);
        fs::write(folder.path().join(file), content).unwrap();
        assert_rejected(&open(folder.path()), ask("Hi"), cause).await;
    }
}

/// The model's weights, with the names and layout that GGUF gives them.
fn gguf_tensors(snapshot: &Path) -> Vec<(String, QTensor)> {
    let renames = "model.embed_tokens=token_embd model.layers=blk model.norm=output_norm input_layernorm=attn_norm \
        post_attention_layernorm=ffn_norm self_attn.o=attn_output self_attn.=attn_ mlp.=ffn_ _proj=";
    let renames: Vec<_> = renames.split(' ').filter_map(|pair| pair.split_once('=')).collect();
    let weights = candle_core::safetensors::load(snapshot.join("model.safetensors"), &candle_core::Device::Cpu);
    let convert = |(name, mut tensor): (String, candle_core::Tensor)| {
        if name.contains("q_proj") || name.contains("k_proj") {
            tensor = tensor.reshape(((), 2, 32, 576))?.transpose(1, 2)?.reshape(tensor.shape())?;
        }
        let precision = if tensor.rank() == 2 { GgmlDType::Q8_0 } else { GgmlDType::F32 };
        let name = renames.iter().fold(name, |name, (from, to)| name.replace(from, to));
        Ok((name, QTensor::quantize(&tensor, precision)?))
    };
    weights.unwrap().into_iter().map(convert).collect::<candle_core::Result<_>>().unwrap()
}

/// The model's tokenizer, as GGUF metadata.
fn gguf_tokenizer(snapshot: &Path) -> [(&'static str, Field); 4] {
    let bpe = &read_json(&snapshot.join("tokenizer.json"))["model"];
    let mut tokens: Vec<_> = bpe["vocab"].as_object().unwrap().iter().collect();
    tokens.sort_by_key(|(_, id)| id.as_u64());
    let merges = bpe["merges"].as_array().unwrap().iter().map(|merge| Field::String(merge.as_str().unwrap().into()));
    let tokens = tokens.into_iter().map(|(token, _)| Field::String(token.clone()));
    [
        ("tokenizer.ggml.model", Field::String("gpt2".into())),
        ("tokenizer.ggml.tokens", Field::Array(tokens.collect())),
        ("tokenizer.ggml.merges", Field::Array(merges.collect())),
        ("tokenizer.ggml.bos_token_id", Field::U32(1)),
    ]
}

#[tokio::test]
async fn runs_a_gguf_file_and_rejects_broken_ones() {
    let by_name = model().await;
    let snapshot = snapshot(&by_name).await;
    let template = read_json(&snapshot.join("tokenizer_config.json"))["chat_template"].as_str().unwrap().to_owned();
    let metadata = [
        ("general.architecture", &Field::String("llama".into())),
        ("llama.block_count", &Field::U32(30)),
        ("llama.context_length", &Field::U32(48)),
        ("llama.attention.head_count", &Field::U32(9)),
        ("llama.attention.layer_norm_rms_epsilon", &Field::F32(1e-5)),
        ("llama.rope.freq_base", &Field::F32(1e5)),
        ("tokenizer.chat_template", &Field::String(template)),
        ("tokenizer.ggml.eos_token_id", &Field::U32(2)),
    ];
    let tensors = gguf_tensors(&snapshot);
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("model.gguf");
    gguf_file::write(&mut fs::File::create(&path).unwrap(), &metadata, &tensors).unwrap();

    let model = open(&path);
    assert_rejected(&model, ask("Hi"), "put the model's tokenizer.json beside it").await;
    fs::copy(snapshot.join("tokenizer.json"), folder.path().join("tokenizer.json")).unwrap();
    assert!(answer(&model, greedy(CAPITAL, 50)).await.text.contains("Paris"));
    let filled = answer(&model, greedy(STORY, 50)).await;
    assert_eq!((filled.finish, filled.tokens.map(|tokens| tokens.input + tokens.output)), (Finish::Length, Some(48)));

    fs::remove_file(folder.path().join("tokenizer.json")).unwrap();
    let embedded = gguf_tokenizer(&snapshot);
    let metadata: Vec<_> = metadata.into_iter().chain(embedded.iter().map(|(key, field)| (*key, field))).collect();
    let mut file = BufWriter::new(fs::File::create(&path).unwrap());
    gguf_file::write(&mut file, &metadata, &tensors).unwrap();
    let file = file.into_inner().unwrap();
    let reply = answer(&open(&path), greedy(STORY, 50)).await;
    assert_eq!((reply.text, reply.tokens.unwrap().input), (filled.text, filled.tokens.unwrap().input));

    for (length, cause) in [(10_000_000, "cut short"), (100, "not a valid GGUF file")] {
        file.set_len(length).unwrap();
        assert_rejected(&open(&path), ask("Hi"), cause).await;
    }
}
