//! The `batch` command: checks its files, runs the rows, and shows a progress bar.

use std::path::{Path, PathBuf};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{self, Common};
use super::run::{absolute, conclude, job, set_up};
use super::{CliError, Exit, Outcome, output, progress};
use crate::batch::{Counts, Finished, RowSource, run_to_file};
use crate::check::Checked;
use crate::data::Data;
use crate::interpret::Stop;
use crate::journal::Store;
use crate::run::{BatchFiles, Keep, Options, Prepared, Session, Start};

pub(super) async fn start(arguments: arguments::Batch, store: &Store) -> Outcome {
    let (files, mut job) = (files(&arguments)?, job(&arguments.job)?);
    job.batch = Some(files.clone());
    let mut prepared = job.prepare(store)?;
    check_kept(&files, job.used.iter().map(|source| &source.path).chain(&job.replay).chain(&job.record))?;
    if job.record.as_deref().is_some_and(|file| is_among_rows(file, &files)) {
        return Err("--record must not lie in the folder of the rows".to_owned().into());
    }
    prepared.options.start = arguments.job.run_id.map_or(Start::New, Start::NewAs);
    drive(&files, prepared, &arguments.job.common).await
}

pub(super) fn files(arguments: &arguments::Batch) -> Result<BatchFiles, String> {
    let files = BatchFiles {
        rows: absolute(arguments.rows.clone()),
        out: absolute(arguments.out.clone()),
        concurrency: arguments.concurrency as usize,
    };
    check_kept(&files, [&files.rows, &arguments.job.flow].into_iter().chain(&arguments.job.agents))?;
    let ending = files.out.extension().unwrap_or_default();
    if arguments.out.as_os_str() == "-" || ["csv", "tsv", "xlsx"].iter().any(|table| ending.eq_ignore_ascii_case(table))
    {
        return Err("--out is a file of JSON Lines, so give it a name such as results.jsonl".into());
    }
    Ok(files)
}

/// Checks that `--out`, which is overwritten, is none of `others` and is not in the folder of the rows.
fn check_kept<'a>(files: &BatchFiles, others: impl Iterator<Item = &'a PathBuf>) -> Result<(), String> {
    if is_among_rows(&files.out, files) || others.map(|other| real(other)).any(|other| other == real(&files.out)) {
        return Err("--out must not be a file that the batch reads or records, or lie in the folder of its rows".into());
    }
    Ok(())
}

fn is_among_rows(file: &Path, files: &BatchFiles) -> bool {
    file.parent().map(real) == Some(real(&files.rows))
}

/// `path` with its links resolved. If the file does not exist yet, only its folder is resolved.
fn real(path: &Path) -> PathBuf {
    let beside = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(beside).unwrap_or(path.into())
}

pub(super) async fn drive(files: &BatchFiles, Prepared { checked, options, .. }: Prepared, common: &Common) -> Outcome {
    let batch = Batch::open(files, &checked, options, common).await?;
    let session = &batch.session;
    let result = session.until_cancelled(batch.run(|input, row| session.interpret(input, Some(row)))).await;
    Ok(batch.close(result, common).await)
}

/// An open batch with its progress bar, whether its rows run locally or on Temporal.
pub(super) struct Batch<'a> {
    pub session: Session<'a>,
    files: &'a BatchFiles,
    rows: RowSource,
    bar: Option<ProgressBar>,
    start: Instant,
}

impl<'a> Batch<'a> {
    pub async fn open(
        files: &'a BatchFiles,
        flow: &'a Checked,
        mut options: Options,
        common: &Common,
    ) -> Result<Self, CliError> {
        let start = Instant::now();
        output::diagnostics(flow.warnings());
        let rows = RowSource::open(&files.rows, flow.input_schema.as_ref())?;
        if files.out.is_dir() || !files.out.parent().is_some_and(|folder| folder.is_dir()) {
            return Err(
                format!("cannot write {}: it is a folder, or its folder does not exist", files.out.display()).into()
            );
        }
        if let Start::Reopened(journal, journal_state) = &options.start {
            Finished::check_resumable(journal, journal_state, || rows.iter())?;
        }
        options.keep = Keep::None;
        let bar = set_up(&mut options, common).then(|| {
            let style =
                ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} rows, {per_sec:.0}, {eta} left  {msg}")
                    .expect("the template is valid");
            progress::show(ProgressBar::new(rows.count).with_style(style))
        });
        let mut session = Session::open(flow, options).await?;
        session.rows_at_once = files.concurrency.min(rows.count as usize).max(1);
        Ok(Self { session, files, rows, bar, start })
    }

    pub async fn run<F: Future<Output = Result<Data, Stop>>>(
        &self,
        interpret: impl Fn(Data, usize) -> F,
    ) -> Result<Data, Stop> {
        let show = |Counts { succeeded, failed, waiting }| {
            if let Some(bar) = &self.bar {
                let others = [(failed, "failed"), (waiting, "waiting")]
                    .map(|(count, word)| if count > 0 { format!("{count} {word}, ") } else { String::new() });
                bar.set_position(succeeded + failed + waiting);
                bar.set_message(format!("{}{}", others.concat(), self.session.live.ledger.usage()));
            }
        };
        run_to_file(&self.session, &self.rows, self.files, interpret, show).await
    }

    pub async fn close(self, result: Result<Data, Stop>, common: &Common) -> Exit {
        let run = self.session.close(result).await;
        self.bar.inspect(|bar| bar.abandon());
        conclude(&run, common, self.start, |_| Exit::Succeeded)
    }
}
