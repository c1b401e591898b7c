//! Runs `plan`: a model writes a flow, the checker's errors are sent back for repair, and the valid flow is run.

use serde_json::{Value, json};

use super::conversation::Conversation;
use super::scope::{Chain, Frame, Scope};
use super::{NodeResult, prompt, step};
use crate::check::tree::Plan;
use crate::data::find_json;
use crate::limits::REPAIRS;

pub(super) async fn run(plan: &Plan, scope: Scope<'_>) -> NodeResult {
    let max_nodes = scope.count(&plan.max_nodes)?;
    let task = format!("{}{}\nUse at most {max_nodes} nodes.", include_str!("plan.txt"), plan.planner.catalogue);
    let parts = [scope.render(&plan.goal)?].into_iter().chain(prompt::feedback(Some(&plan.goal), scope));
    let schema = json!({ "type": "object", "properties": { "agent": { "type": "string" } }, "required": ["agent"], "additionalProperties": true });
    let conversation = Conversation {
        max_repairs: REPAIRS,
        ..Conversation::structured(&plan.model, &task, prompt::with_context(scope, Some(&plan.goal), parts), schema)
    };
    let check = |written: Value| {
        plan.planner
            .check(format!("{written:#}"), max_nodes, scope.run.registry)
            .map(|flow| (flow, written))
            .map_err(|problems| format!("\n{problems}"))
    };
    let (flow, written) = conversation.conclude(scope, |text| find_json(text, check)).await?;
    if !plan.is_run {
        return Ok(written.into());
    }
    // The generated flow numbers its slots from 0, so it must not see the outer frames.
    let frames = Chain { head: Frame::default(), tail: None };
    step::value_of(&flow, Scope { frames: &frames, ..scope }, scope.path.field("flow")).await
}
