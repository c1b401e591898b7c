//! The commands and their options. The doc comments are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::flow::Budget;

/// Runs LLM workflows written as nested JSON or YAML.
#[derive(Parser)]
#[command(
    name = "nestflow",
    version,
    after_help = "Exit status: 0 succeeded, 1 failed, 2 bad flow or usage (nothing was spent), 3 waiting for a person."
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Log each step to standard error, in place of the progress display
    #[arg(long, global = true, env = "NESTFLOW_LOG", value_name = "FORMAT", help_heading = "Logging")]
    pub log: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check a flow and run it
    Run(Run),
    /// Go on with a run after a crash, a failure or a question, repeating nothing that finished
    Resume(Resume),
    /// Run a flow for each row of a CSV or JSON Lines file, or for each file of a folder
    Batch(Batch),
    /// Report every mistake in flows, with no model call
    Check {
        /// Flow files
        #[arg(required = true, value_name = "FLOW")]
        flows: Vec<PathBuf>,
        /// A file of agents and functions for them
        #[arg(long, value_name = "FILE")]
        agents: Vec<PathBuf>,
    },
    /// List the known models with their prices, limits and retirement dates, or refresh them
    Models(super::models::Arguments),
    /// Print a flow, such as a simpliflow file, as nestflow's own JSON
    Convert {
        /// The flow file
        flow: PathBuf,
    },
    /// Start a project from a pattern, or have a model write a flow
    New(super::new::New),
    /// Run the test files beside flows, offline
    Test(super::test::Test),
    /// Draw a flow, or a stored run with its path, times and costs
    Graph(super::graph::Arguments),
    /// Print the JSON Schema of flow files, for editors
    Schema {
        /// Print that of test files
        #[arg(long)]
        tests: bool,
    },
    /// List the stored runs, the latest first
    Runs(Runs),
    /// Show a stored run: each step's prompt, value, time and cost
    Show {
        /// The run's id
        run: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        temporal: Temporal,
    },
    /// Run what is submitted to a Temporal task queue
    Worker(Worker),
    /// Delete old runs, and expired replies of the cache
    Prune(Prune),
    /// Serve a folder of flows: an HTTP API, their triggers, and a web page
    #[cfg(feature = "server")]
    Serve(super::serve::Arguments),
    /// Offer a folder of flows as MCP tools, on standard input and output
    #[cfg(feature = "server")]
    Mcp(super::serve::Hosting),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub job: Job,
}

#[derive(Args)]
#[group(multiple = false)]
pub(super) struct Input {
    /// The input, as text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub input: Option<String>,
    /// The input, as JSON
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub input_json: Option<String>,
    /// The input: a .json file's value, another file's text, or `-` for standard input
    #[arg(long, value_name = "PATH")]
    pub input_file: Option<PathBuf>,
}

/// What `run` and `batch` share.
#[derive(Args)]
pub(super) struct Job {
    /// A flow file in JSON or YAML, a simpliflow file, or patterns/NAME
    pub flow: PathBuf,
    /// A file of agents and functions for the flow
    #[arg(long, value_name = "FILE")]
    pub agents: Vec<PathBuf>,
    /// Give every approval, and answer nothing else
    #[arg(long, short)]
    pub yes: bool,
    /// Run code that a model wrote with your rights, outside the sandbox
    #[arg(long)]
    pub allow_host_code: bool,
    /// The run's id, in place of a generated one
    #[arg(long, value_name = "ID")]
    pub run_id: Option<String>,
    #[command(flatten)]
    pub common: Common,

    /// The model for agents that name none, such as openai/gpt-6-luna [default: the file's, then NESTFLOW_MODEL]
    #[arg(long, short, help_heading = "Models")]
    pub model: Option<String>,
    /// An OpenAI-compatible server for openai/ and unprefixed models
    #[arg(long, value_name = "URL", help_heading = "Models")]
    pub base_url: Option<String>,
    /// The temperature of agents that give none
    #[arg(long, value_name = "NUMBER", value_parser = up_to(f64::MAX), help_heading = "Models")]
    pub temperature: Option<f64>,
    /// The top-p of agents that give none
    #[arg(long, value_name = "NUMBER", value_parser = up_to(1.0), help_heading = "Models")]
    pub top_p: Option<f64>,
    /// The token limit of agents that give none
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = "Models")]
    pub max_tokens: Option<u64>,

    /// Take and keep replies in the cache: on disk, or in the Redis server at NESTFLOW_REDIS_URL
    #[arg(long, help_heading = "Earlier results")]
    pub cache: bool,
    /// How long cached replies count, such as 12h [default: 7d]
    #[arg(long, value_name = "TIME", requires = "cache", value_parser = humantime::parse_duration, help_heading = "Earlier results")]
    pub cache_ttl: Option<Duration>,
    /// Take unchanged replies from this run
    #[arg(long, value_name = "RUN", help_heading = "Earlier results")]
    pub reuse: Option<String>,
    /// Write every request and result to this file
    #[arg(long, value_name = "FILE", help_heading = "Earlier results")]
    pub record: Option<PathBuf>,
    /// Take every result from this recording: no call is made and no command run
    #[arg(long, value_name = "FILE", conflicts_with = "record", help_heading = "Earlier results")]
    pub replay: Option<PathBuf>,
}

/// What `resume` shares with them.
#[derive(Args)]
pub(super) struct Common {
    /// The most that the whole run may use: US dollars, or caps such as usd=2,tokens=50000,calls=20
    #[arg(long, value_name = "USD or CAPS", value_parser = budget)]
    pub budget: Option<Budget>,
    /// Print {run, status, output, steps, error, usage, waiting} in place of the result
    #[arg(long)]
    pub json: bool,
    /// Show no progress and no summary
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    pub temporal: Temporal,
}

#[derive(Args)]
pub(super) struct Temporal {
    /// Use the Temporal cluster at this address
    #[arg(id = "temporal", long, value_name = "HOST:PORT", help_heading = "Temporal")]
    pub address: Option<String>,
    /// Its namespace [default: TEMPORAL_NAMESPACE, then default]
    #[arg(long, value_name = "NAME", requires = "temporal", help_heading = "Temporal")]
    pub namespace: Option<String>,
    /// The workers' queue [default: TEMPORAL_TASK_QUEUE, then nestflow]
    #[arg(long, value_name = "NAME", requires = "temporal", help_heading = "Temporal")]
    pub task_queue: Option<String>,
}

#[derive(Args)]
#[command(mut_arg("temporal", |address| address.required(true)))]
pub(super) struct Worker {
    /// A folder of flows to trust: one that is submitted runs from there, with its commands and providers
    #[arg(long, value_name = "FOLDER")]
    pub flows: Vec<PathBuf>,
    /// A file of agents, functions and providers that any submitted flow may use
    #[arg(long, value_name = "FILE")]
    pub agents: Vec<PathBuf>,
    /// How many model and function calls it makes at once
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub concurrency: u32,
    /// How many runs it keeps in memory; others are replayed from their history
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub cached_runs: usize,
    /// An OpenAI-compatible server for openai/ and unprefixed models
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Run code that a model wrote with your rights, outside the sandbox
    #[arg(long)]
    pub allow_host_code: bool,
    #[command(flatten)]
    pub temporal: Temporal,
}

impl Command {
    /// Whether it is to use a cluster.
    pub fn is_on_temporal(&self) -> bool {
        let temporal = match self {
            Self::Run(Run { job, .. }) | Self::Batch(Batch { job, .. }) => &job.common.temporal,
            Self::Resume(resume) => &resume.common.temporal,
            Self::Show { temporal, .. } | Self::Worker(Worker { temporal, .. }) => temporal,
            _ => return false,
        };
        temporal.address.is_some()
    }
}

impl Temporal {
    /// `id`, and the options by which a further command finds that run.
    pub fn naming(&self, id: &str) -> String {
        let options = [("temporal", &self.address), ("namespace", &self.namespace)];
        options.iter().fold(id.into(), |words, (name, value)| match value {
            Some(value) => format!("{words} --{name} {value}"),
            None => words,
        })
    }
}

#[derive(Args)]
pub(super) struct Resume {
    /// The run's id
    pub run: String,
    /// Which question the answer is for, if several are waiting
    #[arg(long, value_name = "ID", requires = "answer")]
    pub request: Option<String>,
    /// Approve the value or the call; or run an interrupted function again
    #[arg(long, group = "answer")]
    pub approve: bool,
    /// Reject it, with feedback
    #[arg(long, value_name = "FEEDBACK", group = "answer", allow_hyphen_values = true)]
    pub reject: Option<String>,
    /// Answer with this, or use it in place of what was shown
    #[arg(long, value_name = "TEXT", group = "answer", allow_hyphen_values = true)]
    pub value: Option<String>,
    /// Raise the budget of the node at this path to --budget, in place of the whole run's
    #[arg(long, value_name = "PATH", requires = "budget")]
    pub budget_at: Option<String>,
    /// Give every approval from here on
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    pub common: Common,
}

impl Resume {
    /// With --budget-at, takes --budget out of the whole run's options, and gives it by that path.
    pub fn take_raised(&mut self) -> Option<(String, Budget)> {
        Some((self.budget_at.clone()?, self.common.budget.take()?))
    }
}

#[derive(Args)]
pub(super) struct Batch {
    /// A CSV or JSON Lines file, or a folder of files
    #[arg(long, value_name = "PATH")]
    pub rows: PathBuf,
    /// Where to write a line of JSON for each row, in row order
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// How many rows run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub concurrency: u32,
    #[command(flatten)]
    pub job: Job,
}

#[derive(Args)]
pub(super) struct Runs {
    /// How many to list
    #[arg(long, short = 'n', value_name = "N", default_value_t = 30)]
    pub limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub(super) struct Prune {
    /// Delete the runs that succeeded longer ago than this, such as 12h
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = humantime::parse_duration)]
    pub older_than: Duration,
    /// Delete those too that failed or are waiting, which then cannot be resumed
    #[arg(long)]
    pub unfinished: bool,
}

fn budget(text: &str) -> Result<Budget, String> {
    text.split(',').try_fold(Budget::default(), |budget, cap| {
        let (name, amount) = cap.split_once('=').map_or(("usd", text), |(name, amount)| (name.trim(), amount));
        let count = || amount.trim().parse().map(Some).map_err(|_| format!("`{name}` must be a whole number"));
        Ok(match name {
            "usd" => Budget { usd: Some(up_to(f64::MAX)(amount.trim())?), ..budget },
            "tokens" => Budget { tokens: count()?, ..budget },
            "calls" => Budget { calls: count()?, ..budget },
            _ => return Err(format!("unknown cap `{name}`; use usd, tokens or calls")),
        })
    })
}

pub(super) fn up_to(max: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.trim_start_matches('$').parse().ok().filter(|number| (0.0..=max).contains(number));
        number.ok_or_else(|| {
            if max == f64::MAX {
                "expected a number, 0 or more".into()
            } else {
                format!("expected a number from 0 to {max}")
            }
        })
    }
}
