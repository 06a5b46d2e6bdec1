//! The compressed protocol: framed packets, cut anywhere, in a second layer of frames that zlib may have packed.

use flate2::{Compress, Decompress, FlushCompress, FlushDecompress, Status};

use crate::{Inbox, MAX_FRAME, Malformed};

/// The length of the body, a sequence number, and the length of what the body unpacks to, or 0 if it is not packed.
const HEADER: usize = 7;
/// Less than this travels in one network packet anyway, and setting zlib up would cost more than the statement.
const WORTH_PACKING: usize = 1024;

#[derive(Debug, Default)]
pub struct Compression {
    /// The number that the next frame gets.
    pub sequence: u8,
}

impl Compression {
    /// Appends one frame with `bytes`, which must fit one.
    pub fn pack(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        assert!(bytes.len() <= MAX_FRAME);
        let (at, body) = (out.len(), out.len() + HEADER);
        out.resize(body + bytes.len(), 0);
        let packed = (bytes.len() >= WORTH_PACKING).then(|| deflate(bytes, &mut out[body..])).flatten();
        match packed {
            Some(length) => out.truncate(body + length),
            None => out[body..].copy_from_slice(bytes),
        }
        let [a, b, c, _] = ((out.len() - body) as u32).to_le_bytes();
        let [d, e, f, _] = packed.map_or(0, |_| bytes.len() as u32).to_le_bytes();
        out[at..body].copy_from_slice(&[a, b, c, self.sequence, d, e, f]);
        self.sequence = self.sequence.wrapping_add(1);
    }

    /// Moves the content of the next frame from `frames` to `packets`, and tells whether that frame had arrived.
    /// It takes only one, since a reply is numbered after its own command's frames, and one may unpack to 16 MB.
    pub fn unpack(&mut self, frames: &mut Inbox, packets: &mut Inbox) -> Result<bool, Malformed> {
        let Some((&[a, b, c, sequence, d, e, f], rest)) = frames.unread().split_first_chunk() else { return Ok(false) };
        let Some(body) = rest.get(..u32::from_le_bytes([a, b, c, 0]) as usize) else { return Ok(false) };
        match u32::from_le_bytes([d, e, f, 0]) as usize {
            0 => packets.push(body),
            length => inflate(body, length, packets).ok_or(Malformed("it does not unpack to its stated length"))?,
        }
        frames.consume(HEADER + body.len());
        self.sequence = sequence.wrapping_add(1);
        Ok(true)
    }
}

/// The packed length, if it fits `room`.
fn deflate(bytes: &[u8], room: &mut [u8]) -> Option<usize> {
    let mut packer = Compress::new(flate2::Compression::fast(), true);
    let status = packer.compress(bytes, room, FlushCompress::Finish).ok()?;
    (status == Status::StreamEnd).then_some(packer.total_out() as usize)
}

/// Memory grows with what comes out, and not with what the header promises.
fn inflate(body: &[u8], length: usize, packets: &mut Inbox) -> Option<()> {
    let mut unpacker = Decompress::new(true);
    let progress = |unpacker: &Decompress| (unpacker.total_in() as usize, unpacker.total_out() as usize);
    loop {
        let before = progress(&unpacker);
        let status = unpacker.decompress(&body[before.0..], packets.spare(), FlushDecompress::None).ok()?;
        let after = progress(&unpacker);
        packets.filled(after.1 - before.1);
        if status == Status::StreamEnd || after == before || after.1 > length {
            return (status == Status::StreamEnd && after.1 == length).then_some(());
        }
    }
}
