//! The `new` command: starts a project from a built-in pattern, or has a model write a flow from a description.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use super::{CliError, Exit, Outcome, output, run};
use crate::data::text::{escape_controls, suggest};
use crate::flow::plan;
use crate::load::{PATTERN_TESTS, PATTERNS};
use crate::registry::Registry;
use crate::run::{Error, execute};
use crate::source::Source;

#[derive(clap::Args)]
pub(super) struct New {
    /// Where to write the files; it is made if need be
    #[arg(value_name = "FOLDER")]
    folder: Option<PathBuf>,
    /// Start from a copy of this pattern, with its tests; without this or --describe, they are listed
    #[arg(long, short, value_name = "NAME", requires = "folder")]
    pattern: Option<String>,
    /// Have a model write a flow that does this. It is checked, and not run
    #[arg(long, short, value_name = "TEXT", requires = "folder", conflicts_with = "pattern")]
    describe: Option<String>,
    /// The model that writes it [default: NESTFLOW_MODEL]
    #[arg(long, short, requires = "describe")]
    model: Option<String>,
    /// An OpenAI-compatible server for openai/ and unprefixed models
    #[arg(long, value_name = "URL", requires = "describe")]
    base_url: Option<String>,
}

pub(super) async fn new(arguments: New) -> Outcome {
    match (&arguments.folder, &arguments.pattern, &arguments.describe) {
        (Some(folder), Some(name), _) => from_pattern(folder, name),
        (Some(folder), _, Some(description)) => from_description(folder, description, &arguments).await,
        (Some(_), ..) => Err(format!("give --describe TEXT, or --pattern with one of these:\n{}", listing()).into()),
        (None, ..) => Ok(output::text(listing())),
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    PATTERNS.iter().map(|(name, _)| name.trim_start_matches("patterns/"))
}

fn parsed(yaml: &str) -> Value {
    Source::new("built-in.yaml", yaml).value().expect("the built-in files are valid")
}

fn listing() -> String {
    let described = names().zip(PATTERNS).map(|(name, (_, text))| (name, parsed(text)["description"].take()));
    let lines = described.map(|(name, about)| format!("{name:16} {}", about.as_str().unwrap_or_default()));
    lines.collect::<Vec<_>>().join("\n")
}

fn from_pattern(folder: &Path, name: &str) -> Outcome {
    let name = name.trim_start_matches("patterns/");
    let Some(index) = names().position(|known| known == name) else {
        return Err(format!(
            "there is no pattern `{name}`; {}",
            suggest(name, "patterns", names()).unwrap_or_default()
        )
        .into());
    };
    let (flow, tests) = (PATTERNS[index].1, PATTERN_TESTS[index]);
    let input = format!("{:#}\n", parsed(tests)["cases"][0]["input"]);
    let files = [("flow.yaml", flow), ("flow.test.yaml", tests), ("input.json", &input)];
    check_absent(folder, &files.map(|(name, _)| name))?;
    files.iter().try_for_each(|(name, text)| create(folder, name, text))?;
    output::aside(
        "In that folder:\n  nestflow test\n  nestflow run flow.yaml --input-file input.json --model openai/gpt-6-luna",
    );
    Ok(Exit::Succeeded)
}

async fn from_description(folder: &Path, description: &str, arguments: &New) -> Outcome {
    check_absent(folder, &["flow.json"])?;
    let start = Instant::now();
    let registry =
        Registry { model: arguments.model.clone(), base_url: arguments.base_url.clone(), ..Registry::from_env()? };
    let goal = "Write a flow that can be run again and again, each time on another {{ '{{' }} input }}. What it must do: {{ input }}";
    let flow = plan(goal, ["llm"]).run(false).into();
    let run = match execute(&flow, &registry).input(description).cancel_on(run::interrupted()).await {
        Ok(run) => run,
        Err(Error::Invalid(problems)) => return Err(problems.into()),
        Err(error) => {
            output::say(format!("No flow was written: {}", escape_controls(&error.to_string())));
            return Ok(Exit::Failed);
        }
    };
    let text = format!("{:#}\n", json!({ "description": description, "flow": run.value }));
    if let Err(cause) = create(folder, "flow.json", &text) {
        // The flow has been paid for, so print it rather than lose it.
        output::text(text);
        output::say(cause);
        return Ok(Exit::Failed);
    }
    output::aside(format!("{}, {}", run.usage, output::duration(start.elapsed())));
    output::aside("Read it, and then in that folder:\n  nestflow run flow.json --input TEXT");
    Ok(Exit::Succeeded)
}

fn check_absent(folder: &Path, names: &[&str]) -> Result<(), CliError> {
    if folder.exists() && !folder.is_dir() {
        return Err(format!("{} is not a folder", folder.display()).into());
    }
    match names.iter().map(|name| folder.join(name)).find(|file| file.symlink_metadata().is_ok()) {
        Some(file) => Err(format!("{} exists, so nothing was written", file.display()).into()),
        None => Ok(()),
    }
}

/// Writes a new file and prints its path. It never overwrites, even a file that appeared after the earlier check.
fn create(folder: &Path, name: &str, text: &str) -> Result<(), String> {
    let file = folder.join(name);
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::File::create_new(&file)?.write_all(text.as_bytes()))
        .map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    output::text(file.display());
    Ok(())
}
