//! Results as a Markdown table.

pub struct Table {
    title: String,
    /// The first holds the headings.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: String, headings: &[&str]) -> Self {
        Self { title, rows: vec![headings.iter().map(|&heading| heading.to_owned()).collect()] }
    }

    /// A short row ends in empty cells.
    pub fn add<const N: usize>(&mut self, cells: [&dyn ToString; N]) {
        let mut row = cells.map(|cell| cell.to_string()).to_vec();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }

    pub fn print(mut self) {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).fold(3, usize::max);
        let widths: Vec<_> = (0..self.rows[0].len()).map(width).collect();
        self.rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        println!("### {}\n", self.title);
        for row in &self.rows {
            let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            println!("| {} |", cells.join(" | "));
        }
        println!();
    }
}

/// With commas between thousands.
pub fn count(number: impl Into<u64>) -> String {
    match number.into() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", count(large / 1000), large % 1000),
    }
}

pub fn decimal(number: f64) -> String {
    format!("{number:.2}")
}
