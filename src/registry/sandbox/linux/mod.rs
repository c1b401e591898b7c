//! The sandbox on Linux. Landlock restricts file access, seccomp restricts system calls, and resource limits cap
//! memory, file size and open files.

mod installation;
mod syscalls;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, path_beneath_rules,
};
use tokio::process::Command;

use super::Limits;
use crate::registry::process::ChildEnv;
use installation::Installation;

/// The first Landlock version that can forbid truncating a file.
const LANDLOCK: ABI = ABI::V3;
const FILE_BYTES: u64 = 64 << 20;
const OPEN_FILES: u64 = 256;
const WRITE_CHECKS: Duration = Duration::from_millis(20);

/// The system paths that sandboxed code may read. Most of `/usr` is left out, because containers keep applications and
/// their secrets in `/usr/src`.
const SYSTEM_FILES: [&str; 11] = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/fonts",
    "/usr/share/zoneinfo",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/dev/urandom",
];

/// Checks that the kernel supports the sandbox, by confining a throwaway thread.
pub(super) fn probe() -> Result<(), String> {
    let confine = || -> Result<(), String> {
        file_rules(&[], &[]).and_then(RulesetCreated::restrict_self).map_err(|error| {
            format!("there is no sandbox on this system: it needs Linux 6.2 or later with Landlock enabled ({error})")
        })?;
        seccompiler::apply_filter(&syscalls::filter()?)
            .map_err(|error| format!("there is no sandbox on this system: it needs seccomp filters ({error})"))
    };
    std::thread::spawn(confine).join().expect("confining a thread does not panic")
}

/// A command that starts `python` confined to `scratch`.
pub(super) async fn confined(python: &Path, scratch: &Path, limits: Limits) -> Result<Command, String> {
    let Installation { executable, user_base, libraries: mut readable } = Installation::of(python).await?;
    readable.push(executable.clone());
    readable.extend(SYSTEM_FILES.map(PathBuf::from));
    refuse_exposure(&readable, [std::env::current_dir().ok(), std::env::home_dir()].iter().flatten())?;
    let rules = file_rules(&readable, &[scratch, Path::new("/dev/null")]);
    let mut rules = Some(rules.map_err(|error| format!("cannot set up the sandbox: {error}"))?);
    let filter = syscalls::filter()?;

    let mut command = ChildEnv::default().command(executable);
    command.current_dir(scratch).env("HOME", scratch).env("TMPDIR", scratch).env("PYTHONUSERBASE", user_base);
    // By default malloc and OpenMP reserve address space for each core, which on a large machine would use up the
    // memory limit.
    command.envs([("MALLOC_ARENA_MAX", "1"), ("OMP_NUM_THREADS", "1")]);
    let confine = move || {
        limit_resources(limits)?;
        drop_privileges()?;
        rules.take().and_then(|rules| rules.restrict_self().ok()).ok_or_else(io::Error::last_os_error)?;
        seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
    };
    // SAFETY: the closure only makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(confine) };
    Ok(command)
}

/// Limits the memory of code that runs on the host. It caps the heap rather than the address space, because the code
/// may start programs that reserve far more address space than they use.
pub(super) fn limit_heap(command: &mut Command, limits: Limits) {
    let heap = fixed(limits.memory_mib.saturating_mul(1 << 20));
    // SAFETY: the closure makes one system call, with a pointer to a value that it owns.
    unsafe { command.pre_exec(move || check(libc::setrlimit(libc::RLIMIT_DATA, &heap))) };
}

/// Completes once the process has written more than `bytes`. It polls, because no resource limit caps the total size of
/// a process's files.
pub(super) async fn has_written(process: Option<u32>, bytes: u64) {
    // `wchar` counts bytes passed to system calls. `write_bytes` counts those that reach a disk, even through mmap.
    let amount = |line: &str| line.strip_prefix("wchar: ").or(line.strip_prefix("write_bytes: "))?.parse::<u64>().ok();
    loop {
        tokio::time::sleep(WRITE_CHECKS).await;
        let counters = process.and_then(|id| std::fs::read_to_string(format!("/proc/{id}/io")).ok());
        if counters.iter().flat_map(|text| text.lines()).filter_map(amount).any(|written| written > bytes) {
            return;
        }
    }
}

/// Fails if a `private` folder lies inside a `readable` one, because Landlock cannot hide it there.
fn refuse_exposure<'a>(readable: &[PathBuf], private: impl Iterator<Item = &'a PathBuf>) -> Result<(), String> {
    for folder in private.flat_map(|folder| folder.canonicalize()) {
        if let Some(root) = readable.iter().flat_map(|root| root.canonicalize()).find(|root| folder.starts_with(root)) {
            let (folder, root) = (folder.display(), root.display());
            return Err(format!("the sandbox cannot hide `{folder}`, since Python must read `{root}`; move it out"));
        }
    }
    Ok(())
}

fn file_rules(readable: &[PathBuf], writable: &[&Path]) -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(LANDLOCK)))
}

fn limit_resources(limits: Limits) -> io::Result<()> {
    let amounts = [
        (libc::RLIMIT_AS, limits.memory_mib.saturating_mul(1 << 20)),
        (libc::RLIMIT_FSIZE, FILE_BYTES),
        (libc::RLIMIT_NOFILE, OPEN_FILES),
        (libc::RLIMIT_CORE, 0),
    ];
    // SAFETY: the pointer is to a value that outlives the call.
    amounts.into_iter().try_for_each(|(resource, amount)| check(unsafe { libc::setrlimit(resource, &fixed(amount)) }))
}

/// Closes inherited files on exec, drops root's capabilities, and has the child killed when its parent dies.
fn drop_privileges() -> io::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let (mut this_process, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0_u32; 6]);
    // SAFETY: the arrays have the layout of the kernel's header and of its two capability sets.
    unsafe {
        check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        check(libc::syscall(libc::SYS_capset, this_process.as_mut_ptr(), no_capabilities.as_ptr()))?;
        check(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))
    }
}

fn fixed(amount: u64) -> libc::rlimit {
    libc::rlimit { rlim_cur: amount, rlim_max: amount }
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
