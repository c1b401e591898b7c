//! Fires the flows' cron triggers.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::Server;
use crate::check::triggers::Schedule;

/// How often the folder is read again for its triggers.
const REREAD: Duration = Duration::from_secs(5);

/// One cron trigger of a served flow.
struct Planned {
    flow: String,
    name: String,
    schedule: Schedule,
    input: Value,
}

/// Starts runs as their triggers come due, for ever. A time that passed while no server was running is skipped.
pub(crate) async fn keep(server: Arc<Server>) {
    let mut last = Timestamp::now();
    let mut planned: Vec<Planned> = Vec::new();
    loop {
        planned = server.blocking(move |server| Ok(plan(server, &planned))).await.unwrap_or_default();
        let due: Vec<_> = planned.iter().filter_map(|each| Some((each.schedule.after(last)?, each))).collect();
        let wait = due.iter().map(|(time, _)| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        tokio::time::sleep(wait.fold(REREAD, Duration::min)).await;
        // `last` never goes back, so that setting the clock back does not fire a trigger twice.
        last = last.max(Timestamp::now());
        for (time, Planned { flow, name, input, .. }) in due.into_iter().filter(|(time, _)| *time <= last) {
            // The idempotency key gives each scheduled time one run, across restarts and servers that share the store.
            let key = format!("cron {name} {time}");
            match server.start(flow, input.clone(), Some(&key), false).await {
                Err(error) if !server.store.has(&Server::keyed(flow, &key)) => {
                    (server.warn)(&format!("the trigger `{name}` could not start `{flow}` at {time}: {error}"));
                }
                _ => {}
            }
        }
    }
}

fn plan(server: &Server, before: &[Planned]) -> Vec<Planned> {
    let flows = server.catalog.all().into_iter().filter_map(|(flow, ready)| {
        if let (Err(error), true) = (&ready, before.iter().any(|each| each.flow == flow)) {
            (server.warn)(&format!("the schedules of `{flow}` are off until this is fixed: {error}"));
        }
        Some((flow, ready.ok()?))
    });
    let triggers = flows.flat_map(|(flow, ready)| {
        ready.checked.triggers.clone().into_iter().filter_map(move |(name, trigger)| {
            let schedule = Schedule::of(&trigger)?.ok()?;
            Some(Planned { flow: flow.clone(), name, schedule, input: trigger.input.unwrap_or_default() })
        })
    });
    triggers.collect()
}
