//! Tells commands and their replies apart by their sequence numbers.
//!
//! It loses track of the replies after a command of 16 MB or more.

use std::collections::{HashMap, VecDeque};

use rhumb_wire::Command;

use super::trap::Snare;

const LOGGED_BYTES: usize = 1000;
const OK: u8 = 0x00;
const END: u8 = 0xFE;
const ERROR: u8 = 0xFF;

pub struct Frame<'a> {
    pub sequence: u8,
    pub payload: &'a [u8],
}

#[derive(Default)]
pub struct Conversation {
    unanswered: VecDeque<Unanswered>,
    prepared: HashMap<Vec<u8>, String>,
    /// Sequence numbers wrap, so a long upload or result has frames that look like first ones.
    upload_wraps: bool,
    result_wraps: bool,
}

struct Unanswered {
    prepares: Option<String>,
    snare: Option<Snare>,
}

impl Conversation {
    /// Describes a frame from the client, if it is a command that expects a reply.
    pub fn command(&mut self, frame: &Frame) -> Option<String> {
        let is_first = frame.sequence == 0 && !self.upload_wraps;
        self.upload_wraps = frame.sequence == u8::MAX && !frame.payload.is_empty();
        let (&code, rest) = frame.payload.split_first().filter(|_| is_first)?;
        let text = || String::from_utf8_lossy(&rest[..rest.len().min(LOGGED_BYTES)]).into_owned();
        let description = match code {
            Command::QUIT | Command::LONG_DATA | Command::CLOSE_STATEMENT => return None,
            Command::QUERY => text(),
            Command::PREPARE => format!("PREPARE {}", text()),
            Command::EXECUTE => rest.get(..4).and_then(|id| self.prepared.get(id)).cloned().unwrap_or_default(),
            Command::PING => "PING".to_owned(),
            _ => format!("COMMAND {code}"),
        };
        self.unanswered.push_back(Unanswered { prepares: (code == Command::PREPARE).then(text), snare: None });
        Some(description)
    }

    /// Keeps `snare` for the reply to the latest command.
    pub fn snare_reply(&mut self, snare: Snare) {
        if let Some(latest) = self.unanswered.back_mut() {
            latest.snare = Some(snare);
        }
    }

    /// Follows a frame from the server, and gives the snare that was kept for it.
    pub fn reply(&mut self, frame: &Frame) -> Option<Snare> {
        let is_first = frame.sequence == 1 && !self.result_wraps;
        self.result_wraps = frame.sequence == 0 && !matches!(frame.payload, [END | ERROR, ..]);
        let answered = is_first.then(|| self.unanswered.pop_front())??;
        if let (Some(sql), [OK, a, b, c, d, ..]) = (answered.prepares, frame.payload) {
            self.prepared.insert(vec![*a, *b, *c, *d], sql);
        }
        answered.snare
    }
}
