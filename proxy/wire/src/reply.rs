//! Follows a server's replies to queries and executions, packet by packet, without decoding rows.

use crate::{Done, EofStyle, MAX_FRAME, Malformed, Reader, SqlError};

/// Starts the reply by which a server asks for the file of a LOAD DATA LOCAL.
pub const FILE_REQUEST: u8 = 0xFB;

#[derive(Debug, PartialEq, Eq)]
pub enum Part<'a> {
    /// The whole reply of a statement without a result set.
    Ok(Done),
    /// Ends the reply, at any point.
    Error(SqlError),
    /// A result set with this many columns begins.
    Header(usize),
    Column {
        definition: &'a [u8],
        is_last: bool,
    },
    /// The classic EOF between the definitions and the rows.
    Separator,
    Row(&'a [u8]),
    /// Ends a result set.
    End(Done),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Expected {
    Reply,
    Columns(usize),
    Separator,
    Row,
}

#[derive(Debug)]
pub struct ReplyReader {
    style: EofStyle,
    expected: Expected,
}

impl ReplyReader {
    pub fn new(style: EofStyle) -> Self {
        Self { style, expected: Expected::Reply }
    }

    pub fn style(&self) -> EofStyle {
        self.style
    }

    /// A packet too long to be an error or an end is then a row, and need not be shown to [`ReplyReader::read`].
    #[inline]
    pub fn expects_row(&self) -> bool {
        self.expected == Expected::Row
    }

    #[inline]
    pub fn read<'a>(&mut self, payload: &'a [u8]) -> Result<Part<'a>, Malformed> {
        let marker = *payload.first().ok_or(Malformed("it is empty"))?;
        let (part, expected) = match (self.expected, marker) {
            (_, 0xFF) => (Part::Error(SqlError::read(payload)?), Expected::Reply),
            // A row starts with 0xFE only if its first cell alone fills a frame.
            (Expected::Row, 0xFE) if payload.len() < MAX_FRAME => {
                let done = match self.style {
                    EofStyle::Deprecated => Done::read_ok(payload)?,
                    EofStyle::Classic => Done::read_eof(payload)?,
                };
                (Part::End(done), Expected::Reply)
            }
            (Expected::Row, _) => return Ok(Part::Row(payload)),
            (Expected::Reply, 0x00) => (Part::Ok(Done::read_ok(payload)?), Expected::Reply),
            (Expected::Reply, FILE_REQUEST) => return Err(Malformed("it asks for a file")),
            (Expected::Reply, _) => {
                let count = Reader::new(payload).varint()? as usize;
                (Part::Header(count), Expected::Columns(count))
            }
            (Expected::Columns(left @ 2..), _) => {
                (Part::Column { definition: payload, is_last: false }, Expected::Columns(left - 1))
            }
            (Expected::Columns(_), _) => {
                let next = if self.style == EofStyle::Classic { Expected::Separator } else { Expected::Row };
                (Part::Column { definition: payload, is_last: true }, next)
            }
            (Expected::Separator, _) => (Part::Separator, Expected::Row),
        };
        self.expected = expected;
        Ok(part)
    }
}
