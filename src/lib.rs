//! Runs LLM workflows written as nested JSON.

pub mod limits;
pub mod model;
pub mod registry;
