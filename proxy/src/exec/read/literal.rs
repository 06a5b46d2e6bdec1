//! Writes a result's cells as SQL literals that store the very same values.

use std::io::Write;

use rhumb_wire::{ParameterValue, Protocol, column_type};

use super::reshape::Encoding;

pub struct Literals<'a> {
    pub protocol: Protocol,
    pub backslash_escapes: bool,
    /// The connection's character set could join a string's last byte to the backslash after it.
    pub needs_hex: bool,
    /// The columns that come as seconds since 1970. With any, the INSERT runs in UTC, where no hour occurs twice.
    pub instants: &'a [usize],
    /// The session's, as SQL.
    pub time_zone: String,
}

impl Literals<'_> {
    pub fn put(&self, column: usize, cell: Option<&[u8]>, encoding: Encoding, out: &mut Vec<u8>) {
        let is_instant = self.instants.contains(&column);
        if cell.is_none() || !is_instant && (self.instants.is_empty() || encoding.type_code != column_type::TIMESTAMP) {
            return put(cell, encoding, self, out);
        }
        // Neither function knows the zero date.
        out.extend_from_slice(if is_instant { b"IFNULL(FROM_UNIXTIME(NULLIF(" } else { b"IFNULL(CONVERT_TZ(" });
        put(cell, encoding, self, out);
        let close = if is_instant { ", 0))".to_owned() } else { format!(", {}, '+00:00')", self.time_zone) };
        out.extend_from_slice(close.as_bytes());
        out.extend_from_slice(b", '0000-00-00')");
    }
}

/// Text must have been fetched as utf8mb4.
fn put(cell: Option<&[u8]>, encoding: Encoding, literals: &Literals, out: &mut Vec<u8>) {
    use column_type::*;
    let Literals { protocol, backslash_escapes, needs_hex, .. } = *literals;
    let Some(cell) = cell else { return out.extend_from_slice(b"NULL") };
    // Writing to a vector cannot fail.
    let _ = match (encoding.type_code, protocol) {
        (DECIMAL | OLD_DECIMAL, _) => out.write_all(cell),
        (code, Protocol::Text) if fixed_width(code).is_some() => out.write_all(cell),
        (DATE | DATETIME | TIMESTAMP, Protocol::Binary) => write!(out, "'{}'", datetime(cell)),
        (TIME, Protocol::Binary) => write!(out, "'{}'", time(cell)),
        (code, Protocol::Binary) if fixed_width(code).is_some() => match encoding.value(cell) {
            ParameterValue::Integer(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
            ParameterValue::Float(number) => write!(out, "{number:e}"),
            _ => out.write_all(b"NULL"),
        },
        (code, _) => {
            let is_bytes = encoding.is_bytes && !matches!(code, JSON | DATE | DATETIME | TIMESTAMP | TIME);
            out.extend_from_slice(if is_bytes { b"_binary" } else { b"_utf8mb4" });
            if needs_hex {
                out.push(b' ');
                return out.extend_from_slice(rhumb_planner::quote_string(cell).as_bytes());
            }
            out.push(b'\'');
            for part in cell.split_inclusive(|&byte| byte == b'\'' || byte == b'\\' && backslash_escapes) {
                out.extend_from_slice(part);
                out.extend(part.last().filter(|&&byte| byte == b'\'' || byte == b'\\' && backslash_escapes));
            }
            out.write_all(b"'")
        }
    };
}

/// The binary protocol leaves out trailing fields that are zero.
fn zero_filled<const N: usize>(cell: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| cell.get(index).copied().unwrap_or(0))
}

pub fn datetime(cell: &[u8]) -> String {
    let [year_low, year_high, month, day, hour, minute, second, micros @ ..] = zero_filled::<11>(cell);
    let (year, micros) = (u16::from_le_bytes([year_low, year_high]), u32::from_le_bytes(micros));
    format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}")
}

pub fn time(cell: &[u8]) -> String {
    let [is_negative, a, b, c, d, hour, minute, second, micros @ ..] = zero_filled::<12>(cell);
    let hours = u64::from(u32::from_le_bytes([a, b, c, d])) * 24 + u64::from(hour);
    format!(
        "{}{hours}:{minute:02}:{second:02}.{:06}",
        if is_negative == 0 { "" } else { "-" },
        u32::from_le_bytes(micros)
    )
}
