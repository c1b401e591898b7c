//! Tests that ordinary Python works in the sandbox, and that other files, the network and other processes are blocked.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use super::*;
use crate::registry::sandbox::{available, run, run_on_host};

fn python() -> &'static Path {
    Path::new("python3")
}

async fn sandboxed(code: &str) -> Result<String, String> {
    run(code, python(), Limits::default()).await
}

async fn on_host(code: &str, limits: Limits) -> Result<String, String> {
    let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
    run_on_host(code, python(), limits, &ChildEnv(kept.collect())).await
}

/// Checks that `statement` fails in the sandbox but works on the host, so that the sandbox is what stops it.
async fn assert_refused(statement: &str) {
    let code = format!("import fcntl, os, resource, subprocess\nfrom socket import *\n{statement}");
    let error = sandboxed(&code).await.expect_err(statement);
    assert!(error.contains("[Errno 13]") || error.contains("[Errno 38]"), "{error}");
    on_host(&code, Limits::default()).await.expect(statement);
}

#[tokio::test]
async fn yields_what_was_printed() {
    assert_eq!(available(), Ok(()));
    assert_eq!(tokio::spawn(sandboxed("print('héllo\\n')")).await.unwrap().unwrap(), "héllo\n");
}

#[tokio::test]
async fn a_failure_quotes_the_same_traceback_every_time() {
    let error = sandboxed("x = 0\nprint(1 / x)").await.unwrap_err();
    assert!(error.contains("File \"main.py\", line 2") && error.contains("print(1 / x)"), "{error}");
    assert_eq!(sandboxed("x = 0\nprint(1 / x)").await.unwrap_err(), error);
}

#[tokio::test]
async fn ordinary_code_works_and_its_folder_is_removed() {
    let code = "import asyncio, os, shutil, sqlite3, tempfile, uuid
with tempfile.TemporaryDirectory() as folder:
    open(folder + '/a', 'w').write(str(uuid.uuid4()))
    os.rename(folder + '/a', 'b')
shutil.copyfile('b', 'c')
sqlite3.connect('d').execute('create table t (x)')
print(asyncio.run(asyncio.to_thread(os.getcwd)))";
    let folder = sandboxed(code).await.unwrap();
    assert!(folder.contains("nestflow-") && !Path::new(&folder).exists());
}

#[tokio::test]
async fn a_virtual_environment_lends_its_packages_alone() {
    let project = tempfile::tempdir().unwrap();
    let made = Command::new(python()).args(["-m", "venv", "--without-pip"]).arg(project.path()).status().await;
    assert!(made.unwrap().success());
    let library = fs::read_dir(project.path().join("lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(library.join("site-packages/answer.py"), "VALUE = 42").unwrap();
    fs::write(project.path().join(".env"), "KEY=1").unwrap();
    let run = async |code| run(code, &project.path().join("bin/python"), Limits::default()).await;
    assert_eq!(run("import answer; print(answer.VALUE)").await.unwrap(), "42");
    assert!(run("import sys; open(sys.prefix + '/.env')").await.unwrap_err().contains("PermissionError"));
    assert!(run("import answer; open(answer.__file__, 'a')").await.unwrap_err().contains("PermissionError"));
}

#[tokio::test]
async fn other_files_are_out_of_reach() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, file) = (folder.path(), folder.path().join("file"));
    fs::write(&file, "text").unwrap();
    assert_refused(&format!("os.listdir({folder:?})")).await;
    assert_refused(&format!("open({:?}, 'w')", folder.join("new"))).await;
    for call in ["open(FILE)", "os.truncate(FILE, 0)", "os.chmod(FILE, 0o600)", "os.utime(FILE)", "os.remove(FILE)"] {
        assert_refused(&call.replace("FILE", &format!("{file:?}"))).await;
    }
}

#[test]
fn a_private_folder_inside_a_library_is_refused() {
    let (library, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let project = [library.path().join("project")];
    fs::create_dir(&project[0]).unwrap();
    assert!(refuse_exposure(&[library.path().into()], project.iter()).unwrap_err().contains("cannot hide"));
    assert_eq!(refuse_exposure(&[other.path().into()], project.iter()), Ok(()));
}

#[tokio::test]
async fn there_is_no_network() {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (tcp_port, udp_port) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    assert_refused(&format!("socket().connect(('127.0.0.1', {tcp_port}))")).await;
    assert_refused(&format!("socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))")).await;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let name = path.to_str().unwrap();
    let _named = UnixDatagram::bind(name).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    assert_refused(&format!("socketpair(type=SOCK_DGRAM)[0].sendto(b'x', {name:?})")).await;
    assert_refused(&format!("socket(AF_UNIX).connect('\\0' + {name:?})")).await;
}

#[tokio::test]
async fn other_processes_are_out_of_reach() {
    let other = ChildEnv::default().command("/bin/sleep").arg("600").kill_on_drop(true).spawn().unwrap();
    for statement in [
        "os.kill(PID, 0)",
        "open('/proc/PID/environ')",
        "resource.prlimit(PID, resource.RLIMIT_CORE)",
        "fcntl.fcntl(0, fcntl.F_SETOWN, PID)",
        "os.fork()",
        "subprocess.run(['/bin/true'])",
    ] {
        assert_refused(&statement.replace("PID", &other.id().unwrap().to_string())).await;
    }
}

#[tokio::test]
async fn no_variable_is_inherited() {
    let names = sandboxed("import os; print(*sorted(os.environ.keys() - {'LC_CTYPE'}))").await;
    assert_eq!(names.unwrap(), "HOME MALLOC_ARENA_MAX OMP_NUM_THREADS PYTHONUSERBASE TMPDIR");
}

#[tokio::test]
async fn amounts_are_limited() {
    let small = Limits { memory_mib: 128, ..Limits::default() };
    assert!(run("bytearray(200 << 20)", python(), small).await.unwrap_err().contains("MemoryError"));
    assert!(on_host("bytearray(200 << 20)", small).await.unwrap_err().contains("MemoryError"));
    let short = Limits { time: Duration::from_millis(200), ..Limits::default() };
    assert!(run("while True: pass", python(), short).await.unwrap_err().contains("time limit of 200ms"));
    assert!(on_host("while True: pass", short).await.unwrap_err().contains("time limit of 200ms"));
    let files = "import itertools\nfor name in itertools.count(): open(str(name), 'wb').write(bytes(1 << 16))";
    let frugal = Limits { written_mib: 4, ..Limits::default() };
    assert!(run(files, python(), frugal).await.unwrap_err().contains("wrote more than its limit of 4 MiB"));
    for (code, expected) in [
        ("open('big', 'wb').truncate(65 << 20)", "File too large"),
        ("while True: print('x' * 65536)", "limit of 16 MiB"),
        ("import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "not allowed to raise"),
    ] {
        let error = sandboxed(code).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_missing_python_is_named() {
    let error = run("", Path::new("./absent"), Limits::default()).await.unwrap_err();
    assert!(error.starts_with("`./absent` is not a working Python 3"), "{error}");
}
