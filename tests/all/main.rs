//! The tests that need no service. Each file of this folder is a module, and all link as one program.
#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
mod support;

automod::dir!("tests/all");
