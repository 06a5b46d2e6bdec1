//! What each fuzz target does with an input. It panics at a fault.

mod packets;
#[allow(dead_code)]
#[path = "../../proxy/planner/tests/planner/shop.rs"]
mod shop;
mod sql;

pub use packets::packets;
pub use sql::{lexer, planner};

/// Under `cargo fuzz`, the fuzzer's entry point. Otherwise a program that tries the files that it is given.
#[macro_export]
macro_rules! target {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os().skip(1).try_for_each(|path| std::fs::read(path).map(|input| $check(&input)))
        }
    };
}
