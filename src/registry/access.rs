//! Checks paths and URLs against the files and hosts that the user allowed.
//!
//! A model may have chosen the path or URL, so links and `..` are resolved before a path is checked.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use reqwest::Url;

/// What built-in functions may touch. The default allows nothing.
#[derive(Debug, Clone, Default)]
pub struct Access {
    /// Absolute folders, or exact files, that may be read.
    pub read: Vec<PathBuf>,
    /// Absolute folders, or exact files, that may be written. They need not exist yet.
    pub write: Vec<PathBuf>,
    /// Hosts such as `api.example.com`, `*.example.com` or `127.0.0.1:8080`. No port means the scheme's default.
    pub hosts: Vec<String>,
}

impl Access {
    /// Resolves `path` against `base`, following links. Fails unless it is a regular file that may be read.
    pub fn readable(&self, base: &Path, path: &str) -> Result<PathBuf, String> {
        let file = permitted(&self.read, "read", base, path)?;
        file.metadata().map_err(|error| format!("cannot read `{path}`: {error}"))?;
        Ok(file)
    }

    /// Resolves `path` against `base`, following links. Fails unless it is a regular or new file that may be written.
    pub fn writable(&self, base: &Path, path: &str) -> Result<PathBuf, String> {
        permitted(&self.write, "write", base, path)
    }

    /// Whether `url` is an HTTP or HTTPS address on an allowed host and port.
    pub fn reachable(&self, url: &Url) -> Result<(), String> {
        let ("http" | "https", Some(host)) = (url.scheme(), url.host_str()) else {
            return Err(format!("only http and https addresses are allowed, not `{}:`", url.scheme()));
        };
        if self.hosts.iter().any(|entry| covers(entry, url)) {
            return Ok(());
        }
        let host = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        Err(format!(r#"the host `{host}` is not allowed; list it under "allow": {{"hosts": [...]}} in the flow file"#))
    }
}

fn covers(entry: &str, url: &Url) -> bool {
    let parent = entry.strip_prefix("*.");
    // Parse the entry as a URL too, so that case, Unicode, IP addresses and default ports are normalised on both sides.
    let Ok(listed) = Url::parse(&format!("{}://{}", url.scheme(), parent.unwrap_or(entry))) else { return false };
    let same_host = match parent {
        None => url.host() == listed.host(),
        Some(_) => {
            url.domain().zip(listed.domain()).is_some_and(|(name, parent)| name.ends_with(&format!(".{parent}")))
        }
    };
    same_host && url.port() == listed.port()
}

fn permitted(allowed: &[PathBuf], verb: &str, base: &Path, path: &str) -> Result<PathBuf, String> {
    let refusal = |reason: &str| format!("cannot {verb} `{path}`: {reason}");
    let list = format!(r#"under "allow": {{"{verb}": [...]}} in the flow file"#);
    // Every path outside the allowed folders gets the same error, so that it does not reveal which files exist there.
    let outside = || refusal(&format!("it does not lead into an allowed folder; list its folder {list}"));
    let file = resolve(&base.join(path)).map_err(|_| outside())?;
    let roots = allowed.iter().flat_map(|root| resolve(root));
    let beneath: Vec<&Path> = roots.flat_map(|root| file.strip_prefix(root)).collect();
    if beneath.is_empty() {
        return Err(outside());
    }
    if beneath.iter().all(|rest| rest.iter().any(|name| name.as_encoded_bytes().starts_with(b"."))) {
        return Err(refusal(&format!("it is hidden, or in a hidden folder; list that itself {list}")));
    }
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(refusal("it is not a regular file"));
    }
    Ok(file)
}

/// Makes `path` absolute and resolves its links and `..`. Its last parts need not exist, but a dangling link is an
/// error.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    // Collecting the components drops a trailing slash, with which a dangling link would look like a missing file.
    let path: PathBuf = std::path::absolute(path)?.components().collect();
    let is_missing = |path: &Path| path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let existing = path.ancestors().find(|path| !is_missing(path)).ok_or(ErrorKind::NotFound)?;
    let mut real = existing.canonicalize()?;
    for part in path.components().skip(existing.components().count()) {
        let Component::Normal(name) = part else { return Err(ErrorKind::NotFound.into()) };
        real.push(name);
    }
    Ok(real)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn project() -> (tempfile::TempDir, Access) {
        let base = tempfile::tempdir().unwrap();
        for file in ["data/a", "data/.env", "data/.git/config", "data/.listed/a", "data2/a", "secret", "exact"] {
            let file = base.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let places = |names: &[&str]| names.iter().map(|name| base.path().join(name)).collect();
        let (read, write) = (places(&["data", "data/.listed", "exact"]), places(&["data", "out/new"]));
        (base, Access { read, write, hosts: Vec::new() })
    }

    #[test]
    fn reads_only_what_is_listed() {
        let (base, access) = project();
        let absolute = |path| base.path().join(path).display().to_string();
        for path in ["data/a", "./data/../data/a", "data/.listed/a", "exact", &absolute("data/a")] {
            assert_eq!(access.readable(base.path(), path), Ok(base.path().join(path).canonicalize().unwrap()));
        }
        for path in
            ["secret", "absent", "data/../secret", "data2/a", "data/.env", "data/.git/config", &absolute("secret")]
        {
            assert!(access.readable(base.path(), path).unwrap_err().contains(r#""allow": {"read""#), "{path}");
        }
        assert!(access.readable(base.path(), "data").unwrap_err().contains("not a regular file"));
        assert!(access.readable(base.path(), "data/absent").unwrap_err().contains("os error 2"));
    }

    #[test]
    fn writes_only_what_is_listed() {
        let (base, access) = project();
        let real = base.path().canonicalize().unwrap();
        assert_eq!(access.writable(base.path(), "out/new/deep/a"), Ok(real.join("out/new/deep/a")));
        for path in ["exact", "out/a", "out/new/../../secret", "data/no/../../secret", "data/.new", "data/a\0"] {
            assert!(access.writable(base.path(), path).unwrap_err().contains(r#""allow": {"write""#), "{path}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn links_do_not_lead_out() {
        let (base, access) = project();
        for (link, target) in
            [("in", "a"), ("file", "../secret"), ("up", ".."), ("dangling", "../new"), ("env", ".env")]
        {
            std::os::unix::fs::symlink(target, base.path().join("data").join(link)).unwrap();
        }
        assert!(access.readable(base.path(), "data/in").unwrap().ends_with("data/a"));
        for path in ["file", "up/secret", "up/new", "dangling", "dangling/", "dangling/.", "dangling/a", "env"] {
            let path = format!("data/{path}");
            assert!(access.readable(base.path(), &path).is_err(), "{path}");
            assert!(access.writable(base.path(), &path).is_err(), "{path}");
        }
    }

    #[test]
    fn hosts_match_by_name_and_port() {
        let hosts = ["API.one.test", "*.two.test", "127.0.0.1:8080", "[::1]:8080", "three.test:443"];
        let access = Access { hosts: hosts.map(Into::into).into(), ..Access::default() };
        for (url, allowed) in [
            ("https://api.one.test/a", true),
            ("http://api.one.test:80", true),
            ("https://a.b.two.test", true),
            ("http://127.0.0.1:8080", true),
            ("http://[::1]:8080", true),
            ("https://three.test", true),
            ("http://three.test", false),
            ("https://api.one.test:8443", false),
            ("https://api.one.test@other.test", false),
            ("https://api.one.test.other.test", false),
            ("https://two.test", false),
            ("https://nottwo.test", false),
            ("http://127.0.0.1", false),
            ("ftp://api.one.test", false),
        ] {
            assert_eq!(access.reachable(&url.parse().unwrap()).is_ok(), allowed, "{url}");
        }
    }
}
