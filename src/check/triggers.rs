//! Checks triggers, which are cron schedules and webhooks, and computes when a schedule fires.

use super::{At, Checker};
use crate::data::Schema;
use crate::flow::Trigger;

impl Checker<'_> {
    pub(super) fn trigger(&mut self, name: &str, trigger: &Trigger, input_schema: Option<&Schema>, at: &At) {
        if name.is_empty() || !name.chars().all(|each| each.is_ascii_alphanumeric() || "-_".contains(each)) {
            self.error(at, "", "a trigger's name is made of ASCII letters, digits, `-` and `_`");
        }
        if trigger.cron.is_some() == trigger.webhook {
            self.error(at, "", "a trigger needs either a `cron` schedule or `webhook: true`");
            return;
        }
        let misplaced = [
            ("timezone", trigger.webhook && trigger.timezone.is_some(), "a schedule"),
            ("input", trigger.webhook && trigger.input.is_some(), "a schedule; a webhook's input is its body"),
            ("secret_env", !trigger.webhook && trigger.secret_env.is_some(), "a webhook"),
        ];
        for (field, _, owner) in misplaced.into_iter().filter(|(_, is_misplaced, _)| *is_misplaced) {
            self.error(at, field, format!("`{field}` is for {owner}"));
        }
        #[cfg(feature = "server")]
        if let Some(Err((field, cause))) = Schedule::of(trigger) {
            self.error(at, field, cause);
        }
        let input = trigger.input.clone().unwrap_or_default().into();
        if let Some(Err(cause)) = input_schema.filter(|_| !trigger.webhook).map(|schema| schema.complete(&input)) {
            self.error(at, "input", format!("this schedule's `input` does not match `input_schema`: {cause}"));
        }
    }
}

/// The times at which a trigger fires.
#[cfg(feature = "server")]
pub(crate) struct Schedule {
    cron: croner::Cron,
    zone: jiff::tz::TimeZone,
}

#[cfg(feature = "server")]
impl Schedule {
    /// The trigger's schedule, or `None` for a webhook. An error holds the invalid field's name and a message.
    pub fn of(trigger: &Trigger) -> Option<Result<Self, (&'static str, String)>> {
        trigger.cron.as_deref().map(|cron| Self::parse(cron, trigger.timezone.as_deref().unwrap_or("UTC")))
    }

    fn parse(cron: &str, zone: &str) -> Result<Self, (&'static str, String)> {
        use croner::parser::{CronParser, FixedTimeRule};

        let zone = jiff::tz::TimeZone::get(zone).map_err(|_| {
            let known: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
            let near = crate::data::text::nearest(zone, known.iter().map(String::as_str)).unwrap_or("Europe/Berlin");
            ("timezone", format!("`{zone}` is not a time zone, such as `{near}`"))
        })?;
        // As in Vixie cron, `0 2,14 * * *` fires twice a day even when the clocks change.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(cron).map_err(|error| {
            ("cron", format!("this is not a schedule of minute, hour, day, month and weekday ({error})"))
        })?;
        let schedule = Self { cron, zone };
        schedule.after(jiff::Timestamp::UNIX_EPOCH).ok_or(("cron", "this schedule names no day that exists".into()))?;
        Ok(schedule)
    }

    /// The first time after `time` at which the schedule fires.
    pub fn after(&self, time: jiff::Timestamp) -> Option<jiff::Timestamp> {
        let time = jiff::Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&time, false).ok()?.timestamp())
    }

    /// The schedule in words, such as "At 09:00".
    pub fn describe(&self) -> String {
        self.cron.describe()
    }
}

#[cfg(all(test, feature = "server"))]
mod tests {
    use super::*;

    fn times(cron: &str, start: &str) -> Vec<String> {
        let schedule = Schedule::parse(cron, "Europe/Berlin").unwrap();
        let times = std::iter::successors(start.parse().ok(), |time| schedule.after(*time));
        times.skip(1).take(3).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_daily_time_fires_once_on_the_days_that_clocks_change() {
        let spring = ["2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"];
        assert_eq!(times("30 2 * * *", "2026-03-28T00:00:00.5Z"), spring);
        let autumn = ["2026-10-24T00:30:00Z", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"];
        assert_eq!(times("30 2 * * *", "2026-10-24T00:00:00Z"), autumn);
    }
}
