//! Turns a Mycat 1.6 `conf` folder into rules that find every key where Mycat put it.
//!
//! `folder` reads the files and notes each setting that nothing asks for, so none is dropped unseen.

mod database;
mod element;
mod folder;
mod functions;
mod hosts;
mod lists;
mod map_files;
mod sequences;
mod server;
mod text;
mod version;

use std::path::Path;

use serde::Serialize;

use self::database::Database;
use self::element::Document;
use self::folder::Folder;
use self::functions::Functions;
use self::hosts::Hosts;
use self::sequences::Sequences;
pub use self::version::MycatVersion;
use crate::fault::Problem;
use crate::{Fault, Rules, RulesError};

#[derive(Debug, Serialize)]
pub struct Import {
    /// A valid rules file, which starts with the notes as comments.
    pub rules: String,
    /// What is not carried over or works differently, each with its place in Mycat's files.
    pub notes: Vec<Fault>,
}

/// `version` is needed only where versions place rows differently.
pub fn import_mycat(path: &Path, version: Option<MycatVersion>) -> Result<Import, RulesError> {
    let folder = Folder::new(path);
    let [schema_text, rule_text, server_text] = ["schema.xml", "rule.xml", "server.xml"].map(|name| folder.text(name));
    let (schema_text, rule_text, server_text) = (schema_text?, rule_text?, server_text?);
    let schema_file = Document::parse(&folder, "schema.xml", &schema_text)?;
    let rule_file = Document::parse(&folder, "rule.xml", &rule_text)?;
    let server_file = Document::parse(&folder, "server.xml", &server_text)?;

    let hosts = Hosts::read(schema_file.root());
    let functions = Functions { root: rule_file.root(), version };
    let system = server_file.root().children("system").next();
    let sequences = Sequences::read(&folder, system, &hosts);
    let mut databases = Vec::new();
    for schema in schema_file.root().children("schema") {
        let database = Database::read(schema, &hosts, &functions, &sequences, &databases);
        databases.extend(database);
    }
    if databases.is_empty() {
        let fault = schema_file.root().fault(Problem::new("no schema can be carried over", "Mend what the notes name"));
        return Err(RulesError { faults: [vec![fault], folder.finish()?].concat() });
    }
    let mut body = server::proxy(server_file.root(), system, hosts.has_replicas());
    body += &server::users(server_file.root(), &databases);
    databases.extend(sequences.homes_apart_from(&databases));
    body += &hosts.groups(&databases);
    for database in &databases {
        body += &database.text(&sequences.text(database, &databases));
    }
    rule_file.root().pass_over_unused();
    [schema_file, rule_file, server_file].iter().for_each(Document::note_unread);

    let notes = folder.finish()?;
    let comments: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    let rules = format!("# Imported from Mycat.\n{comments}{body}");
    // Passwords that Mycat keeps encrypted are left to the environment.
    Rules::parse_in("the imported rules", &rules, &|_| Some("set".to_owned()))?;
    Ok(Import { rules, notes })
}
