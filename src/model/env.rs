//! Loads environment variables and `.env`, expands `${NAME}`, and redacts secrets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::source::read_text;

/// Variables that a registry reads keys and addresses from. The process's own are never changed.
#[derive(Clone, Default)]
pub(crate) struct Env(Arc<BTreeMap<OsString, OsString>>);

impl Env {
    /// Loads the process's variables, and adds those of `.env` in `folder` that are not already set.
    pub fn load(folder: &Path) -> Result<Self, String> {
        let mut variables = BTreeMap::new();
        let file = folder.join(".env");
        if file.is_file() {
            let text = read_text(&file)?.replace("\r\n", "\n").replace('\r', "\n");
            for entry in dotenvy::from_read_iter(text.as_bytes()) {
                let (name, value) = entry.map_err(|error| {
                    // dotenvy's error quotes the line, which may hold a key, so report only the line number.
                    let dotenvy::Error::LineParse(faulty, _) = error else {
                        return format!("cannot read {}", file.display());
                    };
                    let line = text.find(faulty.trim_end()).map_or(0, |start| text[..start].matches('\n').count()) + 1;
                    format!(
                        "{}:{line}: expected NAME=value, with quotes around a value that has spaces",
                        file.display()
                    )
                })?;
                variables.insert(name.into(), value.into());
            }
        }
        variables.extend(
            std::env::vars_os()
                .filter(|(name, value)| !value.is_empty() || !variables.contains_key(name))
                .collect::<Vec<_>>(),
        );
        Ok(Self(variables.into()))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        Arc::make_mut(&mut self.0).insert(name.into(), value.into());
    }

    /// A blank variable counts as not set.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(std::ffi::OsStr::new(name))?.to_str().map(str::trim).filter(|value| !value.is_empty())
    }

    /// `text` with each `${NAME}` or `${NAME:-default}` replaced by that variable. `$${` is a literal `${`.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        let expanded = pieces(text).map(|piece| match piece {
            Piece::Text(text) => Ok(text),
            Piece::Variable(name, default) => {
                self.get(name).or(default).ok_or_else(|| format!("set {name} in the environment or in a .env file"))
            }
        });
        expanded.collect()
    }

    /// Each name with its value expanded.
    pub fn expand_all<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Vec<(String, String)>, String> {
        entries.into_iter().map(|(name, value)| Ok((name.clone(), self.expand(value)?))).collect()
    }

    /// The environment for a child process, without the variables in `key_names` and any that contain their secrets.
    pub fn without(&self, key_names: &[String]) -> Vec<(OsString, OsString)> {
        let secrets = self.secrets(key_names);
        let mut variables: BTreeMap<_, _> = std::env::vars_os().chain((*self.0).clone()).collect();
        variables.retain(|name, value| {
            !key_names.iter().any(|key| **key == **name) && !secrets.are_in(&value.to_string_lossy())
        });
        variables.into_iter().collect()
    }

    pub fn secrets(&self, key_names: &[String]) -> Secrets {
        // A short placeholder such as "none" is not a secret, and redacting it would garble ordinary text.
        let keys = key_names.iter().filter_map(|name| self.get(name)).filter(|key| key.len() >= 12);
        // A program that prints a key inside JSON or a Python value escapes its quotes and line breaks.
        let spellings = keys.flat_map(|key| {
            let json = Value::from(key).to_string();
            let escaped = &json[1..json.len() - 1];
            [key.into(), escaped.into(), escaped.replace(r#"\""#, "\"")]
        });
        Secrets(spellings.collect::<indexmap::IndexSet<String>>().into_iter().collect())
    }
}

enum Piece<'a> {
    Text(&'a str),
    /// A variable's name, and its default.
    Variable(&'a str, Option<&'a str>),
}

fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_name = |name: &str| {
        !name.starts_with(|first: char| first.is_ascii_digit())
            && !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    std::iter::from_fn(move || {
        let reference = text.strip_prefix("${").and_then(|rest| rest.split_once('}')).and_then(|(inside, rest)| {
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
            is_name(name).then_some((Piece::Variable(name, default), rest))
        });
        let piece;
        (piece, text) = match (reference, text.strip_prefix("$${")) {
            (Some(reference), _) => reference,
            (_, Some(rest)) => (Piece::Text("${"), rest),
            _ if text.is_empty() => return None,
            _ => {
                let end = text.match_indices('$').map(|(at, _)| at).find(|at| *at > 0).unwrap_or(text.len());
                (Piece::Text(&text[..end]), &text[end..])
            }
        };
        Some(piece)
    })
}

/// The variables that `text` reads by `${NAME}`, except common ones such as `PATH` that are not secrets.
pub(crate) fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    const PUBLIC: [&str; 9] = ["PATH", "HOME", "PWD", "USER", "LANG", "TZ", "TMPDIR", "PYTHONPATH", "VIRTUAL_ENV"];
    let names = pieces(text).filter_map(|piece| if let Piece::Variable(name, _) = piece { Some(name) } else { None });
    names.filter(|name| !PUBLIC.contains(name))
}

/// The values of keys and other secrets, which are redacted from replies and function results.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn redact(&self, text: &mut String) {
        for secret in &self.0 {
            if text.contains(secret) {
                *text = text.replace(secret, "[key]");
            }
        }
    }

    pub fn redact_all(&self, value: &mut Value) {
        match value {
            _ if self.0.is_empty() => {}
            Value::String(text) => self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_all(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_all(field));
                if fields.keys().any(|key| self.are_in(key)) {
                    let redacted = std::mem::take(fields).into_iter().map(|(mut key, field)| {
                        self.redact(&mut key);
                        (key, field)
                    });
                    *fields = redacted.collect();
                }
            }
            _ => {}
        }
    }
}
