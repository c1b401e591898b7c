//! The `nestflow` command.

/// The system's allocator takes a fifth of a wide run's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    nestflow::cli::main()
}
