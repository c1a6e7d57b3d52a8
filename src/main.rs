fn main() -> std::process::ExitCode {
    dagcast::cli::main()
}
