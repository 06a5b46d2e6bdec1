//! Framing. A packet is a run of frames; every frame but the last holds exactly [`MAX_FRAME`] bytes.

pub const MAX_FRAME: usize = 0xFF_FFFF;
const HEADER: usize = 4;
const LEAST_GROWTH: usize = 2 << 10;
/// How far a buffer grows merely because reads fill it. Only a packet that needs more makes it larger.
const STREAMING_SIZE: usize = 128 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameHeader {
    pub length: usize,
    pub sequence: u8,
}

impl FrameHeader {
    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        let &[a, b, c, sequence] = bytes.first_chunk()?;
        Some(Self { length: u32::from_le_bytes([a, b, c, 0]) as usize, sequence })
    }

    #[inline]
    fn bytes(self) -> [u8; HEADER] {
        let [a, b, c, _] = (self.length as u32).to_le_bytes();
        [a, b, c, self.sequence]
    }
}

/// Received bytes. It grows with what arrives, never with what a header promises.
#[derive(Debug, Default)]
pub struct Inbox {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    resting_size: usize,
}

impl Inbox {
    pub fn new(resting_size: usize) -> Self {
        Self { buffer: vec![0; resting_size], start: 0, end: 0, resting_size }
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn unread_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.start += count;
    }

    /// Room for the next read; follow with [`Inbox::filled`].
    #[inline]
    pub fn spare(&mut self) -> &mut [u8] {
        let size = self.buffer.len();
        let was_full = self.end == size;
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if was_full && (size < STREAMING_SIZE || self.end == size) {
            // The allocator doubles the capacity; only what may be read into is touched.
            self.buffer.resize(size + size.clamp(LEAST_GROWTH, 1 << 20), 0);
        }
        &mut self.buffer[self.end..]
    }

    #[inline]
    pub fn filled(&mut self, count: usize) {
        self.end += count;
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let spare = self.spare();
            let (now, later) = bytes.split_at(bytes.len().min(spare.len()));
            spare[..now.len()].copy_from_slice(now);
            self.filled(now.len());
            bytes = later;
        }
    }

    /// Gives back the memory that a large packet needed, if it is more than `tolerated`.
    #[inline]
    pub fn rest(&mut self, tolerated: usize) {
        if self.buffer.len() > tolerated && self.start == self.end {
            *self = Self::new(self.resting_size);
        }
    }

    #[inline]
    pub fn header(&self) -> Option<FrameHeader> {
        FrameHeader::read(self.unread())
    }

    /// Removes the next frame's header, for a caller that streams the body through [`Inbox::unread`].
    pub fn take_header(&mut self) -> Option<FrameHeader> {
        self.header().inspect(|_| self.start += HEADER)
    }

    /// The next packet's length as far as its headers have arrived, and whether all of it has.
    #[inline]
    pub fn measure(&self) -> (usize, bool) {
        let (mut rest, mut total) = (self.unread(), 0);
        while let Some(header) = FrameHeader::read(rest) {
            total += header.length;
            match rest.get(HEADER + header.length..) {
                Some(after) if header.length == MAX_FRAME => rest = after,
                after => return (total, after.is_some()),
            }
        }
        (total, false)
    }

    #[inline]
    pub fn has_packet(&self) -> bool {
        self.measure().1
    }

    /// Removes the next packet, if it is whole, and returns its payload and its last sequence number.
    #[inline]
    pub fn take_packet(&mut self) -> Option<(&[u8], u8)> {
        if !self.has_packet() {
            return None;
        }
        let mut header = self.take_header()?;
        let first = self.start;
        self.start += header.length;
        let mut last = self.start;
        while header.length == MAX_FRAME {
            header = self.take_header()?;
            self.buffer.copy_within(self.start..self.start + header.length, last);
            self.start += header.length;
            last += header.length;
        }
        Some((&self.buffer[first..last], header.sequence))
    }
}

/// A place in an [`Outbox`] to go back to.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    length: usize,
    sequence: u8,
    sendings: u64,
}

/// Framed bytes that wait to be sent.
#[derive(Debug, Default)]
pub struct Outbox {
    buffer: Vec<u8>,
    sent: usize,
    sendings: u64,
    /// The number that the next frame gets.
    pub sequence: u8,
}

impl Outbox {
    #[inline]
    pub fn unsent(&self) -> &[u8] {
        &self.buffer[self.sent..]
    }

    #[inline]
    pub fn sent(&mut self, count: usize) {
        self.sent += count;
        self.sendings += 1;
        if self.sent == self.buffer.len() {
            self.buffer.clear();
            self.sent = 0;
        }
    }

    /// Gives back the memory that a large packet needed, if it is more than `tolerated`.
    #[inline]
    pub fn rest(&mut self, tolerated: usize) {
        if self.buffer.capacity() > tolerated && self.buffer.is_empty() {
            self.buffer = Vec::new();
        }
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { length: self.buffer.len(), sequence: self.sequence, sendings: self.sendings }
    }

    /// Takes back what was added since `mark`, unless something has been sent meanwhile. Returns whether it did.
    pub fn rewind(&mut self, mark: Mark) -> bool {
        if mark.sendings == self.sendings {
            self.buffer.truncate(mark.length);
            self.sequence = mark.sequence;
        }
        mark.sendings == self.sendings
    }

    /// Adds the packet whose payload `write` appends.
    #[inline]
    pub fn packet(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let at = self.buffer.len();
        self.buffer.extend_from_slice(&[0; HEADER]);
        write(&mut self.buffer);
        let length = self.buffer.len() - at - HEADER;
        if length < MAX_FRAME {
            let header = self.next_header(length);
            self.buffer[at..at + HEADER].copy_from_slice(&header);
        } else {
            self.split_into_frames(at, length);
        }
    }

    /// Adds the first packet of an exchange.
    #[inline]
    pub fn command(&mut self, code: u8, write: impl FnOnce(&mut Vec<u8>)) {
        self.sequence = 0;
        self.packet(|out| {
            out.push(code);
            write(out);
        });
    }

    #[inline]
    pub fn payload(&mut self, payload: &[u8]) {
        self.packet(|out| out.extend_from_slice(payload));
    }

    /// Starts a frame whose body follows through [`Outbox::body`].
    pub fn start_frame(&mut self, length: usize) {
        let header = self.next_header(length);
        self.body(&header);
    }

    pub fn body(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    #[inline]
    fn next_header(&mut self, length: usize) -> [u8; HEADER] {
        let header = FrameHeader { length, sequence: self.sequence };
        self.sequence = self.sequence.wrapping_add(1);
        header.bytes()
    }

    #[cold]
    fn split_into_frames(&mut self, at: usize, length: usize) {
        let frames = length / MAX_FRAME + 1;
        self.buffer.resize(self.buffer.len() + (frames - 1) * HEADER, 0);
        // Last frame first, so that no move overwrites bytes that have yet to move.
        for index in (0..frames).rev() {
            let size = (length - index * MAX_FRAME).min(MAX_FRAME);
            let (from, to) = (at + HEADER + index * MAX_FRAME, at + index * (HEADER + MAX_FRAME));
            self.buffer.copy_within(from..from + size, to + HEADER);
            let header = FrameHeader { length: size, sequence: self.sequence.wrapping_add(index as u8) };
            self.buffer[to..to + HEADER].copy_from_slice(&header.bytes());
        }
        self.sequence = self.sequence.wrapping_add(frames as u8);
    }
}
