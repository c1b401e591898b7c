//! Finds the test files for a path on the command line, and the flow file that a test file belongs to.

use std::path::{Path, PathBuf};

const EXTENSIONS: [&str; 4] = ["yaml", "yml", "json", "jsonc"];

/// The test files for `path`, sorted: the file itself, those beside a flow file, or all those beneath a folder.
pub(crate) fn test_files(path: &Path) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::new();
    if path.metadata().map_err(|error| unreadable(path, error))?.is_dir() {
        gather(path, &mut files)?;
    } else if is_test_file(path) {
        files.push(path.into());
    } else {
        let beside = EXTENSIONS.map(|extension| path.with_extension(format!("test.{extension}")));
        files.extend(beside.into_iter().filter(|file| file.is_file()));
    }
    if files.is_empty() {
        return Err(format!("no test files for {}: the tests of NAME.yaml go in NAME.test.yaml", path.display()));
    }
    files.sort();
    Ok(files)
}

/// The flow file beside a test file: for `NAME.test.yaml`, `NAME.yaml` or `NAME` with another flow extension.
pub(super) fn flow_beside(test_file: &Path) -> Option<PathBuf> {
    let stem = test_file.with_extension("");
    EXTENSIONS.into_iter().map(|extension| stem.with_extension(extension)).find(|file| file.is_file())
}

fn gather(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), String> {
    for entry in folder.read_dir().map_err(|error| unreadable(folder, error))? {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        let (name, path) = (entry.file_name(), entry.path());
        if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || name == "target" {
            continue;
        }
        // A link to a folder is not followed, since it may lead in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            gather(&path, files)?;
        } else if is_test_file(&path) {
            files.push(path.strip_prefix(".").unwrap_or(&path).into());
        }
    }
    Ok(())
}

fn is_test_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.rsplit_once(".test.").is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

fn unreadable(path: &Path, error: std::io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}
