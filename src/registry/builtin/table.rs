//! Every built-in function, each declared once. The checker, the interpreter, test suites and pictures read this.

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Builtin, Effect, Run, code, files, http, run_python, simple};
use crate::flow::OneOrMany;
use crate::registry::callee::parameters_of;

pub(super) static BUILTINS: [Builtin; 12] = [
    Builtin {
        main_field: "url",
        parameters: parameters_of::<http::Http>,
        effect: Effect::Writes { is_idempotent: http::is_plain_get },
        grant: |written, access| access.hosts.extend(written.host()),
        has_secret_headers: true,
        ..Builtin::new("http", Run::Async(|call| http::call(call).boxed()))
    },
    Builtin {
        main_field: "path",
        parameters: parameters_of::<files::ReadFile>,
        grant: |written, access| access.read.extend(written.path()),
        ..Builtin::new("read_file", Run::Async(|call| call.blocking(files::read).boxed()))
    },
    Builtin {
        main_field: "path",
        parameters: parameters_of::<files::WriteFile>,
        effect: Effect::Writes { is_idempotent: files::replaces },
        grant: |written, access| access.write.extend(written.path()),
        ..Builtin::new("write_file", Run::Async(|call| call.blocking(files::write).boxed()))
    },
    Builtin {
        main_field: "input",
        private_fields: &["model"],
        parameters: parameters_of::<Embed>,
        ..Builtin::new("embed", Run::Embedding)
    },
    Builtin {
        parameters: parameters_of::<code::ExtractCode>,
        ..Builtin::new("extract_code", Run::Sync(|call| Ok(code::extract_code(call.arguments()?).into())))
    },
    RUN_PYTHON,
    Builtin { name: "execute_python_code", ..RUN_PYTHON },
    Builtin::new("fail", Run::Sync(|call| Err(call.text().into()))),
    Builtin::new("trimtoonly50chars", Run::Sync(|call| Ok(simple::first_chars(&call.text(), 50).into()))),
    Builtin::new("last20chars", Run::Sync(|call| Ok(simple::last_chars(&call.text(), 20).into()))),
    Builtin::new("printinpink", Run::Sync(|call| Ok(simple::pink(&call.text()).into()))),
    Builtin {
        effect: Effect::ReadsNetwork,
        grant: |written, access| {
            access.hosts.extend((written.is_whole && !written.prefix.is_empty()).then(|| written.prefix.into()));
        },
        ..Builtin::new("pingserver", Run::Async(|call| simple::ping(call).boxed()))
    },
];

/// Reads a file for an agent's `attach`. A flow cannot call it by name.
pub(crate) static ATTACH: Builtin = Builtin {
    grant: |written, access| match written.host() {
        Some(host) => access.hosts.push(host),
        None => access.read.extend(written.path()),
    },
    ..Builtin::new(
        "attach",
        Run::Async(|call| call.blocking(|Text { text }, folder, access| files::attach(&text, folder, access)).boxed()),
    )
};

const RUN_PYTHON: Builtin = Builtin {
    main_field: "code",
    private_fields: &["timeout", "memory_mib"],
    parameters: parameters_of::<run_python::RunPython>,
    effect: Effect::RunsCode,
    ..Builtin::new("run_python", Run::Async(|call| run_python::call(call).boxed()))
};

/// Turn a text, or each of several, into a vector.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Embed {
    /// The text or the texts.
    pub input: OneOrMany,
    #[schemars(skip)]
    pub model: Option<String>,
}

/// Transform a text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Text {
    /// The text.
    text: String,
}
