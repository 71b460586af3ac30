//! The helper. Its code is in the library, so that the build can link it without compiling it
//! again.

fn main() -> std::process::ExitCode {
    hostctl_helper::main()
}
