//! The JSON values that pass between nodes, with their schemas and digests, and helpers for the text of messages.

mod digest;
pub(crate) mod error;
mod extract;
mod schema;
mod shared;
pub(crate) mod text;

pub(crate) use digest::Digest;
pub(crate) use extract::{find_json, standalone_json};
pub(crate) use schema::Schema;
pub use shared::Data;
pub(crate) use shared::{as_indented_text, as_text, described, from_json_or_text, type_name, whole_number};
