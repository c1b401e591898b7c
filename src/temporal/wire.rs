//! The encoding of nestflow's Temporal payloads: JSON of any depth, with the format's version in the metadata.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use temporalio_common::data_converters::{
    PayloadConversionError, SerializationContext, TemporalDeserializable, TemporalSerializable,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::flow::path_text::row_of;
use crate::flow::{Path, Segment};
use crate::limits::with_stack;

/// The metadata key, and the version that is written. Changing the shape of anything in a [`Wire`] needs a new version.
const FORMAT: (&str, &str) = ("nestflow-format", "2");
/// The versions that can be read. Format 2 only adds fields, each with a default, so format 1 still parses.
const READABLE: [&[u8]; 2] = [b"1", b"2"];

/// Wraps a workflow's or an activity's input or result, so that it is sent in this encoding.
pub(crate) struct Wire<T>(pub T);

pub(super) fn read<T: DeserializeOwned>(payload: &Payload) -> Result<T, String> {
    if payload.metadata.get(FORMAT.0).is_none_or(|format| !READABLE.contains(&&format[..])) {
        return Err(format!("it is not in a format up to {}, which this nestflow reads", FORMAT.1));
    }
    let mut parser = serde_json::Deserializer::from_slice(&payload.data);
    parser.disable_recursion_limit();
    with_stack(|| T::deserialize(&mut parser)).map_err(|error| error.to_string())
}

pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    with_stack(|| serde_json::to_vec(value)).expect("our types serialise")
}

impl<T: Serialize> TemporalSerializable for Wire<T> {
    fn to_payload(&self, _: &SerializationContext<'_>) -> Result<Payload, PayloadConversionError> {
        let metadata = [("encoding", "json/plain"), FORMAT].map(|(key, value)| (key.into(), value.into())).into();
        Ok(Payload { metadata, data: json(&self.0), ..Payload::default() })
    }
}

impl<T: DeserializeOwned> TemporalDeserializable for Wire<T> {
    fn from_payload(_: &SerializationContext<'_>, payload: Payload) -> Result<Self, PayloadConversionError> {
        read(&payload).map(Self).map_err(|cause| PayloadConversionError::EncodingError(cause.into()))
    }
}

/// Parses a path from the text that it is displayed as.
pub(super) fn path(text: &str) -> Path {
    let (mut path, mut rest) = (Path::root(row_of(text)), text.split_once("/flow").unwrap_or_default().1);
    while let Some(opening) = rest.chars().next() {
        rest = &rest[opening.len_utf8()..];
        let (segment, after) = rest.split_at(rest.find(['/', '[']).unwrap_or(rest.len()));
        let counter = segment.trim_end_matches(']').split_once(' ');
        let index = after.strip_prefix('/').and_then(|after| after.split(['/', '[']).next());
        rest = after;
        path = path.join(match (counter, index.and_then(|digits| Some((digits.len(), digits.parse().ok()?)))) {
            (Some((name, number)), _) if opening == '[' => Segment::Each(word(name), number.parse().unwrap_or(0)),
            (Some((name, number)), _) => Segment::Turn(word(name), number.parse().unwrap_or(0)),
            (None, Some((digits, index))) => {
                rest = &rest[1 + digits..];
                Segment::Index(word(segment), index)
            }
            (None, None) => Segment::Field(word(segment)),
        });
    }
    path
}

/// Interns the name of a path segment. The leak is bounded, since the interpreter has only a few dozen such names.
fn word(text: &str) -> &'static str {
    static WORDS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut words = WORDS.lock();
    words.get(text).copied().unwrap_or_else(|| {
        let word = &*String::from(text).leak();
        words.insert(word);
        word
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_comes_back_from_its_text() {
        for text in ["/flow", "[row 12]/flow/input/2[item 7]/input/attempt 1/judge", "/flow/flow/call 2[tool 0]"] {
            assert_eq!(super::path(text).to_string(), text);
        }
        assert_eq!(super::path("/flow/input/2[item 7]/try 3").ordinals(), [("try", 3), ("item", 7)]);
    }
}
