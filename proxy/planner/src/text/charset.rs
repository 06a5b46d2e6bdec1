//! A client's character set, as far as it changes how SQL is cut into tokens and what its names are.
//! Strings are never converted here; the servers get the client's own bytes.

use std::borrow::Cow;

use encoding_rs::Encoding;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Charset {
    #[default]
    Utf8,
    /// And GB18030, whose longer characters hold only digits besides high bytes.
    Gbk,
    Big5,
    ShiftJis,
    Gb2312,
    EucKr,
    EucJp,
    Latin1,
    /// One whose names must be ASCII.
    Other,
}

impl Charset {
    /// `None` for one that does not write ASCII as ASCII.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "utf8" | "utf8mb3" | "utf8mb4" => Self::Utf8,
            "gbk" | "gb18030" => Self::Gbk,
            "big5" => Self::Big5,
            "sjis" | "cp932" => Self::ShiftJis,
            "gb2312" => Self::Gb2312,
            "euckr" => Self::EucKr,
            "ujis" | "eucjpms" => Self::EucJp,
            "latin1" => Self::Latin1,
            "swe7" | "ucs2" | "utf16" | "utf16le" | "utf32" | "filename" => return None,
            _ => Self::Other,
        })
    }

    /// Whether a character's second byte can look like a backslash or a backtick.
    #[inline]
    pub fn hides_ascii(self) -> bool {
        matches!(self, Self::Gbk | Self::Big5 | Self::ShiftJis)
    }

    /// Whether `bytes` start with a character of two that may hide one, by the servers' own test.
    pub(crate) fn starts_pair(self, bytes: &[u8]) -> bool {
        matches!(
            (self, bytes),
            (Self::Gbk, [0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE, ..])
                | (Self::Big5, [0xA1..=0xF9, 0x40..=0x7E | 0xA1..=0xFE, ..])
                | (Self::ShiftJis, [0x81..=0x9F | 0xE0..=0xFC, 0x40..=0x7E | 0x80..=0xFC, ..])
        )
    }

    /// The position of the first byte that is `wanted`, and is not part of a pair.
    pub(crate) fn find(self, bytes: &[u8], wanted: impl Fn(u8) -> bool) -> Option<usize> {
        let mut at = 0;
        loop {
            match *bytes.get(at)? {
                _ if self.starts_pair(&bytes[at..]) => at += 2,
                byte if wanted(byte) => return Some(at),
                _ => at += 1,
            }
        }
    }

    fn encoding(self) -> Option<&'static Encoding> {
        Some(match self {
            Self::Utf8 | Self::Other => return None,
            Self::Gbk | Self::Gb2312 => encoding_rs::GB18030,
            Self::Big5 => encoding_rs::BIG5,
            Self::ShiftJis => encoding_rs::SHIFT_JIS,
            Self::EucKr => encoding_rs::EUC_KR,
            Self::EucJp => encoding_rs::EUC_JP,
            Self::Latin1 => encoding_rs::WINDOWS_1252,
        })
    }

    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.encoding() {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => String::from_utf8_lossy(bytes),
        }
    }

    /// For SQL of Rhumb's own that holds names.
    #[inline]
    pub(crate) fn encode(self, text: &str) -> Cow<'_, [u8]> {
        if self == Self::Utf8 {
            return text.as_bytes().into();
        }
        self.encoding().map_or(text.as_bytes().into(), |encoding| encoding.encode(text).0)
    }

    /// Whether a server is sure to read these bytes as one name, and Rhumb can write it again.
    /// Without quotes, a byte such as 0xA0 could be white space.
    pub(crate) fn can_name(self, bytes: &[u8], is_quoted: bool) -> bool {
        let Some(encoding) = self.encoding().filter(|_| !bytes.is_ascii()) else {
            return self == Self::Utf8 || bytes.is_ascii();
        };
        let is_plain = |letter: char| letter.is_ascii() || letter.is_alphanumeric();
        (encoding.decode_without_bom_handling_and_without_replacement(bytes))
            .is_some_and(|name| self.encode(&name) == bytes && (is_quoted || name.chars().all(is_plain)))
    }
}
