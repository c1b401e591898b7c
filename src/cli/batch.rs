//! `batch`.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{self, Common};
use super::run::{absolute, conclude, job, set_up};
use super::{Exit, Outcome, Refusal, output, progress};
use crate::Store;
use crate::batch::{Counts, Finished, Rows};
use crate::check::Checked;
use crate::data::Data;
use crate::interpret::Stop;
use crate::run::{BatchFiles, Keep, Options, Prepared, Session, Start};

pub(super) async fn start(arguments: arguments::Batch, store: &Store) -> Outcome {
    let (files, mut job) = (files(&arguments)?, job(&arguments.job)?);
    job.batch = Some(files.clone());
    let mut prepared = job.prepare(store)?;
    prepared.options.start = arguments.job.run_id.map_or(Start::New, Start::NewAs);
    drive(&files, prepared, &arguments.job.common).await
}

pub(super) fn files(arguments: &arguments::Batch) -> Result<BatchFiles, String> {
    let files = BatchFiles {
        rows: absolute(arguments.rows.clone()),
        out: absolute(arguments.out.clone()),
        concurrency: arguments.concurrency as usize,
    };
    let real = |path: &std::path::Path| path.canonicalize().ok();
    let is_read = real(&files.out).is_some()
        && [&files.rows, &arguments.job.flow]
            .into_iter()
            .chain(&arguments.job.agents)
            .any(|read| real(read) == real(&files.out));
    if is_read || real(&files.rows).is_some() && files.out.parent().and_then(real) == real(&files.rows) {
        return Err("--out must not be a file that the batch reads, or lie in the folder of its rows".into());
    }
    let ending = files.out.extension().unwrap_or_default();
    if arguments.out.as_os_str() == "-" || ["csv", "tsv", "xlsx"].iter().any(|table| ending.eq_ignore_ascii_case(table))
    {
        return Err("--out is a file of JSON Lines, so give it a name such as results.jsonl".into());
    }
    Ok(files)
}

pub(super) async fn drive(files: &BatchFiles, Prepared { checked, options, .. }: Prepared, common: &Common) -> Outcome {
    let batch = Batch::open(files, &checked, options, common).await?;
    let session = &batch.session;
    let result = session.until_cancelled(batch.run(|input, row| session.interpret(input, Some(row)))).await;
    Ok(batch.close(result, common).await)
}

/// A batch with its display, wherever its rows run.
pub(super) struct Batch<'a> {
    pub session: Session<'a>,
    files: &'a BatchFiles,
    flow: &'a Checked,
    rows: Rows,
    bar: Option<ProgressBar>,
    start: Instant,
}

impl<'a> Batch<'a> {
    pub async fn open(
        files: &'a BatchFiles,
        flow: &'a Checked,
        mut options: Options,
        common: &Common,
    ) -> Result<Self, Refusal> {
        let start = Instant::now();
        output::diagnostics(flow.warnings());
        let rows = Rows::open(&files.rows, flow.input_schema.as_ref())?;
        if files.out.is_dir() || !files.out.parent().is_some_and(|folder| folder.is_dir()) {
            return Err(
                format!("cannot write {}: it is a folder, or its folder does not exist", files.out.display()).into()
            );
        }
        if let Start::Reopened(journal, past) = &options.start {
            Finished::new(journal, past.rows.clone())?.check_unmoved(&rows)?;
        }
        options.keep = Keep::None;
        let bar = set_up(&mut options, common).then(|| {
            let style =
                ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} rows, {per_sec:.0}, {eta} left  {msg}")
                    .expect("the template is valid");
            progress::show(ProgressBar::new(rows.count).with_style(style))
        });
        Ok(Self { session: Session::open(flow, options).await?, files, flow, rows, bar, start })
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
        crate::batch::run(&self.session, self.flow, &self.rows, self.files, interpret, show).await
    }

    pub async fn close(self, result: Result<Data, Stop>, common: &Common) -> Exit {
        let run = self.session.close(result).await;
        self.bar.inspect(|bar| bar.abandon());
        conclude(&run, common, self.start, |_| Exit::Succeeded)
    }
}
