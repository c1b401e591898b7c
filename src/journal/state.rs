//! Folds a journal's records into the state that resuming needs: stored results, spending and open questions.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::reader::Opening;
use super::{Amount, Ending, LimitedReply, Reader, Record, ReplyLengths, Setup};
use crate::data::{Data, Digest};
use crate::flow::Budget;
use crate::flow::path_text::{remove_row, row_of};
use crate::interpret::{Answer, Answered, FailureKind, Handled, Outcome, Question, QuestionKind};
use crate::model::{Reply, Usage};

/// All that a run has stored.
pub(crate) struct JournalState {
    /// The journal format in which the run began.
    pub format: u32,
    pub setup: Setup,
    /// How the run last stopped. `None` if it is still running, or its process died.
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub waiting: Vec<Question>,
    /// The ids of answered questions that are still in `waiting`. They are removed together, in one pass.
    answered: HashSet<String>,
    pub usage: Usage,
    /// What each budget has been charged, by its id. The empty id is the whole run.
    pub spent: BTreeMap<String, Amount>,
    /// The caps that resumes have raised, by the path of their node.
    pub raised: BTreeMap<String, Budget>,
    pub calls_sent: u64,
    pub reply_lengths: ReplyLengths,
    /// The replies of the `EmbeddingPart` records, by their keys.
    pub embedding_parts: HashMap<Digest, Reply>,
    /// The stored effects, by batch row, or under `None` for a single run. A row's are dropped once it succeeds.
    pub stored_effects: HashMap<Option<usize>, StoredEffects>,
    /// By row number, the file offset of the row's `Row` record, or 0 if it has not succeeded.
    pub rows: Vec<u64>,
    /// The digest of the input of each row that has begun and not succeeded.
    pub begun: HashMap<usize, Digest>,
}

/// The effects of one run, or of one row.
#[derive(Default)]
pub(crate) struct StoredEffects {
    pub replies: HashMap<(String, Digest), Reply>,
    pub functions: HashMap<(String, Digest), Progress>,
    pub handled: HashMap<String, (Digest, Handled)>,
    pub answers: HashMap<String, (QuestionKind, Answered)>,
    /// The paths of the steps that have their value.
    pub finished: HashSet<String>,
}

/// How far the calls of one function with one argument have got.
#[derive(Default)]
pub(crate) struct Progress {
    pub starts: usize,
    /// Whether the last call began but has no recorded outcome, as when the process died during it.
    pub is_open: bool,
    pub result: Option<Data>,
}

impl JournalState {
    /// Reads every record, showing each to `visit` first.
    pub fn read(reader: &mut Reader, mut visit: impl FnMut(&Record<'_>)) -> Result<Self, String> {
        let Opening { format, setup, .. } = reader.opening()?;
        let (ending, error, waiting, answered, usage, spent, raised, calls_sent, stored_effects, rows, begun) =
            Default::default();
        let mut state = Self {
            format,
            setup,
            ending,
            error,
            waiting,
            answered,
            usage,
            spent,
            raised,
            calls_sent,
            reply_lengths: ReplyLengths::default(),
            embedding_parts: HashMap::new(),
            stored_effects,
            rows,
            begun,
        };
        let mut unpaid = HashMap::new();
        while let (offset, Some(record)) = (reader.offset, reader.read()?) {
            visit(&record);
            match record {
                Record::Sent { call, caps, worst } => {
                    state.calls_sent = state.calls_sent.max(call + 1);
                    unpaid.insert(call, (caps.into_owned(), worst));
                }
                Record::Paid { call, usage, charged, limited } => {
                    let lengths = &mut state.reply_lengths;
                    match limited {
                        Some(LimitedReply::Whole(node)) => lengths.add_whole(node, usage.output_tokens),
                        Some(LimitedReply::CutOff { call, limit }) => _ = lengths.cut_off.insert(call, limit),
                        None => {}
                    }
                    state.charge(unpaid.remove(&call).unwrap_or_default().0, usage, charged)
                }
                record => state.add(record, offset),
            }
        }
        unpaid.into_values().for_each(|(caps, worst)| state.charge(caps, Usage::UNKNOWN, worst));
        state.drop_answered();
        Ok(state)
    }

    fn charge(&mut self, caps: Vec<String>, usage: Usage, amount: Option<Amount>) {
        self.usage += usage;
        for cap in caps.into_iter().filter(|cap| !cap.is_empty()).chain([String::new()]) {
            *self.spent.entry(cap).or_default() += amount.unwrap_or(Amount::of(usage));
        }
    }

    /// Whether the journal is a batch's. `None` if nothing has run yet.
    pub fn is_batch(&self) -> Option<bool> {
        let has_rows = !self.rows.is_empty() || !self.begun.is_empty();
        has_rows.then_some(true).or(self.stored_effects.keys().next().map(Option::is_some))
    }

    pub fn history(&mut self, path: &str) -> &mut StoredEffects {
        self.stored_effects.entry(row_of(path)).or_default()
    }

    /// Applies records that were written after the journal was read.
    pub fn extend<'a>(&mut self, records: impl IntoIterator<Item = Record<'a>>) {
        records.into_iter().for_each(|record| self.add(record, 0));
        self.drop_answered();
    }

    /// Reads the journal again, this time keeping the stored effects of the rows that have succeeded too.
    pub fn recall_every_row(&mut self, reader: &mut Reader) -> Result<(), String> {
        self.stored_effects.clear();
        Self::read(reader, |record| {
            if !matches!(record, Record::Row(_)) {
                self.add(record.clone(), 0);
            }
        })?;
        self.drop_answered();
        Ok(())
    }

    fn drop_answered(&mut self) {
        let answered = std::mem::take(&mut self.answered);
        self.waiting.retain(|question| !answered.contains(&question.id));
    }

    fn add(&mut self, record: Record<'_>, offset: u64) {
        match record {
            Record::Resumed { budget, raised } => {
                (self.setup.budget, self.ending, self.error) = (budget, None, None);
                for (path, budget) in raised {
                    let earlier = self.raised.entry(path).or_default();
                    *earlier = budget.or(*earlier);
                }
            }
            Record::Chat { path, key, reply: Some(reply), error: None, .. } => {
                _ = self.history(&path).replies.insert((path.to_string(), key), reply.into_owned())
            }
            Record::Began { path, key, .. } => {
                let progress = self.history(&path).functions.entry((path.to_string(), key)).or_default();
                (progress.starts, progress.is_open) = (progress.starts + 1, true);
            }
            Record::Returned { path, key, outcome } => {
                let progress = self.history(&path).functions.entry((path.to_string(), key)).or_default();
                (progress.is_open, progress.result) =
                    (false, if let Outcome::Value(value) = outcome { Some(value) } else { None });
            }
            Record::Handled { path, digest, handled } => {
                _ = self.history(&path).handled.insert(path.to_string(), (digest, handled.into_owned()))
            }
            Record::Unhandled { path } => _ = self.history(&path).handled.remove(&*path),
            Record::Answer { id, path, kind, answered } => {
                self.answered.insert(id.to_string());
                self.history(&path).answers.insert(id.into_owned(), (kind, answered.into_owned()));
            }
            Record::Step(step) if !matches!(step.outcome, Outcome::Failed(_) | Outcome::Waiting) => {
                _ = self.history(&step.path).finished.insert(step.path.clone())
            }
            Record::EmbeddingPart { key, reply } => _ = self.embedding_parts.insert(key, reply.into_owned()),
            Record::RowBegan { number, input } => _ = self.begun.insert(number, input),
            Record::Row(row) => {
                self.begun.remove(&row.number);
                self.rows.resize(self.rows.len().max(row.number + 1), 0);
                self.rows[row.number] = offset;
                self.stored_effects.remove(&Some(row.number));
                remove_row(&mut self.spent, row.number);
            }
            Record::Stopped { waiting, error, kind } => {
                (self.waiting, self.error) = (waiting.into_owned(), error.map(String::from));
                self.answered.clear();
                if kind == Some(FailureKind::Rejected) {
                    // Forget the rejection that failed the run, so that a resume asks again. Handled rejections are
                    // forgotten too, harmlessly: their nodes are not entered again.
                    let is_final = |(kind, answered): &(QuestionKind, Answered)| {
                        *kind != QuestionKind::Approval && matches!(answered.answer, Answer::Reject(_))
                    };
                    self.stored_effects
                        .values_mut()
                        .for_each(|history| history.answers.retain(|_, answer| !is_final(answer)));
                }
            }
            Record::Ended(ending) => self.ending = Some(ending),
            _ => {}
        }
    }
}
