//! All workloads at a glance: okwire beside the best peer, as a table and as a chart.

use std::fmt::Write;

use bench_harness::{Table, figure};

use crate::report::{FLOOR, Row, is_ours};

/// The interfaces that get a column. The first is charted.
const OURS: [&str; 5] = ["smol", "smol block_on", "async-std", "mio", "blocking"];

pub struct Line {
    workload: &'static str,
    best_peer: String,
    cells: Vec<String>,
    /// Calls per CPU-second on smol, as a multiple of the best peer's.
    ratio: f64,
}

impl Line {
    /// `None` unless the rows hold a peer and okwire on smol.
    pub fn of(workload: &'static str, rows: &[Row]) -> Option<Self> {
        let cpu = |client: &str| rows.iter().find(|row| row.client == client).map(Row::cpu);
        let peers = rows.iter().filter(|row| !is_ours(row.client) && row.client != FLOOR);
        let best = peers.min_by(|a, b| a.cpu().median().total_cmp(&b.cpu().median()))?;
        // Threads are compared with threads, where a peer has them.
        let rival = |name| cpu("ureq").filter(|_| name == "blocking").unwrap_or_else(|| best.cpu());
        let ratios =
            OURS.map(|name| Some(rival(name).over(&cpu(&format!("okwire/{name}"))?).median()));
        let mut cells = vec![
            cpu(FLOOR).map_or(String::new(), |floor| figure(floor.median())),
            format!("{} {}", best.client, figure(best.cpu().median())),
            cpu("okwire/smol")?.with_spread(),
        ];
        cells.extend(ratios.map(|ratio| ratio.map_or(String::new(), figure)));
        Some(Self { workload, best_peer: best.client.into(), cells, ratio: ratios[0]? })
    }
}

pub fn table(lines: &[Line]) -> Table {
    let headings = ["workload", "floor µs", "best peer µs", "smol µs"].map(String::from);
    let mut table = Table::new(headings.into_iter().chain(OURS.map(|name| format!("× {name}"))));
    for line in lines {
        table.row(
            [line.workload.to_owned()].into_iter().chain(line.cells.clone()).collect::<Vec<_>>(),
        );
    }
    table
}

/// An SVG with a bar for each workload.
pub fn chart(lines: &[Line]) -> Result<String, std::fmt::Error> {
    const LEFT: f64 = 200.0;
    let unit = 400.0 / lines.iter().map(|line| line.ratio).fold(1.0, f64::max);
    let (height, even) = (56 + 18 * lines.len(), LEFT + unit);
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" font-family="sans-serif" font-size="12">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="10" y="22" font-size="14">okwire on smol: calls per CPU-second, as a multiple of the best peer's</text>"#
    )?;
    writeln!(svg, r##"<path d="M{even:.0} 34V{}" stroke="#999"/>"##, height - 10)?;
    for (index, Line { workload, best_peer, ratio, .. }) in lines.iter().enumerate() {
        let (y, width) = (52 + 18 * index, ratio * unit);
        let colour = if *ratio < 1.0 { "#d9822b" } else { "#2b6cb0" };
        writeln!(svg, r#"<text x="{}" y="{y}" text-anchor="end">{workload}</text>"#, LEFT - 8.0)?;
        writeln!(
            svg,
            r#"<rect x="{LEFT}" y="{}" width="{width:.0}" height="13" fill="{colour}"/>"#,
            y - 11
        )?;
        writeln!(
            svg,
            r#"<text x="{:.0}" y="{y}">{ratio:.2}× {best_peer}</text>"#,
            LEFT + width.max(unit) + 6.0
        )?;
    }
    Ok(svg + "</svg>\n")
}
