//! The `nestflow` command.

fn main() -> std::process::ExitCode {
    nestflow::cli::main()
}
