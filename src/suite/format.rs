//! The format of a test file, and its JSON Schema. The doc comments on these types go into the schema, so editors show
//! them to users.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::flow::OneOrMany;
use crate::source::Origin;

macro_rules! records {
    ($($(#[$doc:meta])* struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            #[serde(skip)]
            pub origin: Origin,
            $($fields)*
        }
    )*};
}

/// Defines records that also have `at` and `when`, the fields that say which requests a rule answers.
macro_rules! rules {
    ($($(#[$doc:meta])* struct $name:ident { $($fields:tt)* })*) => {records! {$(
        $(#[$doc])*
        struct $name {
            /// The step's name or agent, the function's name, `judge` or `split`. A list may add the names of
            /// the steps around it, and counters such as `item 0`, `attempt 2`, `draft 1`, `step 3` or `call 2`.
            pub at: Option<OneOrMany>,
            /// Texts that the request, the argument or the question must all hold.
            pub when: Option<OneOrMany>,
            $($fields)*
        }
    )*}};
}

records! {
    /// Cases for one flow, which `nestflow test` runs offline.
    struct TestFile {
        /// Where editors find this schema.
        #[serde(rename = "$schema")]
        pub _schema: Option<String>,
        /// A flow file or `patterns/NAME`; by default the file of the same name without `.test`.
        pub flow: Option<String>,
        /// Files of agents and functions, as for --agents.
        pub agents: Option<OneOrMany>,
        /// As --model. It is never called, but it sets the prices.
        pub model: Option<String>,
        /// The functions that really run where no rule gives their result.
        pub real: Option<OneOrMany>,
        /// Whether each case's trace is compared with its snapshot.
        pub snapshot: bool,
        /// Model replies for every case, after its own.
        pub replies: Vec<ReplyRule>,
        /// Function results for every case, after its own.
        pub functions: Vec<FunctionRule>,
        /// A person's answers for every case, after its own.
        pub answers: Vec<AnswerRule>,
        /// The cases.
        pub cases: Vec<TestCase>,
    }

    /// One run of the flow.
    struct TestCase {
        /// What it shows; one line, and unique in the file.
        pub name: String,
        /// The flow's input.
        pub input: Option<Value>,
        /// A .json file's value, or another file's text, as the input.
        pub input_file: Option<String>,
        /// A file that --record wrote, in place of `replies` and `functions`.
        pub recording: Option<String>,
        /// Overrides the file's `snapshot`.
        pub snapshot: Option<bool>,
        /// Model replies. The first rule that fits a request answers it.
        pub replies: Vec<ReplyRule>,
        /// Function results. The first rule that fits a call answers it.
        pub functions: Vec<FunctionRule>,
        /// A person's answers. A question that no rule fits waits.
        pub answers: Vec<AnswerRule>,
        /// What must come of it. Unless it has `error` or `waiting`, the run must succeed.
        pub expect: Expect,
    }

    /// A text "includes" its parts, an object some of its fields, and a list some of its items.
    struct Expect {
        /// The flow's value, exactly.
        #[serde(deserialize_with = "present")]
        pub output: Option<Value>,
        /// What the flow's value includes.
        pub includes: Option<Value>,
        /// Texts that the flow's value must not hold.
        pub excludes: Option<OneOrMany>,
        /// The run must fail, with a message that holds these texts.
        pub error: Option<OneOrMany>,
        /// The run must stop at these questions: what each one's value includes.
        pub waiting: Option<Vec<Value>>,
        /// What the last value of each named step includes.
        pub steps: IndexMap<String, Value>,
        /// Names or agents. Those steps must run just so often, in this order; others are ignored.
        pub path: Vec<String>,
        /// Names or agents of steps that must not run.
        pub never: Option<OneOrMany>,
        /// For each function, an item for each of its calls: what the argument includes.
        pub called: IndexMap<String, Vec<Value>>,
        /// The number of model calls.
        pub calls: Option<u64>,
        /// The most that the run may cost, in US dollars.
        pub max_usd: Option<f64>,
    }
}

rules! {
    /// A scripted reply: `reply`, `tools` or both; or `fail`.
    struct ReplyRule {
        /// Text as it is, anything else as JSON.
        #[serde(deserialize_with = "present")]
        pub reply: Option<Value>,
        /// The tools that the model calls, as `[{NAME: ARGUMENTS}]`. A hand-off is the tool `transfer_to_NAME`.
        pub tools: Vec<IndexMap<String, Value>>,
        /// The call fails with this message.
        pub fail: Option<String>,
        /// What the call uses; by default a token for four bytes.
        pub tokens: Option<TokenCounts>,
    }

    /// A scripted function call: `result` or `fail`.
    struct FunctionRule {
        /// What it returns.
        #[serde(deserialize_with = "present")]
        pub result: Option<Value>,
        /// It fails with this message.
        pub fail: Option<String>,
    }

    /// A scripted answer: `approve`, `reject` or `value`.
    struct AnswerRule {
        /// Approves the value or the call.
        pub approve: bool,
        /// Rejects it, with this feedback.
        pub reject: Option<String>,
        /// Answers an `ask`, or replaces what was shown.
        #[serde(deserialize_with = "present")]
        pub value: Option<Value>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenCounts {
    /// The prompt's.
    pub input: u64,
    /// The reply's.
    pub output: u64,
}

/// Deserialises an explicit `null` as `Some(Null)`, to tell it from a missing field.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// The JSON Schema of test files, for editors.
pub(crate) fn schema() -> Value {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<TestFile>().to_value();
    (schema["title"], schema["required"]) = ("nestflow tests".into(), ["cases"].into());
    schema["definitions"]["TestCase"]["required"] = ["name"].into();
    schema
}
