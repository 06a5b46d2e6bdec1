//! Passes frames on, in the batches in which they came.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};

use super::conversation::{Conversation, Frame};
use super::trap::Snare;
use super::{Board, Moment, Sent};

const HEADER: usize = 4;
const READ_SIZE: usize = 256 << 10;

pub async fn serve(listener: std::net::TcpListener, server_port: u16, board: Arc<Board>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    for connection in 0.. {
        tokio::spawn(relay(listener.accept().await?.0, server_port, connection, board.clone()));
    }
    Ok(())
}

/// Ends, and so closes both sides, when either does.
async fn relay(mut client: TcpStream, server_port: u16, connection: u64, board: Arc<Board>) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let conversation = Mutex::new(Conversation::default());
    let has_heard = Mutex::new(false);

    let commands = pass_on(from_client, to_server, |frames| {
        let mut conversation = conversation.lock().unwrap();
        let mut follow = |frame| {
            let sql = conversation.command(frame)?;
            let begins_round_trip = std::mem::take(&mut *has_heard.lock().unwrap());
            let snare = board.note(Sent { connection, sql, begins_round_trip })?;
            if snare.moment == Moment::Before {
                return Some(snare);
            }
            conversation.snare_reply(snare);
            None
        };
        frames.iter().map(&mut follow).collect()
    });
    let replies = pass_on(from_server, to_client, |frames| {
        *has_heard.lock().unwrap() = true;
        frames.iter().map(|frame| conversation.lock().unwrap().reply(frame)).collect()
    });
    tokio::select! {
        ended = commands => ended,
        ended = replies => ended,
    }
}

/// `inspect` gives, for each frame of a batch, the snare that holds it.
async fn pass_on(
    mut source: ReadHalf<'_>,
    mut sink: WriteHalf<'_>,
    mut inspect: impl FnMut(&[Frame]) -> Vec<Option<Snare>>,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(READ_SIZE);
    while source.read_buf(&mut buffer).await? > 0 {
        let frames = whole_frames(&buffer);
        let (mut sent, mut end) = (0, 0);
        for (frame, snare) in frames.iter().zip(inspect(&frames)) {
            if let Some(snare) = snare {
                sink.write_all(&buffer[sent..end]).await?;
                sent = end;
                snare.hold().await.map_err(|_| io::ErrorKind::ConnectionAborted)?;
            }
            end += HEADER + frame.payload.len();
        }
        sink.write_all(&buffer[sent..end]).await?;
        buffer.drain(..end);
    }
    Ok(())
}

fn whole_frames(mut bytes: &[u8]) -> Vec<Frame<'_>> {
    let next = || {
        let (&[a, b, c, sequence], rest) = bytes.split_first_chunk::<HEADER>()?;
        let (payload, rest) = rest.split_at_checked(u32::from_le_bytes([a, b, c, 0]) as usize)?;
        bytes = rest;
        Some(Frame { sequence, payload })
    };
    std::iter::from_fn(next).collect()
}
