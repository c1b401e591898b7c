//! Warns of a model that has been shut down, soon will be, or looks misspelt.

use std::time::{Duration, SystemTime};

use super::Checked;
use crate::data::text::nearest;
use crate::model::{Catalog, Router, date};
use crate::source::Diagnostic;

/// How long before a shutdown the warning starts.
const NOTICE: Duration = Duration::from_secs(90 * 24 * 3600);

/// The warnings about the models that `flow` names, at the time `now`.
pub(super) fn warnings(flow: &Checked, now: SystemTime) -> Vec<Diagnostic> {
    let router = flow.router();
    let named = flow.needs.models.iter().filter(|(name, _)| !name.is_empty());
    let warnings = named.filter_map(|(name, need)| {
        let (message, help) = model_warning(name, &router, now)?;
        Some(Diagnostic { help, ..Diagnostic::warning(message).at(need.place.clone()) })
    });
    warnings.collect()
}

/// The warning about the model `name`, if there is one, and its help text.
fn model_warning(name: &str, router: &Router<'_>, now: SystemTime) -> Option<(String, Option<String>)> {
    let (listed, today) = (router.hosted_name(name)?, date(now));
    let (prefix, model) = listed.split_once('/')?;
    if router.prefixes().all(|known| known != prefix) {
        let help = format!("did you mean `{}/{model}`?", nearest(prefix, router.prefixes())?);
        return Some((format!("`{prefix}` is not a known provider"), Some(help)));
    }
    let Some(facts) = router.catalog.get(&listed) else {
        let near = near_name(prefix, model, router.catalog, &today).filter(|_| !router.prices.contains_key(name))?;
        let help = format!("did you mean `{near}`? If it is a new model, `nestflow models --update` learns of it");
        return Some((format!("`{name}` is not a known model"), Some(help)));
    };
    let day = facts.retires.as_ref().filter(|day| **day <= date(now + NOTICE))?;
    let tense = if facts.is_retired(&today) { "was" } else { "will be" };
    let successor = facts.successor.as_ref().filter(|successor| is_current(successor, router.catalog, &today));
    let help = successor
        .map_or("`nestflow models` lists the current ones".into(), |other| format!("its successor is `{other}`"));
    Some((format!("`{name}` {tense} shut down on {day}"), Some(help)))
}

fn is_current(name: &str, catalog: &Catalog, today: &str) -> bool {
    catalog.get(name).is_some_and(|facts| !facts.is_retired(today))
}

/// The known model of which `model` is most likely a misspelling.
fn near_name(prefix: &str, model: &str, catalog: &Catalog, today: &str) -> Option<String> {
    // On Azure the user names each deployment, so an unknown name is not a misspelling.
    let names = (prefix != "azure").then(|| catalog.names())?;
    let of_provider = names.into_iter().filter_map(|name| name.strip_prefix(prefix)?.strip_prefix('/'));
    let near: Vec<_> = of_provider.filter(|known| nearest(model, [*known]).is_some()).collect();
    let current = near.iter().copied().filter(|known| is_current(&format!("{prefix}/{known}"), catalog, today));
    Some(format!("{prefix}/{}", nearest(model, current).or_else(|| nearest(model, near.iter().copied()))?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::llm;
    use crate::registry::Registry;

    #[test]
    fn a_shutdown_is_announced_ninety_days_ahead() {
        let flow = crate::check::check(&llm("Hello").model("gpt-4o-mini").into(), &Registry::new()).unwrap();
        let on = |day: &str| {
            let now = humantime::parse_rfc3339(&format!("{day}T12:00:00Z")).unwrap();
            Vec::from_iter(warnings(&flow, now).into_iter().map(|warning| warning.message))
        };
        assert!(on("2026-10-15").is_empty());
        assert_eq!(on("2026-10-16"), ["`gpt-4o-mini` will be shut down on 2027-01-14"]);
        assert_eq!(on("2027-01-14"), ["`gpt-4o-mini` was shut down on 2027-01-14"]);
    }
}
