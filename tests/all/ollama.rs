//! Prompts that Ollama cuts. The scripted server answers as Ollama 0.24 does with a context of 4,096 tokens.

use nestflow::flow::llm;
use nestflow::{Registry, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Response};

/// Whether a prompt of `words` fails, if Ollama reports `read` tokens of it and has these answers on its own API.
async fn fails(words: usize, read: u64, loaded: Value, probed: Response) -> bool {
    let endpoint = Endpoint::new(move |body| match (body.is_null(), body.get("truncate")) {
        (true, _) => Response::json(200, loaded.clone()),
        (_, Some(_)) => probed.clone(),
        _ => Response::json(
            200,
            json!({
                "system_fingerprint": "fp_ollama", "usage": { "prompt_tokens": read },
                "choices": [{ "message": { "content": "ok" }, "finish_reason": "stop" }],
            }),
        ),
    });
    let result =
        execute(&llm("word ".repeat(words)).into(), &Registry::new().base_url(endpoint.url()).model("m")).await;
    result.inspect_err(|error| assert!(error.to_string().contains("OLLAMA_CONTEXT_LENGTH"), "{error}")).is_err()
}

#[tokio::test]
async fn a_prompt_that_was_cut_fails_and_one_that_just_fits_does_not() {
    let loaded = json!({ "models": [{ "name": "m:latest", "context_length": 4096 }] });
    let too_long = Response::error(400, json!("the input length exceeds the context length"));
    assert!(fails(4000, 4096, loaded.clone(), too_long.clone()).await);
    assert!(!fails(4000, 4096, loaded.clone(), Response::json(200, json!({ "done": true }))).await);
    assert!(!fails(1000, 1020, loaded, too_long).await, "a short prompt needs no second request");
}

#[tokio::test]
async fn where_ollama_cannot_be_asked_too_few_tokens_show_the_cut() {
    let missing = Response::raw(404, "text/plain", "");
    assert!(fails(9000, 4096, Value::Null, missing.clone()).await);
    assert!(!fails(3000, 3030, Value::Null, missing).await);
}
