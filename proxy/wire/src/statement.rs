//! Prepared statements: the reply to a prepare, and the parameters of an execution.

use crate::row::{put_binary_value, read_binary_value};
use crate::{Malformed, Put, Reader, column_type};

const UNSIGNED: u8 = 0x80;
const READ_ONLY_CURSOR: u8 = 1;

/// The first packet of a successful prepare; the parameters' and the columns' definitions follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct PrepareOk {
    pub statement: u32,
    pub columns: u16,
    pub parameters: u16,
}

impl PrepareOk {
    pub fn read(payload: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        reader.u8()?;
        Ok(Self { statement: reader.u32()?, columns: reader.u16()?, parameters: reader.u16()? })
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.push(0);
        out.put_u32(self.statement);
        out.put_u16(self.columns);
        out.put_u16(self.parameters);
        out.extend_from_slice(&[0; 3]);
    }
}

/// A bound parameter, or a cell of a binary row, still encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parameter<'a> {
    pub type_code: u8,
    pub unsigned: bool,
    /// `None` is NULL.
    pub bytes: Option<&'a [u8]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ParameterValue<'a> {
    Null,
    Integer(i128),
    Float(f64),
    Decimal(&'a [u8]),
    Text(&'a [u8]),
    /// The year in two bytes, then one each for the month, day, hour, minute and second, then four for microseconds.
    /// Parts at the end that are zero may be left out.
    Date(&'a [u8]),
    /// A time or a bit field.
    Other,
}

impl<'a> Parameter<'a> {
    #[inline]
    pub fn value(&self) -> ParameterValue<'a> {
        use column_type::*;
        let Some(bytes) = self.bytes else { return ParameterValue::Null };
        match self.type_code {
            NULL => ParameterValue::Null,
            code if is_integer(code) => {
                let is_negative = !self.unsigned && bytes.last().is_some_and(|byte| byte & 0x80 != 0);
                let extension = -i128::from(is_negative);
                ParameterValue::Integer(bytes.iter().rev().fold(extension, |high, &low| (high << 8) | i128::from(low)))
            }
            FLOAT => bytes
                .try_into()
                .map_or(ParameterValue::Other, |raw| ParameterValue::Float(f32::from_le_bytes(raw).into())),
            DOUBLE => {
                bytes.try_into().map_or(ParameterValue::Other, |raw| ParameterValue::Float(f64::from_le_bytes(raw)))
            }
            DECIMAL | OLD_DECIMAL => ParameterValue::Decimal(bytes),
            VARCHAR | TINY_BLOB..=STRING => ParameterValue::Text(bytes),
            // What a server makes of a time that is sent with a DATE is not defined.
            DATE if bytes.iter().skip(4).all(|&byte| byte == 0) => ParameterValue::Date(bytes),
            DATETIME | TIMESTAMP => ParameterValue::Date(bytes),
            _ => ParameterValue::Other,
        }
    }
}

/// What a statement keeps between commands: its parameter types, which a client may send only once, and long data.
#[derive(Debug, Default)]
pub struct Bindings {
    count: usize,
    types: Vec<u8>,
    long_data: Vec<Option<Vec<u8>>>,
    long_data_size: usize,
}

impl Bindings {
    pub fn new(count: usize) -> Self {
        Self { count, ..Self::default() }
    }

    /// Returns how much long data the statement now holds.
    pub fn add_long_data(&mut self, parameter: u16, data: &[u8]) -> Result<usize, Malformed> {
        self.long_data.resize(self.count, None);
        let held = self.long_data.get_mut(usize::from(parameter)).ok_or(Malformed("no such parameter"))?;
        held.get_or_insert_default().extend_from_slice(data);
        self.long_data_size += data.len();
        Ok(self.long_data_size)
    }

    #[inline]
    pub fn clear_long_data(&mut self) {
        self.long_data.clear();
        self.long_data_size = 0;
    }

    /// `arguments` are as for [`Bindings::read`].
    #[inline]
    pub fn asks_for_cursor(arguments: &[u8]) -> bool {
        arguments.first().is_some_and(|flags| flags & READ_ONLY_CURSOR != 0)
    }

    /// Reads what follows the statement id in an execute command.
    #[inline]
    pub fn read<'a>(&'a mut self, arguments: &'a [u8]) -> Result<Vec<Parameter<'a>>, Malformed> {
        let mut reader = Reader::new(arguments);
        // Cursor flags and the iteration count.
        reader.take(5)?;
        if self.count == 0 {
            return Ok(Vec::new());
        }
        let nulls = reader.take(self.count.div_ceil(8))?;
        if reader.u8()? != 0 {
            reader.take(self.count * 2)?.clone_into(&mut self.types);
        } else if self.types.is_empty() {
            return Err(Malformed("the parameter types were never sent"));
        }
        let mut parameters = Vec::with_capacity(self.count);
        for (index, pair) in self.types.chunks_exact(2).enumerate() {
            let (mut type_code, unsigned) = (pair[0], pair[1] & UNSIGNED != 0);
            let bytes = if let Some(Some(data)) = self.long_data.get(index) {
                if !matches!(type_code, column_type::TINY_BLOB..=column_type::STRING) {
                    type_code = column_type::BLOB;
                }
                Some(data.as_slice())
            } else if nulls[index / 8] & (1 << (index % 8)) != 0 {
                None
            } else {
                Some(read_binary_value(&mut reader, type_code)?)
            };
            parameters.push(Parameter { type_code, unsigned, bytes });
        }
        Ok(parameters)
    }
}

/// Writes an execute command after its command byte. It always sends types, as clients share the statement.
#[inline]
pub fn put_execute<'a>(
    statement: u32,
    parameters: impl ExactSizeIterator<Item = Parameter<'a>> + Clone,
    out: &mut Vec<u8>,
) {
    out.put_u32(statement);
    out.extend_from_slice(&[0, 1, 0, 0, 0]);
    if parameters.len() == 0 {
        return;
    }
    let nulls = out.len();
    out.resize(nulls + parameters.len().div_ceil(8), 0);
    out.push(1);
    for parameter in parameters.clone() {
        out.extend_from_slice(&[parameter.type_code, if parameter.unsigned { UNSIGNED } else { 0 }]);
    }
    for (index, parameter) in parameters.enumerate() {
        match parameter.bytes {
            None => out[nulls + index / 8] |= 1 << (index % 8),
            Some(value) => put_binary_value(parameter.type_code, value, out),
        }
    }
}
