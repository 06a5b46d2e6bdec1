//! Column definitions.

use crate::{Malformed, Put, Reader};

/// The character set number of numbers, times and raw bytes.
pub const BINARY_CHARSET: u16 = 63;

/// Type codes as plain bytes, so that one which a newer server adds passes through.
pub mod column_type {
    use mysql_common::constants::ColumnType::*;

    pub const OLD_DECIMAL: u8 = MYSQL_TYPE_DECIMAL as u8;
    pub const TINY: u8 = MYSQL_TYPE_TINY as u8;
    pub const SHORT: u8 = MYSQL_TYPE_SHORT as u8;
    pub const LONG: u8 = MYSQL_TYPE_LONG as u8;
    pub const FLOAT: u8 = MYSQL_TYPE_FLOAT as u8;
    pub const DOUBLE: u8 = MYSQL_TYPE_DOUBLE as u8;
    pub const NULL: u8 = MYSQL_TYPE_NULL as u8;
    pub const TIMESTAMP: u8 = MYSQL_TYPE_TIMESTAMP as u8;
    pub const LONGLONG: u8 = MYSQL_TYPE_LONGLONG as u8;
    pub const INT24: u8 = MYSQL_TYPE_INT24 as u8;
    pub const DATE: u8 = MYSQL_TYPE_DATE as u8;
    pub const TIME: u8 = MYSQL_TYPE_TIME as u8;
    pub const DATETIME: u8 = MYSQL_TYPE_DATETIME as u8;
    pub const YEAR: u8 = MYSQL_TYPE_YEAR as u8;
    pub const VARCHAR: u8 = MYSQL_TYPE_VARCHAR as u8;
    pub const BIT: u8 = MYSQL_TYPE_BIT as u8;
    pub const JSON: u8 = MYSQL_TYPE_JSON as u8;
    pub const DECIMAL: u8 = MYSQL_TYPE_NEWDECIMAL as u8;
    pub const TINY_BLOB: u8 = MYSQL_TYPE_TINY_BLOB as u8;
    pub const BLOB: u8 = MYSQL_TYPE_BLOB as u8;
    pub const VAR_STRING: u8 = MYSQL_TYPE_VAR_STRING as u8;
    pub const STRING: u8 = MYSQL_TYPE_STRING as u8;
    pub const GEOMETRY: u8 = MYSQL_TYPE_GEOMETRY as u8;

    /// The size of a binary-protocol value, unless it carries a length prefix.
    pub fn fixed_width(code: u8) -> Option<usize> {
        match code {
            NULL => Some(0),
            TINY => Some(1),
            SHORT | YEAR => Some(2),
            LONG | INT24 | FLOAT => Some(4),
            LONGLONG | DOUBLE => Some(8),
            _ => None,
        }
    }

    pub fn is_integer(code: u8) -> bool {
        matches!(code, TINY | SHORT | YEAR | LONG | INT24 | LONGLONG)
    }
}

pub mod column_flag {
    use mysql_common::constants::ColumnFlags;

    pub const UNSIGNED: u16 = ColumnFlags::UNSIGNED_FLAG.bits();
    pub const ZEROFILL: u16 = ColumnFlags::ZEROFILL_FLAG.bits();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Column<'a> {
    pub schema: &'a [u8],
    pub table: &'a [u8],
    pub original_table: &'a [u8],
    pub name: &'a [u8],
    pub original_name: &'a [u8],
    pub charset: u16,
    pub length: u32,
    pub type_code: u8,
    pub flags: u16,
    pub decimals: u8,
}

impl<'a> Column<'a> {
    #[inline]
    pub fn read(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        reader.string()?;
        let (schema, table, original_table) = (reader.string()?, reader.string()?, reader.string()?);
        let (name, original_name) = (reader.string()?, reader.string()?);
        reader.varint()?;
        Ok(Self {
            schema,
            table,
            original_table,
            name,
            original_name,
            charset: reader.u16()?,
            length: reader.u32()?,
            type_code: reader.u8()?,
            flags: reader.u16()?,
            decimals: reader.u8()?,
        })
    }

    #[inline]
    pub fn put(&self, out: &mut Vec<u8>) {
        for text in [b"def", self.schema, self.table, self.original_table, self.name, self.original_name] {
            out.put_string(text);
        }
        out.push(0x0C);
        out.put_u16(self.charset);
        out.put_u32(self.length);
        out.push(self.type_code);
        out.put_u16(self.flags);
        out.extend_from_slice(&[self.decimals, 0, 0]);
    }
}
