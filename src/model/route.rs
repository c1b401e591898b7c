//! Resolves a model's name to a route: its provider, address, key, rate limiter and price.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::Url;

use super::client::{Connection, Endpoint, HttpModel, Refusals, http_client};
use super::limiter::Limiter;
use super::price::Pricing;
use super::protocol::MIN_OUTPUT_TOKENS;
use super::provider::{GENERIC, OPENAI, PROVIDERS, Provider, Structured};
use super::schema::Dialect;
use super::{CacheWrites, Catalog, Env, Facts, Model, Tokens};
use crate::data::text::suggest;
use crate::flow::{Price, Protocol, ProviderSpec};

/// All that is needed to call one model.
#[derive(Clone)]
pub(crate) struct Route {
    pub model: Arc<dyn Model>,
    pub limiter: Arc<Limiter>,
    /// The provider's name in OpenTelemetry.
    pub provider: String,
    /// What the provider calls the model.
    pub name: String,
    /// The server's address. It is part of the cache key, because two servers may have a model of the same name.
    pub address: String,
    pub output_limits: OutputLimits,
    /// The most texts of one embedding request.
    pub max_embedding_texts: usize,
    pricing: Pricing,
}

/// The token limits that a budget may set on a reply.
#[derive(Clone, Copy)]
pub(crate) struct OutputLimits {
    /// The lowest that the protocol accepts.
    pub least: u64,
    /// The highest that the server is sure to accept.
    pub usual: u64,
    /// The most that the model can write, if that is known.
    pub max: Option<u64>,
}

impl Route {
    /// This route with its model replaced by `model`, such as a mock. The price and limits stay the same.
    pub fn through(&self, model: impl Model + 'static) -> Self {
        Self { model: Arc::new(model), ..self.clone() }
    }

    /// The cost of a call in US dollars, if the model has a price.
    pub fn cost(&self, tokens: Tokens, writes: CacheWrites) -> Option<f64> {
        self.pricing.cost(tokens, writes)
    }

    pub fn has_price(&self) -> bool {
        self.cost(Tokens::default(), CacheWrites::default()).is_some()
    }
}

/// A Rust program's own model. Clones share its limiters, so its limits hold across runs.
#[derive(Clone)]
pub(crate) struct Backend {
    model: Arc<dyn Model>,
    /// The rate limiters, by provider prefix.
    limiters: Arc<Mutex<HashMap<String, Arc<Limiter>>>>,
}

impl Backend {
    pub fn new(model: impl Model + 'static) -> Self {
        Self { model: Arc::new(model), limiters: Arc::default() }
    }
}

/// HTTP clients, learned refusals and embedded models. They are slow to set up, so they are kept across runs.
#[derive(Default)]
pub(crate) struct Connections {
    http: Mutex<HashMap<String, reqwest::Client>>,
    /// What each model has refused, by address and model name.
    refusals: Mutex<HashMap<(String, String), Arc<Refusals>>>,
    #[cfg(feature = "local")]
    local: Mutex<HashMap<String, Arc<super::LocalModel>>>,
}

/// Resolves model names, using the environment, the catalogue and the configured providers.
pub(crate) struct Router<'a> {
    pub env: &'a Env,
    pub connections: &'a Connections,
    pub catalog: &'a Catalog,
    /// A backend that handles every model name.
    pub backend: Option<&'a Backend>,
    /// Backends that each handle the model names with one prefix.
    pub backends: &'a IndexMap<String, Backend>,
    /// The address that replaces OpenAI's for `openai/` and unprefixed names.
    pub base_url: Option<&'a str>,
    pub providers: &'a IndexMap<String, ProviderSpec>,
    pub prices: &'a IndexMap<String, Price>,
}

impl Router<'_> {
    pub fn route(&self, name: &str) -> Result<Route, String> {
        let (prefix, model) = self.split(name);
        let provider = PROVIDERS.iter().find(|provider| provider.prefix == prefix).unwrap_or(&GENERIC);
        let (spec, facts) =
            (self.providers.get(prefix), self.catalog.get(&format!("{prefix}/{model}")).unwrap_or_default());
        let pricing = self.pricing(name, provider, &facts);
        let mut output_limits = OutputLimits { least: 1, usual: provider.usual_limit, max: facts.max_output };
        let (answerer, limiter, address): (Arc<dyn Model>, _, _) = match self.backend.or(self.backends.get(prefix)) {
            Some(Backend { model, limiters }) => {
                let limiter = limiters.lock().entry(prefix.into()).or_default().clone();
                (model.clone(), limiter.limited_by(spec), String::new())
            }
            None if prefix == "local" && spec.is_none() => (self.local(model)?, Arc::default(), String::new()),
            None => {
                let endpoint = self.endpoint(prefix, model, *provider, facts)?;
                let protocol = endpoint.protocol.unwrap_or(endpoint.provider.protocol);
                if protocol == Protocol::Responses || endpoint.facts.needs_responses.is_some() {
                    output_limits.least = MIN_OUTPUT_TOKENS;
                }
                // An unknown model on an OpenAI-compatible server may be small, so use that server's lower default
                // limit.
                if endpoint.facts.max_output.is_none() {
                    output_limits.usual = endpoint.provider.usual_limit;
                }
                let address = endpoint.base_url.clone();
                let limiter = Limiter::shared(&address).limited_by(spec);
                let refusals =
                    self.connections.refusals.lock().entry((address.clone(), model.into())).or_default().clone();
                let connection = Connection::new(self.http(&address)?, endpoint, limiter.clone());
                (Arc::new(HttpModel { connection, refusals }), limiter, address)
            }
        };
        Ok(Route {
            model: answerer,
            limiter,
            provider: provider.telemetry_name.unwrap_or(prefix).into(),
            name: model.into(),
            address,
            output_limits,
            max_embedding_texts: provider.max_embedding_texts,
            pricing,
        })
    }

    /// The catalogue's key for `name`, or `None` if the name resolves to the user's own backend or server.
    pub fn hosted_name(&self, name: &str) -> Option<String> {
        let (prefix, model) = self.split(name);
        let is_own = self.backend.is_some() || self.backends.contains_key(prefix) || self.moved(prefix).is_some();
        (!is_own).then(|| format!("{prefix}/{model}"))
    }

    fn pricing(&self, name: &str, provider: &Provider, facts: &Facts) -> Pricing {
        let (prefix, model) = self.split(name);
        let given = [name, &format!("{prefix}/{model}"), model].into_iter().find_map(|key| self.prices.get(key));
        let needs_price_lookup = facts.prices.is_empty() || facts.has_off_peak_prices;
        match given {
            Some(price) => Pricing::given(price),
            None if provider.is_local || prefix == "local" => Pricing::free(),
            None => Pricing {
                rates: facts.prices.clone(),
                lookup: provider.priced_as.filter(|_| needs_price_lookup).map(|id| (id, model.into())),
            },
        }
    }

    /// Every provider's prefix.
    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        PROVIDERS
            .iter()
            .map(|provider| provider.prefix)
            .chain(["local"])
            .chain(self.providers.keys().chain(self.backends.keys()).map(String::as_str))
    }

    /// Splits `name` into the provider's prefix and the provider's name for the model.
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

    /// The address that the user gave for the provider, if any.
    fn moved(&self, prefix: &str) -> Option<&str> {
        let given = self.providers.get(prefix).and_then(|spec| spec.base_url.as_deref());
        match prefix {
            "openai" => self.base_url.or(given).or(self.redirection()),
            _ => given.or(self.env.get(&address_variable(prefix))),
        }
    }

    fn endpoint(&self, prefix: &str, model: &str, mut provider: Provider, facts: Facts) -> Result<Endpoint, String> {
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
        let moved = self.moved(prefix);
        let base_url = match moved {
            Some(address) => address.into(),
            None => self.fill_in(provider.base_url, &address_variable(prefix))?,
        };
        let mut url = Url::parse(base_url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url =
            url.as_mut().ok_or_else(|| format!("`{base_url}` is not an address such as http://localhost:8080/v1"))?;
        // For these providers LiteLLM's variables hold only the host, so add the usual path.
        if let ("/", "anthropic" | "azure" | "ollama" | "ollama_chat", Ok(usual)) =
            (url.path(), prefix, Url::parse(&provider.base_url.replace(['{', '}'], "")))
        {
            url.set_path(usual.path());
        }
        let base_url = url.as_str().trim_end_matches('/').to_owned();
        let is_elsewhere = moved.is_some() && base_url != provider.base_url;
        let is_on = |domain: &str| url.host_str().is_some_and(|host| host.ends_with(domain));
        match prefix {
            // OpenAI's regional addresses, such as eu.api.openai.com, are its own too.
            "openai" if is_elsewhere && !is_on(".api.openai.com") => {
                provider = Provider { keys: OPENAI.keys, ..GENERIC }
            }
            "azure" if !is_on(".azure.com") => provider.protocol = Protocol::Chat,
            _ => {}
        }
        provider.structured = match (spec.json_schema, provider.structured) {
            (Some(false), _) => Structured::PromptOnly,
            (Some(true), Structured::AnyObject) => Structured::Schema(Dialect::OpenAi),
            (_, usual) => usual,
        };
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
                protocol: spec.protocol,
                facts,
                headers: self.headers(&spec)?,
                base_url,
                model: model.into(),
                key: key.unwrap_or_default().into(),
                key_name: key_names.first().map(|name| name.to_string()),
                timeout: Duration::from_secs_f64(spec.timeout.unwrap_or(600.0)),
            }),
        }
    }

    fn headers(&self, spec: &ProviderSpec) -> Result<HeaderMap, String> {
        let headers = spec.headers.iter().map(|(name, value)| {
            let invalid = || format!("the header `{name}` holds a character that headers cannot");
            let mut value = HeaderValue::try_from(self.env.expand(value)?).map_err(|_| invalid())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(name).map_err(|_| invalid())?, value))
        });
        headers.collect()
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

/// The environment variable that overrides a provider's address, named as in LiteLLM.
fn address_variable(prefix: &str) -> String {
    format!("{}_API_BASE", prefix.trim_end_matches("_chat").to_uppercase())
}
