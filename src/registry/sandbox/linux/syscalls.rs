//! The seccomp filter: the list of system calls that sandboxed code may make.
//!
//! It leaves out the calls that open a network socket, or that start, signal or trace a process. It also leaves out
//! those that change a file's mode, owner or times, because Landlock does not restrict them.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Paths, which Landlock guards.
    SYS_openat, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate, SYS_execve,
    SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd, SYS_chdir, SYS_umask,
    // Open files.
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_fstat, SYS_getdents64,
    SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_flock, SYS_fchdir, SYS_dup, SYS_dup3, SYS_pipe2, SYS_close,
    // Event loops.
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2,
    SYS_sendto, SYS_recvfrom, SYS_getsockname,
    // Memory.
    SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_msync,
    // Threads.
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_exit, SYS_exit_group,
    // The process's own signals and timers.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_setitimer, SYS_getitimer, SYS_nanosleep, SYS_clock_nanosleep,
    // Clocks, random bytes, and information about the process and the system.
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_getrusage, SYS_getrandom, SYS_uname,
    SYS_sysinfo, SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
];

/// Older forms of the calls above, and others that x86-64 needs.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_HERE: &[c_long] = &[
    SYS_open, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_stat, SYS_lstat,
    SYS_access, SYS_readlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_wait, SYS_alarm, SYS_pause,
    SYS_time, SYS_arch_prctl,
];
/// `renameat`, for which `libc` has no constant here.
#[cfg(target_arch = "aarch64")]
const ALLOWED_HERE: &[c_long] = &[38];

/// Builds the filter. Any other call fails with `ENOSYS`, so that the C library falls back to an older call.
pub(super) fn filter() -> Result<BpfProgram, String> {
    compile().map_err(|error| format!("cannot build the sandbox's system call filter: {error}"))
}

fn compile() -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().chain(ALLOWED_HERE).map(|&call| (call, Vec::new())).collect();
    // Allow threads but not processes, so that the memory limit covers everything and no process is left behind.
    rules.insert(SYS_clone, argument_is(0, CLONE_THREAD, &[CLONE_THREAD])?);
    // asyncio needs a pair of stream sockets. A datagram pair could send to any address.
    rules.insert(SYS_socketpair, argument_is(1, !(SOCK_CLOEXEC | SOCK_NONBLOCK), &[SOCK_STREAM])?);
    rules.insert(SYS_prlimit64, argument_is(0, !0, &[0])?);
    // `fcntl` and `ioctl` are limited to these commands, because some others can direct signals at another process.
    let commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK, F_SETLK, F_SETLKW];
    rules.insert(SYS_fcntl, argument_is(1, !0, &commands)?);
    let requests = [TCGETS, TIOCGWINSZ, FIOCLEX, FIONCLEX, FIONBIO, FIONREAD];
    rules.insert(SYS_ioctl, argument_is(1, !0, &requests.map(|request| request as c_int))?);
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Errno(ENOSYS as u32), SeccompAction::Allow, architecture)?.try_into()
}

/// Rules that match when the bits `mask` of argument `index` are one of `values`.
fn argument_is(index: u8, mask: c_int, values: &[c_int]) -> Result<Vec<SeccompRule>, BackendError> {
    let rule = |&value: &c_int| {
        let equals = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, equals, value as u64)?])
    };
    values.iter().map(rule).collect()
}
