//! `[databases.NAME.sequences]`

use std::collections::BTreeMap;

use super::{Field, Node, Shape, check_reference};
use crate::fault::quoted;
use crate::{Layout, Sequence, names};

const EXAMPLES: &str = "{ start = 5000 } or { mycat = \"dn1\" }";

pub const FIELDS: &[Field] = &[
    Field::new("start", Shape::Number, "The lowest value to give. By default 1."),
    Field::new("mycat", Shape::Shard, "The shard with Mycat's mycat_seq_nextval, as \"dn1\" or \"database:dn1\"."),
];

/// `databases` are the names as written, of which `layout` lacks the faulty ones.
pub fn read(entries: &[Node], database: &str, databases: &[&str], layout: &Layout) -> BTreeMap<String, Sequence> {
    let mut sequences = BTreeMap::new();
    for &entry in entries {
        entry.accept(names::check_sequence(entry.name));
        let Some(sequence) = sequence(entry, database, databases, layout) else { continue };
        if sequences.insert(entry.name.to_uppercase(), sequence).is_some() {
            let fault = format!("the sequence {} is also listed in another letter case", quoted(entry.name));
            entry.refuse::<()>(fault, "Keep one");
        }
    }
    sequences
}

fn sequence(node: Node, database: &str, databases: &[&str], layout: &Layout) -> Option<Sequence> {
    let section = node.section(FIELDS, EXAMPLES)?;
    match (section.optional("start"), section.optional("mycat")) {
        (start, None) => Some(Sequence::Own { start: start.map_or(Some(1), |node| node.number(1..=i64::MAX as u64))? }),
        (None, Some(node)) => {
            let text = node.shard_text()?;
            let (name, shard) = text.split_once(':').unwrap_or((database, &text));
            check_reference(node, "database", name, Some(databases));
            let database = layout.databases.get(name)?;
            let shard = node.accept(database.find_shard(shard))?;
            Some(Sequence::Mycat { group: database.group(shard).to_owned(), schema: database.schema(shard).to_owned() })
        }
        (Some(start), Some(_)) => start.refuse("a sequence that is shared with Mycat has a `start`", "Remove it"),
    }
}
