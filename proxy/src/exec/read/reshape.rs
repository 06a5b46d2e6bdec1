//! Gives rows the columns that one MySQL would. A UNION or a temporary table widens integers, and loses ZEROFILL,
//! `TINYINT(1)` and where a column came from; the probe's description has all that.

use rhumb_wire::{Cells, Column, Malformed, Parameter, ParameterValue, Protocol, column_flag, column_type, put_row};

use crate::exec::Client;
use crate::failure::Failure;

/// How a column's values are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    pub type_code: u8,
    pub is_unsigned: bool,
    pub is_bytes: bool,
}

pub fn encodings(columns: &[Vec<u8>]) -> Result<Vec<Encoding>, Malformed> {
    columns.iter().map(|definition| Column::read(definition).map(|column| Encoding::of(&column))).collect()
}

impl Encoding {
    pub fn of(column: &Column) -> Self {
        let (is_unsigned, is_bytes) =
            (column.flags & column_flag::UNSIGNED != 0, column.charset == rhumb_wire::BINARY_CHARSET);
        Self { type_code: column.type_code, is_unsigned, is_bytes }
    }

    pub fn is_string(self) -> bool {
        matches!(self.type_code, column_type::VARCHAR | column_type::TINY_BLOB..=column_type::STRING)
    }

    fn is_whole_or_decimal(self) -> bool {
        column_type::is_integer(self.type_code) || self.type_code == column_type::DECIMAL
    }

    /// Of a cell in the binary protocol.
    #[inline]
    pub fn value(self, cell: &[u8]) -> ParameterValue<'_> {
        Parameter { type_code: self.type_code, unsigned: self.is_unsigned, bytes: Some(cell) }.value()
    }

    #[inline]
    pub fn integer(self, protocol: Protocol, cell: &[u8]) -> Option<i128> {
        match (protocol == Protocol::Binary).then(|| self.value(cell)) {
            Some(ParameterValue::Integer(number)) => Some(number),
            _ => str::from_utf8(cell).ok()?.parse().ok(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Change {
    None,
    /// Text, to this length.
    FillWithZeros(usize),
    /// A number that stands for bits, to this many bytes.
    ToBits(Encoding, Protocol, usize),
    /// A binary number, to another type.
    Convert {
        from: Encoding,
        to: u8,
    },
}

pub struct Reshape {
    protocol: Protocol,
    columns: Vec<Vec<u8>>,
    changes: Vec<Change>,
    arriving_types: Vec<u8>,
    types: Vec<u8>,
    changes_nothing: bool,
    /// The changed cells of the row at hand.
    scratch: Vec<Vec<u8>>,
}

impl Reshape {
    /// `arriving` may have more columns than are `described`; those are dropped.
    pub fn new(protocol: Protocol, described: &[Vec<u8>], arriving: &[Vec<u8>]) -> Result<Self, Failure> {
        let (mut columns, mut changes, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (wanted, got) in described.iter().zip(arriving) {
            let (column, change) = reconcile(protocol, Column::read(wanted)?, Column::read(got)?);
            columns.push(Vec::new());
            columns.last_mut().into_iter().for_each(|out| column.put(out));
            changes.push(change);
            types.push(column.type_code);
        }
        let arriving_types = encodings(arriving)?.iter().map(|encoding| encoding.type_code).collect();
        let changes_nothing = arriving.len() == described.len() && changes.iter().all(|change| *change == Change::None);
        Ok(Self {
            protocol,
            scratch: vec![Vec::new(); columns.len()],
            columns,
            changes,
            arriving_types,
            types,
            changes_nothing,
        })
    }

    pub fn columns(&self) -> &[Vec<u8>] {
        &self.columns
    }

    pub fn gives_same_as(&self, other: &Self) -> bool {
        self.types == other.types
    }

    pub fn changes_nothing(&self) -> bool {
        self.changes_nothing
    }

    #[inline]
    pub fn send(&mut self, row: &[u8], client: &mut Client) -> Result<(), Malformed> {
        if self.changes_nothing {
            client.row(row);
            return Ok(());
        }
        let cells = Cells::new(self.protocol, &self.arriving_types, row)?;
        for ((cell, change), out) in cells.clone().zip(&self.changes).zip(&mut self.scratch) {
            if let Some(cell) = cell?.filter(|_| *change != Change::None) {
                out.clear();
                apply(*change, cell, out).ok_or(Malformed("a number does not fit its column"))?;
            }
        }
        let changed = cells.zip(&self.changes).zip(&self.scratch).map(|((cell, change), out)| {
            cell.ok().flatten().map(|cell| if *change == Change::None { cell } else { out })
        });
        client.socket.outbox.packet(|out| put_row(self.protocol, &self.types, changed, out));
        Ok(())
    }
}

/// The column that the client gets, and what its values need for that.
fn reconcile<'a>(protocol: Protocol, wanted: Column<'a>, got: Column<'a>) -> (Column<'a>, Change) {
    use column_type::*;
    let (to, from) = (Encoding::of(&wanted), Encoding::of(&got));
    let is_float = |encoding: Encoding| matches!(encoding.type_code, FLOAT | DOUBLE);
    let is_moment = |encoding: Encoding| matches!(encoding.type_code, DATETIME | TIMESTAMP);
    let has_no_fraction = |column: &Column| is_integer(column.type_code) || column.decimals == 0;
    let is_same_number =
        to.is_whole_or_decimal() && from.is_whole_or_decimal() && has_no_fraction(&wanted) && has_no_fraction(&got)
            || is_float(to) && is_float(from);
    let is_same_kind = is_same_number
        || to.type_code == from.type_code
        || from.type_code == NULL
        || to.is_string() && (from.is_string() || from.type_code == JSON)
        || is_moment(to) && is_moment(from);
    // Computed bits become a number in one server's temporary tables too.
    if to.type_code == BIT && is_integer(from.type_code) && !wanted.original_name.is_empty() {
        return (wanted, Change::ToBits(from, protocol, wanted.length.div_ceil(8).clamp(1, 8) as usize));
    } else if !is_same_kind {
        // The server's own result is never relabelled as something that it is not.
        let Column { charset, length, type_code, flags, decimals, .. } = got;
        return (Column { charset, length, type_code, flags, decimals, ..wanted }, Change::None);
    }
    let is_text = protocol == Protocol::Text || to.type_code == DECIMAL && from.type_code == DECIMAL;
    let fills = wanted.flags & column_flag::ZEROFILL != 0 && got.flags & column_flag::ZEROFILL == 0;
    let change = match is_text {
        true if fills && (to.is_whole_or_decimal() || is_float(to)) => Change::FillWithZeros(wanted.length as usize),
        false if is_same_number && fixed_width(to.type_code) != fixed_width(from.type_code) => {
            Change::Convert { from, to: to.type_code }
        }
        _ => Change::None,
    };
    (wanted, change)
}

fn apply(change: Change, cell: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match change {
        Change::None => {}
        Change::ToBits(from, protocol, width) => {
            out.extend_from_slice(&from.integer(protocol, cell)?.to_be_bytes()[16 - width..])
        }
        Change::FillWithZeros(length) => {
            out.resize(length.saturating_sub(cell.len()), b'0');
            out.extend_from_slice(cell);
        }
        Change::Convert { from, to } => match (from.value(cell), column_type::fixed_width(to)) {
            (ParameterValue::Float(number), Some(4)) => out.extend_from_slice(&(number as f32).to_le_bytes()),
            (ParameterValue::Float(number), _) => out.extend_from_slice(&number.to_le_bytes()),
            (_, None) => {
                out.extend_from_slice(itoa::Buffer::new().format(from.integer(Protocol::Binary, cell)?).as_bytes())
            }
            (_, Some(width)) => {
                let number = from
                    .integer(Protocol::Binary, cell)
                    .filter(|number| (-1..=1).contains(&(number >> (width * 8 - 1))))?;
                out.extend_from_slice(&number.to_le_bytes()[..width]);
            }
        },
    }
    Some(())
}
