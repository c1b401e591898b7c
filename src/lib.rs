//! Runs LLM workflows written as nested JSON.
#![allow(dead_code)]
mod data;
mod expression;
pub mod flow;
pub mod limits;
mod load;
pub mod model;
pub mod registry;
mod source;
