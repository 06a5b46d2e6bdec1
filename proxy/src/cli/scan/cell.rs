//! A column's values as the three things that an output format tells apart: NULL, numbers and strings.

use std::io::{self, Write};

use mysql_async::consts::ColumnType;
use mysql_async::{Column, Value};

const BINARY_CHARACTER_SET: u16 = 63;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

pub enum Cell<'a> {
    Null,
    /// Valid as a JSON number.
    Number(&'a [u8]),
    /// A date, a time or hexadecimal: a string with nothing in it to escape.
    Plain(&'a [u8]),
    /// Whatever a user stored.
    Text(&'a [u8]),
}

/// What the driver's values leave unsaid about a column.
#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Binary,
    Decimal,
    Bits,
    Date,
    Clock { decimals: u32 },
}

impl Shape {
    pub fn of(column: &Column) -> Self {
        use ColumnType::*;
        match column.column_type() {
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Self::Decimal,
            MYSQL_TYPE_BIT => Self::Bits,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Self::Date,
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIME => {
                Self::Clock { decimals: column.decimals().min(6).into() }
            }
            // MySQL labels JSON as binary, and sends UTF-8.
            MYSQL_TYPE_JSON => Self::Text,
            _ if column.character_set() == BINARY_CHARACTER_SET => Self::Binary,
            _ => Self::Text,
        }
    }

    /// `scratch` holds whatever has to be spelled out, so that a cell costs no allocation.
    pub fn cell<'a>(self, value: &'a Value, scratch: &'a mut Vec<u8>) -> io::Result<Cell<'a>> {
        scratch.clear();
        Ok(match (value, self) {
            (Value::NULL, _) => Cell::Null,
            (Value::Int(number), _) => integer(*number, scratch),
            (Value::UInt(number), _) => integer(*number, scratch),
            (Value::Float(number), _) => shortest(number, scratch)?,
            (Value::Double(number), _) => shortest(number, scratch)?,
            (Value::Bytes(digits), Self::Decimal) => Cell::Number(without_zero_fill(digits)),
            (Value::Bytes(bytes), Self::Bits) => {
                integer(bytes.iter().fold(0_u64, |number, &byte| number << 8 | u64::from(byte)), scratch)
            }
            (Value::Bytes(bytes), Self::Binary) => {
                scratch.extend(b"0x");
                scratch.extend(
                    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| HEX_DIGITS[usize::from(half)]),
                );
                Cell::Plain(scratch)
            }
            (Value::Bytes(text), _) => Cell::Text(text),
            (&Value::Date(year, month, day, hour, minute, second, microseconds), _) => {
                scratch.extend([(year / 100) as u8, (year % 100) as u8].map(two_digits).as_flattened());
                for part in [month, day] {
                    scratch.push(b'-');
                    scratch.extend(two_digits(part));
                }
                if let Self::Clock { .. } = self {
                    scratch.push(b' ');
                    self.write_clock(hour.into(), minute, second, microseconds, scratch)?;
                }
                Cell::Plain(scratch)
            }
            (&Value::Time(negative, days, hours, minutes, seconds, microseconds), _) => {
                scratch.extend(negative.then_some(b'-'));
                self.write_clock(u64::from(days) * 24 + u64::from(hours), minutes, seconds, microseconds, scratch)?;
                Cell::Plain(scratch)
            }
        })
    }

    fn write_clock(self, hours: u64, minutes: u8, seconds: u8, microseconds: u32, out: &mut Vec<u8>) -> io::Result<()> {
        out.extend((hours < 10).then_some(b'0'));
        out.extend_from_slice(itoa::Buffer::new().format(hours).as_bytes());
        for part in [minutes, seconds] {
            out.push(b':');
            out.extend(two_digits(part));
        }
        if let Self::Clock { decimals: decimals @ 1.. } = self {
            write!(out, ".{:0width$}", microseconds / 10_u32.pow(6 - decimals), width = decimals as usize)?;
        }
        Ok(())
    }
}

/// Far quicker than `write!`.
fn two_digits(number: u8) -> [u8; 2] {
    [b'0' + number / 10 % 10, b'0' + number % 10]
}

fn integer(number: impl itoa::Integer, scratch: &mut Vec<u8>) -> Cell<'_> {
    scratch.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    Cell::Number(scratch)
}

/// The fewest digits that read back as the same floating-point number.
fn shortest<'a>(number: &impl serde::Serialize, scratch: &'a mut Vec<u8>) -> io::Result<Cell<'a>> {
    serde_json::to_writer(&mut *scratch, number)?;
    Ok(Cell::Number(scratch))
}

/// JSON forbids the leading zeros of a ZEROFILL column.
fn without_zero_fill(mut digits: &[u8]) -> &[u8] {
    while let [b'0', rest @ ..] = digits
        && rest.first().is_some_and(u8::is_ascii_digit)
    {
        digits = rest;
    }
    digits
}
