//! Compares rows as the server that sorted them did: numbers and times by value, and text by the server's weights.

use std::cmp::Ordering;

use rhumb_planner::{MergeKey, refusal};
use rhumb_wire::{Cells, Malformed, ParameterValue, Protocol, column_type};

use super::reshape::{Encoding, encodings};
use crate::failure::Failure;

const UNREADABLE: Malformed = Malformed("a value to order by is unreadable");

#[derive(Debug, Clone, Default)]
enum Key {
    #[default]
    Null,
    Integer(i128),
    Float(f64),
    /// Compared byte by byte, after the shorter has been filled up with `padding`.
    Bytes {
        bytes: Vec<u8>,
        padding: Vec<u8>,
    },
}

/// A stream's next row, with its keys read.
#[derive(Debug, Default)]
pub struct Head {
    pub row: Vec<u8>,
    keys: Vec<Key>,
}

pub struct Order {
    protocol: Protocol,
    encodings: Vec<Encoding>,
    types: Vec<u8>,
    keys: Vec<MergeKey>,
    /// The cells up to the last that a key needs.
    cells_needed: usize,
}

impl Order {
    pub fn new(protocol: Protocol, columns: &[Vec<u8>], keys: &[MergeKey]) -> Result<Self, Failure> {
        let encodings = encodings(columns)?;
        let cells_needed =
            keys.iter().map(|key| key.weights.map_or(key.column, |weights| weights + 1) + 1).max().unwrap_or(0);
        if cells_needed > encodings.len() {
            return Err(super::streams::stale_catalog().into());
        } else if keys
            .iter()
            .any(|key| matches!(encodings[key.column].type_code, column_type::JSON | column_type::GEOMETRY))
        {
            return Err(refusal::because(
                "rows of several shards are ordered by JSON or a shape",
                "order by a number or a text",
            )
            .into());
        }
        let types = encodings.iter().map(|encoding| encoding.type_code).collect();
        Ok(Self { protocol, encodings, types, keys: keys.to_vec(), cells_needed })
    }

    #[inline]
    pub fn load(&self, row: &[u8], head: &mut Head) -> Result<(), Malformed> {
        row.clone_into(&mut head.row);
        head.keys.resize(self.keys.len(), Key::Null);
        for (position, cell) in Cells::new(self.protocol, &self.types, row)?.take(self.cells_needed).enumerate() {
            let cell = cell?;
            for (key, value) in self.keys.iter().zip(&mut head.keys) {
                match (key.weights.and_then(|weights| position.checked_sub(weights)), &mut *value) {
                    _ if position == key.column => {
                        *value = cell.map_or(Ok(Key::Null), |cell| self.key(position, cell).ok_or(UNREADABLE))?
                    }
                    (Some(0), Key::Bytes { bytes, .. }) if self.encodings[key.column].is_string() => {
                        cell.unwrap_or_default().clone_into(bytes)
                    }
                    (Some(1), Key::Bytes { padding, .. }) if self.encodings[key.column].is_string() => {
                        cell.unwrap_or_default().clone_into(padding)
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn key(&self, position: usize, cell: &[u8]) -> Option<Key> {
        use column_type::*;
        let (encoding, text) = (self.encodings[position], || str::from_utf8(cell).ok());
        let plain = |bytes| Key::Bytes { bytes, padding: Vec::new() };
        Some(match (encoding.type_code, self.protocol) {
            (DECIMAL | OLD_DECIMAL, _) => plain(sortable_decimal(cell)),
            (code, _) if is_integer(code) => Key::Integer(encoding.integer(self.protocol, cell)?),
            (FLOAT | DOUBLE, Protocol::Text) => Key::Float(text()?.parse().ok()?),
            (FLOAT | DOUBLE, Protocol::Binary) => match encoding.value(cell) {
                ParameterValue::Float(number) => Key::Float(number),
                _ => return None,
            },
            (TIME, Protocol::Text) => Key::Integer(microseconds(text()?)?),
            (TIME, Protocol::Binary) => Key::Integer(microseconds(&super::literal::time(cell))?),
            (DATE | DATETIME | TIMESTAMP, Protocol::Binary) => plain(super::literal::datetime(cell).into_bytes()),
            _ if encoding.is_string() => plain(Vec::new()),
            _ => plain(cell.to_vec()),
        })
    }

    #[inline]
    pub fn compare(&self, left: &Head, right: &Head) -> Ordering {
        let each = self.keys.iter().zip(left.keys.iter().zip(&right.keys)).map(|(key, values)| {
            let ordering = match values {
                (Key::Integer(left), Key::Integer(right)) => left.cmp(right),
                (Key::Float(left), Key::Float(right)) => left.partial_cmp(right).unwrap_or(Ordering::Equal),
                (Key::Bytes { bytes: left, padding }, Key::Bytes { bytes: right, .. }) => {
                    compare_padded(left, right, padding)
                }
                (left, right) => matches!(right, Key::Null).cmp(&matches!(left, Key::Null)),
            };
            if key.is_descending { ordering.reverse() } else { ordering }
        });
        each.into_iter().find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}

fn compare_padded(left: &[u8], right: &[u8], padding: &[u8]) -> Ordering {
    let length = left.len().max(right.len());
    let padded =
        |bytes: &'_ [u8]| bytes.iter().chain(padding.iter().cycle()).take(length).copied().collect::<Vec<u8>>();
    let common = left.len().min(right.len());
    left[..common].cmp(&right[..common]).then_with(|| padded(left).cmp(&padded(right)))
}

/// Bytes that order decimals as their values do.
fn sortable_decimal(text: &[u8]) -> Vec<u8> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = digits.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let whole = &whole[whole.iter().take_while(|&&digit| digit == b'0').count()..];
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    let mut bytes = [&[0x80, whole.len() as u8], whole, fraction, &[0]].concat();
    if digits.len() < text.len() && bytes.len() > 3 {
        bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
    bytes
}

/// From `-838:59:59.000000`.
fn microseconds(time: &str) -> Option<i128> {
    let (sign, time) = time.strip_prefix('-').map_or((1, time), |time| (-1, time));
    let (whole, fraction) = time.split_once('.').unwrap_or((time, ""));
    let seconds = whole.split(':').try_fold(0, |total, part| Some(total * 60 + part.parse::<i128>().ok()?))?;
    Some(sign * (seconds * 1_000_000 + format!("{fraction:0<6}").parse::<i128>().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_sort_by_value() {
        let ascending = ["-100.00", "-9.55", "-9.5", "-0.01", "0.00", "0.01", "0009.5", "9.55", "10"];
        assert!(
            ascending
                .is_sorted_by(|left, right| sortable_decimal(left.as_bytes()) < sortable_decimal(right.as_bytes()))
        );
        assert_eq!(sortable_decimal(b"-0.00"), sortable_decimal(b"0"));
    }

    #[test]
    fn padding_puts_a_tab_before_the_end() {
        assert_eq!(compare_padded(b"a\t", b"a", b" "), Ordering::Less);
        assert_eq!(compare_padded(b"a  ", b"a", b" "), Ordering::Equal);
        assert_eq!(compare_padded(b"a\t", b"a", b""), Ordering::Greater);
    }
}
