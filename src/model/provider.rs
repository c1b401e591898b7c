//! Lists the built-in providers, with their addresses, keys and API differences. Facts about models are in the
//! catalogue.

use super::schema::Dialect;
use crate::flow::Protocol;

/// A service that serves models.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Provider {
    /// What a model's name starts with, as in LiteLLM.
    pub prefix: &'static str,
    /// The default address. `{NAME}` stands for an environment variable.
    pub base_url: &'static str,
    /// The variables that may hold its key.
    pub keys: &'static [&'static str],
    /// Whether it runs on the user's machine, and so needs no key.
    pub is_local: bool,
    /// The provider's id in the `genai-prices` crate.
    pub priced_as: Option<&'static str>,
    /// Its `gen_ai.provider.name` in OpenTelemetry, where that is not its prefix.
    pub telemetry_name: Option<&'static str>,
    pub protocol: Protocol,
    pub structured: Structured,
    /// The highest token limit that a budget sets on a first attempt: one that all of the provider's models accept.
    pub usual_limit: u64,
    pub highest_temperature: f64,
    /// The most texts of one embedding request.
    pub max_embedding_texts: usize,
    pub chat: ChatVariant,
}

/// How a provider's Chat Completions differ from those of others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ChatVariant {
    /// Whether it can be given tools and a `response_format` at once. Others refuse, or never call the tools.
    pub structured_with_tools: bool,
    /// Whether it reads the token limit from `max_completion_tokens`, and not from `max_tokens`.
    pub max_completion_tokens: bool,
    /// The field that it reads the seed from, if it takes one.
    pub seed_field: Option<&'static str>,
    /// Whether it accepts `stream_options`.
    pub stream_options: bool,
    /// Whether it needs `reasoning_content` on every assistant message of a conversation with tools.
    pub needs_reasoning_content: bool,
    /// Whether it counts reasoning outside `completion_tokens`.
    pub reasoning_is_extra: bool,
    pub pdf_part: PdfPart,
}

/// The type of the content part that holds a PDF.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum PdfPart {
    File,
    ImageUrl,
    DocumentUrl,
}

/// How a provider can be asked for JSON, beyond the prompt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Structured {
    Schema(Dialect),
    AnyObject,
    PromptOnly,
}

const USUAL_CHAT: ChatVariant = ChatVariant {
    structured_with_tools: false,
    max_completion_tokens: false,
    seed_field: Some("seed"),
    stream_options: true,
    needs_reasoning_content: false,
    reasoning_is_extra: false,
    pdf_part: PdfPart::File,
};

/// The defaults for an unknown OpenAI-compatible server.
pub(super) const GENERIC: Provider = Provider {
    prefix: "",
    base_url: "",
    keys: &[],
    is_local: false,
    priced_as: None,
    telemetry_name: None,
    protocol: Protocol::Chat,
    structured: Structured::Schema(Dialect::OpenAi),
    usual_limit: 8192,
    highest_temperature: f64::INFINITY,
    max_embedding_texts: 2048,
    chat: USUAL_CHAT,
};

const fn hosted(
    prefix: &'static str,
    base_url: &'static str,
    keys: &'static [&'static str],
    priced_as: &'static str,
) -> Provider {
    Provider { prefix, base_url, keys, priced_as: Some(priced_as), ..GENERIC }
}

const fn local(prefix: &'static str, base_url: &'static str, keys: &'static [&'static str]) -> Provider {
    Provider { prefix, base_url, keys, is_local: true, usual_limit: 4096, ..GENERIC }
}

pub(super) const OPENAI: Provider = Provider {
    protocol: Protocol::Responses,
    usual_limit: 32_000,
    chat: ChatVariant { structured_with_tools: true, max_completion_tokens: true, ..USUAL_CHAT },
    ..hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "openai")
};

pub(super) const PROVIDERS: &[Provider] = &[
    OPENAI,
    Provider {
        prefix: "azure",
        base_url: "https://{AZURE_RESOURCE}.openai.azure.com/openai/v1",
        keys: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        priced_as: Some("azure"),
        telemetry_name: Some("azure.ai.openai"),
        usual_limit: 16_384,
        ..OPENAI
    },
    Provider {
        protocol: Protocol::Messages,
        structured: Structured::Schema(Dialect::Anthropic),
        usual_limit: 32_000,
        highest_temperature: 1.0,
        ..hosted("anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"], "anthropic")
    },
    Provider {
        telemetry_name: Some("gcp.gemini"),
        max_embedding_texts: 100,
        chat: ChatVariant { seed_field: None, pdf_part: PdfPart::ImageUrl, ..USUAL_CHAT },
        ..hosted("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY"], "google")
    },
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], "groq"),
    hosted("together_ai", "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "together"),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "openrouter"),
    Provider {
        structured: Structured::AnyObject,
        chat: ChatVariant { needs_reasoning_content: true, ..USUAL_CHAT },
        ..hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek")
    },
    Provider {
        telemetry_name: Some("mistral_ai"),
        chat: ChatVariant {
            seed_field: Some("random_seed"),
            stream_options: false,
            pdf_part: PdfPart::DocumentUrl,
            ..USUAL_CHAT
        },
        ..hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], "mistral")
    },
    Provider {
        telemetry_name: Some("x_ai"),
        chat: ChatVariant { reasoning_is_extra: true, ..USUAL_CHAT },
        ..hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"], "x-ai")
    },
    Provider { prefix: "huggingface", base_url: "https://router.huggingface.co/v1", keys: &["HF_TOKEN"], ..GENERIC },
    Provider {
        telemetry_name: Some("aws.bedrock"),
        ..hosted(
            "bedrock",
            "https://bedrock-runtime.{AWS_REGION}.amazonaws.com/openai/v1",
            &["AWS_BEARER_TOKEN_BEDROCK"],
            "aws",
        )
    },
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
