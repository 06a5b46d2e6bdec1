//! The `rhumb` program, built along with the benchmarks.

fn main() -> std::process::ExitCode {
    rhumb::cli::main()
}
