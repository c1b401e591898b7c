//! Parses YAML 1.2 into a tree with positions. The expansion of aliases is limited, so a small file cannot fill memory.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::{Entry, Shape, Tree};
use crate::limits::{FILE_VALUES, NODE_DEPTH, with_stack};

pub(super) fn parse(text: &str) -> Result<Option<Tree>, (String, Range<usize>)> {
    // Without aliases a text has no more nodes than bytes, so this lets aliases add about a million nodes.
    let max = FILE_VALUES.min(text.len() + 1_000_000);
    let budget = serde_saphyr::budget! {
        max_depth: 4 * NODE_DEPTH,
        flow_nesting_limit: 4 * NODE_DEPTH,
        max_nodes: max,
        max_events: 2 * max,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    // The parser recurses into nested keys without calling our code, so `with_stack` cannot grow the stack there. It
    // gets a large stack from the start.
    match stacker::grow(64 << 20, || serde_saphyr::from_str_with_options::<Spanned<Shape>>(text, options)).map(tree) {
        Ok(Tree { shape: Shape::Scalar(Value::Null), .. }) => Ok(None),
        Ok(tree) => Ok(Some(tree)),
        Err(error) if error.budget_breach().is_some() => Err((
            format!(
                "this YAML is nested too deep, or passes the limit of {FILE_VALUES} values, or of 1000000 from aliases"
            ),
            0..0,
        )),
        Err(error) => {
            // The parser gives a syntax error's position only in characters, so convert it to bytes.
            let start = error.location().map_or(0, |location| location.span().offset() as usize);
            let mut characters = text.char_indices().map(|(at, _)| at).skip(start);
            let place = characters.next().unwrap_or(text.len())..characters.next().unwrap_or(text.len());
            let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let cause = cause.split_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            let line = text[text[..text.floor_char_boundary(place.start)].rfind('\n').map_or(0, |end| end + 1)..]
                .lines()
                .next();
            let advice = if line.is_some_and(|line| line.contains(": {{")) {
                "; put text that starts with `{{` in quotes"
            } else {
                ""
            };
            Err((format!("invalid YAML: {cause}{advice}"), place))
        }
    }
}

fn span(location: Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

fn tree(spanned: Spanned<Shape>) -> Tree {
    // The parser's span for a list or an object covers only its first character. Extend it to the last item.
    let last = match &spanned.value {
        Shape::Array(items) => items.last(),
        Shape::Object(entries) => entries.last().map(|entry| &entry.value),
        Shape::Scalar(_) => None,
    };
    let Range { start, end } = span(spanned.defined);
    Tree { span: start..last.map_or(end, |last| last.span.end.max(end)), shape: spanned.value }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_stack(|| deserializer.deserialize_any(ShapeVisitor))
    }
}

struct ShapeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E: Error>(self, scalar: $scalar) -> Result<Shape, E> {
            Ok(Shape::Scalar(scalar.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        Ok(Shape::Array(items.map(|item| item.map(tree)).collect::<Result<_, _>>()?))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Shape, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = fields.next_entry::<Spanned<String>, _>()? {
            entries.push(Entry { key: key.value, key_span: span(key.defined), value: tree(value) });
        }
        Ok(Shape::Object(entries))
    }
}
