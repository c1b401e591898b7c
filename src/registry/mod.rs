//! What a flow's names refer to: agents, functions, built-ins and MCP servers.

pub mod access;
pub mod builtin;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod process;
pub mod sandbox;
