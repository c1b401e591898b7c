//! What a flow's names refer to: agents, functions, built-ins and MCP servers.

pub mod process;
