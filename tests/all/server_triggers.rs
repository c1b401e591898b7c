//! Schedules and webhooks.
#![cfg(feature = "server")]

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::Folder;
use crate::support::server::eventually;

fn triggered(triggers: Value) -> Value {
    json!({ "triggers": triggers, "flow": { "agent": "value", "with": "{{ input }}" } })
}

#[tokio::test]
async fn two_servers_and_a_restart_fire_each_time_once() {
    let folder = Folder::new();
    folder.flow(
        "tick",
        triggered(json!({ "often": { "cron": "* * * * * *", "timezone": "Asia/Tokyo", "input": "tock" } })),
    );
    let start = std::time::Instant::now();
    let (first, mut second) = (folder.serve(&[]).await, folder.serve(&[]).await);
    for wanted in [2, 4] {
        let count = async || first.get("/api/runs?status=succeeded").await.body["total"].as_u64();
        eventually(async || count().await.filter(|count| *count >= wanted)).await;
        drop(second);
        second = folder.serve(&[]).await;
    }

    let runs = first.get("/api/runs?status=succeeded").await.body;
    assert!(runs["total"].as_u64().unwrap() <= start.elapsed().as_secs() + 1, "{runs}");
    assert_eq!(
        first.get(&format!("/api/runs/{}", runs["runs"][0]["run"].as_str().unwrap())).await.body["output"],
        "tock"
    );
    assert!(first.get("/api/flows/tick").await.body["triggers"][0]["next"].is_string());
}

#[tokio::test]
async fn a_webhook_takes_its_secret_or_a_signature_and_nothing_else() {
    // The example of GitHub's guide to validating deliveries.
    let (secret, body) = ("It's a Secret to Everybody", "Hello, World!");
    let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let folder = Folder::new().env("HOOK_SECRET", secret);
    let triggers = json!({
        "push": { "webhook": true, "secret_env": "HOOK_SECRET" },
        "unset": { "webhook": true, "secret_env": "ABSENT" },
        "daily": { "cron": "0 0 1 1 *" },
    });
    let server = folder.flow("hook", triggered(triggers)).serve(&[]).await;
    let to = |trigger: &str| server.request(Method::POST, &format!("/hooks/hook/{trigger}?wait=60"));
    let signed = || to("push").header("X-Hub-Signature-256", signature);

    for refused in [to("push"), signed().body("Goodbye"), to("unset").bearer_auth(""), to("daily").bearer_auth(secret)]
    {
        server.send(refused).await.is(401);
    }
    server.send(server.request(Method::GET, "/api/runs").bearer_auth(secret)).await.is(401);
    server.send(to("daily").bearer_auth(&server.token)).await.refuses(404, "no webhook `daily`");
    for _ in 0..2 {
        assert_eq!(server.send(signed().header("X-GitHub-Delivery", "1").body(body)).await.body["output"], body);
    }
    assert_eq!(server.get("/api/runs").await.body["total"], 1);
    let data = json!({ "text": "{{ 1 + 1 }}" });
    assert_eq!(server.send(to("push").bearer_auth(secret).json(&data)).await.body["output"], data);
}
