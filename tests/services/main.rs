//! Tests against real servers. They are ignored unless asked for; `.ci/run` starts the servers and asks.
#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
mod support;

automod::dir!("tests/services");

/// The address of a server, from the variable `name`.
fn address(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} must name a running server; see .ci/run"))
}
