//! The `rhumb` program, built along with the tests.

fn main() -> std::process::ExitCode {
    rhumb::cli::main()
}
