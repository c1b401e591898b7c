//! Generated flows are stopped at every boundary of an effect, and resumed. Each must give the result of a run
//! that was never stopped, and repeat no effect that had finished. `NESTFLOW_SEEDS=100..2000` tries other flows.

mod flows;
mod spans;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;

use nestflow::{Checked, Error, Execution, Flow, Run, Status, Store, check};

use crate::support::Folder;
use world::{Log, World, tokens};

/// A flow with more is passed over, since the work grows as their square.
const MOST_BOUNDARIES: usize = 120;
const KINDS: &str = "llm act look value ask sequence parallel oneOf optimize bestOf forEach dag graph supervisor swarm use \
    worker plan writer first";
const EFFECTS: [&str; 8] =
    ["/try 2", "/fallback", "/draft 2", "/postprocess", "/confirm", "[tool ", "/attempt 2", "/step 3"];

struct Subject {
    seed: u64,
    text: String,
    flow: Checked,
    world: World,
    home: tempfile::TempDir,
}

impl Subject {
    fn new(seed: u64) -> Self {
        let (mut generator, folder, world) = (flows::Generator::new(seed), Folder::new(), World::default());
        let text = generator.flow().to_string();
        generator.files.iter().for_each(|(name, used)| _ = folder.write(name, used.to_string()));
        let flow = Flow::from_path(folder.write("flow.json", &text).path("flow.json")).unwrap();
        let flow = check(&flow, &world.registry()).unwrap_or_else(|problems| panic!("seed {seed}: {problems}"));
        // In memory where it can be, since thousands of flushes to a disk take long.
        let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        Self { seed, text, flow, world, home }
    }

    /// `None` if the world stopped first. The run is then dropped where it stands.
    async fn run(&self, execution: Execution<'_>, parks: bool) -> Option<Run> {
        let world = self.world.clone();
        let execution = execution.on_question(move |question| world.clone().person(question, parks));
        tokio::select! {
            biased;
            () = self.world.stopped.notified() => None,
            result = execution => match result {
                Ok(run) => Some(run),
                Err(Error::Failed(run) | Error::Waiting(run)) => Some(*run),
                Err(error) => panic!("seed {}: {error}", self.seed),
            },
        }
    }

    /// With no store, and every question answered at once.
    async fn uninterrupted(&self) -> (Run, Log) {
        *self.world.log.lock() = Log { seed: self.seed, ..Log::default() };
        (
            self.run(self.flow.execute().input("#input"), false).await.unwrap(),
            std::mem::take(&mut self.world.log.lock()),
        )
    }

    /// Stopped once at the boundary `stop_at`, and also by each question that parks it. They are answered one a time.
    async fn interrupted(&self, stop_at: usize) -> (Run, Log) {
        *self.world.log.lock() = Log { seed: self.seed, stop_at: Some(stop_at), ..Log::default() };
        let (store, id) = (Store::new(self.home.path()), stop_at.to_string());
        let mut next = self.flow.execute().input("#input").store(&store).run_id(&id);
        loop {
            let stopped = self.run(next, true).await;
            next = self.flow.execute().resume(&store, &id);
            match stopped {
                None => self.world.log.lock().stop_at = None,
                Some(Run { status: Status::Waiting, waiting, .. }) => {
                    let question = &waiting[stop_at % waiting.len()];
                    next = next.answer(&question.id, self.world.answer(question));
                }
                Some(run) => return (run, std::mem::take(&mut self.world.log.lock())),
            }
        }
    }
}

fn seeds() -> Range<u64> {
    let given = std::env::var("NESTFLOW_SEEDS").unwrap_or("0..40".into());
    let (first, end) = given.split_once("..").expect("NESTFLOW_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_stopped_anywhere_ends_as_if_it_never_was() {
    let _following = spans::follow_steps();
    let (mut kinds, mut paths, mut flows, mut stops) = (BTreeSet::new(), String::new(), 0, 0);
    for subject in seeds().map(Subject::new) {
        let (expected, allowed) = subject.uninterrupted().await;
        if allowed.boundaries > MOST_BOUNDARIES {
            continue;
        }
        let ended: BTreeSet<_> = expected.steps.iter().map(|step| step.id.path.to_string()).collect();
        kinds.extend(expected.steps.iter().map(|step| step.id.agent().to_owned()));
        paths.extend(allowed.finished.keys().map(|(path, _)| path.clone()));
        for stop_at in 0..=allowed.boundaries {
            let (run, log) = subject.interrupted(stop_at).await;
            let case = format!(
                "seed {}, stopped at {stop_at}: {}\n{}\n{}",
                subject.seed,
                subject.text,
                expected.trace(),
                run.trace()
            );
            for (key, times) in &log.finished {
                // How far a cancelled step got is a matter of timing. A question is never put twice.
                let most = if key.1 == "a person" { 1 } else { allowed.finished.get(key).copied().unwrap_or(0) };
                assert!(
                    *times <= most || key.1 != "a person" && !ended.contains(&key.0),
                    "{key:?} was repeated; {case}"
                );
            }
            assert!(log.unasked.is_empty(), "{:?} ran again with nobody asked; {case}", log.unasked);
            assert_eq!((run.status, tokens(&run.text())), (expected.status, tokens(&expected.text())), "{case}");
        }
        (flows, stops) = (flows + 1, stops + allowed.boundaries + 1);
    }
    println!("{flows} flows, {stops} stops");
    let missing = KINDS.split(' ').filter(|kind| !kinds.contains(*kind));
    let missing: Vec<_> = missing.chain(EFFECTS.into_iter().filter(|effect| !paths.contains(effect))).collect();
    assert!(missing.is_empty(), "these seeds never ran {missing:?}");
}
