//! Seeded LOAD DATA statements into `imports`, each with a file.

use fastrand::Rng;
use rhumb_tests::differential::Case;

struct Format {
    field_end: &'static str,
    line_end: &'static str,
    line_start: &'static str,
    enclosure: &'static str,
    escape: &'static str,
}

/// What follows the format, and the kind of each field: `k` key, `t` text, `n` number.
const COLUMNS: [(&str, &str); 7] = [
    ("", "tknt"),
    ("", "tknt"),
    ("(user_id, body)", "kt"),
    ("(body, label, user_id)", "ttk"),
    ("(@skipped, user_id, @n) SET amount = @n * 2, body = @skipped", "tkn"),
    ("(body, @key) SET user_id = @key + 1", "tk"),
    ("(amount, label, body) SET user_id = amount * 100", "ntt"),
];

pub fn load(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let format = Format {
        field_end: pick(rng, &["\t", "\t", ",", ",", "||", "<,>", "→"]),
        line_end: pick(rng, &["\n", "\n", "\n", "\r\n", "|\n", "##"]),
        line_start: pick(rng, &["", "", "", "", ">", "aab"]),
        enclosure: pick(rng, &["", "\"", "\"", "'"]),
        escape: pick(rng, &["\\", "\\", "\\", "", "^", "\""]),
    };
    let (columns, kinds) = pick(rng, &COLUMNS);
    let sql = format!(
        "LOAD DATA LOCAL INFILE 'rows' {} INTO TABLE imports {} {} IGNORE {} LINES {columns}",
        pick(rng, &["", "IGNORE", "REPLACE"]),
        pick(rng, &["", "", "CHARACTER SET utf8mb4", "CHARACTER SET latin1"]),
        format.clauses(),
        pick(rng, &[0, 0, 0, 1, 2]),
    );
    let is_untidy = rng.bool();
    let mut file = pick(rng, &["", "", "", "", "", "\u{feff}"]).to_owned();
    file.extend((0..rng.u8(1..12)).map(|_| format.line(kinds, is_untidy, rng)));
    let file = if rng.u8(..4) == 0 { file.strip_suffix(format.line_end).unwrap_or(&file) } else { &file };
    let mut case = Case::parse(&sql).with_file(file.as_bytes());
    case.origin = format!("file {seed}");
    case
}

impl Format {
    fn clauses(&self) -> String {
        let [field_end, enclosure, escape, line_start, line_end] =
            [self.field_end, self.enclosure, self.escape, self.line_start, self.line_end]
                .map(|mark| mysql_async::Value::from(mark).as_sql(false));
        format!(
            "FIELDS TERMINATED BY {field_end} ENCLOSED BY {enclosure} ESCAPED BY {escape} \
             LINES STARTING BY {line_start} TERMINATED BY {line_end}"
        )
    }

    /// An untidy line may have too few or too many fields, and marks that nothing protects.
    fn line(&self, kinds: &str, is_untidy: bool, rng: &mut Rng) -> String {
        let mut fields: Vec<_> = kinds.chars().map(|kind| self.field(kind, is_untidy, rng)).collect();
        match rng.u8(..12) {
            0 if is_untidy => fields.truncate(rng.usize(..fields.len())),
            1 if is_untidy => fields.push(self.field('t', true, rng)),
            _ => {}
        }
        let junk = if self.line_start.is_empty() { "" } else { pick(rng, &["", "", "junk", "a", "7\n"]) };
        [junk, self.line_start, &fields.join(self.field_end), self.line_end].concat()
    }

    fn field(&self, kind: char, is_untidy: bool, rng: &mut Rng) -> String {
        let enclosure = if rng.bool() { self.enclosure } else { "" };
        let content = match (kind, rng.u8(..12)) {
            ('k', 0) if is_untidy => pick(rng, &[" 7", "70.5", "", "x", "1e2", "-0", "4294967303"]).into(),
            ('k', 1..5) => pick(rng, &["7", "70", "135", "-7"]).into(),
            ('k', _) => rng.u16(..300).to_string(),
            (_, 0) => pick(rng, &[&format!("{}N", self.escape), "NULL", ""]).into(),
            ('n', _) => format!("{}.{}", rng.u8(..), rng.u8(..110)),
            _ => (0..rng.u8(..5)).map(|_| self.piece(!enclosure.is_empty(), is_untidy, rng)).collect(),
        };
        [enclosure, &content, enclosure].concat()
    }

    fn piece(&self, is_enclosed: bool, is_untidy: bool, rng: &mut Rng) -> String {
        let mark = pick(rng, &[self.field_end, self.line_end, self.enclosure, self.escape, self.line_start, "|", "<"]);
        match rng.u8(..8) {
            0 if is_untidy => mark.into(),
            1 if is_enclosed => pick(rng, &[&self.enclosure.repeat(2), self.field_end, self.line_end]).into(),
            2 | 3 if !self.escape.is_empty() => [self.escape, pick(rng, &[mark, "n", "0", "t"])].concat(),
            _ => pick(rng, &["a", "7", " ", "é", "张", "🌊", "N"]).into(),
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
