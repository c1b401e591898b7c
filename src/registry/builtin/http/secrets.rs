//! Expands `${NAME}` in the headers of an `http` call. This happens only as the request is sent, so that the secret
//! never reaches the journal.

use indexmap::IndexMap;

use crate::model::Env;

/// A header whose literal text reads environment variables. The untrusted data between `start` and `end` is never
/// expanded.
#[derive(Debug, Clone)]
pub(crate) struct SecretHeader {
    pub name: String,
    /// The text before its first `{{`, or all of it.
    pub start: String,
    /// The text after its last `}}`.
    pub end: String,
}

impl SecretHeader {
    /// Splits the header value `written` into its literal ends, and the part between them that holds its templates.
    pub fn split<'a>(name: &str, written: &'a str) -> (Self, &'a str) {
        let (start, rest) = written.split_at(written.find("{{").unwrap_or(written.len()));
        let (templates, end) = rest.split_at(rest.rfind("}}").map_or(rest.len(), |at| at + 2));
        (Self { name: name.into(), start: start.into(), end: end.into() }, templates)
    }

    /// Expands this header's variables in `headers`, unless a person edited its literal text during approval.
    pub fn fill_in(&self, headers: &mut IndexMap<String, String>, env: &Env) -> Result<(), String> {
        if let Some(value) = headers.get_mut(&self.name)
            && let Some(data) = value.strip_prefix(&self.start).and_then(|rest| rest.strip_suffix(&self.end))
        {
            *value = env.expand(&self.start)? + data + &env.expand(&self.end)?;
        }
        Ok(())
    }
}
