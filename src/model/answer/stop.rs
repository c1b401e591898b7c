//! Truncates a reply at its first stop sequence, for models that do not do so themselves.

/// Takes a text piece by piece, and never gives out any part of a stop text.
pub(in crate::model) struct StopFilter<'a> {
    stops: &'a [String],
    /// The end of the text so far, which may be the start of a stop text.
    held: String,
    has_stopped: bool,
}

impl<'a> StopFilter<'a> {
    pub fn new(stops: &'a [String]) -> Self {
        Self { stops, held: String::new(), has_stopped: false }
    }

    /// Adds a piece, and gives the new text that is sure to stay.
    pub fn push(&mut self, piece: &str) -> String {
        if self.has_stopped {
            return String::new();
        }
        self.held.push_str(piece);
        let stops = || self.stops.iter().filter(|stop| !stop.is_empty());
        if let Some(end) = stops().filter_map(|stop| self.held.find(stop)).min() {
            self.held.truncate(end);
            self.has_stopped = true;
            return self.flush();
        }
        let longest = stops().map(String::len).max().unwrap_or(0);
        let may_start_stop =
            |at: &usize| self.held.get(*at..).is_some_and(|end| stops().any(|stop| stop.starts_with(end)));
        let sure = (self.held.len().saturating_sub(longest)..self.held.len()).find(may_start_stop);
        let rest = self.held.split_off(sure.unwrap_or(self.held.len()));
        std::mem::replace(&mut self.held, rest)
    }

    /// Gives the text that was held back in case it began a stop text.
    pub fn flush(&mut self) -> String {
        std::mem::take(&mut self.held)
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }
}
