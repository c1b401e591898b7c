//! Reads, writes and attaches the files that the user allowed. These functions block.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs_io::DecodeReaderBytesBuilder;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Written;
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::model::Attachment;
use crate::registry::access::Access;

const ATTACHABLE: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"];

/// Read a text file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    /// The file's path, such as `notes/plan.md`.
    pub path: String,
}

/// Write a text file, creating its folders if needed.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    /// The file's path, such as `out/report.md`.
    pub path: String,
    /// What to write. A string is written as it is, anything else as JSON.
    pub content: Value,
    /// Add to the end of the file instead of replacing it.
    #[serde(default)]
    pub append: bool,
}

/// The file's text: UTF-8, or UTF-16 with a byte-order mark.
pub fn read(ReadFile { path }: ReadFile, base: &Path, access: &Access) -> Result<String, String> {
    let bytes = read_bytes(&path, base, access)?;
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes.as_slice());
    io::read_to_string(decoder).map_err(|_| format!("cannot read `{path}`: it is not text; save it as UTF-8"))
}

/// Writes the file and yields its path as given. A file is replaced whole or not at all.
pub fn write(WriteFile { path, content, append }: WriteFile, base: &Path, access: &Access) -> Result<String, String> {
    let file = access.writable(base, &path)?;
    let text = match content {
        Value::String(text) => text,
        other => format!("{other:#}\n"),
    };
    store(&file, text.as_bytes(), append).map_err(|error| format!("cannot write `{path}`: {error}"))?;
    Ok(path)
}

/// Whether the argument literally asks to replace the file, which unlike an append is safe to repeat.
pub(super) fn replaces(Written { argument, .. }: &Written<'_>) -> bool {
    argument.is_object() && argument.get("append").is_none_or(|append| append == false)
}

/// The image or PDF at `source`: a path, a `data:` URL, or the web address of an image.
pub fn attach(source: &str, base: &Path, access: &Access) -> Result<Attachment, String> {
    let (name, url) = match Url::parse(source) {
        Ok(url) if url.scheme() == "data" => (None, url.into()),
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            access.reachable(&url)?;
            // Send the parsed URL, so that the provider cannot read a different host from it than the one checked.
            (file_name(url.path()), url.into())
        }
        _ => (file_name(source), data_url(source, base, access)?),
    };
    Ok(Attachment { name: name.unwrap_or_else(|| "attachment".into()), url })
}

fn file_name(path: &str) -> Option<String> {
    Some(Path::new(path).file_name()?.display().to_string())
}

fn data_url(path: &str, base: &Path, access: &Access) -> Result<String, String> {
    let bytes = read_bytes(path, base, access)?;
    let media_type = infer::get(&bytes).map(|kind| kind.mime_type()).filter(|found| ATTACHABLE.contains(found));
    let media_type = media_type.ok_or_else(|| {
        format!("cannot attach `{path}`: it is not a PNG, JPEG, GIF, WebP or PDF file; put text in the input instead")
    })?;
    Ok(format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)))
}

fn read_bytes(path: &str, base: &Path, access: &Access) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(access.readable(base, path)?)
        .and_then(|file| file.take(OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read `{path}`: {error}"))?;
    if bytes.len() > OUTPUT_BYTES {
        return Err(format!("cannot read `{path}`: it is over the limit of {OUTPUT_MIB} MiB"));
    }
    Ok(bytes)
}

fn store(file: &Path, bytes: &[u8], append: bool) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    if append {
        return File::options().create(true).append(true).open(file)?.write_all(bytes);
    }
    // Create it with default permissions. A normal temporary file would be readable only by its owner.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Ok(old) = file.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn folder() -> (tempfile::TempDir, Access) {
        let base = tempfile::tempdir().unwrap();
        let (read, write) = (vec![base.path().into()], vec![base.path().join("out")]);
        (base, Access { read, write, hosts: vec!["images.test".into()] })
    }

    #[test]
    fn reads_text_alone() {
        let (base, access) = folder();
        let read = |bytes: &[u8]| {
            fs::write(base.path().join("a"), bytes).unwrap();
            read(ReadFile { path: "a".into() }, base.path(), &access)
        };
        for bytes in [b"\xc3\xa9\n".as_slice(), b"\xef\xbb\xbf\xc3\xa9\n", b"\xff\xfe\xe9\0\n\0", b"\xfe\xff\0\xe9\0\n"]
        {
            assert_eq!(read(bytes).unwrap(), "é\n");
        }
        assert!(read(b"caf\xe9").unwrap_err().contains("not text"));
        assert!(read(&vec![b'a'; OUTPUT_BYTES + 1]).unwrap_err().contains("16 MiB"));
    }

    #[test]
    fn writes_replaces_and_appends() {
        let (base, access) = folder();
        let write = |arguments| write(from_value(arguments).unwrap(), base.path(), &access);
        assert_eq!(write(json!({"path": "out/new/a", "content": "old"})).unwrap(), "out/new/a");
        write(json!({"path": "out/new/a", "content": {"a": 1}})).unwrap();
        write(json!({"path": "out/new/a", "content": "end", "append": true})).unwrap();
        assert_eq!(fs::read_to_string(base.path().join("out/new/a")).unwrap(), "{\n  \"a\": 1\n}\nend");
        assert_eq!(fs::read_dir(base.path().join("out/new")).unwrap().count(), 1);
        assert!(write(json!({"path": "a", "content": ""})).is_err());
    }

    #[cfg(unix)]
    #[test]
    fn replacing_keeps_permissions() {
        use std::os::unix::fs::PermissionsExt;
        let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
        store(&file, b"new", false).unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    }

    #[test]
    fn attaches_by_content_not_by_name() {
        let (base, access) = folder();
        let attach = |source| attach(source, base.path(), &access);
        let starts: [&[u8]; 5] =
            [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"GIF89a", b"RIFF\0\0\0\0WEBPVP8 ", b"%PDF-1.7"];
        for (bytes, media_type) in starts.into_iter().zip(ATTACHABLE) {
            fs::write(base.path().join("a.png"), bytes).unwrap();
            let url = format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes));
            assert_eq!(attach("a.png"), Ok(Attachment { name: "a.png".into(), url }));
        }
        fs::write(base.path().join("a.png"), "text").unwrap();
        assert!(attach("a.png").unwrap_err().contains("not a PNG"));
        for url in ["data:image/png;base64,AA+/", "https://images.test/cat.png?size=2"] {
            assert_eq!(attach(url).unwrap().url, url);
        }
        assert!(attach("https://other.test/cat.png").unwrap_err().contains("`other.test` is not allowed"));
    }
}
