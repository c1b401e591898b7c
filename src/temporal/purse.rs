//! Lends a batch's budget to its rows. Each row's ledger holds it to its loan, and the loans never exceed what is left.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// By how much a loan grows when one has been too small.
const GROWTH: u32 = 4;

pub(super) struct Purse {
    budget: Option<f64>,
    /// What is left is in this many shares, one for each row that may run at once.
    all_shares: u32,
    shares: Semaphore,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    spent: f64,
    lent: f64,
    shares_lent: u32,
    shares_of_a_loan: u32,
}

pub(super) struct Loan<'a> {
    purse: &'a Purse,
    shares: SemaphorePermit<'a>,
    pub usd: f64,
    /// The rest of the budget: spent, lent to others or kept for them.
    pub withheld: f64,
}

impl Purse {
    pub fn new(budget: Option<f64>, concurrency: usize) -> Self {
        let books = Books { shares_of_a_loan: 1, ..Books::default() }.into();
        Self { budget, all_shares: concurrency as u32, shares: Semaphore::new(concurrency), books }
    }

    pub fn spend(&self, usd: f64) {
        self.books.lock().spent += usd;
    }

    pub async fn lend(&self) -> Loan<'_> {
        let wanted = self.books.lock().shares_of_a_loan;
        let shares = self.shares.acquire_many(wanted).await.expect("it is never closed");
        let mut books = self.books.lock();
        let free = self.budget.map_or(0.0, |budget| (budget - books.spent - books.lent).max(0.0));
        let usd = free * f64::from(wanted) / f64::from(self.all_shares - books.shares_lent);
        let withheld = books.spent + books.lent + (free - usd);
        (books.lent, books.shares_lent) = (books.lent + usd, books.shares_lent + wanted);
        Loan { purse: self, shares, usd, withheld }
    }
}

impl Loan<'_> {
    /// Makes later loans larger than this one, and so fewer at once. False if this was all that there is.
    pub fn was_too_small(&self) -> bool {
        let (shares, mut books) = (self.shares.num_permits() as u32, self.purse.books.lock());
        books.shares_of_a_loan = books.shares_of_a_loan.max((shares * GROWTH).min(self.purse.all_shares));
        self.purse.budget.is_some() && shares < self.purse.all_shares
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut books = self.purse.books.lock();
        books.shares_lent -= self.shares.num_permits() as u32;
        books.lent = if books.shares_lent == 0 { 0.0 } else { books.lent - self.usd };
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn loans_never_exceed_what_is_left_and_grow_to_all_of_it() {
        let purse = Purse::new(Some(1.0), 4);
        purse.spend(0.2);
        let mut loans: Vec<_> = std::iter::from_fn(|| purse.lend().now_or_never()).collect();
        assert_eq!(loans.len(), 4);
        assert!(loans.iter().all(|loan| (loan.usd - 0.2).abs() < 1e-12 && (loan.withheld - 0.8).abs() < 1e-12));

        assert!(loans.pop().unwrap().was_too_small());
        assert!(purse.lend().now_or_never().is_none(), "all of it can be lent only when the others are back");
        purse.spend(0.3);
        drop(loans);
        let last = purse.lend().now_or_never().unwrap();
        assert_eq!((last.usd, last.withheld, last.was_too_small()), (0.5, 0.5, false));
    }
}
