//! Mycat's sequences, which all its schemas share.

use std::collections::BTreeMap;

use super::database::Database;
use super::element::Element;
use super::folder::{Folder, Pair};
use super::hosts::{DataNode, Hosts};
use super::text;
use crate::fault::{Problem, quoted};
use crate::{Fault, names};

const IN_FILE: &str = "sequence_conf.properties";
const IN_DATABASE: &str = "sequence_db_conf.properties";

enum Sequence {
    From(u64),
    SharedAt(DataNode),
}

/// By name in upper case.
pub struct Sequences(BTreeMap<String, Sequence>);

impl Sequences {
    pub fn read(folder: &Folder, system: Option<Element>, hosts: &Hosts) -> Self {
        let kind =
            system.and_then(|system| system.property("sequenceHandlerType").or(system.property("sequnceHandlerType")));
        let file = match (kind, system) {
            (Some("1"), _) => IN_DATABASE,
            (Some(kind), Some(system)) if kind != "0" => {
                let fault = format!("sequences of handler type {kind} are not carried over");
                system.note(Problem::new(
                    fault,
                    "List those that statements name under `sequences`, each with a `start` above its ids",
                ));
                return Self(BTreeMap::new());
            }
            _ if folder.has(IN_FILE) => IN_FILE,
            _ => return Self(BTreeMap::new()),
        };
        let mut sequences = BTreeMap::new();
        for Pair { line, name, value } in folder.pairs(file) {
            let (own_name, sequence) = match name.rsplit_once('.') {
                _ if file == IN_DATABASE => (&*name, hosts.node(&value).ok().cloned().map(Sequence::SharedAt)),
                Some((name, "CURID")) => {
                    (name, value.parse::<u64>().ok().and_then(|last| last.checked_add(1)).map(Sequence::From))
                }
                Some((_, "MINID" | "MAXID" | "HISIDS")) => continue,
                _ => (&*name, None),
            };
            match sequence.filter(|_| names::check_sequence(own_name).is_ok()) {
                Some(sequence) => drop(sequences.insert(own_name.to_uppercase(), sequence)),
                None if file == IN_DATABASE && hosts.node(&value).is_err() => {
                    let fault =
                        format!("the sequence {} is LEFT OUT: there is no dataNode {}", quoted(&name), quoted(&value));
                    folder.note(Fault::new(file, Some(line), Problem::new(fault, "Mend that, and import again")));
                }
                None => folder.skip_line(file, line, &format!("{name}={value}")),
            }
        }
        if file == IN_FILE && !sequences.is_empty() {
            let fault = "sequences in a file cannot be shared with a running Mycat, or between databases";
            folder.note(Fault::new(
                file,
                None,
                Problem::new(fault, "Import again once Mycat has stopped, or raise each `start` well above"),
            ));
        }
        Self(sequences)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The nodes that have Mycat's table of sequences.
    pub fn homes(&self) -> Vec<&DataNode> {
        let mut homes = Vec::new();
        for sequence in self.0.values() {
            if let Sequence::SharedAt(node) = sequence
                && !homes.contains(&node)
            {
                homes.push(node);
            }
        }
        homes
    }

    /// A database of one shard for each home that is a shard of no other.
    pub fn homes_apart_from(&self, databases: &[Database]) -> Vec<Database> {
        let is_apart = |node: &&DataNode| databases.iter().all(|database| database.shard_of(node).is_none());
        self.homes()
            .into_iter()
            .filter(is_apart)
            .map(|node| Database::bare(format!("sequences_{}", node.name), vec![node.clone()]))
            .collect()
    }

    /// The lines under a database's `sequences`.
    pub fn text(&self, database: &Database, all: &[Database]) -> String {
        let line = |(name, sequence): (&String, &Sequence)| match sequence {
            Sequence::From(start) => Some(format!("{name} = {{ start = {start} }}\n")),
            Sequence::SharedAt(node) => {
                let (holder, shard) = all.iter().find_map(|holder| Some((holder, holder.shard_of(node)?)))?;
                let prefix = if holder.name == database.name { String::new() } else { format!("{}:", holder.name) };
                Some(format!("{name} = {{ mycat = {} }}\n", text::string(&(prefix + &holder.label(shard)))))
            }
        };
        self.0.iter().filter_map(line).collect()
    }
}
