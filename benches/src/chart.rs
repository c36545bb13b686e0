//! Draws a table of times as bars of tasks per second.

use std::fmt::Write;

const COLOURS: [&str; 4] = ["#d9480f", "#868e96", "#1c7ed6", "#74c0fc"];
const BAR: usize = 14;
const LEFT: usize = 200;
const LONGEST: f64 = 470.0;

/// Each row has a label, and each contender's nanoseconds per task. A row has its own scale.
pub fn draw(names: &[&str], rows: &[(&str, Vec<f64>)]) -> String {
    let (mut shapes, mut y) = (String::new(), 62);
    let mut bar = |x: usize, y: usize, width: f64, colour: &str, text: &str| {
        let (text_x, text_y) = (x as f64 + width + 5.0, y + 11);
        write!(
            shapes,
            r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{}" fill="{colour}"/>"#,
            BAR - 2
        )
        .unwrap();
        writeln!(shapes, r#"<text x="{text_x:.1}" y="{text_y}">{text}</text>"#).unwrap();
    };
    bar(
        5,
        8,
        0.0,
        "none",
        "Million tasks a second; longer is better, and each workload has its own scale",
    );
    for (index, (name, colour)) in names.iter().zip(COLOURS).enumerate() {
        bar(10 + index * 180, 32, 12.0, colour, name);
    }
    for (label, times) in rows {
        let fastest = times.iter().copied().fold(f64::MAX, f64::min);
        bar(5, y + BAR, 0.0, "none", label);
        for (time, colour) in times.iter().zip(COLOURS) {
            bar(
                LEFT,
                y,
                LONGEST * fastest / time,
                colour,
                &format!("{:.*}", if *time > 300.0 { 2 } else { 1 }, 1_000.0 / time),
            );
            y += BAR;
        }
        y += BAR;
    }
    let start = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{y}" font-family="sans-serif" font-size="12">"#
    );
    format!("{start}\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n")
}
