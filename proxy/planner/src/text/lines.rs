//! Finds the lines and fields of a LOAD DATA file where a server will.

use std::borrow::Cow;

use super::statement::unescaped;

#[derive(Debug)]
pub(crate) struct LineFormat {
    field_end: Vec<u8>,
    line_end: Vec<u8>,
    quote: Option<u8>,
    escape: Option<u8>,
    /// How many fields the statement takes. Quotes mean nothing in what a line has beyond them.
    fields: usize,
    is_special: Box<[bool; 256]>,
}

enum Ending {
    Field,
    Line,
    Bytes,
}

impl LineFormat {
    /// `None` if the marks overlap, as it then takes a server to say how they are read.
    pub fn new(field_end: Vec<u8>, line_end: Vec<u8>, quote: &[u8], escape: &[u8], fields: usize) -> Option<Self> {
        let marks = [&field_end[..], &line_end, quote, if escape == quote { &[] } else { escape }];
        let overlaps = |(index, mark): (usize, &&[u8])| {
            marks[..index].iter().any(|other| mark.iter().any(|byte| other.contains(byte)))
        };
        if field_end.is_empty()
            || line_end.is_empty()
            || quote.len() > 1
            || escape.len() > 1
            || !marks.concat().is_ascii()
            || escape.iter().any(|byte| byte.is_ascii_alphanumeric() || b" +-.".contains(byte))
            || marks.iter().enumerate().any(overlaps)
        {
            return None;
        }
        let is_special =
            Box::new(std::array::from_fn(|byte| marks.iter().any(|mark| mark.first() == Some(&(byte as u8)))));
        Some(Self {
            quote: quote.first().copied(),
            escape: escape.first().copied(),
            field_end,
            line_end,
            fields,
            is_special,
        })
    }

    /// The end of the first line, if `bytes` hold it, and the fields with the `wanted` numbers as they are written.
    #[inline]
    pub fn read_line<'b>(&self, bytes: &'b [u8], wanted: [Option<usize>; 2]) -> (Option<usize>, [Option<&'b [u8]>; 2]) {
        let (mut at, mut found) = (0, [None; 2]);
        for number in 0..self.fields {
            let (field, ending) = self.read_field(bytes, &mut at);
            (0..2).filter(|&index| wanted[index] == Some(number)).for_each(|index| found[index] = Some(field));
            match ending {
                Ending::Field => {}
                Ending::Line => return (Some(at), found),
                Ending::Bytes => return (None, found),
            }
        }
        (self.skip_line(bytes, at), found)
    }

    #[inline]
    fn read_field<'b>(&self, bytes: &'b [u8], at: &mut usize) -> (&'b [u8], Ending) {
        let (start, quote) = (*at, self.quote.filter(|quote| bytes.get(*at) == Some(quote)));
        *at += usize::from(quote.is_some());
        while let Some(offset) =
            bytes.get(*at..).and_then(|rest| rest.iter().position(|&byte| self.is_special[usize::from(byte)]))
        {
            let mark = *at + offset;
            let (byte, next) = (Some(bytes[mark]), bytes.get(mark + 1).copied());
            let is_escape = byte == self.escape && (self.escape != self.quote || next == byte);
            *at = mark + 1;
            if is_escape || byte == quote && next == byte {
                *at += 1;
            } else if quote.is_none() {
                if let Some(ending) = self.ending(bytes, mark, at) {
                    return (&bytes[start..mark], ending);
                }
            } else if byte == quote
                && let Some(ending) = self.ending(bytes, mark + 1, at)
            {
                return (&bytes[start + 1..mark], ending);
            }
        }
        (&bytes[start..], Ending::Bytes)
    }

    /// Moves `at` past the terminator that stands at `mark`, if one does.
    #[inline]
    fn ending(&self, bytes: &[u8], mark: usize, at: &mut usize) -> Option<Ending> {
        let (length, ending) = match &bytes[mark..] {
            [] => (0, Ending::Bytes),
            rest if rest.starts_with(&self.field_end) => (self.field_end.len(), Ending::Field),
            rest if rest.starts_with(&self.line_end) => (self.line_end.len(), Ending::Line),
            _ => return None,
        };
        *at = mark + length;
        Some(ending)
    }

    /// What a server stores of a field. `None` for NULL, and where that depends on whether the field was quoted.
    pub fn text<'b>(&self, field: &'b [u8]) -> Option<Cow<'b, [u8]>> {
        let has_quote =
            self.quote.is_some_and(|quote| field == b"NULL" || field.windows(2).any(|pair| pair == [quote; 2]));
        match self.escape.filter(|escape| Some(*escape) != self.quote && field.contains(escape)) {
            _ if has_quote => None,
            None => Some(field.into()),
            Some(escape) => {
                let (mut text, mut bytes) = (Vec::new(), field.iter().copied());
                while let Some(byte) = bytes.next() {
                    text.push(if byte == escape {
                        unescaped(bytes.next().filter(|&letter| letter != b'N')?)
                    } else {
                        byte
                    });
                }
                Some(text.into())
            }
        }
    }

    /// The end of the line that goes on at `at`.
    pub fn skip_line(&self, bytes: &[u8], mut at: usize) -> Option<usize> {
        while !bytes.get(at..)?.starts_with(&self.line_end) {
            at += 1 + usize::from(Some(*bytes.get(at)?) == self.escape);
        }
        Some(at + self.line_end.len())
    }
}

#[cfg(test)]
mod tests {
    use super::LineFormat;

    /// Each line's length and second field.
    fn lines(format: &LineFormat, mut bytes: &[u8]) -> Vec<(usize, Option<Vec<u8>>)> {
        let mut lines = Vec::new();
        while let (Some(end), [field, _]) = format.read_line(bytes, [Some(1), None]) {
            lines.push((end, field.map(<[u8]>::to_vec)));
            bytes = &bytes[end..];
        }
        lines
    }

    fn csv() -> LineFormat {
        LineFormat::new(b",".into(), b"\r\n".into(), b"\"", b"\\", 2).unwrap()
    }

    #[test]
    fn quotes_and_escapes_hide_terminators() {
        let found = lines(&csv(), b"\"a\"\",\r\n\",\"7\"\r\na\\,b,8,\"x\r\nalone\r\n");
        assert_eq!(found, [(14, Some(b"7".into())), (11, Some(b"8".into())), (7, None)]);
    }

    #[test]
    fn what_is_read_of_a_part_of_a_file_holds_for_the_whole() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let file: Vec<u8> = (0..24).map(|_| b"\",\\\r\n\r\na1"[random.usize(..9)]).collect();
            assert!(lines(&csv(), &file).starts_with(&lines(&csv(), &file[..random.usize(..24)])), "{file:?}");
        }
    }
}
