//! Changes of schema, which reach every copy of a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::{Builder, keys, unsupported};
use crate::catalog::{Catalog, ColumnType, Filled, Table, same_name};
use crate::plan::{Copies, Definition, DefinitionKind, TableUse};
use crate::refusal;
use crate::syntax::{Declarations, TableName};
use crate::text::{Edit, Piece, Span};

/// Clauses that reach other tables, files or servers.
const FAR_REACHING: &[&str] = &["UNION", "DIRECTORY", "CONNECTION", "EXCHANGE", "TABLESPACE", "SEQUENCE"];

impl Builder<'_, '_> {
    pub(super) fn define(&mut self, span: Span) -> Result<Definition, SqlError> {
        let (syntax, verb) = (self.syntax, span.start);
        let object = syntax.skip_any(verb + 1, &["UNIQUE", "FULLTEXT", "SPATIAL", "ONLINE"]);
        let after_if =
            |at| syntax.after(at, &["IF", "EXISTS"]).or(syntax.after(at, &["IF", "NOT", "EXISTS"])).unwrap_or(at);
        let at = if syntax.is(object, "INDEX") && syntax.is_any(verb, &["CREATE", "DROP"]) {
            syntax.find(span, &["ON"]).ok_or_else(|| syntax.fault(span.end))? + 1
        } else if syntax.is_any(object, &["TABLE", "TABLES"]) {
            after_if(object + 1)
        } else if syntax.is(verb, "TRUNCATE") {
            object
        } else {
            return Err(unsupported(&format!("{} {}", syntax.name(verb), syntax.name(object)).to_uppercase()));
        };
        let name = syntax.table_name(at)?;
        let (catalog, rest) = (self.analysis.qualify(name)?, span.starting_at(self.after_wait(name.0.end)));
        let (mut names, mut kind) = (vec![name], DefinitionKind::Alter);
        let (table, mut declared, mut numbers_zeros) = (syntax.name(name.table()), Declarations::default(), false);
        if syntax.is(verb, "RENAME") {
            names = self.renamed_pairs(&catalog, span.starting_at(at))?;
            self.check_renamed_keys(&catalog, &names)?;
            if self.is_swap(&catalog, &names) {
                kind = DefinitionKind::Swap;
            }
        } else if syntax.is(verb, "DROP") && !syntax.is(object, "INDEX") {
            (names, kind) = (self.dropped_tables(span.starting_at(at))?, DefinitionKind::Drop);
        } else {
            if syntax.is(verb, "CREATE") && !syntax.is(object, "INDEX") {
                declared = syntax.created(rest);
                let model = self.check_creation(&catalog, name, rest, &declared)?;
                keys::check(&catalog, None, &table, model, &declared)?;
                kind = DefinitionKind::Create;
            } else if syntax.is(verb, "TRUNCATE") || syntax.after(rest.start, &["TRUNCATE", "PARTITION"]).is_some() {
                kind = DefinitionKind::Truncate;
            } else if syntax.is(verb, "ALTER") {
                for member in syntax.list(rest) {
                    if syntax.is(member.start, "RENAME")
                        && !syntax.is_any(member.start + 1, &["COLUMN", "INDEX", "KEY"])
                    {
                        names.push(self.new_name(
                            &catalog,
                            name,
                            syntax.skip_any(member.start + 1, &["TO", "AS", "="]),
                        )?);
                    } else {
                        self.check_change(&catalog, name, member)?;
                    }
                }
                declared = syntax.altered(rest);
                numbers_zeros = keys::numbers_zeros(&catalog, &table, &declared)?;
            } else if (verb..object).any(|at| syntax.is(at, "UNIQUE")) {
                declared = syntax.indexed(object, rest);
            }
            if let Some(known) = catalog.table(&table).filter(|_| kind == DefinitionKind::Alter) {
                let new_name = syntax.name(names[names.len() - 1].table());
                keys::check(&catalog, Some(&table), &new_name, known.clone(), &declared)?;
            } else if kind == DefinitionKind::Alter && self.rule(&catalog, name).is_some() && !declared.is_empty() {
                return Err(refusal::no_such_table(&catalog.name, &table));
            }
            self.check_clauses(rest, false)?;
            self.check_reach_of_definition(rest)?;
            self.name_constraints(&catalog, name, rest)?;
        }
        let is_renaming = matches!(kind, DefinitionKind::Alter | DefinitionKind::Swap);
        let renames = if is_renaming { self.journeys(&catalog, &names) } else { Vec::new() };
        let lowers_ids = declared.sets_counter || matches!(kind, DefinitionKind::Drop | DefinitionKind::Truncate);
        Ok(Definition { lowers_ids, numbers_zeros, renames, ..self.definition(catalog, span, kind, names) })
    }

    /// MariaDB's WAIT n and NOWAIT may follow the table's name.
    fn after_wait(&self, at: usize) -> usize {
        let end = if self.syntax.is(at, "WAIT") { at + 2 } else { self.syntax.skip_any(at, &["NOWAIT"]) };
        end.min(self.syntax.all().end)
    }

    /// Each table's first and last name, from old and new names in turn.
    fn journeys(&self, catalog: &Catalog, pairs: &[TableName]) -> Vec<[String; 2]> {
        let mut journeys: Vec<[String; 2]> = Vec::new();
        for pair in pairs.chunks_exact(2) {
            let [from, to] = [pair[0], pair[1]].map(|name| catalog.fold(&self.syntax.name(name.table())));
            match journeys.iter_mut().find(|[_, last]| *last == from) {
                Some([_, last]) => *last = to,
                None => journeys.push([from, to]),
            }
        }
        journeys
    }

    /// The rule of a table's last name must accept the keys that the rule of its first did.
    fn check_renamed_keys(&self, catalog: &Catalog, pairs: &[TableName]) -> Result<(), SqlError> {
        self.journeys(catalog, pairs).iter().try_for_each(|[first, last]| {
            let table = catalog.table(first).cloned().unwrap_or_default();
            keys::check(catalog, Some(first), last, table, &Declarations::default())
        })
    }

    pub(super) fn definition(
        &self,
        catalog: Arc<Catalog>,
        span: Span,
        kind: DefinitionKind,
        names: Vec<TableName>,
    ) -> Definition {
        let further_pairs = Edit { span: Span::new(span.end, span.end), with: [Piece::Slot(0)].into() };
        let first = self.whole_text(span, (kind == DefinitionKind::Swap).then_some(further_pairs).as_slice());
        let ruled: Vec<_> = names.iter().copied().filter(|&name| self.rule(&catalog, name).is_some()).collect();
        let count = ruled.first().map_or(0, |name| catalog.rules.tables_a_shard(&self.syntax.name(name.table())));
        let others = match kind {
            DefinitionKind::Drop => {
                let members: Vec<_> = names.iter().map(|&name| (name, name.0)).collect();
                self.listing(&catalog, Span::new(span.start, names[0].0.start), &members, Span::default())
            }
            _ => vec![first.clone(); count as usize],
        };
        let mut tables = self.sorted_names(&catalog, ruled.iter());
        tables.dedup();
        let qualifiers: BTreeSet<_> = names.iter().flat_map(|name| name.0.start..name.table()).collect();
        Definition {
            copies: Copies { first, others },
            is_broadcast: matches!(self.rule(&catalog, names[0]), Some(TableRule::Broadcast)),
            kind,
            lowers_ids: false,
            numbers_zeros: false,
            renames: Vec::new(),
            tables,
            uses: self
                .sorted_names(&catalog, names.iter())
                .into_iter()
                .map(|table| TableUse { table, writes: true })
                .collect(),
            words: span.range().filter(|at| !qualifiers.contains(at)).collect(),
            catalog,
        }
    }

    fn rule<'c>(&self, catalog: &'c Catalog, name: TableName) -> Option<&'c TableRule> {
        catalog.rule(&self.syntax.name(name.table()))
    }

    fn sorted_names<'n>(&self, catalog: &Catalog, names: impl Iterator<Item = &'n TableName>) -> Vec<String> {
        let mut sorted: Vec<_> = names.map(|name| catalog.fold(&self.syntax.name(name.table()))).collect();
        sorted.sort();
        sorted
    }

    pub(super) fn dropped_tables(&mut self, list: Span) -> Result<Vec<TableName>, SqlError> {
        let syntax = self.syntax;
        let read = |member: Span| {
            let name = syntax.table_name(member.start)?;
            syntax.expect_end(syntax.skip_any(name.0.end, &["CASCADE", "RESTRICT"]), member)?;
            self.analysis.qualify(name).map(|_| name)
        };
        syntax.list(list).map(read).collect()
    }

    /// Old and new names in turn.
    fn renamed_pairs(&mut self, catalog: &Catalog, list: Span) -> Result<Vec<TableName>, SqlError> {
        let (syntax, mut names) = (self.syntax, Vec::new());
        for pair in syntax.list(list) {
            let from = syntax.table_name(pair.start)?;
            self.analysis.qualify(from)?;
            self.check_same_rule(catalog, *names.first().unwrap_or(&from), from)?;
            let to = self.new_name(catalog, from, from.0.end + 1)?;
            syntax.expect_end(to.0.end, pair)?;
            names.extend([from, to]);
        }
        Ok(names)
    }

    fn is_swap(&self, catalog: &Catalog, pairs: &[TableName]) -> bool {
        let side = |first| self.sorted_names(catalog, pairs.iter().skip(first).step_by(2));
        side(0) == side(1)
    }

    fn new_name(&mut self, catalog: &Catalog, from: TableName, at: usize) -> Result<TableName, SqlError> {
        let to = self.syntax.table_name(at)?;
        self.analysis.qualify(to)?;
        self.check_same_rule(catalog, from, to).map(|()| to)
    }

    fn check_same_rule(&self, catalog: &Catalog, first: TableName, second: TableName) -> Result<(), SqlError> {
        match (self.rule(catalog, first), self.rule(catalog, second)) {
            (None, None) => Ok(()),
            (Some(first), Some(second)) if first.places_like(second) => Ok(()),
            _ => Err(refusal::because(
                format!(
                    "tables {} and {} have different rules",
                    self.syntax.name(first.table()),
                    self.syntax.name(second.table())
                ),
                "give both the same rule first",
            )),
        }
    }

    /// Returns the table that it is LIKE, or an empty one.
    fn check_creation(
        &mut self,
        catalog: &Catalog,
        name: TableName,
        rest: Span,
        declared: &Declarations,
    ) -> Result<Table, SqlError> {
        let syntax = self.syntax;
        let (body, mut model) = (syntax.inside(rest.start).unwrap_or(rest), Table::default());
        if syntax.is(body.start, "LIKE") {
            let like = syntax.table_name(body.start + 1)?;
            self.analysis.lone_table(like)?;
            if self.rule(catalog, name).is_some() && self.rule(catalog, like).is_none() {
                return Err(refusal::because("the table to copy exists on shard 0 only", "write the columns out"));
            }
            model = catalog.table(&syntax.name(like.table())).cloned().unwrap_or_default();
        }
        let Some(TableRule::Sharded { key, sharding }) = self.rule(catalog, name) else { return Ok(model) };
        let follows_clock = |member: Span| {
            let own = Span::new(member.start, syntax.find(member, &["REFERENCES"]).unwrap_or(member.end));
            same_name(&syntax.name(own.start), key) && syntax.find(own, &["UPDATE"]).is_some()
        };
        if syntax.list(body).any(follows_clock) {
            return Err(refusal::because(
                format!("ON UPDATE would change the key {key} without moving the row"),
                "leave it out",
            ));
        }
        let mut columns = model.columns.iter().chain(declared.columns.iter().map(|(_, column)| column));
        let column = columns.find(|column| same_name(&column.name, key) && column.filled != Filled::Generated);
        if column.is_some_and(|column| column.kind.can_be_key(sharding.reads())) {
            return Ok(model);
        }
        Err(refusal::because(
            format!(
                "the rules shard {} by {key}, and it has no such {} column",
                syntax.name(name.table()),
                ColumnType::of_keys(sharding.reads())
            ),
            "add the column, or mend the rule",
        ))
    }

    /// Checks one member of an ALTER TABLE.
    fn check_change(&mut self, catalog: &Catalog, name: TableName, change: Span) -> Result<(), SqlError> {
        let (syntax, verb) = (self.syntax, change.start);
        let Some(TableRule::Sharded { key, sharding }) = self.rule(catalog, name) else { return Ok(()) };
        let old =
            catalog.table(&syntax.name(name.table())).and_then(|table| Some(&table.columns[table.position(key)?]));
        // Under another collation, keys on different shards could be equal.
        let collation = old.and_then(|old| old.collation.as_deref()).filter(|_| sharding.reads().is_text());
        if collation.is_some() && syntax.is(verb, "CONVERT") {
            return Err(recollates(key));
        }
        let column = syntax.column_name(syntax.skip_any(verb + 1, &["COLUMN", "IF", "EXISTS"]));
        if !syntax.is_any(verb, &["DROP", "CHANGE", "MODIFY", "RENAME"]) || !same_name(&syntax.name(column), key) {
            return Ok(());
        }
        let new_name = if syntax.is(verb, "CHANGE") { syntax.column_name(column + 1) } else { column };
        let definition = change.starting_at(new_name + 1);
        let keeps_name = syntax.is_any(verb, &["MODIFY", "CHANGE"]) && same_name(&syntax.name(new_name), key);
        let keeps_values = match (old.map(|old| old.kind), syntax.declared_type(definition)) {
            (Some(ColumnType::Integer { min, max }), ColumnType::Integer { min: new_min, max: new_max }) => {
                new_min <= min && max <= new_max
            }
            (Some(ColumnType::Characters(length)), ColumnType::Characters(new_length)) => length <= new_length,
            _ => false,
        };
        self.fix(definition);
        if keeps_name && keeps_values && syntax.find(definition, &["AS"]).is_none() {
            let named = syntax.find(definition, &["COLLATE"]).map(|at| syntax.name(at + 1).to_lowercase());
            let keeps_collation = match old.map(|old| (old.kind, &old.collation)) {
                Some((ColumnType::Characters(_), None)) if sharding.reads().is_text() => {
                    syntax.is(definition.start, "VARBINARY")
                }
                _ => collation.is_none() || named.as_deref() == collation,
            };
            return if keeps_collation { Ok(()) } else { Err(recollates(key)) };
        }
        Err(refusal::because(
            format!("{key} is the table's key, and may only be widened"),
            "copy the rows to a new table instead",
        ))
    }

    pub(super) fn check_clauses(&mut self, rest: Span, is_temporary: bool) -> Result<(), SqlError> {
        let syntax = self.syntax;
        for at in rest.range() {
            let value = syntax.skip_any(at + 1, &["="]);
            let is_option = value > at + 1 || syntax.kind(value) == Some(crate::text::Kind::String);
            let is_outer = || syntax.outer(rest).any(|outer| outer == at);
            if syntax.is_any(at, &["SELECT", "TABLE"]) {
                return Err(refusal::because(
                    "a definition cannot read another table",
                    "create the table, then INSERT ... SELECT",
                ));
            } else if syntax.is_any(at, FAR_REACHING)
                && (is_option || syntax.is_any(at + 1, &["(", "PARTITION"]) || syntax.is(at, "TABLESPACE"))
                && (is_outer() || syntax.is(at, "DIRECTORY"))
            {
                return Err(unsupported(&syntax.name(at).to_uppercase()));
            } else if syntax.is(at, "ENGINE")
                && (is_option
                    || is_outer()
                        && !syntax.is_any(at - 1, &["ADD", "COLUMN", "DROP", "MODIFY", "CHANGE", "AFTER", "TO"]))
            {
                self.fix(Span::new(at, (value + 1).min(rest.end)));
                let engines =
                    if is_temporary { &["INNODB", "MEMORY", "HEAP", "MYISAM", "ARIA"][..] } else { &["INNODB"] };
                if !engines.contains(&syntax.name(value).to_uppercase().as_str()) {
                    return Err(refusal::because("only InnoDB can undo a failed statement", "use ENGINE=InnoDB"));
                }
            } else if syntax.is(at, "REFERENCES") {
                self.analysis.qualify(syntax.table_name(at + 1)?)?;
            } else if syntax.is_any(at, &["LOAD_FILE", "NEXTVAL", "LASTVAL", "SETVAL"]) && syntax.is(at + 1, "(")
                || syntax.after(at, &["VALUE", "FOR"]).is_some()
            {
                return Err(unsupported("a default that reads a file or a sequence"));
            }
        }
        Ok(())
    }
}

fn recollates(key: &str) -> SqlError {
    refusal::because(
        format!("{key} is the table's key, and must keep its collation"),
        "name that collation with COLLATE, and change other columns one by one",
    )
}
