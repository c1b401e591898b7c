//! The providers, and how they differ, as one table.

/// An OpenAI-compatible service.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Provider {
    /// What a model's name starts with, as in LiteLLM.
    pub prefix: &'static str,
    /// `{NAME}` stands for an environment variable.
    pub base_url: &'static str,
    /// The variables that may hold its key.
    pub keys: &'static [&'static str],
    /// Whether it runs on the user's machine, and so needs no key.
    pub is_local: bool,
    /// Its id in the price table.
    pub priced_as: Option<&'static str>,
    pub structured: Structured,
    /// Whether it can be given tools and a `response_format` at once. Others refuse, or never call the tools.
    pub structured_with_tools: bool,
    /// The field that it reads the limit on a reply's tokens from.
    pub limit_field: &'static str,
    /// The field that it reads the seed from.
    pub seed_field: &'static str,
    /// The highest limit that a budget sets by itself: one that the provider's usual models accept.
    pub usual_limit: u64,
    pub highest_temperature: f64,
    /// Whether it accepts `stream_options`.
    pub stream_options: bool,
    /// Whether it needs `reasoning_content` back with a message's tool calls.
    pub echoes_reasoning: bool,
    /// Whether it counts reasoning outside `completion_tokens`.
    pub reasoning_is_extra: bool,
}

/// How a provider can be asked for JSON, beyond the prompt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Structured {
    Schema,
    AnyObject,
    PromptOnly,
}

/// A server of which nothing more is known.
pub(super) const GENERIC: Provider = Provider {
    prefix: "",
    base_url: "",
    keys: &[],
    is_local: false,
    priced_as: None,
    structured: Structured::Schema,
    structured_with_tools: false,
    limit_field: "max_tokens",
    seed_field: "seed",
    usual_limit: 4096,
    highest_temperature: f64::INFINITY,
    stream_options: true,
    echoes_reasoning: false,
    reasoning_is_extra: false,
};

const fn hosted(
    prefix: &'static str,
    base_url: &'static str,
    keys: &'static [&'static str],
    priced_as: &'static str,
) -> Provider {
    Provider { prefix, base_url, keys, priced_as: Some(priced_as), usual_limit: 8192, ..GENERIC }
}

const fn local(prefix: &'static str, base_url: &'static str, keys: &'static [&'static str]) -> Provider {
    Provider { prefix, base_url, keys, is_local: true, ..GENERIC }
}

pub(super) const OPENAI: Provider = Provider {
    structured_with_tools: true,
    limit_field: "max_completion_tokens",
    usual_limit: 16_384,
    ..hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "openai")
};

pub(super) const PROVIDERS: &[Provider] = &[
    OPENAI,
    Provider {
        prefix: "azure",
        base_url: "https://{AZURE_RESOURCE}.openai.azure.com/openai/v1",
        keys: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        priced_as: Some("azure"),
        ..OPENAI
    },
    Provider {
        structured: Structured::PromptOnly,
        highest_temperature: 1.0,
        ..hosted("anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"], "anthropic")
    },
    hosted("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY"], "google"),
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], "groq"),
    hosted("together_ai", "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "together"),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "openrouter"),
    Provider {
        structured: Structured::AnyObject,
        echoes_reasoning: true,
        ..hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek")
    },
    Provider {
        seed_field: "random_seed",
        stream_options: false,
        ..hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], "mistral")
    },
    Provider { reasoning_is_extra: true, ..hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"], "x-ai") },
    Provider { prefix: "huggingface", base_url: "https://router.huggingface.co/v1", keys: &["HF_TOKEN"], ..GENERIC },
    hosted(
        "bedrock",
        "https://bedrock-runtime.{AWS_REGION}.amazonaws.com/openai/v1",
        &["AWS_BEARER_TOKEN_BEDROCK"],
        "aws",
    ),
    local("ollama", "http://localhost:11434/v1", &[]),
    local("ollama_chat", "http://localhost:11434/v1", &[]),
    local("hosted_vllm", "http://localhost:8000/v1", &["HOSTED_VLLM_API_KEY"]),
    local("lm_studio", "http://localhost:1234/v1", &[]),
];

/// The variables that hold the built-in providers' keys.
pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().flat_map(|provider| provider.keys).copied()
}

/// Whether `model` is embedded or on this machine's own server, and so needs no key.
#[cfg(feature = "temporal")]
pub(crate) fn is_local(model: &str) -> bool {
    let prefixes = PROVIDERS.iter().filter(|provider| provider.is_local).map(|provider| provider.prefix);
    model.split_once('/').is_some_and(|(given, _)| prefixes.chain(["local"]).any(|prefix| prefix == given))
}

/// Whether `model` is one of OpenAI's reasoning models, which refuse `max_tokens` and any temperature but 1.
pub(super) fn reasons(model: &str) -> bool {
    let is_o_series = model.strip_prefix('o').is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
    is_o_series || model.starts_with("gpt-5") && !model.contains("-chat")
}
