//! Finds a Python's real executable and libraries, behind any shim or virtual environment, so that the sandbox can
//! allow reading them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::sync::Mutex;

use crate::registry::process::{self, ChildEnv};

/// The script that prints an [`Installation`]. It lists library folders rather than whole prefixes or `sys.path`,
/// because those may contain the user's own project.
const QUESTION: &str = r#"
import json, os, site, sys, sysconfig
print(json.dumps({
    "executable": sys.executable,
    "user_base": site.getuserbase(),
    "libraries": [
        os.path.join(sys.prefix, "pyvenv.cfg"),
        os.path.join(sys.base_prefix, "lib"),
        os.path.join(sys.base_prefix, "lib64"),
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    ],
}))
"#;

/// The variables that version managers' shims use to choose an interpreter. Only these are passed, so no key leaks.
const SHIM_VARIABLES: [&str; 8] = [
    "PATH",
    "HOME",
    "PYTHONUSERBASE",
    "PYENV_VERSION",
    "ASDF_DATA_DIR",
    "ASDF_PYTHON_VERSION",
    "MISE_DATA_DIR",
    "MISE_PYTHON_VERSION",
];

/// The paths that one Python interpreter needs in order to run.
#[derive(Debug, Clone, Deserialize)]
pub(super) struct Installation {
    pub executable: PathBuf,
    /// Where `pip install --user` puts packages.
    pub user_base: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Installation {
    /// Runs `python` to ask for its paths. The answer is cached for the life of the process.
    pub async fn of(python: &Path) -> Result<Self, String> {
        static KNOWN: Mutex<BTreeMap<PathBuf, Installation>> = Mutex::const_new(BTreeMap::new());
        let mut known = KNOWN.lock().await;
        if !known.contains_key(python) {
            let installation = Self::ask(python).await.map_err(|error| {
                format!("`{}` is not a working Python 3; install one or name another: {error}", python.display())
            })?;
            known.insert(python.to_owned(), installation);
        }
        Ok(known[python].clone())
    }

    async fn ask(python: &Path) -> Result<Self, String> {
        let variables = std::env::vars_os().filter(|(name, _)| SHIM_VARIABLES.iter().any(|wanted| name == wanted));
        let mut command = ChildEnv(variables.collect()).command(python);
        // This runs unconfined: `-I` keeps it from importing a `json.py` that lies in the working folder.
        command.args(["-I", "-c", QUESTION]);
        let output = process::run(command, b"").await?;
        serde_json::from_str(&output.stdout).map_err(|_| format!("it ended with {}\n{}", output.status, output.stderr))
    }
}
