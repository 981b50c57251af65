//! The files in `docs/results`: for each CPU its data, and the page and chart generated from that.

use std::{
    collections::BTreeSet,
    error::Error,
    fmt, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use crate::{
    chart,
    results::{
        CHART_TABLE_TITLE, Machine, RATIO_TABLE_TITLE, Results, Summary, Table, format_size,
        format_value,
    },
};

fn get_results_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/results")
}

fn parse_results(path: &Path, text: &str) -> Result<Results, String> {
    serde_json::from_str(text).map_err(|error| format!("{}: {error}", path.display()))
}

/// Saves `results` as this CPU's data. Other recorded cells are kept if `machine` is unchanged.
pub fn record_results(results: Results) -> Result<(), Box<dyn Error>> {
    let path = get_results_directory().join(results.machine.get_file_stem()).with_extension("json");
    let recorded = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        text => Some(parse_results(&path, &text?)?),
    };
    let merged = match recorded {
        Some(mut recorded) if recorded.machine == results.machine => {
            recorded.merge_cells(&results);
            recorded
        }
        _ => results,
    };
    // One row per line keeps the file short, and its diffs readable.
    let text = serde_json::to_string(&merged)?;
    let text = text.replace(r#"{"title""#, "\n{\"title\"").replace(r#"{"name""#, "\n  {\"name\"");
    fs::create_dir_all(get_results_directory())?;
    Ok(fs::write(path, text + "\n")?)
}

/// Generates the page and the chart of every CPU that has data.
pub fn write_pages() -> Result<(), Box<dyn Error>> {
    for entry in fs::read_dir(get_results_directory())? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "json") {
            continue;
        }
        let results = parse_results(&path, &fs::read_to_string(&path)?)?;
        let (Machine { cpu, .. }, stem) = (&results.machine, results.machine.get_file_stem());
        let mut page = format!(
            "# Results: {cpu}\n\nGenerated from [{stem}.json]({stem}.json). \
             [The benchmarks](../benchmarks.md) have the method.\n\n"
        );
        if let Some(table) = results.tables.iter().find(|table| table.title == CHART_TABLE_TITLE) {
            fs::write(path.with_extension("svg"), chart::render_svg(&table.rows, cpu))?;
            page += &format!("![Time of a probe against the number of keys]({stem}.svg)\n\n");
        }
        fs::write(path.with_extension("md"), format!("{page}{results}"))?;
    }
    Ok(())
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Machine { cpu, core_count, l2_size, l3_size, huge_pages, backend, compiler } =
            &self.machine;
        writeln!(f, "CPU: {cpu}; {core_count} cores, L2 {l2_size}, L3 {l3_size}.")?;
        writeln!(f, "Back end: {backend}. Huge pages: {huge_pages}. Compiler: {compiler}.\n")?;
        writeln!(
            f,
            "Columns are the keys in the filter. A range is the quartiles of the samples."
        )?;
        let (ratios, others): (Vec<_>, Vec<_>) =
            self.tables.iter().partition(|table| table.title == RATIO_TABLE_TITLE);
        ratios.into_iter().chain(others).try_for_each(|table| write!(f, "\n{table}"))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: BTreeSet<usize> =
            self.rows.iter().flat_map(|row| row.cells.keys().copied()).collect();
        let format_line = |name: &str, format_cell: &dyn Fn(usize) -> String| {
            let cells = sizes.iter().map(|&size| format_cell(size));
            format!("| {name} | {} |", cells.collect::<Vec<_>>().join(" | "))
        };
        let format_summary = |summary: &Summary| {
            let (median, [low, high]) =
                (format_value(summary.median), summary.quartiles.map(format_value));
            let has_range = self.shows_spread && summary.sample_count > 1;
            if has_range { format!("{median} ({low}–{high})") } else { median }
        };
        writeln!(f, "## {}\n\n{}", self.title, format_line("keys", &format_size))?;
        writeln!(f, "{}", format_line("---", &|_| "---:".into()))?;
        for row in &self.rows {
            let format_cell = |size| row.cells.get(&size).map_or("–".into(), format_summary);
            writeln!(f, "{}", format_line(&row.name, &format_cell))?;
        }
        Ok(())
    }
}
