//! From a statement to its plan: one file for each kind of statement.

mod admin;
mod assignments;
mod calls;
mod constraint_names;
mod define;
mod dumps;
mod gather;
mod hazards;
mod ids;
mod insert;
mod inspect;
mod keys;
mod load;
mod maintain;
mod merge;
mod modify;
mod reach;
mod rehearse;
mod returning;
mod screen;
mod select;
mod session;
mod set;
mod show;
mod temporary;
mod transaction;
mod views;
mod writes;

use std::sync::Arc;

use rhumb_wire::SqlError;

pub(crate) use self::reach::hidden_pattern;
use crate::analysis::{Analysis, Block, Root};
use crate::plan::{Access, Action, DataPlan, Effects, Plan, Scatter, Spread, TemporaryTables};
use crate::routing::KeyList;
use crate::syntax::{Syntax, TableName};
use crate::text::{Aim, Dialect, Edit, Piece, Span, Statement, Template};
use crate::{Catalog, refusal};

/// Statements that MySQL knows and Rhumb does not run. Any other first word is a syntax error.
const UNSUPPORTED: &[&str] = &[
    "BACKUP",
    "BINLOG",
    "CACHE",
    "CHANGE",
    "CHECKSUM",
    "CLONE",
    "GET",
    "GRANT",
    "HANDLER",
    "HELP",
    "IMPORT",
    "INSTALL",
    "LOAD",
    "LOCK",
    "PURGE",
    "REPAIR",
    "RESET",
    "RESIGNAL",
    "RESTART",
    "REVOKE",
    "SHUTDOWN",
    "START",
    "STOP",
    "TABLE",
    "UNINSTALL",
    "UNLOCK",
    "VALUES",
    "XA",
];

/// All that a plan depends on, besides the statement.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// Those that the user may use.
    pub databases: &'a [Arc<Catalog>],
    pub current: Option<&'a Arc<Catalog>>,
    pub dialect: Dialect,
    pub temporary: Option<&'a TemporaryTables>,
}

impl<'a> Context<'a> {
    pub(crate) fn database(&self, name: &str) -> Result<&'a Arc<Catalog>, SqlError> {
        if crate::dictionary::is_dictionary(name) {
            return Err(refusal::because("information_schema can only be read", "name its tables in a FROM clause"));
        }
        let found = self.databases.iter().find(|catalog| catalog.is_named(name));
        found.ok_or_else(|| refusal::database_denied(name))
    }

    pub(crate) fn folds_case(&self) -> bool {
        self.databases.first().is_some_and(|catalog| catalog.folds_case)
    }
}

pub fn plan(statement: &Statement, context: &Context) -> Result<Plan, SqlError> {
    let context = &match statement.aim {
        Some(Aim::Database(name)) => Context { current: Some(context.database(name)?), ..*context },
        _ => *context,
    };
    let syntax = Syntax::new(*statement, context.dialect)?;
    let mut builder = Builder {
        analysis: Analysis::new(&syntax, context),
        syntax: &syntax,
        context,
        lock_calls: Vec::new(),
        stored_call: None,
        effects: Effects::default(),
        volatile_calls: Vec::new(),
        widening: Vec::new(),
        assigned: Default::default(),
        with_clause: Span::default(),
    };
    let mut action = match syntax.after(0, &["EXPLAIN", "ROUTE"]).filter(|&start| start < syntax.all().end) {
        Some(start) => Action::ExplainRoute(Box::new(builder.action(syntax.all().starting_at(start))?)),
        None => builder.action(syntax.all())?,
    };
    builder.analysis.check_all_read()?;
    let bare = action.bare_mut();
    builder.check_calls(bare)?;
    builder.confine_inspection(bare)?;
    builder.place_assignments(bare)?;
    builder.place_temporary(bare)?;
    let fixed = builder.analysis.fixed.iter().map(|&at| (at, statement.text(at).into())).collect();
    Ok(Plan { action, fixed })
}

struct Builder<'s, 'a> {
    syntax: &'s Syntax<'a>,
    analysis: Analysis<'s, 'a>,
    effects: Effects,
    context: &'s Context<'s>,
    volatile_calls: Vec<usize>,
    lock_calls: Vec<usize>,
    stored_call: Option<String>,
    /// Edits that only statements whose values get stored need.
    widening: Vec<Edit>,
    assigned: assignments::Assigned,
    /// That of an UPDATE or DELETE, which is planned from its verb on.
    with_clause: Span,
}

impl Builder<'_, '_> {
    fn action(&mut self, span: Span) -> Result<Action, SqlError> {
        let (syntax, first) = (self.syntax, span.start);
        if span.is_empty() {
            return Ok(Action::Nothing);
        } else if let Some(draws) = self.draws(span)? {
            self.analysis.skip_queries();
            return Ok(Action::Draw(draws));
        } else if let Some(mut plan) = self.data(span)? {
            self.confine_to_one_server(span, &mut plan);
            return Ok(Action::Data(Box::new(plan)));
        } else if let Some(step) = transaction::step(syntax, span)? {
            self.fix(span);
            return Ok(Action::Transaction(step));
        } else if let Some(action) = self.of_dumps(span)? {
            return Ok(action);
        } else if let Some(step) = self.session_step(span)? {
            return Ok(Action::Session(step));
        }
        if syntax.is_any(first, &["CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME"])
            && let Some(plan) = self.define_temporary(span)?
        {
            Ok(Action::Data(Box::new(plan)))
        } else if syntax.is(first, "SET") {
            self.set(span)
        } else if syntax.is_any(first, &["SHOW", "EXPLAIN", "DESCRIBE", "DESC"]) {
            self.show(span)
        } else if syntax.is_any(first, &["CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME"]) {
            self.define(span).map(Action::Define)
        } else if syntax.is_any(first, &["OPTIMIZE", "ANALYZE", "CHECK"]) {
            self.maintain(span).map(Action::Maintain)
        } else if syntax.is(first, "USE") && span.len() > 1 {
            self.fix(span);
            // A pin may come without quotes, as in USE shop:17.
            Ok(Action::Use(span.starting_at(first + 1).range().map(|at| syntax.name(at)).collect()))
        } else if syntax.is_any(first, UNSUPPORTED) {
            Err(unsupported(&syntax.name(first).to_uppercase()))
        } else {
            Err(syntax.fault(first))
        }
    }

    fn data(&mut self, span: Span) -> Result<Option<DataPlan>, SqlError> {
        let (syntax, first) = (self.syntax, span.start);
        Ok(Some(if syntax.is(first, "WITH") && syntax.is_any(syntax.ctes(span)?.1.start, &["UPDATE", "DELETE"]) {
            let (ctes, write) = syntax.ctes(span)?;
            self.with_clause = Span::new(first, write.start);
            self.screen(self.with_clause)?;
            self.analysis.enter_ctes(&ctes, syntax.is(first + 1, "RECURSIVE"));
            return self.data(write);
        } else if syntax.is_any(first, &["SELECT", "WITH", "("]) || syntax.lists_rows(first) {
            self.select(span)?
        } else if syntax.is_any(first, &["INSERT", "REPLACE"]) {
            self.insert(span)?
        } else if syntax.is(first, "UPDATE") {
            self.update(span)?
        } else if syntax.is(first, "DELETE") {
            self.delete(span)?
        } else if syntax.is(first, "SIGNAL") {
            self.screen(span)?;
            self.data_plan(span, Access::PrimaryRead, Spread::Refused(unsupported("SIGNAL across shards")))
        } else if syntax.is(first, "CALL") {
            self.call(span)?
        } else if syntax.is(first, "DO") && span.len() > 1 {
            self.evaluation(span)?
        } else if syntax.after(first, &["LOAD", "DATA"]).is_some() {
            self.load(span)?
        } else {
            return Ok(None);
        }))
    }

    /// Makes the plan depend on the literals in `span`.
    fn fix(&mut self, span: Span) {
        let syntax = self.syntax;
        self.analysis.fixed.extend(span.range().filter(|&at| syntax.kind(at).is_some_and(|kind| kind.is_literal())));
    }

    /// `span` for a shard, under `extra` edits too. Result columns keep the names that the client's text gives them.
    fn text(&self, span: Span, extra: &[Edit]) -> Template {
        let span = if span.start == self.with_clause.end { span.starting_at(self.with_clause.start) } else { span };
        let mut edited: Vec<usize> = extra.iter().chain(&self.analysis.edits).map(|edit| edit.span.start).collect();
        edited.sort_unstable();
        let is_edited =
            |item: &Span| edited.get(edited.partition_point(|&at| at < item.start)).is_some_and(|&at| at < item.end);
        let mut items: Vec<_> = self.analysis.unnamed_items.iter().filter(|(item, _)| is_edited(item)).collect();
        items.sort_by_key(|(item, _)| item.start);
        items.dedup_by_key(|(item, _)| *item);
        let aliases: Vec<Edit> = (items.into_iter())
            .map(|&(span, longest)| Edit {
                span: Span::new(span.end, span.end),
                with: [Piece::SourceAlias { span, longest }].into(),
            })
            .collect();
        Template::edited(span, aliases.iter().chain(extra).chain(&self.analysis.edits))
    }

    /// The same with the comments around the statement, which tracing tools look for in the servers' logs.
    fn whole_text(&self, span: Span, extra: &[Edit]) -> Template {
        let mut template = Template::from([Piece::Preamble]);
        template.append(&self.text(span, extra)).push(Piece::Postscript);
        template
    }

    /// For [`crate::plan::Copies::others`]: `lead`, those `members` whose table has a rule and that many physical
    /// tables a shard, and `tail`.
    fn listing(&self, catalog: &Catalog, lead: Span, members: &[(TableName, Span)], tail: Span) -> Vec<Template> {
        let count = |name: &TableName| {
            let table = self.syntax.name(name.table());
            catalog.rule(&table).map_or(0, |_| catalog.rules.tables_a_shard(&table))
        };
        let members: Vec<_> = members.iter().map(|(name, span)| (count(name), self.text(*span, &[]))).collect();
        let list = |table| {
            let mut template = Template::from([Piece::Tokens(lead)]);
            for (number, (_, member)) in members.iter().filter(|(count, _)| table < *count).enumerate() {
                template.push(if number == 0 { "" } else { "," }).append(member);
            }
            template.push(" ").push(Piece::Tokens(tail)).clone()
        };
        (0..members.iter().map(|(count, _)| *count).max().unwrap_or(0)).map(list).collect()
    }

    fn data_plan(&self, span: Span, access: Access, spread: Spread) -> DataPlan {
        DataPlan {
            catalog: self.analysis.catalog.clone(),
            access,
            effects: self.effects,
            relay: self.whole_text(span, &[]),
            spread,
            needs: self.analysis.needs(0..self.analysis.sources.len()),
            is_lookup: false,
            named_locks: None,
            assignments: None,
            temporary: None,
            stored_call: None,
            rehearsal: None,
            file: None,
            returning: None,
            tables: self.table_uses(&[]),
            inspection: None,
            verb: None,
            has_summary: true,
            writes_copies: false,
            needs_rehearsal: false,
            is_about_schema: false,
            insert: None,
            key_checks: Vec::new(),
            ids: Vec::new(),
            numbering: None,
        }
    }

    /// Sends what `write` makes of the key lists' edits to the shards of `root`.
    fn scatter(&self, root: &Root, block: Option<&Block>, write: impl FnOnce(&[Edit]) -> Template) -> Scatter {
        let analysis = &self.analysis;
        let key = analysis.sources[root[0]].key().filter(|_| root.len() == 1);
        let mut lists = Vec::new();
        if let Some(((rule, key), block)) = key.zip(block) {
            let followers = analysis.graph.followers(vec![key]);
            let on_key = block.lists.iter().filter(|(node, _)| followers.contains(node));
            lists.extend(on_key.map(|(_, list)| (rule.clone(), list.clone())));
            // Several columns of one list may follow the key.
            lists.dedup_by_key(|(_, list)| list.span);
        }
        let slot =
            |(number, (_, list)): (usize, &(_, KeyList))| Edit { span: list.span, with: [Piece::Slot(number)].into() };
        let template = write(&lists.iter().enumerate().map(slot).collect::<Vec<_>>());
        Scatter { template, needs: root.iter().filter_map(|&source| analysis.need(source)).collect(), lists }
    }
}

fn unsupported(what: &str) -> SqlError {
    refusal::because(format!("{what} is not supported"), "see the list of supported SQL in Rhumb's manual")
}
