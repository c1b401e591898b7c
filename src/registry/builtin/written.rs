//! Extracts the literal part of a built-in's argument, as opposed to what a template fills in. A literal path or host
//! is the author's choice and not a model's, so it needs no `allow` entry.

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) struct Written<'a> {
    /// The whole argument, with its templates not yet evaluated.
    pub argument: &'a Value,
    /// The text of the main field, up to its first template.
    pub prefix: &'a str,
    /// Whether the main field has no template, so that `prefix` is all of it.
    pub is_whole: bool,
    folder: &'a Path,
}

impl<'a> Written<'a> {
    pub(super) fn new(argument: &'a Value, main_field: &str, folder: &'a Path) -> Self {
        let text = argument.get(main_field).unwrap_or(argument).as_str().unwrap_or_default();
        let prefix = text.split("{{").next().unwrap_or_default();
        Self { argument, prefix, is_whole: prefix == text, folder }
    }

    /// The literal path or, if the path has a template, the folder before the template.
    pub fn path(&self) -> Option<PathBuf> {
        let path = if self.is_whole { self.prefix } else { self.prefix.rsplit_once('/')?.0 };
        (!path.is_empty()).then(|| self.folder.join(path))
    }

    /// The URL's `host:port`, unless a template could still change it.
    pub fn host(&self) -> Option<String> {
        let is_complete =
            self.is_whole || self.prefix.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        let url = reqwest::Url::parse(self.prefix).ok().filter(|_| is_complete)?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    }
}
