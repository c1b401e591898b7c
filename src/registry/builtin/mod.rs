//! The functions that every flow has.

pub mod code;
pub mod files;
pub mod http;
