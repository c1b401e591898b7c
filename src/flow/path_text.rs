//! Parses and compares a [`Path`](super::Path) in its text form, as journals, recordings and results store it.

use std::collections::BTreeMap;

/// Splits a path into segments: `/flow/input/2[item 7]` gives `flow`, `input`, `2` and `item 7`.
pub(crate) fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '[', ']']).filter(|segment| !segment.is_empty())
}

/// Whether a segment counts executions, as `item 7` and `attempt 1` do.
pub(crate) fn is_counter(segment: &str) -> bool {
    segment.contains(' ')
}

/// A step's path without its counters, which is the path of its node.
pub(crate) fn node_path(path: &str) -> String {
    segments(path).filter(|segment| !is_counter(segment)).flat_map(|segment| ["/", segment]).collect()
}

/// The row, and the counters that [`Path::ordinals`](super::Path::ordinals) keeps.
pub(crate) fn ordinals(path: &str) -> Vec<&str> {
    // This drops first attempts such as `attempt 1`. `item 1]` is kept, because it still ends in its bracket.
    let is_kept = |segment: &&str| is_counter(segment) && !segment.ends_with(" 1");
    path.split(['/', '[']).filter(is_kept).collect()
}

/// The row of a path that starts `[row 7]`.
pub(crate) fn row_of(path: &str) -> Option<usize> {
    path.strip_prefix("[row ")?.split_once(']')?.0.parse().ok()
}

/// Whether `path` is `ancestor` or beneath it.
pub(crate) fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '[']))
}

/// Removes the entries of `ancestor` and of all beneath it, without looking at the others.
pub(crate) fn remove_within<T>(by_path: &mut BTreeMap<String, T>, ancestor: &str) {
    // A child's path continues with `/` or `[`, and `\` sorts after both, so this range holds every descendant.
    let near = ancestor.to_owned()..format!("{ancestor}\\");
    by_path.extract_if(near, |path, _| is_within(path, ancestor)).for_each(drop);
}

/// Removes the entries of one row of a batch.
pub(crate) fn remove_row<T>(by_path: &mut BTreeMap<String, T>, row: usize) {
    remove_within(by_path, &format!("[row {row}]"));
}

/// A sort key that puts paths in execution order, with concurrent ones in written order.
pub(crate) fn path_order(path: &str) -> Vec<(usize, usize)> {
    const FIRST: [&str; 4] = ["mcp", "confirm", "attach", "split"];
    const LAST: [&str; 4] = ["judge", "fallback", "approve", "postprocess"];
    let key = |segment: &str| {
        let (name, number) = segment.split_once(' ').unwrap_or((segment, segment));
        let rank = FIRST
            .iter()
            .position(|first| *first == name)
            .or_else(|| Some(5 + LAST.iter().position(|last| *last == name)?));
        (rank.unwrap_or(FIRST.len()), number.parse().unwrap_or(0))
    };
    segments(path).map(key).collect()
}
