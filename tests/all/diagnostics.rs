//! Each file of tests/cases/diagnostics is run, and what a user would see is its snapshot.

use crate::support::{Folder, snapshot};

#[test]
fn each_case_reads_as_its_snapshot() {
    insta::glob!("../cases/diagnostics", "*.{json,yaml}", |case| {
        let name = case.file_name().unwrap().to_str().unwrap();
        let folder = Folder::new();
        for helper in std::fs::read_dir(case.with_file_name("beside")).unwrap().flatten() {
            std::fs::copy(helper.path(), folder.path(helper.file_name())).unwrap();
        }
        let output =
            folder.write(name, std::fs::read(case).unwrap()).nestflow(&["run", name, "--quiet", "--run-id", "r"]);
        let seen = format!("exit {}\n{}{}", output.code.unwrap(), output.stdout, output.stderr);
        snapshot("diagnostics", case.file_stem().unwrap().to_str().unwrap(), &seen);
    });
}
