//! A database's shards as people refer to them: by number, or by a name such as `dn1`.

use std::collections::HashMap;

use crate::fault::{Problem, quoted};
use crate::{Naming, names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shards {
    count: u32,
    /// By shard. Empty if the shards have none.
    names: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Shards {
    pub fn unnamed(count: u32) -> Self {
        Self { count, names: Vec::new(), numbers: HashMap::new() }
    }

    pub fn named(count: u32, naming: &Naming) -> Result<Self, Problem> {
        let mut shards = Self { names: naming.expand("name", count)?, ..Self::unnamed(count) };
        for (shard, name) in (0..).zip(&shards.names) {
            names::check_shard(name)?;
            if let Some(twin) = shards.numbers.insert(name.clone(), shard) {
                let fault = format!("shards {twin} and {shard} are both named {}", quoted(name));
                return Err(Problem::new(fault, "Give each shard a name of its own"));
            }
        }
        Ok(shards)
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn name(&self, shard: u32) -> Option<&str> {
        self.names.get(shard as usize).map(String::as_str)
    }

    /// The shard with this number or name.
    pub fn get(&self, text: &str) -> Option<u32> {
        self.numbers.get(text).copied().or(text.parse().ok()).filter(|&shard| shard < self.count)
    }

    pub fn find(&self, text: &str) -> Result<u32, Problem> {
        let text = text.trim();
        self.get(text).ok_or_else(|| match (text.parse::<u64>(), &self.names[..]) {
            (Ok(number), _) => Problem::new(
                format!("there is no shard {number}"),
                format!("Shards count from 0, so the last is {}", self.count.saturating_sub(1)),
            ),
            (_, []) => Problem::new(
                format!("{} is not a shard", quoted(text)),
                "Write a number, or for several a list such as \"0-31, 96\"",
            ),
            (_, [first, ..]) => match names::nearest_name(text, self.names.iter().map(String::as_str)) {
                Some(nearest) => {
                    Problem::new(format!("unknown shard {}", quoted(text)), format!("Did you mean `{nearest}`?"))
                }
                None => Problem::new(
                    format!("unknown shard {}", quoted(text)),
                    format!("Write a number, or a name such as `{first}`"),
                ),
            },
        })
    }

    /// Reads a list such as `0-31, dn97`, in its order. A blank text is the empty list.
    pub fn list(&self, text: &str) -> Result<Vec<u32>, Problem> {
        let mut list = Vec::new();
        for range in text.split(',').map(str::trim).filter(|range| !range.is_empty()) {
            let (first, last) = self.range(range)?;
            if first > last {
                let fault = format!("the range {first}-{last} runs backwards");
                return Err(Problem::new(fault, format!("Write {last}-{first}")));
            }
            list.extend(first..=last);
            if list.len() > crate::MAX_SHARDS as usize * 2 {
                return Err(Problem::new("the list of shards is too long", "List each shard once"));
            }
        }
        Ok(list)
    }

    /// A name may hold a dash itself.
    fn range(&self, text: &str) -> Result<(u32, u32), Problem> {
        let ends = text.match_indices('-').map(|(at, _)| (text[..at].trim(), &text[at + 1..]));
        let (first, last) = match self.get(text) {
            Some(_) => (text, text),
            None => ends.rev().find(|(first, _)| self.get(first).is_some()).unwrap_or((text, text)),
        };
        Ok((self.find(first)?, self.find(last)?))
    }
}
