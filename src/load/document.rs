//! Loads a document: the agents, functions, providers and other definitions that surround a flow.

use serde::de::DeserializeOwned;

use super::Loader;
use super::fields::Fields;
use crate::flow::{Document, Flow};
use crate::source::{Origin, Tree};

impl Loader<'_> {
    pub(super) fn document(&mut self, mut fields: Fields) -> Flow {
        let flow = match fields.take("flow") {
            Some(entry) => self.node(entry.value),
            None => {
                let help = "a file of agents alone goes with --agents".to_owned();
                self.error(&fields.span, "this document has no `flow`").help(help);
                Flow::default()
            }
        };
        Flow::Document(flow.into(), self.definitions(fields).into())
    }

    pub(super) fn agents_file(&mut self, tree: Tree) -> Document {
        let Some(mut fields) = self.fields(tree, "an object with `agents` or `functions`") else {
            return Document::default();
        };
        if let Some(entry) = fields.take("flow") {
            self.error(&entry.key_span, "an agents file has no `flow`");
        }
        self.definitions(fields)
    }

    fn definitions(&mut self, mut fields: Fields) -> Document {
        self.field::<String>(&mut fields, "$schema");
        Document {
            origin: self.origin(&fields),
            budget: self.nested(&mut fields, "budget"),
            allow: self.nested(&mut fields, "allow"),
            agents: self.table(&mut fields, "agents", Self::definition),
            functions: self.table(&mut fields, "functions", Self::definition),
            mcp: self.table(&mut fields, "mcp", Self::definition),
            providers: self.table(&mut fields, "providers", Self::definition),
            prices: self.table(&mut fields, "prices", Self::definition),
            triggers: self.table(&mut fields, "triggers", Self::definition),
            ..self.record(fields, &["flow"])
        }
    }

    fn definition<T: DeserializeOwned + Default>(&mut self, tree: Tree) -> T {
        self.fields(tree, "an object of settings").map(|fields| self.record(fields, &[])).unwrap_or_default()
    }

    pub(crate) fn origin(&self, fields: &Fields) -> Origin {
        Origin(Some((self.source.clone(), fields.span.start)))
    }
}
