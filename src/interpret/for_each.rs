//! Runs `forEach`: gets or splits the list, and runs the node on each item, concurrently unless it has a `state`.

use serde_json::Value;

use super::scope::{Chain, ContextEntry, Frame, Scope};
use super::state::{State, Writes};
use super::{NodeResult, Stop, fan_out, judge};
use crate::check::tree::{ForEach, Items};
use crate::data::{Data, described, standalone_json};
use crate::flow::Segment;

pub(super) async fn run(for_each: &ForEach, scope: Scope<'_>) -> NodeResult {
    let list = items(&for_each.items, scope).await?;
    let count = list.as_array().map_or(0, Vec::len);
    // Remove the list from the context, so that each prompt holds only its own item. With `over`, remove everything.
    let kept = scope
        .entries()
        .into_iter()
        .filter(|entry| !matches!(for_each.items, Items::Over(_)) && !entry.is_part_of(scope.previous));
    let kept: Vec<_> = kept.cloned().collect();
    let inside = Scope { context: Some(&Chain { head: &kept, tail: None }), ..scope };

    if let Some(initial) = &for_each.state {
        let (state, mut values) = (State::new(scope.fill(initial)?)?, Vec::with_capacity(count));
        for index in 0..count {
            values.push(
                item(for_each, &list, index, Scope { state: Some(&state), ..inside }).await?.unwrap_or_else(Data::null),
            );
        }
        return Ok(Data::array(values)?);
    }
    let width = scope.count(&for_each.concurrency)?;
    let (inside, list) = (fan_out::widened(inside, count, width), &list);
    let results = fan_out::all(count, width, |index| async move {
        let fork = scope.state.map(State::fork);
        Ok((item(for_each, list, index, Scope { state: fork.as_ref(), ..inside }).await?, Writes::of(&fork)))
    });
    fan_out::join(results.await?, scope)
}

async fn item(for_each: &ForEach, list: &Data, index: usize, scope: Scope<'_>) -> Result<Option<Data>, Stop> {
    let item = (list.part(index).unwrap_or_else(Data::null), index);
    let context = Chain { head: &[ContextEntry::from(item.0.clone())][..], tail: scope.context };
    let frames = Chain { head: Frame::default(), tail: Some(scope.frames) };
    let inside = Scope { previous: &item.0, item: Some(&item), context: Some(&context), frames: &frames, ..scope };
    fan_out::branch(&for_each.body, inside, scope.path.join(Segment::Each("item", index)).field("input")).await
}

async fn items(items: &Items, scope: Scope<'_>) -> NodeResult {
    let mismatch = |subject: &str, value: &Value, advice: &str| {
        Stop::from(format!("{subject} must be a list, but it is {}{advice}", described(value)))
    };
    match items {
        Items::Over(bound) => {
            let value = scope.evaluate(bound)?;
            as_list(&value).ok_or_else(|| mismatch(&format!("`{}`", bound.expression.source), &value, ""))
        }
        Items::Previous => as_list(scope.previous).ok_or_else(|| {
            mismatch("`previous`", scope.previous, "; give `over`, or describe an `item` for a model to split it by")
        }),
        Items::Described { description, model } => judge::split(Some(description), None, model, scope).await,
        Items::Matching { schema, model } => {
            let matches = |list: &Data| {
                list.as_array().is_some_and(|items| items.iter().all(|item| schema.validate(item).is_ok()))
            };
            match as_list(scope.previous).filter(matches) {
                Some(list) => Ok(list),
                None => judge::split(None, Some(schema), model, scope).await,
            }
        }
    }
}

/// Reads `value` as a list: an array, or JSON text of one, in a code fence or not. Brackets in prose do not count.
fn as_list(value: &Data) -> Option<Data> {
    let Some(text) = value.as_str() else { return value.is_array().then(|| value.clone()) };
    let fenced = || {
        let mut lists = standalone_json(text).filter(Value::is_array);
        lists.next().filter(|_| lists.next().is_none())
    };
    serde_json::from_str(text).ok().or_else(fenced).filter(Value::is_array).map(Data::from)
}
