//! Takes code out of a model's reply.
//!
//! This is looser than Markdown, which sees no fence that is deeply indented or that follows a tag such as `<answer>`.

use schemars::JsonSchema;
use serde::Deserialize;

/// Take the code out of the first fenced code block of a text.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtractCode {
    /// The text that holds the code, in Markdown.
    pub text: String,
    /// Take the first block of this language, such as `python`.
    pub language: Option<String>,
}

/// The first fenced block of the language, else the first that names none, else the whole text, trimmed.
pub fn extract_code(ExtractCode { text, language }: ExtractCode) -> String {
    let blocks = blocks(&text);
    let labelled = |wanted: &str| blocks.iter().find(|(language, _)| language == wanted);
    let block = match language {
        Some(language) => labelled(&full_name(&language)).or_else(|| labelled("")),
        None => blocks.first(),
    };
    block.map_or(text.trim(), |(_, code)| code).to_owned()
}

/// Each fenced block's language and code.
fn blocks(text: &str) -> Vec<(String, String)> {
    let mut lines = text.lines();
    let mut blocks = Vec::new();
    while let Some(fence) = lines.find_map(Fence::opened_by) {
        let code = lines.by_ref().take_while(|line| !fence.is_closed_by(line));
        let code: Vec<_> = code.map(|line| &line[indent(line).min(fence.indent)..]).collect();
        blocks.push((full_name(fence.language), code.join("\n")));
    }
    blocks
}

struct Fence<'a> {
    indent: usize,
    marks: &'a str,
    language: &'a str,
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let is_indent_or_bullet = |c: char| matches!(c, ' ' | '\t' | '-' | '*' | '0'..='9' | '.' | ')');
        let fence = line.trim_start_matches(is_indent_or_bullet);
        let mark = fence.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let label = fence.trim_start_matches(mark);
        let marks = &fence[..fence.len() - label.len()];
        let language = label.trim().split([' ', ',', ':']).next()?;
        (marks.len() >= 3 && !label.contains('`')).then_some(Self { indent: line.len() - fence.len(), marks, language })
    }

    /// A fence that is indented further belongs to the code, as in a docstring.
    fn is_closed_by(&self, line: &str) -> bool {
        let rest = line.trim().strip_prefix(self.marks);
        indent(line) < self.indent + 4 && rest.is_some_and(|rest| rest.chars().all(|c| self.marks.starts_with(c)))
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn full_name(language: &str) -> String {
    match language.to_lowercase().as_str() {
        "py" | "python3" => "python",
        "js" => "javascript",
        "ts" => "typescript",
        "rs" => "rust",
        "sh" | "shell" => "bash",
        "yml" => "yaml",
        other => other,
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract(text: &str, language: Option<&str>) -> String {
        extract_code(ExtractCode { text: text.into(), language: language.map(Into::into) })
    }

    #[test]
    fn takes_the_first_block() {
        for (text, code) in [
            ("Here:\n```python\na\n\n  b\n```\n```\nc\n```", "a\n\n  b"),
            ("~~~\na\n```\n~~~", "a\n```"),
            ("````md\n```\na\n```\n````", "```\na\n```"),
            ("Steps:\n    ```\n    a\n      b\n    ```", "a\n  b"),
            ("1. ```py\n   a\n   ```", "a"),
            ("```py\r\na\r\nb\r\n```\r\n", "a\nb"),
            ("```py\na\nb", "a\nb"),
            ("<answer>\n```\na\n```\n</answer>", "a"),
            ("```\na\n    ```\nb\n```", "a\n    ```\nb"),
            ("```inline``` text\n```\na\n```", "a"),
            ("  print(1)\n", "print(1)"),
        ] {
            assert_eq!(extract(text, None), code, "{text}");
        }
    }

    #[test]
    fn prefers_the_language_then_an_unlabelled_block() {
        let text = "```sh\na\n```\n```\nb\n```\n```Py title=x\nc\n```";
        assert_eq!(extract(text, Some("python")), "c");
        assert_eq!(extract(text, Some("rust")), "b");
        assert_eq!(extract("```sh\na\n```\n", Some("rust")), "```sh\na\n```");
    }
}
