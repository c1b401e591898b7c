//! Writes `Interactions/NAME_interactions.json` for a run of a simpliflow file, as simpliflow itself does.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::output;
use crate::data::Data;
use crate::interpret::{Event, Step};
use crate::run::{Job, Options};

pub(super) struct Interactions(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    entries: Vec<Value>,
    /// The running agent's prompts. `argument` is the reply that its postprocessor got, and `function` is the
    /// postprocessor's step once that has ended.
    prompts: Vec<String>,
    argument: Option<Data>,
    function: Option<Step>,
}

impl Interactions {
    pub fn watch(options: &mut Options) -> Self {
        let log = Arc::new(Mutex::new(Log::default()));
        let seen = log.clone();
        options.watchers.push(Arc::new(move |event| seen.lock().add(event)));
        Self(log)
    }

    /// Writes the log file. A failure is only a warning, since the run already has its result.
    pub fn write(self, job: &Job) {
        let entries = &self.0.lock().entries;
        let folder = job.folder.join("Interactions");
        let file =
            folder.join(format!("{}_interactions.json", job.flow.path.file_stem().unwrap_or_default().display()));
        let write = || {
            std::fs::create_dir_all(&folder)?;
            let mut text = Vec::new();
            entries.serialize(&mut serde_json::Serializer::with_formatter(
                &mut text,
                serde_json::ser::PrettyFormatter::with_indent(b"    "),
            ))?;
            std::fs::write(&file, text)
        };
        if let Some(Err(error)) = (!entries.is_empty()).then(write) {
            output::warn(&format!("cannot write {}: {error}", file.display()));
        }
    }
}

impl Log {
    fn add(&mut self, event: &Event) {
        match event {
            Event::Replied { prompt, .. } => self.prompts.push(prompt.clone()),
            Event::Called { argument, .. } => self.argument = Some(argument.clone()),
            Event::Finished(step) => match (step.id.name(), step.value()) {
                (Some(name), Some(value)) => self.close(name, value),
                (None, _) => self.function = Some(step.clone()),
                _ => {}
            },
            _ => {}
        }
    }

    fn close(&mut self, name: &str, value: &Data) {
        let (prompts, argument) = (std::mem::take(&mut self.prompts), self.argument.take());
        let reply = argument.as_ref().unwrap_or(value);
        self.entries.push(json!({ "entity": "agent", "name": name, "input": prompts.first(), "feedback_augmented_input": prompts.last(), "output": reply }));
        let function = self
            .function
            .take()
            .map(|step| json!({ "entity": "function", "name": step.id.agent(), "input": reply, "output": value }));
        self.entries.extend(function);
    }
}
