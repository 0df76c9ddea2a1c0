//! Markdown tables that also line up in a terminal.

use std::fmt;

/// The first column holds names and the others figures.
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { rows: vec![headings.into_iter().map(|heading| heading.to_string()).collect()] }
    }

    /// Adds a row. One that is too short ends in empty cells.
    pub fn row(&mut self, mut cells: Vec<String>) {
        cells.resize(self.rows[0].len(), String::new());
        self.rows.push(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.rows.iter().map(|row| row[column].chars().count()).fold(2, usize::max)
        };
        let rule = (0..self.rows[0].len()).map(|column| match column {
            0 => "-".repeat(width(0)),
            _ => "-".repeat(width(column) - 1) + ":",
        });
        for row in [&self.rows[0], &rule.collect()].into_iter().chain(&self.rows[1..]) {
            write!(out, "| {:1$} |", row[0], width(0))?;
            for (column, cell) in row.iter().enumerate().skip(1) {
                write!(out, " {cell:>0$} |", width(column))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// A number with no more decimals than a benchmark can vouch for.
pub fn figure(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}
