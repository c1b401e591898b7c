//! Converts between JSON values and MiniJinja's. Arrays and objects are converted lazily, as their parts are read.

use std::sync::Arc;

use minijinja::Value as Jinja;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::Value;

use crate::data::Data;
use crate::limits::{EXPRESSION_STEPS, VALUE_DEPTH};

/// The context of a rewritten expression: the values of its variables `_0`, `_1` and so on.
#[derive(Debug)]
pub(super) struct Variables(pub Vec<Jinja>);

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.0.get(key.as_str()?.strip_prefix('_')?.parse::<usize>().ok()?).cloned()
    }
}

/// A JSON array or object whose parts are converted only when MiniJinja reads them.
#[derive(Debug)]
struct Lazy {
    data: Data,
    is_false: bool,
}

impl Object for Lazy {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.data.is_array() { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        key.as_str().map_or_else(|| self.data.part(key.as_usize()?), |field| self.data.part(field)).map(to_jinja)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &*self.data {
            Value::Object(fields) => Enumerator::Values(fields.keys().map(|key| Jinja::from(&**key)).collect()),
            _ => Enumerator::Seq(self.enumerator_len().unwrap_or(0)),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        self.data.as_array().map(Vec::len).or(self.data.as_object().map(serde_json::Map::len))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.is_false && self.enumerator_len() != Some(0)
    }
}

/// Converts the value of the variable `name`. While `attempt.number` is 0, `attempt` counts as false, though its fields
/// can still be read.
pub(super) fn variable(name: &str, data: Data) -> Jinja {
    if name == "attempt" && data["number"] == 0 {
        Jinja::from_object(Lazy { data, is_false: true })
    } else {
        to_jinja(data)
    }
}

pub(super) fn to_jinja(data: Data) -> Jinja {
    match &*data {
        Value::Null => Jinja::from(()),
        Value::Bool(flag) => Jinja::from(*flag),
        Value::Number(number) => number.as_i128().map_or_else(
            || Jinja::from(number.as_f64()),
            |whole| i64::try_from(whole).map_or(whole.into(), Jinja::from),
        ),
        Value::String(text) => Jinja::from(&**text),
        Value::Array(_) | Value::Object(_) => Jinja::from_object(Lazy { data, is_false: false }),
    }
}

pub(super) fn from_jinja(value: &Jinja) -> Result<Data, String> {
    match value.downcast_object_ref::<Lazy>() {
        Some(lazy) => Ok(lazy.data.clone()),
        None => Data::built(convert(value, 0, &mut (EXPRESSION_STEPS as usize))?),
    }
}

/// Converts a MiniJinja value to JSON. `steps` bounds the work, because a lazy sequence such as `[x] * n` uses none of
/// MiniJinja's fuel and is only expanded here.
fn convert(value: &Jinja, depth: usize, steps: &mut usize) -> Result<Value, String> {
    let cost = 1 + value.as_str().map_or(0, |text| text.len() / 64);
    *steps =
        steps.checked_sub(cost).ok_or_else(|| format!("its value is over the limit of {EXPRESSION_STEPS} parts"))?;
    if depth > VALUE_DEPTH {
        return Err(format!("its value is nested deeper than the limit of {VALUE_DEPTH}"));
    }
    let items = || value.try_iter().map_err(|error| error.to_string());
    match value.kind() {
        ValueKind::Undefined => Err("its value is undefined: a field is missing, or a list is empty".into()),
        ValueKind::Seq | ValueKind::Iterable => items()?.map(|item| convert(&item, depth + 1, steps)).collect(),
        ValueKind::Map => {
            let field = |key: Jinja| {
                Ok((key.to_string(), convert(&value.get_item(&key).unwrap_or_default(), depth + 1, steps)?))
            };
            items()?.map(field).collect()
        }
        _ => match serde_json::to_value(value) {
            Ok(Value::Null) if !value.is_none() => Err(format!("JSON cannot hold its value, {value}")),
            converted => converted.map_err(|error| error.to_string()),
        },
    }
}
