//! The figures of one CPU, as they are recorded in `docs/results`.

use std::{collections::BTreeMap, fs, process::Command};

use cuckoo_simd::Backend;
use cuckoo_simd_harness::Samples;
use serde::{Deserialize, Serialize};

/// The name of the row for this crate's batch interface.
pub const BATCH_CASE: &str = "cuckoo-simd";
pub const RATIO_TABLE_TITLE: &str = "Ratios";
pub const CHART_TABLE_TITLE: &str = "Probe, `u64`, 10% hits: ns per key";

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub machine: Machine,
    pub tables: Vec<Table>,
}

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub title: String,
    /// Whether its page prints the quartiles beside each median.
    pub shows_spread: bool,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// By the number of keys in the filter.
    pub cells: BTreeMap<usize, Summary>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Summary {
    pub median: f64,
    /// The first and third quartiles.
    pub quartiles: [f64; 2],
    pub sample_count: usize,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    pub core_count: usize,
    pub l2_size: String,
    pub l3_size: String,
    pub huge_pages: String,
    pub backend: String,
    pub compiler: String,
}

impl From<&Samples> for Summary {
    fn from(samples: &Samples) -> Self {
        let quartiles = [1, 3].map(|quartile| samples.get_quartile(quartile));
        Self { median: samples.get_median(), quartiles, sample_count: samples.0.len() }
    }
}

impl Summary {
    /// A value that does not vary, such as a size.
    pub fn from_constant(value: f64) -> Self {
        Self { median: value, quartiles: [value; 2], sample_count: 1 }
    }

    /// Rounds to four significant digits, which exceeds the precision of a measurement.
    fn round_values(self) -> Self {
        let round = |value: f64| format!("{value:.3e}").parse().unwrap_or(value);
        Self { median: round(self.median), quartiles: self.quartiles.map(round), ..self }
    }
}

impl Results {
    pub fn get_cell(&self, title: &str, name: &str, size: usize) -> Option<Summary> {
        let table = self.tables.iter().find(|table| table.title == title)?;
        table.rows.iter().find(|row| row.name == name)?.cells.get(&size).copied()
    }

    /// Replaces a cell. A new table or row goes after the others.
    pub fn set_cell(
        &mut self,
        (title, shows_spread): (&str, bool),
        name: &str,
        size: usize,
        cell: Summary,
    ) {
        let table = match self.tables.iter().position(|table| table.title == title) {
            Some(index) => &mut self.tables[index],
            None => {
                self.tables.push_mut(Table { title: title.into(), shows_spread, rows: Vec::new() })
            }
        };
        let row = match table.rows.iter().position(|row| row.name == name) {
            Some(index) => &mut table.rows[index],
            None => table.rows.push_mut(Row { name: name.into(), cells: BTreeMap::new() }),
        };
        row.cells.insert(size, cell.round_values());
    }

    /// Replaces each cell that `newer` has.
    pub fn merge_cells(&mut self, newer: &Self) {
        for table in &newer.tables {
            for row in &table.rows {
                for (&size, &cell) in &row.cells {
                    self.set_cell((&table.title, table.shows_spread), &row.name, size, cell);
                }
            }
        }
    }
}

impl Machine {
    pub fn detect() -> Self {
        let read_file = |path: &str| fs::read_to_string(path).unwrap_or_else(|_| "unknown".into());
        let cpu_info = read_file("/proc/cpuinfo");
        let get_field = |name: &str| {
            let mut fields = cpu_info.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        // A virtual machine's model name is often only the brand, and Arm has none.
        let ids = ["cpu family", "model", "CPU implementer", "CPU part"]
            .into_iter()
            .filter_map(|name| Some(format!("{} {}", name.rsplit(' ').next()?, get_field(name)?)));
        let cpu = [get_field("model name").unwrap_or(std::env::consts::ARCH).into()]
            .into_iter()
            .chain(ids);
        let read_cache_size = |index| {
            read_file(&format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size"))
                .trim()
                .into()
        };
        let huge_pages = read_file("/sys/kernel/mm/transparent_hugepage/enabled");
        let compiler = Command::new("rustc").arg("--version").output().map(|output| output.stdout);
        Self {
            cpu: cpu.collect::<Vec<String>>().join(", "),
            core_count: std::thread::available_parallelism().map_or(1, usize::from),
            l2_size: read_cache_size(2),
            l3_size: read_cache_size(3),
            huge_pages: huge_pages.split(['[', ']']).nth(1).unwrap_or("unknown").into(),
            backend: Backend::best().to_string(),
            compiler: String::from_utf8_lossy(&compiler.unwrap_or_default()).trim().into(),
        }
    }

    /// The stem of this CPU's file names.
    pub fn get_file_stem(&self) -> String {
        let words = self.cpu.split(|c: char| !c.is_ascii_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
    }
}

/// Formats `value` with two or three significant digits.
pub fn format_value(value: f64) -> String {
    let decimals = [100.0, 10.0, 0.1, 0.01]
        .into_iter()
        .take_while(|&limit| 0.0 < value && value < limit)
        .count();
    format!("{value:.decimals$}")
}

pub fn format_size(key_count: usize) -> String {
    if key_count < 1_000_000 {
        format!("{}k", key_count as f64 / 1e3)
    } else {
        format!("{}M", key_count as f64 / 1e6)
    }
}
