//! From a model's name to the model, its limiter and its price.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::Url;

use super::limiter::Limiter;
use super::openai::{Endpoint, OpenAi, http_client};
use super::price::Pricing;
use super::provider::{GENERIC, OPENAI, PROVIDERS, Provider, Structured};
use super::{Env, Model, Tokens};
use crate::data::text::suggest;
use crate::flow::{Price, ProviderSpec};

/// All that is needed to call one model.
#[derive(Clone)]
pub(crate) struct Route {
    pub model: Arc<dyn Model>,
    pub limiter: Arc<Limiter>,
    /// The provider's prefix.
    pub provider: String,
    /// Tells servers apart that have a model of the same name.
    pub address: String,
    /// The highest `max_tokens` that a budget may set by itself.
    pub usual_limit: u64,
    pricing: Pricing,
}

impl Route {
    /// With the same price, but answered by `model`.
    pub fn through(&self, model: impl Model + 'static) -> Self {
        Self { model: Arc::new(model), ..self.clone() }
    }

    /// US dollars, if the model has a price.
    pub fn cost(&self, tokens: Tokens) -> Option<f64> {
        self.pricing.cost(tokens)
    }
}

/// What is slow to set up, and so is kept from run to run.
#[derive(Default)]
pub(crate) struct Connections {
    http: Mutex<HashMap<String, reqwest::Client>>,
    #[cfg(feature = "local")]
    local: Mutex<HashMap<String, Arc<super::LocalModel>>>,
}

/// Everything that decides where a model's name leads.
pub(crate) struct Router<'a> {
    pub env: &'a Env,
    pub connections: &'a Connections,
    /// Answers for every name.
    pub backend: Option<&'a Arc<dyn Model>>,
    /// Where `openai/` and unprefixed names go instead.
    pub base_url: Option<&'a str>,
    pub providers: &'a IndexMap<String, ProviderSpec>,
    pub prices: &'a IndexMap<String, Price>,
}

impl Router<'_> {
    pub fn route(&self, name: &str) -> Result<Route, String> {
        let (prefix, model) = self.split(name);
        let provider = PROVIDERS.iter().find(|provider| provider.prefix == prefix).unwrap_or(&GENERIC);
        let given = [name, &format!("{prefix}/{model}"), model].into_iter().find_map(|key| self.prices.get(key));
        let pricing = match (given, provider.priced_as) {
            (Some(price), _) => Pricing::Given(price.clone()),
            (None, Some(provider)) => Pricing::listed(provider, model),
            (None, None) if provider.is_local || prefix == "local" => Pricing::FREE,
            (None, None) => Pricing::Unknown,
        };
        let in_process =
            |model: Arc<dyn Model>| (model, Arc::new(Limiter::default()), String::new(), provider.usual_limit);
        let (model, limiter, address, usual_limit) = match self.backend {
            Some(backend) => in_process(backend.clone()),
            None if prefix == "local" && !self.providers.contains_key(prefix) => in_process(self.local(model)?),
            None => {
                let endpoint = self.endpoint(prefix, model, *provider)?;
                let (address, usual_limit) = (endpoint.base_url.clone(), endpoint.provider.usual_limit);
                let limiter = Limiter::shared(&address, self.providers.get(prefix));
                let client = OpenAi::new(self.http(&address)?, endpoint, limiter.clone());
                (Arc::new(client) as _, limiter, address, usual_limit)
            }
        };
        Ok(Route { model, limiter, provider: prefix.into(), address, usual_limit, pricing })
    }

    fn prefixes(&self) -> impl Iterator<Item = &str> {
        PROVIDERS
            .iter()
            .map(|provider| provider.prefix)
            .chain(["local"])
            .chain(self.providers.keys().map(String::as_str))
    }

    /// The provider's prefix, and what it calls the model.
    fn split<'n>(&self, name: &'n str) -> (&'n str, &'n str) {
        let redirected = self.redirection().is_some();
        match name.split_once('/') {
            // On a server of the user's own, `owner/model` is a whole name.
            Some((prefix, model)) if !redirected || self.prefixes().any(|known| known == prefix) => (prefix, model),
            None if name.starts_with("claude-") && !redirected => ("anthropic", name),
            _ => ("openai", name),
        }
    }

    fn redirection(&self) -> Option<&str> {
        self.base_url.or(self.env.get("OPENAI_BASE_URL")).or(self.env.get("OPENAI_API_BASE"))
    }

    fn endpoint(&self, prefix: &str, model: &str, mut provider: Provider) -> Result<Endpoint, String> {
        let spec = self.providers.get(prefix).cloned().unwrap_or_default();
        if provider == GENERIC && spec.base_url.is_none() {
            let help =
                suggest(prefix, "providers", self.prefixes().filter(|known| *known != prefix)).unwrap_or_default();
            return Err(format!(
                "unknown provider `{prefix}`\n{help}\nfor another, give its `base_url` under `providers`"
            ));
        }
        if model.is_empty() {
            return Err(format!("`{prefix}/` names no model"));
        }
        let variable = format!("{}_API_BASE", prefix.trim_end_matches("_chat").to_uppercase());
        let moved = match prefix {
            "openai" => self.base_url.or(spec.base_url.as_deref()).or(self.redirection()),
            _ => spec.base_url.as_deref().or(self.env.get(&variable)),
        };
        let base_url = match moved {
            Some(address) => address.into(),
            None => self.fill_in(provider.base_url, &variable)?,
        };
        let mut url = Url::parse(base_url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url =
            url.as_mut().ok_or_else(|| format!("`{base_url}` is not an address such as http://localhost:8080/v1"))?;
        // LiteLLM's variables name only the host of these.
        if let ("/", "azure" | "ollama" | "ollama_chat", Ok(usual)) =
            (url.path(), prefix, Url::parse(&provider.base_url.replace(['{', '}'], "")))
        {
            url.set_path(usual.path());
        }
        let base_url = url.as_str().trim_end_matches('/').to_owned();
        let is_elsewhere = moved.is_some() && base_url != provider.base_url;
        if prefix == "openai" && is_elsewhere {
            provider = Provider { keys: OPENAI.keys, ..GENERIC };
        }
        if let Some(supported) = spec.json_schema {
            provider.structured = if supported { Structured::Schema } else { Structured::PromptOnly };
        }
        let key_names = spec.api_key_env.as_deref().map_or(provider.keys.to_vec(), |name| vec![name]);
        let key = key_names.iter().find_map(|name| self.env.get(name));
        let needs_key = spec.api_key_env.is_some() || !(provider.is_local || is_elsewhere && prefix != "azure");
        match (key, key_names.first()) {
            (None, Some(name)) if needs_key => {
                Err(format!("no key for `{prefix}`: set {name} in the environment or in a .env file"))
            }
            (Some(key), Some(name)) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(format!("{name} holds a space or another character that no key has"))
            }
            _ => Ok(Endpoint {
                provider,
                base_url,
                model: model.into(),
                key: key.unwrap_or_default().into(),
                key_name: key_names.first().map(|name| name.to_string()),
                patience: Duration::from_secs_f64(spec.timeout.unwrap_or(600.0)),
            }),
        }
    }

    /// `address` with the variable that it names filled in.
    fn fill_in(&self, address: &str, alternative: &str) -> Result<String, String> {
        let [start, name, end] = address.split(['{', '}']).collect::<Vec<_>>()[..] else { return Ok(address.into()) };
        let value = self.env.get(name).ok_or_else(|| format!("set {name}, or the whole address in {alternative}"))?;
        Ok([start, value, end].concat())
    }

    fn http(&self, address: &str) -> Result<reqwest::Client, String> {
        let mut clients = self.connections.http.lock();
        if !clients.contains_key(address) {
            clients.insert(address.into(), http_client(address)?);
        }
        Ok(clients[address].clone())
    }

    #[cfg(feature = "local")]
    fn local(&self, name: &str) -> Result<Arc<dyn Model>, String> {
        let mut models = self.connections.local.lock();
        if !models.contains_key(name) {
            models.insert(name.into(), Arc::new(super::LocalModel::new(name)?));
        }
        Ok(models[name].clone())
    }

    #[cfg(not(feature = "local"))]
    fn local(&self, _: &str) -> Result<Arc<dyn Model>, String> {
        Err("this build has no embedded model: build nestflow with `--features local`".into())
    }
}
