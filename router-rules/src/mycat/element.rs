//! Mycat's XML, which remembers what has been read of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use roxmltree::{Node, NodeId, ParsingOptions};

use super::folder::{Folder, not_utf8};
use crate::Fault;
use crate::fault::{Problem, quoted};

pub struct Document<'a> {
    folder: &'a Folder<'a>,
    file: &'static str,
    tree: roxmltree::Document<'a>,
    /// Elements with one of their attributes, or with `ITSELF` or `ALL`.
    read: RefCell<HashSet<(NodeId, &'static str)>>,
}

const ITSELF: &str = "";
const ALL: &str = "*";

impl<'a> Document<'a> {
    pub fn parse(folder: &'a Folder<'a>, file: &'static str, text: &'a str) -> Result<Self, Fault> {
        let tree =
            roxmltree::Document::parse_with_options(text, ParsingOptions { allow_dtd: true, ..Default::default() });
        let tree = tree.map_err(|error| {
            let problem = Problem::new(
                format!("not valid XML: {error}"),
                "Mend it, save it as UTF-8, and write out any file that it includes",
            );
            Fault::new(file, Some(error.pos().row as usize), problem)
        })?;
        Ok(Self { folder, file, tree, read: RefCell::default() })
    }

    pub fn root(&self) -> Element<'_> {
        Element { document: self, node: self.tree.root_element() }
    }

    /// Notes each kind of setting that nothing has read, at its first place.
    pub fn note_unread(&self) {
        let (read, mut unread) = (self.read.borrow(), BTreeMap::new());
        let mut pending: Vec<_> = self.tree.root_element().children().rev().collect();
        while let Some(node) = pending.pop() {
            let (tag, has) = (node.tag_name().name(), |part| read.contains(&(node.id(), part)));
            let mut add = |what: String| unread.entry(what).or_insert((node, 0)).1 += 1;
            match node.attribute("name") {
                _ if !node.is_element() || has(ALL) => {}
                Some(name) if tag == "property" && !has(ITSELF) => add(format!("the property {}", quoted(name))),
                _ if !has(ITSELF) => add(format!("<{tag}>")),
                _ => {
                    let names = node.attributes().map(|attribute| attribute.name()).filter(|name| !has(name));
                    names.for_each(|name| add(format!("`{name}` of <{tag}>")));
                    pending.extend(node.children().rev());
                }
            }
        }
        for (what, (node, count)) in unread {
            let places = if count > 1 { format!(" ({count} places)") } else { String::new() };
            let problem =
                Problem::new(format!("{what} is not carried over{places}"), "Check that nothing relies on it");
            Element { document: self, node }.note(problem);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    document: &'a Document<'a>,
    node: Node<'a, 'a>,
}

impl<'a> Element<'a> {
    pub fn folder(self) -> &'a Folder<'a> {
        self.document.folder
    }

    fn mark(self, part: &'static str) -> Self {
        self.document.read.borrow_mut().insert((self.node.id(), part));
        self
    }

    /// Spares it and all within it a note of their own.
    pub fn pass_over(self) {
        self.mark(ALL);
    }

    /// For attributes whose effect Rhumb has anyway, or that have none.
    pub fn needs_no(self, attributes: &[&'static str]) {
        self.document.read.borrow_mut().extend(attributes.iter().map(|&name| (self.node.id(), name)));
    }

    fn tagged(self, tag: &'static str) -> impl Iterator<Item = Self> {
        self.node.children().filter(move |node| node.tag_name().name() == tag).map(move |node| Self { node, ..self })
    }

    pub fn children(self, tag: &'static str) -> impl Iterator<Item = Self> {
        self.tagged(tag).map(|child| child.mark(ITSELF))
    }

    /// The last such child, as that is the one that counts in Mycat. The others are taken to be unused.
    pub fn named(self, tag: &'static str, name: &str) -> Option<Self> {
        self.tagged(tag).filter(|child| child.get("name") == Some(name)).last().map(|child| child.mark(ITSELF))
    }

    /// Passes over the children that nothing has asked for.
    pub fn pass_over_unused(self) {
        let is_used = |node: &Node| self.document.read.borrow().contains(&(node.id(), ITSELF));
        self.node.children().filter(|node| !is_used(node)).for_each(|node| Self { node, ..self }.pass_over());
    }

    fn checked(self, text: &'a str) -> &'a str {
        if text.contains(char::REPLACEMENT_CHARACTER) {
            self.folder().stop(self.fault(not_utf8()));
        }
        text
    }

    /// An attribute, as it is written.
    pub fn exactly(self, name: &'static str) -> Option<&'a str> {
        self.mark(name).node.attribute(name).map(|text| self.checked(text))
    }

    /// An attribute that is not blank, trimmed.
    pub fn get(self, name: &'static str) -> Option<&'a str> {
        self.exactly(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn require(self, name: &'static str) -> Result<&'a str, String> {
        self.get(name).ok_or_else(|| format!("<{}> has no `{name}`", self.node.tag_name().name()))
    }

    pub fn is(self, name: &'static str, value: &str) -> bool {
        self.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    pub fn text(self) -> &'a str {
        let mut texts = self.node.children().filter(Node::is_text).filter_map(|node| node.text()).map(str::trim);
        self.checked(texts.find(|text| !text.is_empty()).unwrap_or_default())
    }

    /// A `<property>` within it that is not blank.
    pub fn property(self, name: &str) -> Option<&'a str> {
        self.named("property", name).map(Self::text).filter(|text| !text.is_empty())
    }

    pub fn number<T: FromStr>(self, name: &str) -> Result<Option<T>, String> {
        self.property(name).map(|text| text.parse().map_err(|_| format!("`{name}` is {}", quoted(text)))).transpose()
    }

    pub fn fault(self, problem: Problem) -> Fault {
        let line = self.document.tree.text_pos_at(self.node.range().start).row;
        Fault::new(self.document.file, Some(line as usize), problem)
    }

    pub fn note(self, problem: Problem) {
        self.folder().note(self.fault(problem));
    }

    /// `what` is as in "the table `orders`".
    pub fn leave_out(self, what: &str, cause: &str, mend: &str) {
        self.pass_over();
        self.note(Problem::new(format!("{what} is LEFT OUT: {cause}"), mend));
    }
}
