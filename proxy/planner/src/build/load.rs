//! LOAD DATA LOCAL.

use rhumb_wire::SqlError;

use super::Builder;
use super::rehearse::NewRows;
use super::writes::crosses_shards;
use crate::analysis::{Block, SourceId};
use crate::plan::{Access, DataPlan, Gather, Home, Load, LocalFile, Setting, Spread, Verb};
use crate::text::{Edit, Kind, LineFormat, Span, Template};
use crate::{Flavor, quote_name, refusal};

/// Single bytes, or UTF-8: no byte of a longer character looks like a terminator.
const SPLITTABLE_CHARSETS: [&str; 9] = ["utf8", "latin", "ascii", "binary", "cp125", "cp8", "koi8", "greek", "hebrew"];

/// The clauses between the table and the columns.
struct Layout {
    charset: Option<String>,
    field_end: Vec<u8>,
    line_end: Vec<u8>,
    line_start: Vec<u8>,
    quote: Vec<u8>,
    escape: Vec<u8>,
    ignored_lines: u64,
    ignoring: Span,
}

impl Builder<'_, '_> {
    pub(super) fn load(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.fix(span);
        let local = syntax.skip_any(span.start + 2, &["LOW_PRIORITY", "CONCURRENT"]);
        let file = syntax.after(local, &["LOCAL", "INFILE"]).ok_or_else(|| {
            refusal::because(
                "a server's files are out of reach",
                "write LOAD DATA LOCAL INFILE, and the client sends its own",
            )
        })?;
        let into = syntax.skip_any(file + 1, &["REPLACE", "IGNORE"]);
        let name = syntax.table_name(syntax.after(into, &["INTO", "TABLE"]).ok_or_else(|| syntax.fault(into))?)?;
        let (target, table) = (self.analysis.lone_table(name)?, Span::new(name.0.start, self.after_partitions(name)));
        self.screen(span.starting_at(table.end))?;
        let (layout, mut at) = self.layout(table.end)?;
        let is_temporary = self.analysis.names_temporary;
        let (mut fields, mut variables) = (Vec::new(), Vec::new());
        if let Some(list) = syntax.inside(at) {
            for field in syntax.list(list) {
                match syntax.kind(field.start) {
                    Some(Kind::UserVariable) => {
                        variables.push(self.user_variable(field.start)?);
                        fields.push(None);
                    }
                    _ if is_temporary => {}
                    _ => fields.push(Some(self.position(target, field)?)),
                }
            }
            at = list.end + 1;
        }
        if fields.is_empty() {
            fields = self.visible_columns(target).into_iter().map(Some).collect();
        }
        let assigned = self.load_assignments(target, span.starting_at(at))?;
        let catalog = self.analysis.database(name.database())?;
        // The server's default would be that of the connection's schema, which is not the shard's.
        let mut edits = Vec::new();
        if layout.charset.is_none() {
            let with = format!(" CHARACTER SET {} ", quote_name(&catalog.charset)).as_str().into();
            edits.push(Edit { span: Span::new(table.end, table.end), with });
        }
        if is_temporary {
            let gather =
                Gather { inputs: Vec::new(), last: self.text(span, &edits), groups_loosely: false, has_float: false };
            self.assigned.at_end.extend(variables.iter().cloned().map(Setting::User));
            self.assigned.sets_id = true;
            let file = LocalFile {
                name: self.bytes(file)?,
                variables,
                charset: layout.charset.unwrap_or_else(|| catalog.charset.clone()),
            };
            let plan = self.data_plan(span, Access::PrimaryRead, Spread::Finish(Box::new(gather)));
            return Ok(DataPlan { file: Some(file), ..plan });
        }
        let columns: Vec<usize> = fields.iter().flatten().chain(&assigned).copied().collect();
        let is_alike = self.copies_stay_alike(&[target], true) != Some(false);
        let field_of =
            |column| fields.iter().rposition(|&field| field == Some(column)).filter(|_| !assigned.contains(&column));
        let id = self.id_position(target);
        let (home, numbering) = (self.home(target), self.numbering(target));
        let watched = [self.key_position(target).and_then(field_of), id.and_then(field_of)];
        let charset = layout.charset.unwrap_or_else(|| catalog.charset.clone());
        let can_split = is_alike
            && layout.line_start.is_empty()
            && SPLITTABLE_CHARSETS.iter().any(|known| charset.starts_with(known))
            && (watched[0].is_some() || !matches!(home, Home::Keyed(_)))
            && (watched[1].is_some() || numbering.is_none());
        let format = LineFormat::new(layout.field_end, layout.line_end, &layout.quote, &layout.escape, fields.len());
        let split = format.filter(|_| can_split).map(|format| {
            let statement =
                self.whole_text(span, &[&edits[..], &[Edit { span: layout.ignoring, with: " ".into() }]].concat());
            Spread::Load(Box::new(Load {
                format,
                ignored_lines: layout.ignored_lines,
                is_utf8: charset.starts_with("utf8"),
                home,
                watched,
                reads_ahead: syntax.dialect.flavor == Flavor::MySql && charset.starts_with("utf8"),
                generates_ids: id.is_some() && numbering.is_none(),
                is_numbered: numbering.is_some(),
                statement,
            }))
        });
        let mut head =
            Template::from(if syntax.is(file + 1, "REPLACE") { "REPLACE INTO " } else { "INSERT IGNORE INTO " });
        head.append(&self.edited(table, &[]));
        edits.push(Edit { span: table, with: format!(" {} ", self.own_table(target)).as_str().into() });
        let rows = NewRows {
            target,
            columns,
            span,
            edits,
            block: Block::default(),
            head,
            tail: Span::default(),
            verb: Verb::Insert,
        };
        let rehearsal = split.is_none().then(|| self.rehearse_insert(rows));
        let plan = self.write_plan(span, split.unwrap_or(Spread::Refused(crosses_shards())), Verb::Load, &[target]);
        Ok(DataPlan {
            needs_rehearsal: rehearsal.is_some(),
            rehearsal,
            numbering,
            file: Some(LocalFile { name: self.bytes(file)?, variables, charset }),
            ..plan
        })
    }

    /// Reads from `at`, and returns where it stopped.
    fn layout(&self, mut at: usize) -> Result<(Layout, usize), SqlError> {
        let syntax = self.syntax;
        let mut layout = Layout {
            charset: None,
            field_end: b"\t".into(),
            line_end: b"\n".into(),
            line_start: Vec::new(),
            quote: Vec::new(),
            escape: if syntax.dialect.backslash_escapes { b"\\".into() } else { Vec::new() },
            ignored_lines: 0,
            ignoring: Span::default(),
        };
        let spellings = [&["CHARACTER", "SET"][..], &["CHAR", "SET"], &["CHARSET"]];
        if let Some(name) = spellings.iter().find_map(|words| syntax.after(at, words)) {
            (layout.charset, at) = (Some(syntax.name(name).to_lowercase()), name + 1);
        }
        let mut is_of_lines = false;
        loop {
            is_of_lines |= syntax.is(at, "LINES");
            let word = syntax.skip_any(at, &["FIELDS", "COLUMNS", "LINES", "OPTIONALLY"]);
            let mark = match syntax.name(word).to_uppercase().as_str() {
                _ if !syntax.is(word + 1, "BY") => break,
                "TERMINATED" if is_of_lines => &mut layout.line_end,
                "TERMINATED" => &mut layout.field_end,
                "STARTING" => &mut layout.line_start,
                "ENCLOSED" => &mut layout.quote,
                "ESCAPED" => &mut layout.escape,
                _ => return Err(syntax.fault(word)),
            };
            (*mark, at) = (self.bytes(word + 2)?, word + 3);
        }
        layout.ignoring = Span::new(at, at);
        if syntax.is(at, "IGNORE") && syntax.is_any(at + 2, &["LINES", "ROWS"]) {
            layout.ignored_lines = syntax.name(at + 1).parse().map_err(|_| syntax.fault(at + 1))?;
            layout.ignoring.end += 3;
        }
        let end = layout.ignoring.end;
        Ok((layout, end))
    }

    fn bytes(&self, at: usize) -> Result<Vec<u8>, SqlError> {
        self.syntax.string_bytes(at, self.syntax.dialect).ok_or_else(|| self.syntax.fault(at))
    }

    /// The columns of the SET clause, which is all of `rest` if there is one.
    fn load_assignments(&mut self, target: SourceId, rest: Span) -> Result<Vec<usize>, SqlError> {
        let (syntax, mut assigned) = (self.syntax, Vec::new());
        if !rest.is_empty() && !syntax.is(rest.start, "SET") {
            return Err(syntax.fault(rest.start));
        }
        for item in syntax.list(rest.starting_at(rest.start + 1)) {
            let (name, value) = syntax.assignment(item)?;
            self.analysis.bind_alone(value)?;
            if !self.analysis.temporaries.contains(&target) {
                assigned.push(self.position(target, name)?);
            }
        }
        if self.analysis.sources.len() > 1 {
            return Err(refusal::because("the SET clause of a LOAD DATA reads a table", "load first, then UPDATE"));
        }
        Ok(assigned)
    }
}
