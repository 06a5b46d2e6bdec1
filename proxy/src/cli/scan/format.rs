//! Rows as lines of JSON or CSV.

use miette::{IntoDiagnostic, miette};
use mysql_async::{Column, Row, Value};

use super::cell::{Cell, Shape};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// One JSON object a line
    Jsonl,
    /// A header, then one record a row. NULL is an empty field, and text is always in quotes
    Csv,
}

pub struct Encoder {
    format: Format,
    guards_formulas: bool,
    fields: Vec<Field>,
    scratch: Vec<u8>,
}

struct Field {
    name: String,
    shape: Shape,
    /// What comes before the value on each line: a comma, and in JSON the name.
    lead: Vec<u8>,
}

impl Encoder {
    /// Writes the CSV header to `out`.
    pub fn new(format: Format, guards_formulas: bool, columns: &[Column], out: &mut Vec<u8>) -> Self {
        let fields = columns.iter().enumerate().map(|(position, column)| Field::new(position, column, format));
        let fields: Vec<_> = fields.collect();
        if format == Format::Csv {
            for field in &fields {
                out.extend_from_slice(&field.lead);
                write_csv_text(field.name.as_bytes(), guards_formulas, out);
            }
            out.push(b'\n');
        }
        Self { format, guards_formulas, fields, scratch: Vec::new() }
    }

    /// Appends a whole line, or nothing.
    pub fn write_row(&mut self, row: &Row, out: &mut Vec<u8>) -> miette::Result<()> {
        let start = out.len();
        self.write_fields(row, out).inspect_err(|_| out.truncate(start))
    }

    fn write_fields(&mut self, row: &Row, out: &mut Vec<u8>) -> miette::Result<()> {
        for (position, field) in self.fields.iter().enumerate() {
            out.extend_from_slice(&field.lead);
            let value = row.as_ref(position).unwrap_or(&Value::NULL);
            match (field.shape.cell(value, &mut self.scratch).into_diagnostic()?, self.format) {
                (Cell::Null, Format::Jsonl) => out.extend_from_slice(b"null"),
                (Cell::Null, Format::Csv) => {}
                (Cell::Number(bare), _) | (Cell::Plain(bare), Format::Csv) => out.extend_from_slice(bare),
                (Cell::Plain(string), Format::Jsonl) => {
                    out.push(b'"');
                    out.extend_from_slice(string);
                    out.push(b'"');
                }
                (Cell::Text(text), Format::Csv) => write_csv_text(text, self.guards_formulas, out),
                (Cell::Text(text), Format::Jsonl) => {
                    let text = str::from_utf8(text).map_err(|_| {
                        let help = "Use --format csv, which passes text through byte for byte.";
                        miette!(help = help, "a value of `{}` is not valid UTF-8, which JSON needs", field.name)
                    })?;
                    serde_json::to_writer(&mut *out, text).into_diagnostic()?;
                }
            }
        }
        out.extend_from_slice(if self.format == Format::Jsonl { b"}\n" } else { b"\n" });
        Ok(())
    }
}

impl Field {
    fn new(position: usize, column: &Column, format: Format) -> Self {
        let name = column.name_str().into_owned();
        let lead = match (format, position) {
            (Format::Csv, 0) => String::new(),
            (Format::Csv, _) => ",".to_owned(),
            (Format::Jsonl, 0) => format!("{{{}:", serde_json::Value::from(name.as_str())),
            (Format::Jsonl, _) => format!(",{}:", serde_json::Value::from(name.as_str())),
        };
        Self { name, shape: Shape::of(column), lead: lead.into_bytes() }
    }
}

fn write_csv_text(text: &[u8], guards_formulas: bool, out: &mut Vec<u8>) {
    out.push(b'"');
    if guards_formulas && needs_guard(text) {
        out.push(b'\'');
    }
    let mut copied = 0;
    for quote in memchr::memchr_iter(b'"', text) {
        // The quote ends this piece and starts the next, so it is written twice.
        out.extend_from_slice(&text[copied..=quote]);
        copied = quote;
    }
    out.extend_from_slice(&text[copied..]);
    out.push(b'"');
}

/// Spreadsheets run such text as a formula, even in quotes. Text that starts with the guard itself gets one too, so
/// that taking one leading `'` off always restores the value.
fn needs_guard(text: &[u8]) -> bool {
    matches!(text, [b'\'' | b'\t' | b'\r', ..]) || matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
}
