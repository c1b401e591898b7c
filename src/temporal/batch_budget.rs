//! Divides a batch's dollar budget among the rows that run at once. Each row enforces its own allocation, and the
//! allocations together never exceed what is left, so the cap holds across workers.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The factor by which allocations grow after a row has run out of its own.
const GROWTH: u32 = 4;

pub(super) struct BatchBudget {
    budget: Option<f64>,
    /// The unspent budget is divided into this many shares, one for each row that may run at once.
    all_shares: u32,
    shares: Semaphore,
    totals: Mutex<Totals>,
}

#[derive(Default)]
struct Totals {
    spent: f64,
    allocated: f64,
    shares_allocated: u32,
    shares_per_row: u32,
}

/// The dollars that one row may spend. Dropping it returns its shares to the batch.
pub(super) struct RowAllocation<'a> {
    batch_budget: &'a BatchBudget,
    shares: SemaphorePermit<'a>,
    pub usd: f64,
    /// The rest of the budget: spent, allocated to other rows, or kept for rows that have yet to start.
    pub withheld: f64,
}

impl BatchBudget {
    pub fn new(budget: Option<f64>, concurrency: usize) -> Self {
        let totals = Totals { shares_per_row: 1, ..Totals::default() }.into();
        Self { budget, all_shares: concurrency as u32, shares: Semaphore::new(concurrency), totals }
    }

    pub fn spend(&self, usd: f64) {
        self.totals.lock().spent += usd;
    }

    pub async fn allocate(&self) -> RowAllocation<'_> {
        let wanted = self.totals.lock().shares_per_row;
        let shares = self.shares.acquire_many(wanted).await.expect("it is never closed");
        let mut totals = self.totals.lock();
        let free = self.budget.map_or(0.0, |budget| (budget - totals.spent - totals.allocated).max(0.0));
        let usd = free * f64::from(wanted) / f64::from(self.all_shares - totals.shares_allocated);
        let withheld = totals.spent + totals.allocated + (free - usd);
        (totals.allocated, totals.shares_allocated) = (totals.allocated + usd, totals.shares_allocated + wanted);
        RowAllocation { batch_budget: self, shares, usd, withheld }
    }
}

impl RowAllocation<'_> {
    /// Makes later allocations larger than this one, so that fewer rows run at once. Returns false if no larger one is
    /// possible.
    pub fn was_too_small(&self) -> bool {
        let (shares, mut totals) = (self.shares.num_permits() as u32, self.batch_budget.totals.lock());
        totals.shares_per_row = totals.shares_per_row.max((shares * GROWTH).min(self.batch_budget.all_shares));
        self.batch_budget.budget.is_some() && shares < self.batch_budget.all_shares
    }
}

impl Drop for RowAllocation<'_> {
    fn drop(&mut self) {
        let mut totals = self.batch_budget.totals.lock();
        totals.shares_allocated -= self.shares.num_permits() as u32;
        totals.allocated = if totals.shares_allocated == 0 { 0.0 } else { totals.allocated - self.usd };
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn loans_never_exceed_what_is_left_and_grow_to_all_of_it() {
        let batch_budget = BatchBudget::new(Some(1.0), 4);
        batch_budget.spend(0.2);
        let mut allocations: Vec<_> = std::iter::from_fn(|| batch_budget.allocate().now_or_never()).collect();
        assert_eq!(allocations.len(), 4);
        assert!(
            allocations
                .iter()
                .all(|allocation| (allocation.usd - 0.2).abs() < 1e-12 && (allocation.withheld - 0.8).abs() < 1e-12)
        );

        assert!(allocations.pop().unwrap().was_too_small());
        assert!(
            batch_budget.allocate().now_or_never().is_none(),
            "all of it can be lent only when the others are back"
        );
        batch_budget.spend(0.3);
        drop(allocations);
        let last = batch_budget.allocate().now_or_never().unwrap();
        assert_eq!((last.usd, last.withheld, last.was_too_small()), (0.5, 0.5, false));
    }
}
