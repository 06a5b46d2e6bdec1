//! Rows as cells of bytes, in both protocols.

use crate::{Malformed, Put, Reader, column_type};

const TEXT_NULL: u8 = 0xFB;
/// A binary row's NULL bitmap leaves its first two bits unused.
const BITMAP_OFFSET: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Text,
    /// That of prepared statements.
    Binary,
}

/// The cells of one row, without their length prefixes; `None` is NULL.
#[derive(Debug, Clone)]
pub struct Cells<'a> {
    reader: Reader<'a>,
    /// `None` in the text protocol.
    nulls: Option<&'a [u8]>,
    types: &'a [u8],
    index: usize,
}

impl<'a> Cells<'a> {
    /// `types` holds one type code a column.
    #[inline]
    pub fn new(protocol: Protocol, types: &'a [u8], row: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(row);
        let nulls = match protocol {
            Protocol::Text => None,
            Protocol::Binary => Some(&reader.take(1 + bitmap_size(types.len()))?[1..]),
        };
        Ok(Self { reader, nulls, types, index: 0 })
    }

    #[inline]
    fn read(&mut self, type_code: u8) -> Result<Option<&'a [u8]>, Malformed> {
        let bit = self.index + BITMAP_OFFSET;
        self.index += 1;
        match self.nulls {
            None if self.reader.rest().first() == Some(&TEXT_NULL) => self.reader.u8().map(|_| None),
            None => self.reader.string().map(Some),
            Some(nulls) if nulls[bit / 8] & (1 << (bit % 8)) != 0 => Ok(None),
            Some(_) => read_binary_value(&mut self.reader, type_code).map(Some),
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<Option<&'a [u8]>, Malformed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.types.get(self.index).map(|&type_code| self.read(type_code))
    }
}

/// The inverse of [`Cells`].
#[inline]
pub fn put_row<'a>(
    protocol: Protocol,
    types: &[u8],
    cells: impl IntoIterator<Item = Option<&'a [u8]>>,
    out: &mut Vec<u8>,
) {
    let bitmap = out.len() + 1;
    if protocol == Protocol::Binary {
        out.resize(bitmap + bitmap_size(types.len()), 0);
    }
    for (bit, (&type_code, cell)) in (BITMAP_OFFSET..).zip(types.iter().zip(cells)) {
        match (protocol, cell) {
            (Protocol::Text, None) => out.push(TEXT_NULL),
            (Protocol::Text, Some(text)) => out.put_string(text),
            (Protocol::Binary, None) => out[bitmap + bit / 8] |= 1 << (bit % 8),
            (Protocol::Binary, Some(value)) => put_binary_value(type_code, value, out),
        }
    }
}

fn bitmap_size(columns: usize) -> usize {
    (columns + BITMAP_OFFSET).div_ceil(8)
}

#[inline]
pub(crate) fn read_binary_value<'a>(reader: &mut Reader<'a>, type_code: u8) -> Result<&'a [u8], Malformed> {
    match column_type::fixed_width(type_code) {
        Some(width) => reader.take(width),
        None => reader.string(),
    }
}

#[inline]
pub(crate) fn put_binary_value(type_code: u8, value: &[u8], out: &mut Vec<u8>) {
    match column_type::fixed_width(type_code) {
        Some(_) => out.extend_from_slice(value),
        None => out.put_string(value),
    }
}
