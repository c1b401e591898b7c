//! [`Data`], a JSON value that is shared rather than copied, and helpers that convert values to and from text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use yoke::Yoke;

use crate::limits::{VALUE_DEPTH, VALUE_MIB};

/// A shared JSON value, or a part of one. It dereferences to [`Value`], and cloning it copies nothing.
#[derive(Clone)]
pub struct Data(Yoke<&'static Value, Arc<Value>>);

impl Data {
    /// A Rust value as the input of a run, or of a batch's row.
    pub(crate) fn of_input(input: impl Serialize) -> Result<Self, String> {
        Self::built(serde_json::to_value(input).map_err(|error| format!("the input is not JSON: {error}"))?)
    }

    /// Wraps a value that a run has built. Fails if the value is over the limit on depth or size.
    pub(crate) fn built(value: Value) -> Result<Self, String> {
        measure(&value, 0, &mut (VALUE_MIB << 20))?;
        Ok(value.into())
    }

    /// Collects `items` into one array. Fails if the array is over the limit on depth or size.
    pub(crate) fn array(items: impl IntoIterator<Item = Self>) -> Result<Self, String> {
        let mut room = VALUE_MIB << 20;
        let items = items.into_iter().map(|item| measure(&item, 1, &mut room).map(|()| item.into_value()));
        Ok(Value::Array(items.collect::<Result<_, _>>()?).into())
    }

    pub(crate) fn null() -> Self {
        Value::Null.into()
    }

    /// A field or an item, without a copy.
    pub(crate) fn part(&self, index: impl serde_json::value::Index) -> Option<Self> {
        self.0.try_map_project_cloned(|value, _| value.get(index).ok_or(())).map(Self).ok()
    }

    /// Whether both point to the same value in memory. Equal copies do not count.
    pub(crate) fn is(&self, other: &Self) -> bool {
        std::ptr::eq::<Value>(&**self, &**other)
    }

    /// The value itself, copied only if it is still shared.
    pub fn into_value(self) -> Value {
        if std::ptr::eq::<Value>(&*self, &**self.0.backing_cart()) {
            Arc::unwrap_or_clone(self.0.into_backing_cart())
        } else {
            (*self).clone()
        }
    }

    /// Deserialises the value as a `T`. A string that holds a `T` as JSON is accepted too, since models and commands
    /// return text.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        T::deserialize(&**self)
            .or_else(|error| self.as_str().and_then(|text| serde_json::from_str(text).ok()).ok_or(error))
    }
}

/// Checks `value` against the limits on depth and size. Its size in bytes is subtracted from `room`.
fn measure(value: &Value, depth: usize, room: &mut usize) -> Result<(), String> {
    if depth > VALUE_DEPTH {
        return Err(format!("a value is nested deeper than the limit of {VALUE_DEPTH}"));
    }
    let size = size_of::<Value>() + value.as_str().map_or(0, str::len);
    *room = room.checked_sub(size).ok_or_else(|| format!("a value is over the limit of {VALUE_MIB} MiB"))?;
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| measure(item, depth + 1, room)),
        Value::Object(fields) => fields.values().try_for_each(|field| measure(field, depth + 1, room)),
        _ => Ok(()),
    }
}

/// A string as it is, anything else as JSON.
pub(crate) fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// As [`as_text`], with JSON indented for a person.
pub(crate) fn as_indented_text(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), String::from)
}

/// Converts a float such as `12.0` or `1.2E+03` to an integer, if it is whole and small enough to be exact.
pub(crate) fn whole_number(float: f64) -> Option<Value> {
    (float.fract() == 0.0 && float.abs() < 1e15).then(|| (float as i64).into())
}

/// Parses `text` as JSON, or keeps it as a string if it is not JSON.
pub(crate) fn from_json_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

/// The value's type and an excerpt of it, for a message: `a number (3)`.
pub(crate) fn described(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        _ => format!("{} ({})", type_name(value), super::text::excerpt(&value.to_string(), 60)),
    }
}

/// The value's type, as a message says it.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

impl From<Arc<Value>> for Data {
    fn from(value: Arc<Value>) -> Self {
        Self(Yoke::attach_to_cart(value, |value| value))
    }
}

impl From<Value> for Data {
    fn from(value: Value) -> Self {
        Arc::new(value).into()
    }
}

impl From<String> for Data {
    fn from(text: String) -> Self {
        Value::String(text).into()
    }
}

impl Deref for Data {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.get()
    }
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", **self)
    }
}

/// A string as it is, anything else as JSON.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&as_text(self))
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}
