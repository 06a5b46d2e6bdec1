//! The protocol's integers and strings.

use crate::Malformed;

const TRUNCATED: Malformed = Malformed("it ends too early");

/// A cursor over a payload that fails, never panics, at the end.
#[derive(Debug, Clone)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(payload: &'a [u8]) -> Self {
        Self(payload)
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        let (taken, rest) = self.0.split_at_checked(count).ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(TRUNCATED)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_le_bytes)
    }

    /// A length-encoded integer.
    #[inline]
    pub fn varint(&mut self) -> Result<u64, Malformed> {
        match self.u8()? {
            small @ ..=0xFA => Ok(small.into()),
            0xFC => self.u16().map(u64::from),
            0xFD => self.array().map(|[a, b, c]| u32::from_le_bytes([a, b, c, 0]).into()),
            0xFE => self.array().map(u64::from_le_bytes),
            _ => Err(Malformed("bad length prefix")),
        }
    }

    /// A length-encoded string.
    #[inline]
    pub fn string(&mut self) -> Result<&'a [u8], Malformed> {
        let length = usize::try_from(self.varint()?).map_err(|_| TRUNCATED)?;
        self.take(length)
    }

    /// A string that ends at a zero byte, or at the end of the payload.
    pub fn terminated(&mut self) -> &'a [u8] {
        let mut parts = self.0.splitn(2, |&byte| byte == 0);
        let text = parts.next().unwrap_or_default();
        self.0 = parts.next().unwrap_or_default();
        text
    }
}

/// The writing side of [`Reader`].
pub trait Put {
    fn put_u16(&mut self, value: u16);
    fn put_u32(&mut self, value: u32);
    fn put_varint(&mut self, value: u64);
    fn put_string(&mut self, text: &[u8]);
    fn put_terminated(&mut self, text: &[u8]);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_u16(&mut self, value: u16) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_varint(&mut self, value: u64) {
        let (prefix, width) = match value {
            ..=0xFA => return self.push(value as u8),
            0xFB..=0xFFFF => (0xFC, 2),
            0x1_0000..=0xFF_FFFF => (0xFD, 3),
            _ => (0xFE, 8),
        };
        self.push(prefix);
        self.extend_from_slice(&value.to_le_bytes()[..width]);
    }

    #[inline]
    fn put_string(&mut self, text: &[u8]) {
        self.put_varint(text.len() as u64);
        self.extend_from_slice(text);
    }

    fn put_terminated(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
        self.push(0);
    }
}
