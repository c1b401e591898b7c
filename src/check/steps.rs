//! Tracks which named nodes are certain to have finished at a location, and so can be read as `steps.NAME`.

use std::collections::HashMap;

use super::reach::Reach;
use super::{At, Checker};
use crate::data::text::{list, nearest};
use crate::expression::Slot;

#[derive(Default)]
pub(super) struct Steps {
    declared: Vec<Declared>,
    by_name: HashMap<(usize, String), Vec<Slot>>,
    /// The slots that are visible, in the order that they became so.
    visible: Vec<Slot>,
    /// The dags being checked, the outermost first.
    pub dags: Vec<Reach>,
    scopes: usize,
}

struct Declared {
    name: String,
    scope: usize,
    is_visible: bool,
    /// The id of the dag that contains this node, and the rank of the task that it is in.
    task: Option<(usize, usize)>,
}

impl Steps {
    /// The number of slots declared so far, which is also the next free slot.
    pub fn count(&self) -> Slot {
        self.declared.len()
    }

    /// A number that no other scope or dag has.
    pub fn fresh_id(&mut self) -> usize {
        self.scopes += 1;
        self.scopes
    }

    pub fn mark(&self) -> usize {
        self.visible.len()
    }

    /// Hides the slots that became visible since `mark`, and returns them.
    pub fn hide(&mut self, mark: usize) -> Vec<Slot> {
        let hidden = self.visible.split_off(mark);
        hidden.iter().for_each(|slot| self.declared[*slot].is_visible = false);
        hidden
    }

    pub fn show(&mut self, slots: impl IntoIterator<Item = Slot>) {
        for slot in slots {
            self.declared[slot].is_visible = true;
            self.visible.push(slot);
        }
    }

    /// Notes that what became visible since `mark` belongs to the innermost dag's current task.
    pub fn assign(&mut self, mark: usize) {
        let task = self.dags.last().map(|dag| (dag.id, dag.current));
        self.visible[mark..].iter().for_each(|slot| self.declared[*slot].task = task);
    }

    fn has_finished(&mut self, slot: Slot) -> bool {
        let declared = &self.declared[slot];
        let open = declared.task.and_then(|(id, task)| Some((self.dags.iter_mut().find(|dag| dag.id == id)?, task)));
        declared.is_visible && open.is_none_or(|(dag, task)| dag.waits_for(task))
    }

    /// Every name that can be read in `scope`.
    pub fn finished(&mut self, scope: usize) -> Vec<(String, Slot)> {
        self.dags.iter_mut().for_each(Reach::find_all);
        let mut slots = self.visible.clone();
        slots.retain(|slot| self.declared[*slot].scope == scope && self.has_finished(*slot));
        slots.into_iter().map(|slot| (self.declared[slot].name.clone(), slot)).collect()
    }
}

impl Checker<'_> {
    /// Gives a named node its slot, visible from here on.
    pub(super) fn declare(&mut self, name: &str, at: &At) -> Slot {
        let (slot, scope) = (self.steps.count(), at.names.scope);
        if name.trim().is_empty() {
            self.error(at, "name", "this name is empty");
        }
        self.steps.declared.push(Declared { name: name.into(), scope, is_visible: false, task: None });
        self.steps.by_name.entry((scope, name.into())).or_default().push(slot);
        self.steps.show([slot]);
        slot
    }

    /// Runs `work` and then hides the named nodes that it declared, because they are not certain to have finished.
    pub(super) fn hidden<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.steps.mark();
        let checked = work(self);
        self.steps.hide(mark);
        checked
    }

    pub(super) fn step_named(&mut self, name: &str, at: &At, field: &str) -> Option<Slot> {
        let slots = self.steps.by_name.get(&(at.names.scope, name.into())).cloned().unwrap_or_default();
        let finished: Vec<_> = slots.iter().copied().filter(|slot| self.steps.has_finished(*slot)).take(2).collect();
        let (message, help) = match finished[..] {
            [slot] => return Some(slot),
            [_, _, ..] => (format!("more than one earlier node is named `{name}`"), "give each its own name".into()),
            [] if !slots.is_empty() => (
                format!("`{name}` is not certain to have finished here"),
                "read a node that comes before this one on every path, such as the one around it; in a dag, add it to `depends_on`".into(),
            ),
            [] => {
                let names: Vec<_> = self.steps.finished(at.names.scope).into_iter().map(|(name, _)| name).collect();
                let help = match nearest(name, names.iter().map(String::as_str)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None if names.is_empty() => "no named node has finished here".into(),
                    None => format!("the nodes that have finished here are {}", list(&names)),
                };
                (format!("no node named `{name}` comes before this one"), help)
            }
        };
        let word = format!("steps.{name}");
        self.error(at, field, message).word(&word).help(help);
        None
    }
}
