//! Changes of schema, which reach every copy of a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::catalog::{Catalog, ColumnType, same_name};
use crate::plan::{Definition, DefinitionKind};
use crate::refusal;
use crate::syntax::TableName;
use crate::text::{Edit, Piece, Span, Template};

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
        let (catalog, rest) = (self.analysis.qualify(name)?, span.starting_at(name.0.end));
        let (mut names, mut kind) = (vec![name], DefinitionKind::Alter);
        if syntax.is(verb, "RENAME") {
            names = self.renamed_pairs(&catalog, span.starting_at(at))?;
            if self.is_swap(&catalog, &names) {
                kind = DefinitionKind::Swap;
            }
        } else if syntax.is(verb, "DROP") && !syntax.is(object, "INDEX") {
            (names, kind) = (self.dropped_tables(span.starting_at(at))?, DefinitionKind::Drop);
        } else {
            if syntax.is(verb, "CREATE") && !syntax.is(object, "INDEX") {
                self.check_creation(&catalog, name, rest)?;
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
            }
            self.check_clauses(&catalog, name, rest)?;
        }
        Ok(self.definition(catalog, span, kind, names))
    }

    fn definition(&self, catalog: Arc<Catalog>, span: Span, kind: DefinitionKind, names: Vec<TableName>) -> Definition {
        let further_pairs = Edit { span: Span::new(span.end, span.end), with: [Piece::Slot(0)].into() };
        let first = self.whole_text(span, (kind == DefinitionKind::Swap).then_some(further_pairs).as_slice());
        let ruled: Vec<_> = names.iter().copied().filter(|&name| self.rule(&catalog, name).is_some()).collect();
        let others = (!ruled.is_empty() && catalog.rules.shards() > 1).then(|| match kind {
            DefinitionKind::Drop => self.drop_copies(Span::new(span.start, names[0].0.start), &ruled),
            _ => first.clone(),
        });
        let mut tables = self.sorted_names(&catalog, ruled.iter());
        tables.dedup();
        let qualifiers: BTreeSet<_> = names.iter().flat_map(|name| name.0.start..name.table()).collect();
        Definition {
            first,
            others,
            is_broadcast: matches!(self.rule(&catalog, names[0]), Some(TableRule::Broadcast)),
            kind,
            tables,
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

    fn dropped_tables(&mut self, list: Span) -> Result<Vec<TableName>, SqlError> {
        let syntax = self.syntax;
        let read = |member: Span| {
            let name = syntax.table_name(member.start)?;
            syntax.expect_end(syntax.skip_any(name.0.end, &["CASCADE", "RESTRICT"]), member)?;
            self.analysis.qualify(name).map(|_| name)
        };
        syntax.list(list).map(read).collect()
    }

    /// The DROP for shards other than 0, which lack the tables without a rule.
    fn drop_copies(&self, lead: Span, ruled: &[TableName]) -> Template {
        let mut template = Template::from([Piece::Tokens(lead)]);
        for (number, name) in ruled.iter().enumerate() {
            template.push(if number == 0 { "" } else { "," }).append(&self.text(name.0, &[]));
        }
        template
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

    fn check_creation(&mut self, catalog: &Catalog, name: TableName, rest: Span) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let body = syntax.inside(rest.start).unwrap_or(rest);
        let declared = |key: &str| {
            syntax.list(body).find(|column| syntax.is_name(column.start) && same_name(&syntax.name(column.start), key))
        };
        let mut model = None;
        if syntax.is(body.start, "LIKE") {
            let like = syntax.table_name(body.start + 1)?;
            let source = self.analysis.lone_table(like)?;
            if self.rule(catalog, name).is_some() && self.rule(catalog, like).is_none() {
                return Err(refusal::because("the table to copy exists on shard 0 only", "write the columns out"));
            }
            model = Some(self.columns_of(source));
        }
        let Some(TableRule::Sharded { key, sharding }) = self.rule(catalog, name) else { return Ok(()) };
        let kind = match (model, declared(key)) {
            (Some(columns), _) => columns.iter().find(|column| same_name(&column.name, key)).map(|column| column.kind),
            (None, Some(column)) if syntax.find(column, &["AS"]).is_none() => {
                Some(self.declared_type(column.starting_at(column.start + 1)))
            }
            _ => None,
        };
        if kind.is_some_and(|kind| kind.can_be_key(sharding.reads())) {
            return Ok(());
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

    fn declared_type(&self, definition: Span) -> ColumnType {
        let syntax = self.syntax;
        let sized = Span::new(
            definition.start,
            if syntax.is(definition.start + 1, "(") { syntax.next(definition.start + 1) } else { definition.start + 1 },
        );
        let words: String = sized.range().map(|at| syntax.name(at)).collect();
        let sign = if syntax.find(definition, &["UNSIGNED", "ZEROFILL"]).is_some() { " unsigned" } else { "" };
        ColumnType::parse(&(words + sign))
    }

    /// Checks one member of an ALTER TABLE.
    fn check_change(&mut self, catalog: &Catalog, name: TableName, change: Span) -> Result<(), SqlError> {
        let (syntax, verb) = (self.syntax, change.start);
        let Some(TableRule::Sharded { key, sharding }) = self.rule(catalog, name) else { return Ok(()) };
        if syntax.is(verb, "ADD") && change.range().any(|at| syntax.is_any(at, &["AUTO_INCREMENT", "SERIAL"])) {
            return Err(refusal::because("each shard would number its rows from 1", "add a plain column, and fill it"));
        }
        let old =
            catalog.table(&syntax.name(name.table())).and_then(|table| Some(&table.columns[table.position(key)?]));
        // Under another collation, keys on different shards could be equal.
        let collation = old.and_then(|old| old.collation.as_deref()).filter(|_| sharding.reads().is_text());
        if collation.is_some() && syntax.is(verb, "CONVERT") {
            return Err(recollates(key));
        }
        let column = syntax.skip_any(verb + 1, &["COLUMN", "IF", "EXISTS"]);
        if !syntax.is_any(verb, &["DROP", "CHANGE", "MODIFY", "RENAME"]) || !same_name(&syntax.name(column), key) {
            return Ok(());
        }
        let definition = change.starting_at(column + if syntax.is(verb, "CHANGE") { 2 } else { 1 });
        let keeps_name =
            syntax.is(verb, "MODIFY") || syntax.is(verb, "CHANGE") && same_name(&syntax.name(column + 1), key);
        let keeps_values = match (old.map(|old| old.kind), self.declared_type(definition)) {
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

    fn check_clauses(&mut self, catalog: &Catalog, name: TableName, rest: Span) -> Result<(), SqlError> {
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
                if !syntax.name(value).eq_ignore_ascii_case("InnoDB") {
                    return Err(refusal::because("only InnoDB can undo a failed statement", "use ENGINE=InnoDB"));
                }
            } else if syntax.is(at, "REFERENCES") {
                self.check_reference(catalog, name, at)?;
            } else if syntax.is_any(at, &["LOAD_FILE", "NEXTVAL", "LASTVAL", "SETVAL"]) && syntax.is(at + 1, "(")
                || syntax.after(at, &["VALUE", "FOR"]).is_some()
            {
                return Err(unsupported("a default that reads a file or a sequence"));
            }
        }
        Ok(())
    }

    /// A server checks a foreign key within one shard, so the parent row must be on the child's.
    fn check_reference(&mut self, catalog: &Catalog, child: TableName, at: usize) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let parent = syntax.table_name(at + 1)?;
        self.analysis.qualify(parent)?;
        let position = |list: Option<Span>, key: &str| {
            syntax.list(list?).position(|column| same_name(&syntax.name(column.start), key))
        };
        let own_columns = (0..at).rev().find_map(|open| syntax.inside(open).filter(|list| list.end + 1 == at));
        let is_local = match (self.rule(catalog, child), self.rule(catalog, parent)) {
            (None, None) | (Some(_), Some(TableRule::Broadcast)) => true,
            (None, Some(TableRule::Whole(0))) => true,
            (Some(TableRule::Whole(own)), Some(TableRule::Whole(parent))) => own == parent,
            (
                Some(TableRule::Sharded { key, sharding }),
                Some(TableRule::Sharded { key: parent_key, sharding: parent_sharding }),
            ) => {
                let own = position(own_columns, key);
                sharding == parent_sharding && own.is_some() && own == position(syntax.inside(parent.0.end), parent_key)
            }
            _ => catalog.rules.shards() == 1,
        };
        if is_local {
            return Ok(());
        }
        Err(refusal::because(
            "this foreign key would have to look at another shard",
            "give both tables the same rule and include their keys in it, or leave it out",
        ))
    }
}

fn recollates(key: &str) -> SqlError {
    refusal::because(
        format!("{key} is the table's key, and must keep its collation"),
        "name that collation with COLLATE, and change other columns one by one",
    )
}
