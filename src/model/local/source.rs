//! Resolves an embedded model's name to its files: a GGUF file, a folder or a Hugging Face repository.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkpoint::Checkpoint;
use super::pretrained::Pretrained;
use super::{gguf, hub};

/// What a model's name stands for.
pub enum Source {
    /// One GGUF file.
    Gguf(PathBuf),
    /// Files as `transformers` saves them.
    Pretrained(Store),
}

/// A place from which a model's files are fetched by name.
pub enum Store {
    /// A folder on disk.
    Folder(PathBuf),
    /// A Hugging Face repository, as `OWNER/NAME`.
    Hub(String),
}

/// A model whose files are all on disk.
pub enum Files {
    /// One GGUF file.
    Gguf(PathBuf),
    /// Files as `transformers` saves them.
    Pretrained(Box<Pretrained>),
}

impl Source {
    /// Reads `name` as a path if one exists, and as a repository otherwise.
    pub fn parse(name: &str) -> Result<Self, String> {
        let path = Path::new(name);
        let is_gguf = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"));
        if path.join("config.json").is_file() {
            Ok(Self::Pretrained(Store::Folder(path.into())))
        } else if path.is_dir() {
            Err(format!("the folder `{name}` has no config.json; for a GGUF model, name the file itself"))
        } else if is_gguf && path.is_file() {
            Ok(Self::Gguf(path.into()))
        } else if is_gguf {
            Err(format!("there is no file `{name}`"))
        } else if !path.exists() && hub::is_repository(name) {
            Ok(Self::Pretrained(Store::Hub(name.into())))
        } else {
            Err(format!("`{name}` is not a folder, a .gguf file or a Hugging Face repository (OWNER/NAME)"))
        }
    }

    /// Finds the files, downloading those that are missing.
    pub async fn fetch(&self) -> Result<Files> {
        Ok(match self {
            Self::Gguf(path) => Files::Gguf(path.clone()),
            Self::Pretrained(store) => Files::Pretrained(Box::new(Pretrained::fetch(store).await?)),
        })
    }
}

impl Store {
    /// The path of `file`, if the store has it.
    pub async fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Self::Hub(repository) => hub::fetch(repository, file).await,
        }
    }
}

impl Files {
    /// Reads the model into memory, which blocks.
    pub fn read(self) -> Result<Checkpoint> {
        match self {
            Self::Gguf(path) => gguf::read(&path),
            Self::Pretrained(files) => files.read(),
        }
    }
}
