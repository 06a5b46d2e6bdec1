//! Which texts have a shard, given that Rhumb does not imitate collations.
//!
//! Each collation that is known here has an alphabet, within which two texts are equal only if they differ in no more
//! than trailing spaces and the case of A-Z. Only keys within it are stored, and a comparison with any other text asks
//! every shard. A test checks this against every such collation of the real servers.

use std::ops::RangeInclusive;

/// The unified ideographs of Unicode 1.1, each of which has a weight of its own.
const HAN: RangeInclusive<char> = '\u{4E00}'..='\u{9FA5}';
/// Not tailored to a language, so no two ASCII letters are alike, and none joins another or is ignored.
const UNTAILORED: [&str; 8] = [
    "general_ci",
    "unicode_ci",
    "unicode_520_ci",
    "0900_ai_ci",
    "0900_as_ci",
    "0900_as_cs",
    "uca1400_ai_ci",
    "uca1400_as_cs",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Letters {
    Digits,
    Ascii,
    AsciiAndHan,
    /// Those that utf8mb3 has too, so that no connection or column can lose one.
    BasicPlane,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Alphabet {
    letters: Letters,
    pub ignores_case: bool,
}

impl Alphabet {
    /// A binary column has no collation.
    pub fn of(collation: Option<&str>) -> Self {
        let (charset, order) = collation.and_then(|name| name.split_once('_')).unwrap_or(("utf8mb4", "bin"));
        let letters = match (charset, order) {
            ("utf8mb4" | "utf8mb3" | "utf8", "bin" | "0900_bin" | "nopad_bin") => Letters::BasicPlane,
            ("utf8mb4" | "utf8mb3" | "utf8", order) if UNTAILORED.contains(&order) => Letters::AsciiAndHan,
            ("ascii" | "latin1", "bin" | "general_ci" | "swedish_ci") | ("gbk", "bin") => Letters::Ascii,
            _ => Letters::Digits,
        };
        Self { letters, ignores_case: letters == Letters::Digits || !order.ends_with("bin") && !order.ends_with("_cs") }
    }

    #[inline]
    pub fn has(self, letter: char) -> bool {
        match self.letters {
            Letters::Digits => letter.is_ascii_digit(),
            Letters::Ascii => matches!(letter, ' '..='~'),
            Letters::AsciiAndHan => matches!(letter, ' '..='~') || HAN.contains(&letter),
            Letters::BasicPlane => letter <= '\u{FFFF}',
        }
    }

    pub(super) fn in_words(self) -> &'static str {
        match self.letters {
            Letters::Digits => "digits (a utf8mb4_bin column takes more)",
            Letters::Ascii => "printable ASCII (a utf8mb4_bin column takes more)",
            Letters::AsciiAndHan => "printable ASCII and Chinese characters (a utf8mb4_bin column takes more)",
            Letters::BasicPlane => "UTF-8 characters up to U+FFFF",
        }
    }
}
