//! The MiniJinja environment: the filters, tests and functions that expressions can use.
//!
//! Names that start with `_` are internal. The `rewrite` module inserts them to make an expression strict.

use std::cmp::Ordering;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::value::{Kwargs, Rest, ValueKind};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, context};

use super::bridge::{from_jinja, to_jinja};
use crate::data::find_json;
use crate::data::text::suggest;
use crate::limits::EXPRESSION_STEPS;

// MiniJinja cannot list its filters, tests and functions, so they are listed here to report unknown names early.
#[rustfmt::skip]
pub(super) const FILTERS: &[&str] = &[
    "abs", "attr", "batch", "bool", "capitalize", "chain", "chunks", "cosine", "count", "d", "default", "dictsort", "e",
    "escape", "first", "flatten", "float", "format", "fromjson", "groupby", "indent", "int", "items", "join", "last",
    "length", "lines", "list", "lower", "map", "max", "min", "pprint", "reject", "rejectattr", "replace", "reverse",
    "round", "safe", "select", "selectattr", "slice", "sort", "split", "string", "sum", "tally", "title", "tojson",
    "trim", "unique", "upper", "urlencode", "zip",
];
#[rustfmt::skip]
pub(super) const TESTS: &[&str] = &[
    "boolean", "defined", "divisibleby", "endingwith", "eq", "equalto", "even", "false", "float", "ge", "greaterthan",
    "gt", "in", "int", "integer", "iterable", "le", "lessthan", "lower", "lt", "mapping", "ne", "none", "number",
    "odd", "sameas", "sequence", "startingwith", "string", "true", "undefined", "upper",
];
pub(super) const FUNCTIONS: &[&str] = &["dict", "range"];

type Holds = fn(Ordering) -> bool;

pub(super) fn get() -> &'static Environment<'static> {
    static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(EXPRESSION_STEPS));
        environment.add_filter("fromjson", fromjson);
        environment.add_filter("tally", tally);
        environment.add_filter("chunks", chunks);
        environment.add_filter("flatten", flatten);
        environment.add_filter("cosine", cosine);
        environment.add_filter("_alike", require_orderable);
        environment.add_filter("_indentable", limit_indent);
        environment.add_filter("_having", require_attribute);
        environment.add_filter("_text", text);
        environment
            .add_filter("_number_or_text", |value: Value| if value.is_number() { Ok(value) } else { text(value) });
        environment.add_function("_field", field);
        environment.add_function("_maybe", |parent: &Value, key: &Value| parent.get_item(key).unwrap_or_default());
        let orders: [(&[&str], Holds); 4] = [
            (&["lt", "lessthan", "<"], Ordering::is_lt),
            (&["le", "<="], Ordering::is_le),
            (&["gt", "greaterthan", ">"], Ordering::is_gt),
            (&["ge", ">="], Ordering::is_ge),
        ];
        for (names, holds) in orders {
            for name in names {
                environment.add_test(*name, move |left: &Value, right: &Value| order(left, right).map(holds));
            }
        }
        environment
    });
    &ENVIRONMENT
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

fn described(value: &Value) -> String {
    from_jinja(value).map_or("an undefined value".into(), |data| crate::data::described(&data))
}

/// Compares two values. Unlike types are an error, where MiniJinja would silently order them by type.
fn order(left: &Value, right: &Value) -> Result<Ordering, Error> {
    if left.kind() == right.kind() && !matches!(left.kind(), ValueKind::None | ValueKind::Undefined | ValueKind::Map) {
        // Lists are ordered by the first items that differ.
        let items =
            |value: &Value| value.try_iter().ok().filter(|_| value.kind() == ValueKind::Seq).into_iter().flatten();
        let deciding =
            items(left).zip(items(right)).take(EXPRESSION_STEPS as usize).find(|(left, right)| left != right);
        return match deciding {
            Some((left, right)) if left.kind() != ValueKind::Map || right.kind() != ValueKind::Map => {
                order(&left, &right)
            }
            _ => Ok(left.cmp(right)),
        };
    }
    let advice = if left.is_number() && right.as_str().is_some() || right.is_number() && left.as_str().is_some() {
        "; convert the text with `| float`"
    } else {
        ""
    };
    Err(invalid(format!("cannot order {} and {}{advice}", described(left), described(right))))
}

/// Runs before `sort`, `min` and `max`, with their arguments. Returns `items` unchanged if they can be ordered.
fn require_orderable(items: Value, _: Rest<Value>, options: Kwargs) -> Result<Value, Error> {
    let attribute = options.peek::<Option<&str>>("attribute")?.and_then(|paths| paths.split(',').next());
    let key = |item: Value| attribute.map_or(item.clone(), |path| reach(item, path).unwrap_or_default());
    let mut keys = items.try_iter()?.take(EXPRESSION_STEPS as usize).map(key);
    if let Some(first) = keys.next() {
        keys.try_for_each(|other| order(&first, &other).map(drop))?;
    }
    Ok(items)
}

/// Runs before `filter`, with its arguments. Returns `items` unchanged if each has the attribute that `filter` reads.
fn require_attribute(items: Value, filter: &str, given: Rest<Value>, options: Kwargs) -> Result<Value, Error> {
    let given: Vec<_> = given.iter().map(Value::as_str).collect();
    let path = match (filter, &given[..]) {
        // Testing for an attribute is allowed. So is selecting by `error`, which only the failed items of
        // `on_error: collect` have.
        ("selectattr" | "rejectattr", [_, Some("defined" | "undefined")] | [Some("error")]) => None,
        _ if options.has("default") => None,
        ("selectattr" | "rejectattr" | "groupby", [path, ..]) => *path,
        _ => options.peek::<Option<&str>>("attribute").ok().flatten(),
    };
    if let Some(path) = path {
        let mut reached = items.try_iter()?.take(EXPRESSION_STEPS as usize).map(|item| reach(item, path));
        reached.try_for_each(|value| value.map(drop).map_err(invalid))?;
    }
    Ok(items)
}

/// The part of `item` at a `path` such as `author.names.0`.
fn reach(item: Value, path: &str) -> Result<Value, String> {
    path.split('.').try_fold(item, |value, name| {
        let part = value.get_item(&name.parse::<usize>().map_or_else(|_| name.into(), Value::from));
        part.ok().filter(|part| !part.is_undefined()).ok_or_else(|| missing(path, &value, name))
    })
}

/// Runs before `tojson` and rejects a large indent, because MiniJinja's fuel does not limit the cost of indenting.
fn limit_indent(value: Value, given: Rest<Value>, options: Kwargs) -> Result<Value, Error> {
    let indent = given.first().cloned().or(options.peek("indent")?).and_then(|indent| indent.as_usize());
    if indent > Some(16) { Err(invalid("the limit of an indent is 16")) } else { Ok(value) }
}

/// Converts a value to text: a string as it is, anything else as JSON. MiniJinja would use Python's notation.
fn text(value: Value) -> Result<Value, Error> {
    if value.as_str().is_some() { Ok(value) } else { Ok(from_jinja(&value).map_err(invalid)?.to_string().into()) }
}

/// Reads `parent[key]`, and fails if it is missing. `source_text` is the access as the user wrote it, for the message.
fn field(parent: &Value, key: &Value, source_text: &str) -> Result<Value, Error> {
    let found = parent.get_item(key).ok().filter(|value| !value.is_undefined());
    found.ok_or_else(|| invalid(missing(source_text, parent, &key.to_string())))
}

/// The message for the access `source_text`, which is undefined because `parent` has no `key`.
pub(super) fn missing(source_text: &str, parent: &Value, key: &str) -> String {
    let cause = match parent.kind() {
        ValueKind::Map => {
            let keys: Vec<_> = parent.try_iter().into_iter().flatten().map(|key| key.to_string()).collect();
            let help = suggest(key, "fields", keys.iter().map(String::as_str));
            format!("there is no field `{key}`{}", help.map(|help| format!("; {help}")).unwrap_or_default())
        }
        ValueKind::String if parent.as_str().is_some_and(|text| text.trim_start().starts_with(['{', '[', '`'])) => {
            format!(
                "{} has no `{key}`; parse it with `| fromjson`, or give its node an `output_schema`",
                described(parent)
            )
        }
        _ => format!("{} has no `{key}`", described(parent)),
    };
    format!("`{source_text}` is undefined: {cause}")
}

/// Parses the JSON in a text, even inside a code fence or prose. A value that is not text is returned unchanged.
fn fromjson(value: Value) -> Result<Value, Error> {
    let Some(text) = value.as_str() else { return Ok(value) };
    let parsed =
        find_json(text, Ok).map_err(|cause| invalid(format!("cannot parse {}: {cause}", described(&value))))?;
    Ok(to_jinja(parsed.into()))
}

/// `{value, count}` for each distinct item, the commonest first. Ties keep the order of first appearance.
fn tally(items: Vec<Value>) -> Result<Value, Error> {
    let mut counts = IndexMap::new();
    for item in items {
        let mut key = from_jinja(&item).map_err(invalid)?.into_value();
        key.sort_all_objects();
        counts.entry(key.to_string()).or_insert((item, 0_usize)).1 += 1;
    }
    counts.sort_by(|_, (_, left), _, (_, right)| right.cmp(left));
    Ok(counts.into_values().map(|(value, count)| context! { value, count }).collect())
}

/// Flattens a list by one level. An item that is not a list stays as it is.
fn flatten(items: Vec<Value>) -> Result<Value, Error> {
    let mut flat = Vec::new();
    for item in items {
        match item.kind() {
            ValueKind::Seq | ValueKind::Iterable => flat.extend(item.try_iter()?.take(EXPRESSION_STEPS as usize + 1)),
            _ => flat.push(item),
        }
        if flat.len() > EXPRESSION_STEPS as usize {
            return Err(invalid(format!("`flatten` gives at most {EXPRESSION_STEPS} items")));
        }
    }
    Ok(flat.into())
}

/// The cosine similarity of two embeddings, from -1 to 1.
fn cosine(left: Vec<f64>, right: Vec<f64>) -> Result<f64, Error> {
    if left.len() != right.len() {
        return Err(invalid(format!("`cosine` needs vectors of one length, not {} and {}", left.len(), right.len())));
    }
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f64>();
    let lengths = (dot(&left, &left) * dot(&right, &right)).sqrt();
    Ok(if lengths == 0.0 { 0.0 } else { dot(&left, &right) / lengths })
}

/// Splits a list into parts of `size` items, or a text into parts of at most `size` characters. A text is cut at a
/// paragraph, line, sentence or word break where it can be.
fn chunks(value: Value, size: usize) -> Result<Value, Error> {
    if size == 0 {
        return Err(invalid("`chunks` needs a size of 1 or more"));
    }
    let Some(mut text) = value.as_str() else {
        let items: Vec<_> = value.try_iter()?.take(EXPRESSION_STEPS as usize + 1).collect();
        if items.len() > EXPRESSION_STEPS as usize {
            return Err(invalid(format!("`chunks` takes at most {EXPRESSION_STEPS} items")));
        }
        return Ok(items.chunks(size).map(|part| Value::from(part.to_vec())).collect());
    };
    let mut parts = Vec::new();
    while let Some((limit, _)) = text.char_indices().nth(size) {
        let break_after =
            |mark: &&str| text[..limit].rfind(*mark).map(|at| at + mark.len()).filter(|end| *end > limit / 2);
        let (part, rest) = text.split_at(["\n\n", "\n", ". ", "。", " "].iter().find_map(break_after).unwrap_or(limit));
        parts.push(part);
        text = rest;
    }
    Ok(parts.into_iter().chain(Some(text).filter(|rest| !rest.is_empty())).map(Value::from).collect())
}
