//! A temporary directory to run `cuckoo` in, and input generators.

use std::{
    fmt::Display,
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Output, Stdio},
    thread,
};

use arrow_array::{ArrayRef, RecordBatch};
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};
use tempfile::TempDir;

pub struct TestDir(TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The sorted names of the files in the directory.
    pub fn list_files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Writes row groups of 1,000 rows, so that a small file has many.
    pub fn write_parquet(&self, name: &str, rows: &RecordBatch) {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(1000));
        let file = fs::File::create(self.path(name)).unwrap();
        let mut file = ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
        file.write(rows).unwrap();
        file.close().unwrap();
    }

    /// `cuckoo` with `args` split at white space, and pipes for its three streams.
    pub fn make_command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cuckoo"));
        command.args(args.split_whitespace()).current_dir(&self.0).env_remove("RUST_BACKTRACE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_with_input(&self, input: impl AsRef<[u8]>, args: &str) -> CommandOutput {
        let mut child = self.make_command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        thread::scope(|scope| {
            // A command that fails may stop reading early.
            scope.spawn(move || stdin.write_all(input));
            CommandOutput(child.wait_with_output().unwrap())
        })
    }

    pub fn run(&self, args: &str) -> CommandOutput {
        self.run_with_input("", args)
    }

    /// How many of `keys` the filter finds.
    #[track_caller]
    pub fn count_matches(&self, filter: &str, keys: impl IntoIterator<Item: Display>) -> usize {
        self.run_with_input(join_lines(keys), &format!("probe {filter} --count")).expect_count()
    }

    #[track_caller]
    pub fn read_info(&self, filter: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("info {filter} --json")).expect_text()).unwrap()
    }
}

#[must_use]
pub struct CommandOutput(pub Output);

impl CommandOutput {
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into()
    }

    /// The output of a run that must have succeeded.
    #[track_caller]
    pub fn expect_bytes(&self) -> Vec<u8> {
        assert!(self.0.status.success(), "{}: {}", self.0.status, self.stderr());
        self.0.stdout.clone()
    }

    #[track_caller]
    pub fn expect_text(&self) -> String {
        String::from_utf8(self.expect_bytes()).unwrap()
    }

    #[track_caller]
    pub fn expect_count(&self) -> usize {
        self.expect_text().strip_suffix('\n').unwrap().parse().unwrap()
    }

    /// The message of a run that must have failed with each of `phrases`.
    #[track_caller]
    pub fn expect_error(&self, phrases: &[&str]) -> String {
        let message = self.stderr();
        assert_eq!(self.0.status.code(), Some(1), "{message}");
        assert!(message.starts_with("error: "), "{message}");
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} in {message}");
        message
    }
}

pub fn join_lines(keys: impl IntoIterator<Item: Display>) -> String {
    keys.into_iter().map(|key| format!("{key}\n")).collect()
}

pub fn make_batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}
