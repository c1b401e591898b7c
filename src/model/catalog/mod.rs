//! The model catalogue: limits, prices and supported settings, built in and refreshed by `nestflow models --update`.
//!
//! A catalogue file has a [`Header`] line, and then one [`Facts`] a line. `scripts/update-models` writes the built-in one.

mod facts;
mod litellm;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use facts::{Facts, NeedsResponses, Setting};
pub(crate) use litellm::LITELLM_URL;

use crate::source::read_text;

/// The version of the file format. Raise it when the shape of a line changes.
const FORMAT: u32 = 1;
/// The refreshed catalogue's name in the home folder.
const FILE: &str = "models.jsonl";

/// The built-in facts, and any that the user has refreshed.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    refreshed: Option<Arc<Table>>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    /// The day on which the file was written.
    updated: String,
}

/// One catalogue file. Lines are parsed on demand, because parsing them all takes longer than a short run.
struct Table {
    updated: String,
    /// Each line, by its model's name.
    lines: BTreeMap<Cow<'static, str>, Cow<'static, str>>,
}

impl Table {
    /// `keep` turns a part of `text` into what the table holds, so that the built-in text is never copied.
    fn parse<'t>(text: &'t str, keep: fn(&'t str) -> Cow<'static, str>) -> Result<Self, String> {
        let mut lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let header = lines.next().and_then(|(line, _)| serde_json::from_str(line).ok());
        let Header { format, updated } = header.ok_or("its first line is not a catalogue's header")?;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this nestflow reads {FORMAT}"));
        }
        let named = lines.map(|(line, number)| {
            let name = line.strip_prefix(r#"{"name":""#).and_then(|rest| rest.split_once('"'));
            let (name, _) = name.ok_or_else(|| format!("line {number} does not start with a model's name"))?;
            Ok((keep(name), keep(line)))
        });
        Ok(Self { updated, lines: named.collect::<Result<_, String>>()? })
    }
}

static BUILT_IN: LazyLock<Table> = LazyLock::new(|| {
    Table::parse(include_str!("models.jsonl"), Cow::Borrowed).expect("a test reads every built-in line")
});

/// The day of `time` in UTC, as `2027-01-04`. Such dates sort as text.
pub(crate) fn date(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()[..10].into()
}

impl Catalog {
    /// Opens the catalogue, including any refreshed file in the folder `home`.
    pub fn open(home: &Path) -> Result<Self, String> {
        let file = home.join(FILE);
        if !file.is_file() {
            return Ok(Self::default());
        }
        let damaged = |cause| format!("cannot read {}: {cause}\nDelete it to use the built-in facts.", file.display());
        let table = Table::parse(&read_text(&file)?, |part| part.to_owned().into()).map_err(damaged)?;
        Ok(Self { refreshed: Some(table.into()) })
    }

    /// Adds the models of a file in LiteLLM's format to those that were refreshed in `home`, and counts them.
    pub fn update(home: &Path, litellm_json: &str) -> Result<usize, String> {
        let imported = litellm::import(litellm_json)?;
        let mut lines =
            Self::open(home).ok().and_then(|own| own.refreshed).map(|table| table.lines.clone()).unwrap_or_default();
        lines.extend(imported.iter().map(|facts| (facts.name.clone().into(), json!(facts).to_string().into())));
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(home)?;
            writeln!(draft, "{}", json!(Header { format: FORMAT, updated: date(SystemTime::now()) }))?;
            lines.values().try_for_each(|line| writeln!(draft, "{line}"))?;
            draft.persist(home.join(FILE))?;
            std::io::Result::Ok(imported.len())
        };
        write().map_err(|error| format!("cannot write {}: {error}", home.join(FILE).display()))
    }

    /// The facts of `provider/name`.
    pub fn get(&self, name: &str) -> Option<Facts> {
        self.tables().find_map(|table| serde_json::from_str(table.lines.get(name)?).ok())
    }

    /// Every model's name, sorted.
    pub fn names(&self) -> BTreeSet<&str> {
        self.tables().flat_map(|table| table.lines.keys().map(|name| &**name)).collect()
    }

    /// The day of the newest facts.
    pub fn updated(&self) -> &str {
        &self.tables().next().unwrap_or(&BUILT_IN).updated
    }

    /// The tables, newest first. After an upgrade, the built-in table may be newer than the refreshed one.
    fn tables(&self) -> impl Iterator<Item = &Table> {
        let mut tables = [self.refreshed.as_deref(), Some(&*BUILT_IN)];
        tables.sort_by_key(|table| std::cmp::Reverse(table.map(|table| &table.updated)));
        tables.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_line_is_read_under_its_name() {
        let catalog = Catalog::default();
        assert_eq!(catalog.names().len() + 1, include_str!("models.jsonl").lines().count());
        for name in catalog.names() {
            assert_eq!(catalog.get(name).unwrap().name, name);
        }
    }
}
