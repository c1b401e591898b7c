//! `batch`.

use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::arguments::{self, Common};
use super::run::{absolute, conclude, job, set_up};
use super::{Exit, Outcome, output, progress};
use crate::Store;
use crate::batch::{Counts, Rows};
use crate::run::{BatchFiles, Keep, Prepared, Session, Start};

pub(super) async fn start(arguments: arguments::Batch, store: &Store) -> Outcome {
    let files = BatchFiles {
        rows: absolute(arguments.rows),
        out: absolute(arguments.out),
        concurrency: arguments.concurrency as usize,
    };
    let real = |path: &std::path::Path| path.canonicalize().ok();
    let is_read = real(&files.out).is_some()
        && [&files.rows, &arguments.job.flow]
            .into_iter()
            .chain(&arguments.job.agents)
            .any(|read| real(read) == real(&files.out));
    if is_read || real(&files.rows).is_some() && files.out.parent().and_then(real) == real(&files.rows) {
        return Err("--out must not be a file that the batch reads, or lie in the folder of its rows"
            .to_owned()
            .into());
    }
    let mut job = job(&arguments.job)?;
    job.batch = Some(files.clone());
    let mut prepared = job.prepare(store)?;
    prepared.options.start = arguments.job.run_id.map_or(Start::New, Start::NewAs);
    drive(&files, prepared, &arguments.job.common).await
}

pub(super) async fn drive(
    files: &BatchFiles,
    Prepared { checked, mut options, .. }: Prepared,
    common: &Common,
) -> Outcome {
    let start = Instant::now();
    output::diagnostics(checked.warnings());
    let rows = Rows::open(&files.rows, checked.input_schema.as_ref())?;
    if files.out.is_dir() || !files.out.parent().is_some_and(|folder| folder.is_dir()) {
        return Err(
            format!("cannot write {}: it is a folder, or its folder does not exist", files.out.display()).into()
        );
    }
    options.keep = Keep::None;
    let bar = set_up(&mut options, common).then(|| {
        let style =
            ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} rows, {per_sec:.0}, {eta} left  {msg}")
                .expect("the template is valid");
        progress::show(ProgressBar::new(rows.count).with_style(style))
    });
    let session = Session::open(&checked, options).await?;
    let show = |Counts { succeeded, failed, waiting }| {
        if let Some(bar) = &bar {
            let others = [(failed, "failed"), (waiting, "waiting")]
                .map(|(count, word)| if count > 0 { format!("{count} {word}, ") } else { String::new() });
            bar.set_position(succeeded + failed + waiting);
            bar.set_message(format!("{}{}", others.concat(), session.live.ledger.usage()));
        }
    };
    let result = session.until_cancelled(crate::batch::run(&session, &checked, &rows, files, show)).await;
    let run = session.close(result).await;
    bar.inspect(|bar| bar.abandon());
    Ok(conclude(&run, common, start, |_| Exit::Succeeded))
}
