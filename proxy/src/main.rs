fn main() -> std::process::ExitCode {
    rhumb::cli::main()
}
