//! The `mcp` command: serves a folder's flows as MCP tools. Standard output carries only the protocol.

use super::run::interrupted;
use super::serve::{Hosting, block_on};
use super::{Exit, Outcome};
use crate::journal::Store;

pub(super) fn serve(hosting: Hosting, store: Store) -> Outcome {
    let server = hosting.server(store, false)?;
    block_on(async {
        tokio::select! {
            served = crate::server::mcp::serve(server) => served?,
            () = interrupted() => {}
        }
        Ok(Exit::Succeeded)
    })
}
