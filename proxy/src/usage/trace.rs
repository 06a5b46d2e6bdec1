//! What one statement has done so far.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// One shard.
    Single,
    /// Several shards, whose answers are merged or added up.
    Scatter,
    /// A server finishes it on copies of its inputs.
    Gather,
    /// No shard, as with SET and COMMIT.
    Other,
}

impl Way {
    pub const ALL: [(&str, Self); 4] =
        [("single", Self::Single), ("scatter", Self::Scatter), ("gather", Self::Gather), ("other", Self::Other)];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

#[derive(Default)]
pub struct Trace {
    /// Its number in the snapshot.
    pub database: usize,
    pub is_write: bool,
    pub has_gathered: bool,
    /// Sent or affected.
    pub rows: u64,
    first: Option<u32>,
    /// In order, and empty while there is only one, which therefore needs no allocation.
    several: Vec<u32>,
}

impl Trace {
    #[inline]
    pub fn visit(&mut self, database: usize, shard: u32, is_write: bool) {
        (self.database, self.is_write) = (database, self.is_write | is_write);
        let first = *self.first.get_or_insert(shard);
        if first != shard {
            if self.several.is_empty() {
                self.several.push(first);
            }
            if let Err(position) = self.several.binary_search(&shard) {
                self.several.insert(position, shard);
            }
        }
    }

    /// In order, and each once however often it was asked.
    #[inline]
    pub fn shards(&self) -> &[u32] {
        if self.several.is_empty() { self.first.as_slice() } else { &self.several }
    }

    #[inline]
    pub fn way(&self) -> Way {
        match self.shards() {
            _ if self.has_gathered => Way::Gather,
            [] => Way::Other,
            [_] => Way::Single,
            _ => Way::Scatter,
        }
    }
}
