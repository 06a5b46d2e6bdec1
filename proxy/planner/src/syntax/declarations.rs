//! What a CREATE or ALTER says about columns and keys.

use super::Syntax;
use crate::catalog::{Column, ColumnType, Filled};
use crate::constraints::ForeignKey;
use crate::text::Span;

const PRIMARY: &str = "PRIMARY";
/// MySQL's name for an unnamed key that starts with an expression.
const FUNCTIONAL: &str = "functional_index";
const CONSTRAINTS: &[&str] = &["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"];
/// Reserved words that start a member which is not a column.
const NOT_COLUMNS: &[&str] = &[
    "PRIMARY",
    "UNIQUE",
    "FOREIGN",
    "CHECK",
    "CONSTRAINT",
    "KEY",
    "INDEX",
    "FULLTEXT",
    "SPATIAL",
    "PARTITION",
    "LIKE",
];
/// A name follows these, which may be spelled like an attribute.
const BEFORE_NAMES: &[&str] = &["AFTER", "REFERENCES", "CONSTRAINT", "DEFAULT", "."];

#[derive(Debug)]
pub(crate) struct DeclaredKey {
    pub name: String,
    pub is_named: bool,
    /// Each column with the length of its prefix. Expressions are left out.
    pub parts: Vec<(String, Option<u64>)>,
}

#[derive(Debug, Default)]
pub(crate) struct Declarations {
    /// Each with the name of the one that it replaces.
    pub columns: Vec<(Option<String>, Column)>,
    pub unique_keys: Vec<DeclaredKey>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Old names with their new ones, or with none if they are dropped.
    pub column_names: Vec<(String, Option<String>)>,
    pub key_names: Vec<(String, Option<String>)>,
    /// It has the table option `AUTO_INCREMENT = n`.
    pub sets_counter: bool,
}

impl Declarations {
    pub fn is_empty(&self) -> bool {
        self.columns.is_empty() && self.unique_keys.is_empty() && self.foreign_keys.is_empty()
    }
}

impl Syntax<'_> {
    /// `rest` follows the name in a CREATE TABLE.
    pub fn created(&self, rest: Span) -> Declarations {
        let mut declared = Declarations::default();
        let body = self.inside(rest.start).unwrap_or_default();
        let inherited = self.collation(rest.starting_at(self.next(rest.start).min(rest.end)), server_default());
        self.list(body).for_each(|member| self.read_member(member, inherited.clone(), &mut declared));
        declared
    }

    /// `changes` are those of an ALTER TABLE.
    pub fn altered(&self, changes: Span) -> Declarations {
        let mut declared = Declarations::default();
        for change in self.list(changes) {
            let (verb, object) = (change.start, change.start + 1);
            let from = |at: usize| change.starting_at(at.min(change.end));
            let name = |at| self.name(self.column_name(at)).into_owned();
            let target = self.skip_any(object, &["COLUMN", "IF", "NOT", "EXISTS"]);
            let after_target = self.column_name(target) + 1;
            let key = self
                .is_any(object, &["INDEX", "KEY", "CONSTRAINT"])
                .then(|| self.skip_any(object + 1, &["IF", "EXISTS"]));
            if self.is(verb, "ADD") {
                let members = self.inside(target).unwrap_or(from(target));
                self.list(members).for_each(|member| self.read_member(member, server_default(), &mut declared));
            } else if self.is_any(verb, &["MODIFY", "CHANGE"]) {
                let definition = from(if self.is(verb, "CHANGE") { after_target } else { target });
                declared.column_names.push((name(target), Some(name(definition.start))));
                self.read_column(definition, Some(name(target)), server_default(), &mut declared);
            } else if self.is(verb, "DROP") {
                match key {
                    Some(key) => declared.key_names.push((name(key), None)),
                    None if self.is(object, PRIMARY) => declared.key_names.push((PRIMARY.to_owned(), None)),
                    None if self.is_any(object, NOT_COLUMNS) => {}
                    None => declared.column_names.push((name(target), None)),
                }
            } else if self.is(verb, "RENAME") {
                declared.key_names.extend(key.map(|key| (name(key), Some(name(key + 2)))));
                declared
                    .column_names
                    .extend(self.is(object, "COLUMN").then(|| (name(target), Some(name(after_target + 1)))));
            } else {
                declared.sets_counter |= self.find(change, &["AUTO_INCREMENT"]).is_some();
            }
        }
        declared
    }

    /// `index` is the position of that word in a CREATE UNIQUE INDEX, and `rest` follows the table's name.
    pub fn indexed(&self, index: usize, rest: Span) -> Declarations {
        let name = self.name(self.skip_any(index + 1, &["IF", "NOT", "EXISTS"])).into_owned();
        let key = DeclaredKey { name, is_named: true, parts: self.key_parts(self.first_list(rest)) };
        Declarations { unique_keys: vec![key], ..Declarations::default() }
    }

    /// MariaDB lets the table's name, or a lone dot, come before a column's.
    pub fn column_name(&self, at: usize) -> usize {
        self.dotted_end(self.skip_any(at, &["."])) - 1
    }

    /// `definition` follows a column's name.
    pub fn declared_type(&self, definition: Span) -> ColumnType {
        let after_name = definition.start + 1;
        let sized =
            Span::new(definition.start, if self.is(after_name, "(") { self.next(after_name) } else { after_name });
        let words: String = sized.range().map(|at| self.name(at)).collect();
        let sign = if self.find(definition, &["UNSIGNED", "ZEROFILL"]).is_some() { " unsigned" } else { "" };
        ColumnType::parse(&(words + sign))
    }

    /// What a column's attributes or a table's options say. `None` is for bytes.
    fn collation(&self, options: Span, inherited: Option<String>) -> Option<String> {
        let value = |at: usize| self.name(self.skip_any(at + 1, &["="])).to_lowercase();
        let charset = self.find(options, &["CHARSET", "SET"]).map(value);
        match self.find(options, &["COLLATE"]).map(value) {
            Some(named) => Some(named).filter(|named| named != "binary"),
            None if charset.as_deref() == Some("binary") || self.is(options.start, "VARBINARY") => None,
            None if self.find(options, &["BINARY"]).is_some() => {
                Some(format!("{}_bin", charset.as_deref().unwrap_or("utf8mb4")))
            }
            None => {
                if charset.is_none() {
                    inherited
                } else {
                    server_default()
                }
            }
        }
    }

    fn read_member(&self, member: Span, inherited: Option<String>, declared: &mut Declarations) {
        if !self.is_any(member.start, NOT_COLUMNS) {
            return self.read_column(member, None, inherited, declared);
        }
        let Some(kind) = self.find(member, CONSTRAINTS) else { return };
        let list = self.first_list(member.starting_at(kind));
        if self.is(kind, "FOREIGN") {
            declared.foreign_keys.extend(self.reference(member, self.names_in(list)));
        } else if self.is_any(kind, &[PRIMARY, "UNIQUE"]) {
            let own = Some(self.skip_any(kind + 1, &["KEY", "INDEX", "IF", "NOT", "EXISTS"]))
                .filter(|&at| self.is_name(at) && !self.is(at, "USING"));
            let symbol = (kind > member.start && !self.is_any(kind - 1, &["CONSTRAINT", "EXISTS"])).then(|| kind - 1);
            let given =
                if self.is(kind, PRIMARY) { Some(PRIMARY.into()) } else { own.or(symbol).map(|at| self.name(at)) };
            let is_named = given.is_some();
            let first = if self.is_name(list.start) { self.name(list.start) } else { FUNCTIONAL.into() };
            let name = given.unwrap_or(first).into_owned();
            declared.unique_keys.push(DeclaredKey { name, is_named, parts: self.key_parts(list) });
        }
    }

    fn read_column(&self, member: Span, old: Option<String>, inherited: Option<String>, declared: &mut Declarations) {
        let name = self.column_name(member.start);
        let (name, definition) = (self.name(name).into_owned(), member.starting_at((name + 1).min(member.end)));
        let has = |words: &[&str]| {
            self.outer(definition).any(|at| self.is_any(at, words) && !self.is_any(at - 1, BEFORE_NAMES))
        };
        let has_pair = |words: &[&str]| self.outer(definition).any(|at| self.after(at, words).is_some());
        let is_primary = self.outer(definition).any(|at| self.is(at, "KEY") && !self.is(at - 1, "UNIQUE"));
        for (is_declared, key) in [(is_primary, PRIMARY), (has(&["UNIQUE", "SERIAL"]), &name)] {
            let parts = vec![(name.clone(), None)];
            let key = DeclaredKey { name: key.to_owned(), is_named: key == PRIMARY, parts };
            declared.unique_keys.extend(is_declared.then_some(key));
        }
        declared.foreign_keys.extend(self.reference(definition, vec![name.clone()]));
        let filled = if has(&["AUTO_INCREMENT", "SERIAL"]) {
            Filled::AutoIncrement
        } else if has(&["AS"]) {
            Filled::Generated
        } else {
            Filled::Never
        };
        let column = Column::new(name, self.declared_type(definition), self.collation(definition, inherited), filled);
        declared.columns.push((old, Column { is_nullable: !has_pair(&["NOT", "NULL"]), ..column }));
    }

    fn reference(&self, member: Span, columns: Vec<String>) -> Option<ForeignKey> {
        let parent = self.table_name(self.find(member, &["REFERENCES"])? + 1).ok()?;
        let says = |words: &[&str]| (parent.0.end..member.end).any(|at| self.after(at, words).is_some());
        Some(ForeignKey {
            parent_columns: self.inside(parent.0.end).map_or_else(Vec::new, |list| self.names_in(list)),
            columns,
            parent: self.name(parent.table()).into_owned(),
            follows_parent: says(&["UPDATE", "CASCADE"]),
            resets_child: says(&["SET", "NULL"]) || says(&["SET", "DEFAULT"]),
        })
    }

    fn first_list(&self, span: Span) -> Span {
        self.outer(span).find_map(|at| self.inside(at)).unwrap_or_default()
    }

    fn names_in(&self, list: Span) -> Vec<String> {
        self.list(list).map(|part| self.name(part.start).into_owned()).collect()
    }

    fn key_parts(&self, list: Span) -> Vec<(String, Option<u64>)> {
        let length =
            |part: Span| self.inside(part.start + 1).map(|length| self.name(length.start).parse().unwrap_or(0));
        let columns = self.list(list).filter(|part| self.is_name(part.start));
        columns.map(|part| (self.name(part.start).into_owned(), length(part))).collect()
    }
}

/// Stands for a collation that only the server knows, which is then taken to ignore letter case.
fn server_default() -> Option<String> {
    Some("default_ci".to_owned())
}
