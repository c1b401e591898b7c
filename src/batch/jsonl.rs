//! Runs a batch from a file of rows to a file of JSON Lines, for the command line.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::scheduler::{self, Output, fatal};
use super::{Counts, Row, RowSource};
use crate::data::Data;
use crate::interpret::Stop;
use crate::journal::Status;
use crate::run::{BatchFiles, Session};

/// A line of the output.
#[derive(Serialize)]
struct Line {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    status: Status,
    input: Data,
    output: Option<Data>,
    error: Option<String>,
}

struct JsonLines<'a, P> {
    path: &'a Path,
    writer: BufWriter<File>,
    progress: P,
}

/// Runs the rows and writes their lines in order. `interpret` runs one, and `progress` is told of each.
pub(crate) async fn run_to_file<F: Future<Output = Result<Data, Stop>>>(
    session: &Session<'_>,
    rows: &RowSource,
    files: &BatchFiles,
    interpret: impl Fn(Data, usize) -> F,
    progress: impl Fn(Counts),
) -> Result<Data, Stop> {
    let (inputs, path) = (rows.iter().map_err(fatal)?, &*files.out);
    let writer = BufWriter::new(File::create(path).map_err(|error| unwritable(path, error))?);
    let mut output = JsonLines { path, writer, progress };
    let outcomes = scheduler::run(session, inputs, files.concurrency, interpret, &mut output).await?;
    outcomes.conclude(rows.count, ", and --out has each cause")
}

impl<P: Fn(Counts)> Output for JsonLines<'_, P> {
    fn write(&mut self, Row { number, file, status, input, value, failure, .. }: Row) -> Result<(), Stop> {
        let (output, error) = ((status == Status::Succeeded).then_some(value), failure.map(|cause| cause.to_string()));
        serde_json::to_writer(&mut self.writer, &Line { row: number, file, status, input, output, error })
            .map_err(io::Error::from)
            .and_then(|()| self.writer.write_all(b"\n"))
            .map_err(|error| unwritable(self.path, error))
    }

    fn flush(&mut self) -> Result<(), Stop> {
        self.writer.flush().map_err(|error| unwritable(self.path, error))
    }

    fn progress(&mut self, counts: Counts) {
        (self.progress)(counts);
    }
}

fn unwritable(path: &Path, error: io::Error) -> Stop {
    fatal(format!("cannot write {}: {error}", path.display()))
}
