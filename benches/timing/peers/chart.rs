//! An SVG chart of ns per key against size, on logarithmic axes.

use crate::results::{BATCH_CASE, Row, format_size};

const COLOURS: [&str; 7] =
    ["#4477aa", "#228833", "#aa3377", "#997700", "#33aabb", "#555555", "#ee7733"];
const LEFT: f64 = 60.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 420.0;
const LINE_HEIGHT: f64 = 15.0;

/// Maps the range of `values` onto `from..to`, by their logarithms.
fn create_log_axis(
    values: impl Iterator<Item = f64> + Clone,
    from: f64,
    to: f64,
) -> impl Fn(f64) -> f64 {
    let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.fold(0.0, f64::max));
    move |value| from + (to - from) * (value / low).ln() / (high / low).ln()
}

fn format_text(x: f64, y: f64, anchor: &str, colour: &str, content: &str) -> String {
    format!(
        r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{content}</text>"#
    )
}

pub fn render_svg(rows: &[Row], cpu: &str) -> String {
    let is_drawn = |name: &str| name == BATCH_CASE || !name.starts_with(BATCH_CASE);
    let mut rows: Vec<_> = rows.iter().filter(|row| is_drawn(&row.name)).collect();
    let cells =
        rows.iter().flat_map(|row| &row.cells).map(|(&size, time)| (size as f64, time.median));
    let cells: Vec<_> = cells.collect();
    let to_x = create_log_axis(cells.iter().map(|cell| cell.0), LEFT, RIGHT);
    let to_y = create_log_axis(cells.iter().map(|cell| cell.1), BOTTOM - 10.0, TOP + 10.0);

    let title = format!("Probe time in ns per key: u64 keys, 10% hits. {cpu}");
    let font = r#"font-family="sans-serif" font-size="13""#;
    let mut svg = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 830 470" {font}>"#),
        r#"<rect width="830" height="470" fill="white"/>"#.into(),
        format_text(LEFT, 24.0, "start", "black", &title),
        format_text((LEFT + RIGHT) / 2.0, 460.0, "middle", "black", "keys in the filter"),
    ];
    for tick in [0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0] {
        let y = to_y(tick);
        if (TOP..BOTTOM).contains(&y) {
            svg.push(format!(r##"<path d="M{LEFT} {y:.0}H{RIGHT}" stroke="#e4e4e4"/>"##));
            svg.push(format_text(LEFT - 8.0, y + 4.0, "end", "black", &tick.to_string()));
        }
    }
    for &size in rows[0].cells.keys() {
        let x = to_x(size as f64);
        svg.push(format_text(x, BOTTOM + 18.0, "middle", "black", &format_size(size)));
    }

    // Labels are sorted by each line's last point, and are at least `LINE_HEIGHT` apart.
    let get_last_y = |row: &Row| row.cells.values().last().map_or(TOP, |time| to_y(time.median));
    rows.sort_by(|a, b| get_last_y(a).total_cmp(&get_last_y(b)));
    let mut label_y = TOP - LINE_HEIGHT;
    for (row @ Row { name, cells }, &colour) in rows.into_iter().zip(COLOURS.iter().cycle()) {
        let (colour, width) = if name == BATCH_CASE { ("#cc2222", 4.0) } else { (colour, 1.5) };
        let points = cells
            .iter()
            .map(|(&size, time)| format!("{:.0},{:.0}", to_x(size as f64), to_y(time.median)));
        let points = points.collect::<Vec<_>>().join(" ");
        svg.push(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
        ));
        label_y = (get_last_y(row) + 4.0).max(label_y + LINE_HEIGHT);
        svg.push(format_text(RIGHT + 10.0, label_y, "start", colour, name));
    }
    svg.join("\n") + "\n</svg>\n"
}
