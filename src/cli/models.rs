//! The `models` command: lists the catalogue of models with their prices and limits, or refreshes it.

use std::time::{Duration, SystemTime};

use clap::Args;
use serde_json::json;

use super::{Exit, Outcome, output};
use crate::data::error::root_cause;
use crate::data::text::{count, escape_controls};
use crate::journal::Store;
use crate::limits::FILE_MIB;
use crate::model::{Catalog, Facts, LITELLM_URL, Rates, date};
use crate::source::{decode, read_text};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
const HEADINGS: [&str; 8] =
    ["MODEL", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "CONTEXT", "MAX OUTPUT", "RETIRES"];

#[derive(Args)]
pub(super) struct Arguments {
    /// List only the models whose name contains this, retired ones too
    text: Option<String>,
    /// Refresh the facts from a map of models in LiteLLM's format [default: the one that LiteLLM publishes]
    #[arg(long, value_name = "FILE or URL", num_args = 0..=1, default_missing_value = LITELLM_URL, conflicts_with_all = ["text", "json"])]
    update: Option<String>,
    /// Print JSON, with every fact
    #[arg(long)]
    json: bool,
}

pub(super) async fn models(arguments: Arguments, store: &Store) -> Outcome {
    match arguments.update {
        Some(source) => update(&source, store).await,
        None => list(arguments.text.as_deref(), arguments.json, store),
    }
}

async fn update(source: &str, store: &Store) -> Outcome {
    let is_url = source.starts_with("https://") || source.starts_with("http://");
    let text = match is_url {
        true => download(source).await.map_err(|cause| format!("cannot download {source}: {cause}"))?,
        false => read_text(source.as_ref())?,
    };
    let home = store.folder("").map_err(|error| format!("cannot use {}: {error}", store.home().display()))?;
    let models = Catalog::update(&home, &text).map_err(|cause| format!("cannot update from {source}: {cause}"))?;
    Ok(output::text(format!("Refreshed {} in {}.", count(models as u64, "model"), store.home().display())))
}

async fn download(url: &str) -> Result<String, String> {
    let cause = |error: reqwest::Error| root_cause(&error.without_url()).to_string();
    let request = reqwest::Client::new().get(url).timeout(DOWNLOAD_TIMEOUT);
    let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(cause)?;
    let mut bytes = Vec::new();
    // One byte past the limit is enough for `decode` to refuse it.
    while bytes.len() <= FILE_MIB << 20
        && let Some(chunk) = response.chunk().await.map_err(cause)?
    {
        bytes.extend_from_slice(&chunk);
    }
    decode(&bytes[..]).map_err(|error| error.to_string())
}

fn list(text: Option<&str>, as_json: bool, store: &Store) -> Outcome {
    let (catalog, today, wanted) =
        (Catalog::open(store.home())?, date(SystemTime::now()), text.unwrap_or("").to_lowercase());
    let names = catalog.names().into_iter().filter(|name| name.to_lowercase().contains(&wanted));
    let models: Vec<_> = names
        .filter_map(|name| catalog.get(name))
        .filter(|facts| text.is_some() || !facts.is_retired(&today))
        .collect();
    if as_json {
        return Ok(output::json(&json!(models)));
    }
    if models.is_empty() {
        output::say(format!(
            "No known model's name contains `{}`. `nestflow models --update` learns of new ones.",
            escape_controls(&wanted)
        ));
        return Ok(Exit::Failed);
    }
    let rows: Vec<_> =
        [HEADINGS.map(String::from)].into_iter().chain(models.iter().map(|facts| row(facts, &today))).collect();
    let widths: [usize; 8] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| match column {
            0 | 7 => format!("{cell:width$}"),
            _ => format!("{cell:>width$}"),
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    });
    let exit = output::text(lines.collect::<Vec<_>>().join("\n"));
    output::aside(format!(
        "US dollars per million tokens, as of {}. + marks a price that is higher for long prompts.",
        catalog.updated()
    ));
    Ok(exit)
}

fn row(facts: &Facts, today: &str) -> [String; 8] {
    let (rates, dearest) = (Rates::applying(&facts.prices, 0), Rates::applying(&facts.prices, u64::MAX));
    let price = |rate: fn(&Rates) -> Option<f64>| match rates.and_then(rate) {
        Some(usual) if dearest.and_then(rate) > Some(usual) => format!("{usual}+"),
        Some(usual) => usual.to_string(),
        None => "-".into(),
    };
    let tokens = |count: Option<u64>| count.map_or("-".into(), |count| count.to_string());
    let retires =
        facts.retires.iter().map(|day| if facts.is_retired(today) { format!("{day} (retired)") } else { day.clone() });
    [
        escape_controls(&facts.name),
        price(|rates| Some(rates.input)),
        price(|rates| rates.cache_read),
        price(|rates| rates.cache_write),
        price(|rates| Some(rates.output)),
        tokens(facts.context),
        tokens(facts.max_output),
        retires.collect(),
    ]
}
