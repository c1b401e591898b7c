//! Rejects the declarations that an untrusted flow, one submitted to a worker, may not have. See [`Registry::hosting`].
//!
//! [`Registry::hosting`]: crate::registry::Registry::hosting

use super::{At, Checker};
use crate::flow::Document;

impl Checker<'_> {
    pub(super) fn untrusted_document(&mut self, document: &Document, at: &At) {
        let declared = [
            ("mcp", !document.mcp.is_empty()),
            ("providers", !document.providers.is_empty()),
            ("allow", document.allow.is_some()),
        ];
        for (key, is_declared) in declared {
            if is_declared && self.is_untrusted {
                self.refuse_untrusted(at, key, &format!("have `{key}`"));
            }
        }
    }

    pub(super) fn refuse_untrusted(&mut self, at: &At, field: &str, what: &str) {
        let help = "start the workers with this very file in their --flows folder, or move this to their --agents file";
        self.error(at, field, format!("a flow that the worker does not have may not {what}")).help(help.to_owned());
    }
}
