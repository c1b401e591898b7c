//! Reads a batch's rows from CSV as spreadsheets save it: detects the separator and the header, and converts each cell
//! to the type that the flow's input schema gives its column.

use std::borrow::Cow;
use std::io::BufRead;
use std::path::Path;
use std::slice::from_ref;

use csv::{ReaderBuilder, StringRecord};
use serde_json::Value;

use super::rows::{Input, Inputs, unreadable};
use crate::data::text::excerpt;
use crate::data::{Schema, from_json_or_text, whole_number};

/// How many records decide the separator and the header.
const SAMPLE: usize = 20;
/// A sentinel record appended to the file. An unclosed quote swallows it, which is how that mistake is detected.
const END: &str = "\u{0}end";

/// The separator for a table of one column: a control character, since its cells may hold any usual separator.
const NO_SEPARATOR: u8 = 0x1f;

struct Column<'a> {
    name: String,
    schema: Option<&'a Value>,
}

/// The table's rows, each as a JSON object. `text` is the whole file, and `start` a copy of its first bytes.
pub(super) fn rows<'a>(
    path: &'a Path,
    start: &[u8],
    text: impl BufRead + 'a,
    schema: Option<&'a Schema>,
) -> Result<Inputs<'a>, String> {
    let declared = start.strip_prefix(b"sep=").and_then(|rest| rest.first().copied());
    let separator = declared.unwrap_or_else(|| separator(start));
    let records = reader(separator).from_reader(text.chain(std::io::Cursor::new(format!("\n{END}")))).into_records();
    let records = records.skip(declared.is_some().into()).map(move |record| match record {
        Ok(record)
            if record.len() > 1 && record.iter().any(|cell| cell.ends_with(END))
                || record[0].len() > END.len() && record[0].ends_with(END) =>
        {
            Err(unreadable(path, format!("a quote on line {} is never closed", line(&record))))
        }
        Ok(record) => Ok(record),
        Err(error) => Err(unreadable(
            path,
            format!(
                "line {} is not UTF-8 text; save the file as CSV UTF-8",
                error.position().map_or(0, csv::Position::line)
            ),
        )),
    });
    let mut records =
        records.filter(|record| !record.as_ref().is_ok_and(|record| filled(record) == 0 || &record[0] == END));
    let mut sample: Vec<_> = records.by_ref().take(SAMPLE).collect::<Result<_, _>>()?;
    let at = header_index(&sample, schema).map_err(|cause| unreadable(path, cause))?;
    let Some(header) = sample.drain(..sample.len().min(at + 1)).next_back() else {
        return Ok(Box::new(std::iter::empty()));
    };
    let columns = columns(&header, schema).map_err(|cause| unreadable(path, cause))?;
    // A table that was typed by hand may have a space after each separator, which is no part of the cell.
    let is_spaced = header.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
    let row = move |record: StringRecord| {
        let cells: Vec<_> = record.iter().map(|cell| if is_spaced { unspaced(cell) } else { cell.into() }).collect();
        let value = object(&cells, &columns, separator)
            .map_err(|cause| format!("{}:{}: {cause}", path.display(), line(&record)));
        Input::new(value, || record.iter().collect())
    };
    Ok(Box::new(sample.into_iter().map(Ok).chain(records).map(move |record| record.map(&row))))
}

fn reader(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn line(record: &StringRecord) -> u64 {
    record.position().map_or(0, csv::Position::line)
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// Guesses the separator: the candidate under which most sampled records have as many cells as the header.
fn separator(start: &[u8]) -> u8 {
    let fit = |separator: u8| {
        let records = reader(separator).from_reader(start).into_byte_records().take(SAMPLE).flatten();
        let widths: Vec<_> = records.map(|record| record.len()).collect();
        let titles = widths.iter().position(|width| *width > 1)?;
        let (table, header) = (&widths[titles..], widths[titles]);
        (titles == 0 || is_table(table.iter().copied()))
            .then(|| (titles == 0, table.iter().filter(|width| **width == header).count(), header))
    };
    let fits = [b'|', b',', b';', b'\t'].into_iter().filter_map(|separator| Some((fit(separator)?, separator)));
    // A later candidate wins a tie, so `;` and tab beat `,`: text is full of commas, and spreadsheets quote only the
    // separator in use.
    fits.max_by_key(|(fit, _)| *fit).map_or(NO_SEPARATOR, |(_, separator)| separator)
}

/// Whether records of these widths are a header and its rows, and not one column with a separator in some text.
fn is_table(widths: impl ExactSizeIterator<Item = usize>) -> bool {
    let (records, wide) = (widths.len(), widths.filter(|width| *width > 1).count());
    wide >= 2 && 2 * wide > records
}

/// The index of the header in `sample`. Title lines above it are skipped if they are clearly titles; a doubtful case is
/// an error.
fn header_index(sample: &[StringRecord], schema: Option<&Schema>) -> Result<usize, String> {
    let fields = |record: &StringRecord| record.iter().filter_map(|cell| field_named(cell, schema)).count();
    let named = (0..sample.len()).rev().max_by_key(|index| fields(&sample[*index])).filter(|index| {
        // One cell that matches a field of the schema may be data, so it counts only if all above it looks like titles.
        let (header, above) = (&sample[*index], &sample[..*index]);
        fields(header) > 1 || fields(header) == 1 && above.iter().all(|title| filled(title) < filled(header).max(2))
    });
    if let Some(index) = named {
        return Ok(index);
    }
    // A data frame's export leaves its index column unnamed, so an empty cell and one name are a header too.
    let is_wide = |record: &StringRecord| filled(record) > 1 || record.len() == 2 && record[0].is_empty();
    let index = sample.iter().position(is_wide).unwrap_or(0);
    let Some(title) = index.checked_sub(1).map(|before| &sample[before]) else { return Ok(0) };
    let header = &sample[index];
    // A blank line after a title sets it apart. The CSV reader starts a record at the blank lines before it, so the gap
    // shows only in the line number of the record after the header.
    let is_set_apart = sample.get(index + 1).is_some_and(|next| line(next) > line(title) + 2)
        && title.iter().chain(header).all(|cell| !cell.contains('\n'))
        && is_table(sample[index..].iter().map(StringRecord::len));
    if (title.len() == header.len() || is_set_apart) && number(header[0].trim(), b',').is_none() {
        return Ok(index);
    }
    Err(format!(
        "line {} has one cell, and line {} has {}. If the first is a title, remove it; if it is the header, name every column, and put each cell that holds the separator in quotes",
        line(title),
        line(header),
        header.len()
    ))
}

/// The schema's field that `cell` names, in any case.
fn field_named<'a>(cell: &str, schema: Option<&'a Schema>) -> Option<&'a str> {
    let alike = schema?.field_names().filter(|name| name.to_lowercase() == cell.trim().to_lowercase());
    alike.max_by_key(|name| *name == cell.trim())
}

fn columns<'a>(header: &StringRecord, schema: Option<&'a Schema>) -> Result<Vec<Column<'a>>, String> {
    let mut columns: Vec<Column<'_>> = Vec::new();
    for cell in header.iter().map(str::trim) {
        let name = field_named(cell, schema).unwrap_or(cell);
        if !name.is_empty() && columns.iter().any(|column| column.name == name) {
            return Err(format!("the header on line {} has `{name}` twice", line(header)));
        }
        columns.push(Column { name: name.into(), schema: schema.and_then(|schema| schema.property(name)) });
    }
    Ok(columns)
}

/// Removes a cell's leading spaces and its quotes, since the CSV reader treats a quote after a space as text.
fn unspaced(cell: &str) -> Cow<'_, str> {
    let quoted = cell.strip_prefix(" \"").and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or(cell.trim_start_matches(' ').into(), |text| text.replace("\"\"", "\"").into())
}

fn object(record: &[Cow<'_, str>], columns: &[Column<'_>], separator: u8) -> Result<Value, String> {
    let is_named = |index: usize| columns.get(index).is_some_and(|column| !column.name.is_empty());
    // An unnamed first column is a data frame's index.
    if let Some((index, cell)) =
        record.iter().enumerate().skip(1).find(|(index, cell)| !is_named(*index) && !cell.trim().is_empty())
    {
        return Err(format!(
            "cell {} (`{}`) has no name in the header; a cell that holds the separator must be in quotes",
            index + 1,
            excerpt(cell, 40)
        ));
    }
    let named = columns.iter().enumerate().filter(|(index, _)| is_named(*index));
    let label = record.first().filter(|cell| !is_named(0) && !cell.trim().is_empty());
    let fields = named.filter_map(|(index, column)| {
        Some((&*column.name, typed(record.get(index).map_or("", |cell| cell), column.schema, separator)?))
    });
    Ok(label.map(|cell| ("index", Value::from(&**cell))).into_iter().chain(fields).collect())
}

/// The cell as the type that its schema names. One that does not fit stays text, for the schema to refuse.
fn typed(cell: &str, schema: Option<&Value>, separator: u8) -> Option<Value> {
    let Some(schema) = schema else { return Some(cell.into()) };
    let kinds = kinds(schema);
    let allows = |kind: &str| kinds.contains(&kind);
    let (is_text, trimmed) = (allows("string") || kinds.is_empty(), cell.trim());
    match &*trimmed.to_lowercase() {
        "" if schema.get("default").is_some() => None,
        _ if is_text => Some(cell.into()),
        "" => allows("null").then_some(Value::Null),
        "true" | "yes" | "1" if allows("boolean") => Some(true.into()),
        "false" | "no" | "0" if allows("boolean") => Some(false.into()),
        _ if allows("number") || allows("integer") => Some(number(trimmed, separator).unwrap_or(cell.into())),
        _ => Some(from_json_or_text(trimmed)),
    }
}

/// The types that `schema` allows: by `type`, by the values that it lists, or by its alternatives.
fn kinds(schema: &Value) -> Vec<&str> {
    let each =
        |key| schema.get(key).map_or(&[][..], |given: &Value| given.as_array().map_or(from_ref(given), Vec::as_slice));
    let listed = each("enum").iter().chain(schema.get("const")).map(|value| match value {
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
        Value::Array(_) | Value::Object(_) => "object",
    });
    let alternatives = each("anyOf").iter().chain(each("oneOf")).map(kinds);
    let alternatives = alternatives.flat_map(|kinds| if kinds.is_empty() { vec!["string"] } else { kinds });
    each("type").iter().filter_map(Value::as_str).chain(listed).chain(alternatives).collect()
}

/// Parses a number as spreadsheets write it. A comma may be the decimal mark where it does not separate cells.
/// Ambiguous text gives `None`: `1,234` always, and `1.234` in a table separated by `;`.
fn number(text: &str, separator: u8) -> Option<Value> {
    // With both marks, the last is the decimal one.
    if let Some((whole, rest)) = text.rsplit_once(['.', ',']).filter(|_| text.contains('.') && text.contains(',')) {
        let groups: Vec<_> = whole.split(if text[whole.len()..].starts_with('.') { ',' } else { '.' }).collect();
        let is_grouped = groups[1..].iter().all(|group| group.len() == 3) && !groups.concat().contains(['.', ',']);
        return number(&format!("{}.{rest}", groups.concat()), b',').filter(|_| is_grouped);
    }
    let could_be_thousands = |mark| {
        text.split_once(mark).is_some_and(|(whole, rest): (&str, &str)| {
            rest.len() == 3 && (1..=3).contains(&whole.trim_start_matches(['-', '0']).len())
        })
    };
    if could_be_thousands(',') || separator == b';' && could_be_thousands('.') {
        return None;
    }
    let text = text.replace('−', "-").replace(',', if separator == b',' { "," } else { "." });
    let of_float = |float| whole_number(float).or_else(|| serde_json::Number::from_f64(float).map(Value::from));
    text.parse::<i64>().map(Value::from).ok().or_else(|| text.parse().ok().and_then(of_float))
}
