//! Standard error output: progress, warnings, the summary and errors.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{Arc, Mutex},
    time::Instant,
};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Clones share one bar and one warning.
#[derive(Clone)]
pub struct Reporter {
    is_quiet: bool,
    start_time: Instant,
    bar: ProgressBar,
    warning: Arc<Mutex<Option<(u64, String)>>>,
}

impl Reporter {
    pub fn new(is_quiet: bool) -> Self {
        let bar = ProgressBar::hidden();
        Self { is_quiet, start_time: Instant::now(), bar, warning: Arc::default() }
    }

    /// The bar, which counts bytes of input.
    pub fn progress_bar(&self) -> &ProgressBar {
        &self.bar
    }

    /// Draws the bar from now on, if standard error is a terminal.
    pub fn show_progress(&self, total_bytes: Option<u64>) {
        if self.is_quiet {
            return;
        }
        let template = match total_bytes {
            Some(bytes) => {
                self.bar.set_length(bytes);
                "{wide_bar} {percent:>3}%  {bytes_per_sec}  {eta} left"
            }
            None => "{spinner} {bytes}  {bytes_per_sec}",
        };
        self.bar.set_style(ProgressStyle::with_template(template).expect("both are valid"));
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
    }

    /// Stores a warning until [`finish`](Self::finish).
    /// Only the one with the lowest `line` is kept.
    pub fn add_warning(&self, line: u64, warning: String) {
        let mut earliest = self.warning.lock().expect("nothing panics under this lock");
        *earliest = earliest.take().into_iter().chain([(line, warning)]).min();
    }

    pub fn print_note(&self, note: impl Display) {
        if !self.is_quiet {
            self.bar.suspend(|| print_stderr(note));
        }
    }

    pub fn print_summary(&self, summary: impl Display) {
        self.finish();
        self.print_note(format_args!(
            "{summary} ({:.2} s)",
            self.start_time.elapsed().as_secs_f64()
        ));
    }

    pub fn print_error(&self, error: &anyhow::Error) {
        self.finish();
        let mut message = String::from("error");
        for cause in error.chain().map(ToString::to_string) {
            // Arrow and Parquet errors include the text of their source.
            if !message.ends_with(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        print_stderr(message);
    }

    /// Clears the progress bar, and prints the warning.
    pub fn finish(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        if let Some((_, warning)) =
            self.warning.lock().ok().and_then(|mut earliest| earliest.take())
        {
            print_stderr(format_args!("warning: {warning}"));
        }
    }
}

/// `1 row` or `1,200 rows`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// Text from the input, quoted, escaped and truncated for a message.
pub fn format_excerpt(text: &[u8]) -> String {
    const MAX_EXCERPT_LEN: usize = 80;
    let prefix = String::from_utf8_lossy(&text[..text.len().min(MAX_EXCERPT_LEN)]);
    format!("{prefix:?}{}", if text.len() > MAX_EXCERPT_LEN { "…" } else { "" })
}

fn print_stderr(message: impl Display) {
    // `eprintln!` would panic if standard error is closed.
    let _ = writeln!(io::stderr(), "{message}");
}
