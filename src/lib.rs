//! Runs LLM workflows written as nested JSON.
#![allow(dead_code)]
mod check;
mod data;
mod expression;
pub mod flow;
pub mod limits;
mod interpret;
mod load;
pub mod model;
pub mod registry;
mod source;
