//! Budgets that hold: a call reserves its worst case before it is sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::flow::Budget;
use crate::flow::path_text::remove_row;
use crate::interpret::{Cap, Chat, FailureKind, Stop};
use crate::journal::{Amount, Journal, Past, Record};
use crate::model::{Reply, Route, Tokens, Usage};

/// A smaller share than this is not worth a call, so the call waits for more.
const LEAST_SHARE: u64 = 32;
/// Far below the price of a token, and above the error of adding floats.
const ROUNDING_USD: f64 = 1e-10;

/// What a run, or a whole batch, has spent and reserved.
#[derive(Default)]
pub(crate) struct Ledger {
    books: Mutex<Books>,
    settled: Notify,
    journal: Option<Arc<Journal>>,
}

#[derive(Default)]
struct Books {
    /// By the id of their cap.
    accounts: BTreeMap<String, Account>,
    /// The calls that wait for room under each cap. Only the first looks again when a call is settled.
    queues: BTreeMap<String, Arc<tokio::sync::Mutex<()>>>,
    usage: Usage,
    calls_sent: u64,
}

#[derive(Default, Clone, Copy)]
struct Account {
    spent: Amount,
    held: Amount,
}

/// The most that one call can use.
struct Quote {
    input_tokens: u64,
    input_usd: f64,
    usd_per_output_token: f64,
}

enum Room<'a> {
    Reserved(Reservation<'a>),
    /// Calls in flight hold what this call needs of the cap.
    HeldUnder(&'a Cap),
}

/// Room in every budget for one call. Dropping it with a request under way charges it in full.
pub(super) struct Reservation<'a> {
    ledger: &'a Ledger,
    caps: Vec<String>,
    worst: Option<Amount>,
    /// The `max_tokens` that the budgets set, where the request has none.
    pub limit: Option<Limit<'a>>,
    /// Its number in the journal, once it has been sent.
    call: Option<u64>,
    /// What it has used, as far as is known.
    pub usage: Usage,
    pub is_metered: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Limit<'a> {
    pub tokens: u64,
    /// Whether room was left for other calls.
    pub is_share: bool,
    /// The cap that could pay for no more, if any.
    pub set_by: Option<&'a Cap>,
}

impl Quote {
    fn new(chat: &Chat<'_>, route: &Route) -> Result<Self, Stop> {
        let input_tokens = chat.request.most_input_tokens();
        let mut quote = Self { input_tokens, input_usd: 0.0, usd_per_output_token: 0.0 };
        if chat.caps.iter().any(|cap| cap.budget.usd.is_some()) {
            let output = chat.request.most_output_tokens().unwrap_or(route.usual_limit).max(1);
            let cost = |output| route.cost(Tokens { input: input_tokens, cached_input: 0, output });
            let (least, most) =
                cost(0).zip(cost(output)).ok_or_else(|| FailureKind::Budget.stop(unpriced(&chat.request.model)))?;
            (quote.input_usd, quote.usd_per_output_token) = (least, (most - least) / output as f64);
        }
        Ok(quote)
    }

    fn amount(&self, output: u64) -> Amount {
        Amount {
            usd: self.input_usd + self.usd_per_output_token * output as f64,
            tokens: self.input_tokens.saturating_add(output),
            calls: 1,
        }
    }

    /// The most output tokens that one `part` of what is left after `used` pays for; `None` if not even the prompt.
    fn affordable(&self, budget: Budget, used: Amount, part: usize) -> Option<u64> {
        let by_tokens = budget.tokens.map_or(Some(u64::MAX), |most| {
            (most.checked_sub(used.tokens)? / part as u64).checked_sub(self.input_tokens)
        })?;
        let by_usd = budget.usd.map_or(Some(u64::MAX), |most| {
            let room = (most - used.usd) / part as f64 - self.input_usd + ROUNDING_USD;
            (room > 0.0).then(|| (room / self.usd_per_output_token) as u64)
        })?;
        budget.calls.is_none_or(|most| used.calls < most).then_some(by_tokens.min(by_usd))
    }
}

pub(crate) fn unpriced(model: &str) -> String {
    format!(
        "a budget in dollars needs the price of `{model}`, which is not known; give it under `prices`, or budget `tokens` or `calls`"
    )
}

impl Ledger {
    pub fn new(journal: Option<Arc<Journal>>, past: Option<&Past>) -> Self {
        let books = past.map(|past| Books {
            accounts: past
                .spent
                .iter()
                .map(|(cap, spent)| (cap.clone(), Account { spent: *spent, ..Account::default() }))
                .collect(),
            queues: BTreeMap::new(),
            usage: past.usage,
            calls_sent: past.calls_sent,
        });
        Self { books: Mutex::new(books.unwrap_or_default()), journal, ..Self::default() }
    }

    /// The whole run's, resumes included.
    pub fn usage(&self) -> Usage {
        self.books.lock().usage
    }

    /// Counts a call that was paid for elsewhere.
    pub fn count(&self, usage: Usage) {
        let mut reservation = self.reservation(Vec::new(), None, None);
        reservation.usage = usage;
        reservation.number();
    }

    /// Drops the accounts of a row that has ended.
    pub fn close(&self, row: usize) {
        let mut books = self.books.lock();
        remove_row(&mut books.accounts, row);
        remove_row(&mut books.queues, row);
    }

    /// Waits for room in all of the call's budgets. A call with no `max_tokens` gets one `part` of what is left.
    pub(super) async fn reserve<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        route: &Route,
        part: usize,
    ) -> Result<Reservation<'a>, Stop> {
        if chat.caps.is_empty() {
            return Ok(self.reservation(Vec::new(), None, None));
        }
        let quote = Quote::new(chat, route)?;
        let mut first_for = None;
        loop {
            let settled = self.settled.notified();
            match self.try_reserve(chat, &quote, route.usual_limit, part)? {
                Room::Reserved(reservation) => return Ok(reservation),
                Room::HeldUnder(cap) if first_for.as_ref().is_some_and(|(id, _)| *id == &cap.id) => settled.await,
                Room::HeldUnder(cap) => {
                    drop((first_for.take(), settled));
                    let queue = self.books.lock().queues.entry(cap.id.clone()).or_default().clone();
                    first_for = Some((&cap.id, queue.lock_owned().await));
                }
            }
        }
    }

    fn try_reserve<'a>(
        &'a self,
        chat: &'a Chat<'a>,
        quote: &Quote,
        usual_limit: u64,
        part: usize,
    ) -> Result<Room<'a>, Stop> {
        let mut books = self.books.lock();
        let accounts: Vec<_> =
            chat.caps.iter().map(|cap| (*cap, books.accounts.get(&cap.id).copied().unwrap_or_default())).collect();
        let given = chat.request.most_output_tokens();
        let tightest = |part| {
            accounts
                .iter()
                .rev()
                .map(|(cap, account)| (quote.affordable(cap.budget, account.spent, part), *cap, account))
                .min_by_key(|(tokens, ..)| *tokens)
        };
        let (most, cap, account) = tightest(1).expect("a call with no cap needs no room");
        let Some(most) = most.filter(|most| *most >= given.unwrap_or(1)) else {
            // Even then, calls in flight are let finish: they are paid for, and a resumed run can use them.
            return if account.held.calls > 0 {
                Ok(Room::HeldUnder(cap))
            } else {
                Err(over(cap, account.spent, Some(quote.amount(given.unwrap_or(1)))))
            };
        };
        let share =
            tightest(part).and_then(|(tokens, ..)| tokens).unwrap_or(0).max(LEAST_SHARE).min(most).min(usual_limit);
        let limit = (given.is_none() && most < u64::MAX).then(|| Limit {
            tokens: share,
            is_share: share < most.min(usual_limit),
            set_by: (most <= usual_limit).then_some(cap),
        });
        let output = given.or(limit.map(|limit| limit.tokens)).unwrap_or(0);
        let fits_now = |(cap, account): &(&Cap, Account)| {
            let mut used = account.spent;
            used += account.held;
            account.held.calls == 0 || quote.affordable(cap.budget, used, 1) >= Some(output)
        };
        if let Some((cap, _)) = accounts.iter().find(|entry| !fits_now(entry)) {
            return Ok(Room::HeldUnder(cap));
        }
        let worst = quote.amount(output);
        chat.caps.iter().for_each(|cap| books.accounts.entry(cap.id.clone()).or_default().held += worst);
        Ok(Room::Reserved(self.reservation(chat.caps.iter().map(|cap| cap.id.clone()).collect(), Some(worst), limit)))
    }

    /// The stop of a call that `cap` cannot pay for.
    pub(super) fn exhausted(&self, cap: &Cap) -> Stop {
        over(cap, self.books.lock().accounts.get(&cap.id).copied().unwrap_or_default().spent, None)
    }

    fn reservation<'a>(
        &'a self,
        caps: Vec<String>,
        worst: Option<Amount>,
        limit: Option<Limit<'a>>,
    ) -> Reservation<'a> {
        Reservation { ledger: self, caps, worst, limit, call: None, usage: Usage::NOTHING, is_metered: true }
    }
}

fn over(cap: &Cap, spent: Amount, needed: Option<Amount>) -> Stop {
    let Budget { usd, tokens, calls } = cap.budget;
    let describe = |amount: Amount| {
        let parts = [
            usd.map(|_| format!("${}", (amount.usd * 1e6).round() / 1e6)),
            tokens.map(|_| format!("{} tokens", amount.tokens)),
            calls.map(|_| crate::data::text::count(amount.calls, "call")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    };
    let limit = describe(Amount { usd: usd.unwrap_or(0.0), tokens: tokens.unwrap_or(0), calls: calls.unwrap_or(0) });
    let cause = needed.map_or("the reply was cut off where the rest ran out".into(), |needed| {
        format!("the next call may take {}", describe(needed))
    });
    Stop::OverBudget(
        cap.id.clone(),
        FailureKind::Budget
            .failure(format!("over the budget of {limit}: it has used {}, and {cause}", describe(spent))),
    )
}

impl Reservation<'_> {
    /// To be awaited before each request leaves.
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

    /// The server did no work for the request.
    pub fn refused(&mut self) {
        (self.usage, self.is_metered) = (Usage::REFUSED, true);
    }

    pub fn answered(&mut self, reply: &Reply) {
        (self.usage, self.is_metered) = (Usage::of(reply), reply.tokens.is_some());
    }

    fn number(&mut self) -> u64 {
        let mut books = self.ledger.books.lock();
        books.calls_sent += 1;
        *self.call.insert(books.calls_sent - 1)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let charged = self.worst.filter(|_| !self.is_metered);
        if let (Some(call), Some(journal)) = (self.call, &self.ledger.journal) {
            journal.note(&Record::Paid { call, usage: self.usage, charged });
        }
        let mut books = self.ledger.books.lock();
        books.usage += self.usage;
        for cap in &self.caps {
            let account = books.accounts.entry(cap.clone()).or_default();
            account.held -= self.worst.unwrap_or_default();
            account.spent += charged.unwrap_or(Amount::of(self.usage));
        }
        if !self.caps.is_empty() {
            self.ledger.settled.notify_waiters();
        }
    }
}
