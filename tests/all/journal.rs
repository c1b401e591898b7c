//! The journal's file: cut short, damaged, unwritable, shared, and as an earlier version wrote it.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nestflow::{Answer, Registry, ScriptedModel, Store, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Output, Response, flow, python, scripted};

const JOURNAL: &str = ".nestflow/runs/r.journal";

fn steps(count: usize) -> Value {
    let step = |number| json!({ "agent": "llm", "input": format!("Step {number}"), "context": [] });
    json!({ "agent": "sequence", "input": Vec::from_iter((1..=count).map(step)) })
}

fn waiting() -> Folder {
    let folder = Folder::new();
    folder.run(&json!({ "agent": "ask", "input": "Who?" }), &["--run-id", "r"]).exits(3);
    folder
}

/// A line as a journal holds it.
fn line(record: Value) -> String {
    format!("{:08x} {record}\n", crc32fast::hash(record.to_string().as_bytes()))
}

#[tokio::test]
async fn a_journal_that_ends_anywhere_resumes_with_the_replies_that_it_has() {
    let (folder, flow) = (Folder::new(), flow(steps(3)));
    let (store, echoing) = (Store::new(folder.path(".nestflow")), || {
        ScriptedModel::new().otherwise(|request| request.prompt().to_owned())
    });
    execute(&flow, &scripted(&echoing())).store(&store).run_id("r").await.unwrap();
    let whole = folder.read(JOURNAL);
    let ends = whole.match_indices('\n').skip(1).flat_map(|(end, _)| [end + 1, end + 2, end + 30]);
    for end in ends.filter(|end| *end <= whole.len()) {
        // A power cut can leave a file longer than what reached the disk.
        for padding in ["", "\0\0\0\0"] {
            folder.write(JOURNAL, format!("{}{padding}", &whole[..end]));
            let stored =
                whole[..end].split_inclusive('\n').filter(|line| line.contains(r#"{"chat""#) && line.ends_with('\n'));
            let (stored, model) = (stored.count(), echoing());
            for _ in 0..2 {
                assert_eq!(execute(&flow, &scripted(&model)).resume(&store, "r").await.unwrap().text(), "Step 3");
                assert_eq!(model.requests().len(), 3 - stored, "cut at {end}");
            }
        }
    }
}

#[test]
fn a_damaged_journal_is_named_and_left_as_it_is() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    folder.run(&steps(3), &["--run-id", "r"]).exits(0);
    let whole = folder.read(JOURNAL);
    let place = whole.find(r#""text":"Step 2""#).unwrap();
    let (start, damaged) =
        (whole[..place].rfind('\n').unwrap() + 1, whole.replace(r#""text":"Step 2""#, r#""text":"Step 9""#));
    folder.write(JOURNAL, &damaged);
    for command in
        [&["resume", "r"][..], &["show", "r"], &["graph", "--run", "r"], &["run", "flow.json", "--reuse", "r"]]
    {
        folder.nestflow(command).exits(2).says(&format!("r.journal is damaged at byte {start}"));
    }
    assert_eq!((folder.read(JOURNAL), server.requests().len()), (damaged, 3));

    // What the manual says to do.
    folder.write(JOURNAL, &whole[..start]);
    assert_eq!(folder.nestflow(&["resume", "r"]).exits(0).stdout, "Step 3\n");
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn a_file_that_is_no_journal_harms_no_other_run() {
    let folder = waiting();
    folder.write(".nestflow/runs/empty.journal", "").write(".nestflow/runs/other.journal", b"\xff\xfe\n\n");
    let listed = folder.nestflow(&["runs", "--json"]).exits(0).json();
    let mut statuses: Vec<_> = listed.as_array().unwrap().iter().map(|run| run["status"].as_str().unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, ["damaged", "damaged", "waiting"]);
    folder.nestflow(&["resume", "empty"]).exits(2).says("is damaged at byte 0");
    assert_eq!(folder.nestflow(&["resume", "r", "--value", "Ada"]).exits(0).stdout, "Ada\n");
}

#[test]
fn a_later_format_is_refused_and_left_as_it_is() {
    let later = line(json!({ "run": { "format": 3, "title": "t", "started": 0 } })) + &line(json!({ "novel": 1 }));
    let folder = Folder::new();
    folder.write(JOURNAL, &later).nestflow(&["resume", "r"]).exits(2).says("format 3, which a later nestflow wrote");
    assert_eq!(folder.read(JOURNAL), later);
}

/// As on a disk that fills up: no file can grow past `blocks` of 512 bytes.
fn with_room(folder: &Folder, blocks: u32, arguments: &[&str]) -> Output {
    let (inner, mut shell) = (folder.command(arguments), Command::new("sh"));
    shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]).arg(inner.get_program());
    shell.args(arguments).current_dir(folder.path("")).env_clear();
    shell.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap().into()
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing_that_was_stored() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    let guarded =
        json!({ "agent": "sequence", "input": [steps(30)], "retry": 1, "fallback": { "agent": "value", "with": 0 } });
    folder.write("flow.json", guarded.to_string());
    with_room(&folder, 0, &["run", "flow.json", "--run-id", "r"]).exits(2).says("cannot start a journal");
    assert_eq!(std::fs::read_dir(folder.path(".nestflow/runs")).unwrap().count(), 0);

    with_room(&folder, 20, &["run", "flow.json", "--run-id", "r"]).exits(1).says("can be resumed once this is fixed");
    let before = server.requests().len();
    assert!((3..30).contains(&before), "{before}");
    with_room(&folder, 1, &["resume", "r"]).exits(2).says("cannot write the journal");
    assert_eq!(server.requests().len(), before);
    assert_eq!(folder.nestflow(&["resume", "r"]).exits(0).stdout, "Step 30\n");
    // The reply that did not fit is asked for again.
    assert!(server.requests().len() <= 31);
}

#[test]
fn a_home_that_cannot_be_made_is_refused_before_any_call() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url()).env("NESTFLOW_HOME", "flow.json/home");
    folder.run(&steps(1), &[]).exits(2).says("cannot start a journal in flow.json/home");
    assert!(server.requests().is_empty());
}

#[test]
fn only_its_owner_can_read_it_and_it_holds_no_key() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url()).env("OPENAI_API_KEY", "sk-made-up-for-this-test");
    folder.run(&json!({ "agent": "ask", "input": "Who?" }), &["--run-id", "r"]).exits(3);
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".nestflow", ".nestflow/runs", JOURNAL].map(mode), [0o700, 0o700, 0o600]);
    assert_eq!(folder.read(".nestflow/.gitignore"), "*\n");
    assert!(!folder.read(JOURNAL).contains("sk-made-up"));
}

#[test]
fn an_id_is_used_once_and_is_never_a_path() {
    let folder = waiting();
    let before = folder.read(JOURNAL);
    folder.nestflow(&["run", "flow.json", "--run-id", "r"]).exits(2).says("there is already a run `r`");
    folder.nestflow(&["run", "flow.json", "--run-id", "../r"]).exits(2).says("is not a valid run id");
    assert_eq!((folder.read(JOURNAL), std::fs::read_dir(folder.path(".nestflow/runs")).unwrap().count()), (before, 1));
}

#[test]
fn of_many_resumes_at_once_one_acts() {
    let folder = Folder::new();
    let send = python("open('sent', 'a').write('x')");
    folder
        .run(
            &json!({ "functions": { "send": send }, "flow": { "agent": "send", "approve": true } }),
            &["--run-id", "r"],
        )
        .exits(3);
    let resumes: Vec<_> = (0..8).map(|_| folder.command(&["resume", "r", "--approve"]).spawn().unwrap()).collect();
    let mut codes: Vec<_> =
        resumes.into_iter().map(|child| child.wait_with_output().unwrap().status.code().unwrap()).collect();
    codes.sort_unstable();
    assert_eq!((codes, folder.read("sent")), (vec![0, 2, 2, 2, 2, 2, 2, 2], "x".into()));
}

#[test]
fn many_processes_share_a_new_home() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    folder.write("flow.json", steps(5).to_string());
    let commands = [
        &["run", "flow.json", "--cache"][..],
        &["run", "flow.json"],
        &["runs"],
        &["prune", "--unfinished", "--older-than", "1h"],
    ];
    let children: Vec<_> =
        commands.iter().cycle().take(24).map(|command| folder.command(command).spawn().unwrap()).collect();
    for child in children {
        assert!(!Output::from(child.wait_with_output().unwrap()).exits(0).stdout.contains("damaged"));
    }
    assert_eq!(folder.nestflow(&["runs"]).stdout.matches("succeeded").count(), 12);
}

#[tokio::test]
async fn a_long_value_is_stored_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = std::iter::repeat_with(|| random.alphanumeric()).take(200_000).collect();
    let passes = Vec::from_iter((0..20).map(|_| json!({ "agent": "same" })));
    let flow = flow(json!({ "agent": "sequence", "input": passes, "approve": true }));
    let (folder, registry) = (Folder::new(), Registry::new().function("same", |text: String| Ok(text)));
    let store = Store::new(folder.path(".nestflow"));
    let parked = execute(&flow, &registry).input(&text).store(&store).run_id("r").await.unwrap_err();
    let question = &parked.run().unwrap().waiting[0].id;
    let run = execute(&flow, &registry).resume(&store, "r").answer(question, Answer::Approve).await.unwrap();
    assert_eq!(run.text(), text);
    let size = folder.read(JOURNAL).len();
    assert!(size < 2 * text.len(), "{size} bytes for a value that passed through 60 records");
}

/// These files were written when each format was new. They must go on opening, so they are never written again.
mod format_1 {
    use super::*;

    fn folder() -> Folder {
        let folder = Folder::new();
        folder.write(JOURNAL, include_bytes!("../fixtures/format_1/waiting.journal"));
        folder.write("recording.json", include_bytes!("../fixtures/format_1/recording.json"));
        folder.write("flow.yaml", include_bytes!("../fixtures/format_1/flow.yaml"));
        folder
    }

    const RESULT: &str = "[\"A parcel is late.\",\"no stock\",\"Ada\",\"tomorrow\"]\n";

    #[test]
    fn a_journal_resumes_with_no_call() {
        let server = Endpoint::echoing();
        let folder = folder().with_server(&server.url());
        assert!(folder.nestflow(&["runs"]).exits(0).stdout.contains("waiting"));
        assert!(folder.nestflow(&["show", "r"]).exits(0).stdout.contains("reply: A parcel is late."));
        assert_eq!(folder.nestflow(&["resume", "r", "--value", "tomorrow"]).exits(0).stdout, RESULT);
        assert!(server.requests().is_empty());
    }

    /// It has a repair, an open tool call of Claude's by Chat Completions, and a `--model` over an inner document's.
    #[test]
    fn a_tool_loop_goes_on_and_replays_with_the_protocol_and_the_model_that_it_began_with() {
        let server = Endpoint::giving([Response::text("Done")]);
        let folder = Folder::new().env("ANTHROPIC_API_BASE", &server.url());
        folder.write(JOURNAL, include_bytes!("../fixtures/format_1/tools.journal"));
        assert_eq!(folder.nestflow(&["resume", "r", "--approve"]).exits(0).stdout, "Done\n");
        assert_eq!(
            Vec::from_iter(server.requests().iter().map(|request| request.url.path().to_owned())),
            ["/v1/chat/completions"]
        );

        folder.write("tools.yaml", include_bytes!("../fixtures/format_1/tools.yaml"));
        folder.write("tape.json", include_bytes!("../fixtures/format_1/tools.recording.json"));
        let replayed = folder.nestflow(&["run", "tools.yaml", "--replay", "tape.json"]).exits(0);
        assert_eq!(replayed.stdout, "<think>Fine.</think>Done\n");
    }

    #[test]
    fn a_recording_of_patterns_that_have_changed_since_replays() {
        let folder = Folder::new();
        folder.write("patterns.yaml", include_bytes!("../fixtures/format_1/patterns.yaml"));
        folder.write("tape.json", include_bytes!("../fixtures/format_1/patterns.recording.json"));
        let replayed = folder.nestflow(&["run", "patterns.yaml", "--replay", "tape.json"]).exits(0);
        assert_eq!(replayed.json(), json!(["ok", { "answer": "ok", "blocked": null }]));
    }

    #[test]
    fn a_recording_replays() {
        let ticket: String = (0..250).map(|number| format!("Where is parcel {number}?")).collect();
        let replayed = folder().nestflow(&["run", "flow.yaml", "--input", &ticket, "--replay", "recording.json"]);
        assert_eq!(replayed.exits(0).stdout, RESULT);
    }
}
