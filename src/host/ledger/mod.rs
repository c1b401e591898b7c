//! Enforces budgets: each model call reserves its worst-case cost before it is sent, and settles its real cost after.

mod quote;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub(super) use quote::unpriced;

use super::call_key;
use crate::flow::Budget;
use crate::flow::path_text::{node_path, remove_row};
use crate::interpret::{Cap, Chat, FailureKind, Stop};
use crate::journal::{Amount, Journal, JournalState, LimitedReply, Record, ReplyLengths};
use crate::model::{Finish, Reply, Route, Usage};
use quote::{Quote, token_limit};

/// What a run, or a whole batch, has spent and reserved.
#[derive(Default)]
pub(crate) struct Ledger {
    totals: Mutex<Totals>,
    settled: Notify,
    journal: Option<Arc<Journal>>,
    /// The budgets that were raised when the run was resumed, by the path of their node.
    raised: BTreeMap<String, Budget>,
}

#[derive(Default)]
struct Totals {
    /// What is spent and reserved under each budget, by the budget's id.
    accounts: BTreeMap<String, Account>,
    /// A queue of the calls that wait under each budget. Only the first in a queue checks again when a call settles.
    queues: BTreeMap<String, Arc<tokio::sync::Mutex<()>>>,
    reply_lengths: ReplyLengths,
    usage: Usage,
    calls_sent: u64,
}

#[derive(Default, Clone, Copy)]
struct Account {
    spent: Amount,
    held: Amount,
}

enum Admission<'a> {
    Reserved(Reservation<'a>),
    /// The call must wait, because calls in flight have reserved what it needs of this budget.
    BlockedBy(&'a Cap),
}

/// One call's reservation in all of its budgets. Dropping it settles it, at the worst case if the usage is unknown.
pub(super) struct Reservation<'a> {
    ledger: &'a Ledger,
    caps: Vec<String>,
    /// What its reply showed of the length that the call needs, if a budget set its limit.
    limited: Option<LimitedReply>,
    worst: Option<Amount>,
    /// The `max_tokens` that the budgets set, where the request has none.
    pub limit: Option<Limit<'a>>,
    /// The call's number in the journal, once it has been sent.
    call: Option<u64>,
    /// The call's usage, as far as it is known.
    pub usage: Usage,
    pub is_metered: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Limit<'a> {
    pub tokens: u64,
    /// The budget that cannot pay for more than `tokens`. `None` if a higher limit would be affordable.
    pub set_by: Option<&'a Cap>,
}

impl Ledger {
    pub fn new(journal: Option<Arc<Journal>>, journal_state: Option<&JournalState>) -> Self {
        let totals = journal_state.map(|journal_state| Totals {
            accounts: journal_state
                .spent
                .iter()
                .map(|(cap, spent)| (cap.clone(), Account { spent: *spent, ..Account::default() }))
                .collect(),
            usage: journal_state.usage,
            calls_sent: journal_state.calls_sent,
            reply_lengths: journal_state.reply_lengths.clone(),
            ..Totals::default()
        });
        let raised = journal_state.map(|journal_state| journal_state.raised.clone()).unwrap_or_default();
        Self { totals: Mutex::new(totals.unwrap_or_default()), journal, raised, ..Self::default() }
    }

    /// The usage of the whole run, including what it used before any resume.
    pub fn usage(&self) -> Usage {
        self.totals.lock().usage
    }

    /// Adds usage that needed no reservation, such as that of a replayed call.
    pub fn count(&self, usage: Usage) {
        let mut reservation = self.no_reservation();
        reservation.usage = usage;
        reservation.number();
    }

    /// Drops the accounts of a row that has ended.
    pub fn close(&self, row: usize) {
        let mut totals = self.totals.lock();
        remove_row(&mut totals.accounts, row);
        remove_row(&mut totals.queues, row);
    }

    /// Waits until the call fits in all of its budgets. `outgrown` is a token limit that already cut its reply off.
    pub(super) async fn reserve<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        route: &Route,
        outgrown: Option<u64>,
    ) -> Result<Reservation<'a>, Stop> {
        if chat.caps.is_empty() {
            return Ok(self.no_reservation());
        }
        let (quote, outgrown) = (Quote::new(chat, route)?, outgrown.or_else(|| self.outgrown_before_resuming(chat)));
        let (mut first_for, _queued) = (None, chat.timers.queue());
        loop {
            let settled = self.settled.notified();
            match self.try_reserve(chat, &quote, route, outgrown)? {
                Admission::Reserved(reservation) => return Ok(reservation),
                Admission::BlockedBy(cap) if first_for.as_ref().is_some_and(|(id, _)| *id == &cap.id) => settled.await,
                Admission::BlockedBy(cap) => {
                    drop((first_for.take(), settled));
                    let queue = self.totals.lock().queues.entry(cap.id.clone()).or_default().clone();
                    first_for = Some((&cap.id, queue.lock_owned().await));
                }
            }
        }
    }

    /// The token limit that cut this call's reply off before the run was resumed, if one did.
    fn outgrown_before_resuming(&self, chat: &Chat<'_>) -> Option<u64> {
        let has_any = !self.totals.lock().reply_lengths.cut_off.is_empty();
        let key = has_any.then(|| call_key(chat))?;
        self.totals.lock().reply_lengths.cut_off.get(&key).copied()
    }

    fn try_reserve<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        quote: &Quote,
        route: &Route,
        outgrown: Option<u64>,
    ) -> Result<Admission<'a>, Stop> {
        let mut totals = self.totals.lock();
        let account = |cap: &Cap| totals.accounts.get(&cap.id).copied().unwrap_or_default();
        let accounts: Vec<_> = chat.caps.iter().map(|cap| (*cap, self.budget_of(cap), account(cap))).collect();
        let least = if chat.request.embed { 0 } else { route.output_limits.least };
        let given = chat.request.max_output_tokens().map(|tokens| tokens.max(least));
        let needed = given.or(outgrown.map(|limit| limit + 1)).unwrap_or(least);
        let rooms = accounts
            .iter()
            .rev()
            .map(|(cap, budget, account)| (quote.affordable(*budget, account.spent), *cap, account));
        let (affordable, tightest, account) =
            rooms.min_by_key(|(tokens, ..)| *tokens).expect("a call with no cap needs no room");
        let Some(affordable) = affordable.filter(|tokens| *tokens >= needed) else {
            // The budget is exhausted. Let calls in flight finish first: they are paid for, and a resume can use them.
            let next = outgrown.is_none().then(|| quote.amount(needed));
            return if account.held.calls > 0 {
                Ok(Admission::BlockedBy(tightest))
            } else {
                Err(self.over(tightest, account.spent, next))
            };
        };
        let limit = (given.is_none() && affordable < u64::MAX).then(|| {
            let share = |(cap, budget, account): &(&Cap, Budget, Account)| {
                quote.share(*budget, account.spent, (chat.width / cap.width).max(1) as u64)
            };
            let share = accounts.iter().map(share).min().unwrap_or(affordable);
            let lengths = totals.reply_lengths.whole.get(&node_path(&chat.path.to_string()));
            let tokens = token_limit(affordable, share, lengths, outgrown, route.output_limits);
            Limit { tokens, set_by: (tokens == affordable).then_some(tightest) }
        });
        let output = given.or(limit.map(|limit| limit.tokens)).unwrap_or(0);
        let fits_now = |(_, budget, account): &&(&Cap, Budget, Account)| {
            let mut used = account.spent;
            used += account.held;
            account.held.calls == 0 || quote.affordable(*budget, used) >= Some(output)
        };
        if let Some((cap, ..)) = accounts.iter().find(|entry| !fits_now(entry)) {
            return Ok(Admission::BlockedBy(cap));
        }
        let worst = quote.amount(output);
        chat.caps.iter().for_each(|cap| totals.accounts.entry(cap.id.clone()).or_default().held += worst);
        let mut reservation = self.no_reservation();
        reservation.caps = chat.caps.iter().map(|cap| cap.id.clone()).collect();
        (reservation.worst, reservation.limit) = (Some(worst), limit);
        Ok(Admission::Reserved(reservation))
    }

    /// The cap's budget, as far as a resume has raised it.
    fn budget_of(&self, cap: &Cap) -> Budget {
        let raised = (!self.raised.is_empty()).then(|| self.raised.get(&cap.node()?)).flatten();
        raised.map_or(cap.budget, |raised| cap.budget.raised_to(*raised))
    }

    /// The over-budget stop for a reply that was cut off because `cap` could not pay for more tokens.
    pub(super) fn exhausted(&self, cap: &Cap) -> Stop {
        self.over(cap, self.totals.lock().accounts.get(&cap.id).copied().unwrap_or_default().spent, None)
    }

    /// A reservation of nothing, under no cap.
    pub(super) fn no_reservation(&self) -> Reservation<'_> {
        let (caps, limited, worst, limit, call) = Default::default();
        Reservation { ledger: self, caps, limited, worst, limit, call, usage: Usage::NOTHING, is_metered: true }
    }

    fn over(&self, cap: &Cap, spent: Amount, needed: Option<Amount>) -> Stop {
        let Budget { usd, tokens, calls } = self.budget_of(cap);
        let describe = |amount: Amount| {
            let parts = [
                usd.map(|_| format!("${}", (amount.usd * 1e6).round() / 1e6)),
                tokens.map(|_| format!("{} tokens", amount.tokens)),
                calls.map(|_| crate::data::text::count(amount.calls, "call")),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
        };
        let limit =
            describe(Amount { usd: usd.unwrap_or(0.0), tokens: tokens.unwrap_or(0), calls: calls.unwrap_or(0) });
        let cause = needed.map_or("the reply was cut off where the rest ran out".into(), |needed| {
            format!("the next call may take {}", describe(needed))
        });
        let place = cap.node().map(|node| format!(" (the budget at {node})")).unwrap_or_default();
        let message = format!("over the budget of {limit}: it has used {}, and {cause}{place}", describe(spent));
        Stop::OverBudget(cap.id.clone(), FailureKind::Budget.failure(message))
    }
}

impl Reservation<'_> {
    /// Journals that the call is being sent, so that a crash cannot lose its cost. Await this before each request.
    pub async fn sending(&mut self) -> Result<(), Stop> {
        if let (None, Some(journal)) = (self.call, &self.ledger.journal) {
            journal.write(&Record::Sent { call: self.number(), caps: self.caps[..].into(), worst: self.worst })?;
            if self.worst.is_some() {
                journal.sync().await?;
            }
        }
        (self.usage, self.is_metered) = (Usage::UNKNOWN, false);
        Ok(())
    }

    /// Records that the server refused the request without billing it, so that only `usage` is counted.
    pub fn refused(&mut self, usage: Usage) {
        (self.usage, self.is_metered) = (usage, true);
    }

    pub fn answered(&mut self, reply: &Reply) {
        (self.usage, self.is_metered) = (Usage::of(reply), reply.tokens.is_some());
    }

    /// Remembers whether the limit that a budget set was enough for `reply`.
    pub fn note_length(&mut self, chat: &Chat<'_>, reply: &Reply) {
        self.limited = self.limit.and_then(|limit| match reply.finish {
            Finish::Length => Some(LimitedReply::CutOff { call: call_key(chat), limit: limit.tokens }),
            _ => reply.tokens.map(|_| LimitedReply::Whole(node_path(&chat.path.to_string()))),
        });
    }

    fn number(&mut self) -> u64 {
        let mut totals = self.ledger.totals.lock();
        totals.calls_sent += 1;
        *self.call.insert(totals.calls_sent - 1)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let charged = self.worst.filter(|_| !self.is_metered);
        if let (Some(call), Some(journal)) = (self.call, &self.ledger.journal) {
            journal.note(&Record::Paid { call, usage: self.usage, charged, limited: self.limited.clone() });
        }
        let mut totals = self.ledger.totals.lock();
        totals.usage += self.usage;
        if let Some(LimitedReply::Whole(node)) = self.limited.take() {
            totals.reply_lengths.add_whole(node, self.usage.output_tokens);
        }
        for cap in &self.caps {
            let account = totals.accounts.entry(cap.clone()).or_default();
            account.held -= self.worst.unwrap_or_default();
            account.spent += charged.unwrap_or(Amount::of(self.usage));
        }
        if !self.caps.is_empty() {
            self.ledger.settled.notify_waiters();
        }
    }
}
