//! The folders of src import one way, in the order that docs/architecture.md lists them.

#[test]
fn a_folder_imports_only_from_those_listed_above_it() {
    let rows = include_str!("../../docs/architecture.md").lines().filter_map(|line| line.strip_prefix("| `src/"));
    let layers: Vec<_> = rows.map(|row| row.split(['/', '.']).next().unwrap()).collect();
    insta::glob!("../../src", "*/**/*.rs", |file| {
        let folder = file.iter().rev().take_while(|name| *name != "src").last().unwrap();
        let rank = layers.iter().position(|layer| *layer == folder).expect("docs/architecture.md lists every folder");
        let code = std::fs::read_to_string(file).unwrap();
        for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for path in line.split("crate::").skip(1) {
                // A name that the crate root re-exports would hide its folder, so each path must start with one.
                let first = path.split(|character: char| !character.is_alphanumeric()).next().unwrap();
                let is_allowed = layers[..=rank].contains(&first);
                assert!(is_allowed, "{} may not import this, or must name its folder: {line}", file.display());
            }
        }
    });
}
