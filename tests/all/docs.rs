//! The docs' examples and links. Their Rust examples are doctests of src/lib.rs.

use std::path::{Path, PathBuf};

use crate::support::Folder;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let files =
        docs.chain([root.join("README.md")]).filter(|file| file.extension().is_some_and(|ending| ending == "md"));
    files.map(|file| (file.clone(), std::fs::read_to_string(file).unwrap())).collect()
}

/// Each fenced block's info string and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// A block marked `json` or `yaml` that holds a flow is checked. If a block marked `output` follows, it is run and
/// must print that. A block marked `LANGUAGE file=NAME` is a file beside the page's later flows.
#[test]
fn the_flows_check_and_print_what_they_say() {
    let schema = jsonschema::validator_for(&nestflow::Flow::file_schema()).unwrap();
    let mut checked = 0;
    for (file, page) in pages() {
        let (folder, mut last) = (Folder::new(), String::new());
        for (info, text) in blocks(&page) {
            let value = serde_saphyr::from_str::<serde_json::Value>(text).unwrap_or_default();
            if let Some((_, name)) = info.split_once(" file=") {
                folder.write(name, text);
            } else if info == "output" {
                assert_eq!(folder.nestflow(&["run", &last]).exits(0).stdout.trim(), text.trim(), "{}", file.display());
            } else if ["json", "yaml"].contains(&info) && value.get("agent").or(value.get("flow")).is_some() {
                last = format!("{}.{info}", file.file_stem().unwrap().display());
                folder.write(&last, text).nestflow(&["check", &last]).exits(0);
                assert!(schema.is_valid(&value), "the schema refuses {text}");
                checked += 1;
            }
        }
    }
    assert!(checked > 10);
}

#[test]
fn the_tutorial_ends_with_a_flow_that_passes_its_tests() {
    let folder = Folder::new();
    for (info, text) in blocks(include_str!("../../docs/tutorial.md")) {
        let Some((_, name)) = info.split_once(" file=") else { continue };
        folder.write(name, text);
        if name == "support.yaml" {
            folder.nestflow(&["check", name]).exits(0);
        }
    }
    assert!(folder.nestflow(&["test", "--all-branches"]).exits(0).stdout.contains("passed, 0 failed"));
}

#[test]
fn the_links_lead_to_files() {
    for (file, page) in pages() {
        let prose: String = page.split("\n```").step_by(2).collect();
        let targets = prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(file.with_file_name(target).exists(), "{} links to {target}", file.display());
        }
    }
}
