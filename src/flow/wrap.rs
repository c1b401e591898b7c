//! Methods that name a flow, wrap it, or place it in a `oneOf`, a `dag` or a `graph`.

use std::ops::Shr;
use std::time::Duration;

use serde_json::Value;

use super::nodes::{
    Ask, BestOf, Branch, Call, Dag, ForEach, Graph, Literal, OneOf, Optimize, Parallel, Plan, Sequence, Task, Use,
    Vertex,
};
use super::{Budget, Flow, Next, Retry, parallel};

/// Builder methods for any node. Each wrapper encloses those that were applied before it.
pub trait Wrap: Into<Flow> {
    /// Names the node.
    fn name(self, name: impl Into<String>) -> Flow {
        let mut flow = self.into();
        flow.meta_mut().name = Some(name.into());
        flow
    }

    /// Says what the node is for.
    fn description(self, description: impl Into<String>) -> Flow {
        let mut flow = self.into();
        flow.meta_mut().description = Some(description.into());
        flow
    }

    /// Replaces the inherited context with the values of these expressions.
    fn context<'a>(self, expressions: impl IntoIterator<Item = &'a str>) -> Flow {
        Flow::Context(Box::new(self.into()), expressions.into_iter().map(String::from).collect())
    }

    /// Cancels the node after `limit`.
    fn timeout(self, limit: Duration) -> Flow {
        Flow::Timeout(Box::new(self.into()), limit.as_secs_f64())
    }

    /// Tries again after a failure: a number of times, or a [`Retry`].
    fn retry(self, retry: impl Into<Retry>) -> Flow {
        Flow::Retry(Box::new(self.into()), retry.into())
    }

    /// Runs `other` after a failure.
    fn fallback(self, other: impl Into<Flow>) -> Flow {
        Flow::Fallback(Box::new(self.into()), Box::new(other.into()))
    }

    /// Has a person approve the value or, for a function, the argument.
    fn approve(self) -> Flow {
        Flow::Approve(Box::new(self.into()))
    }

    /// Passes the value through a function.
    fn postprocess(self, function: impl Into<String>) -> Flow {
        let (inner, mut names) = match self.into() {
            Flow::Postprocess(inner, names) => (inner, names),
            flow => (Box::new(flow), Vec::new()),
        };
        names.push(function.into());
        Flow::Postprocess(inner, names)
    }

    /// Writes keys of the enclosing state.
    fn set<'a, V: Into<Value>>(self, values: impl IntoIterator<Item = (&'a str, V)>) -> Flow {
        Flow::Set(Box::new(self.into()), values.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// Limits the dollars, tokens or calls of the node and everything inside it.
    fn budget(self, budget: Budget) -> Flow {
        Flow::Budget(Box::new(self.into()), budget)
    }

    /// Skips the node unless the expression is true. In a `oneOf`, this is the branch's condition.
    fn only_if(self, expression: impl Into<String>) -> Flow {
        Flow::If(Box::new(self.into()), expression.into())
    }

    /// Makes it the branch of a `oneOf` that a model picks when `condition` holds.
    fn when(self, condition: impl Into<String>) -> Branch {
        Branch { flow: self.into(), when: Some(condition.into()) }
    }

    /// Makes the node a task of a `dag` that waits for the tasks in `names`.
    fn depends_on<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Task {
        Task { flow: self.into(), depends_on: names.into_iter().map(String::from).collect() }
    }

    /// Sets where a `graph` goes after the node: one name, a choice of names, or a name for each action.
    fn next(self, next: impl Into<Next>) -> Vertex {
        Vertex { flow: self.into(), next: Some(next.into()) }
    }
}

/// `a >> b` is a sequence, and `a >> [b, c]` runs `b` and `c` in parallel after `a`.
macro_rules! chainable {
    ($($node:ty),*) => {$(
        impl Wrap for $node {}

        impl<Then: Into<Flow>> Shr<Then> for $node {
            type Output = Flow;

            fn shr(self, then: Then) -> Flow {
                let mut steps = match self.into() {
                    Flow::Sequence(sequence) if sequence.meta == Default::default() => sequence.input,
                    first => vec![first],
                };
                steps.push(then.into());
                super::sequence(steps)
            }
        }
    )*};
}

macro_rules! into_flow {
    ($($node:ty => $variant:ident),*) => {$(
        impl From<$node> for Flow {
            fn from(node: $node) -> Self {
                Self::$variant(node.into())
            }
        }

        chainable!($node);
    )*};
}

chainable!(Flow);
into_flow!(
    Call => Call, Literal => Value, Ask => Ask, Sequence => Sequence, Parallel => Parallel, OneOf => OneOf,
    Optimize => Optimize, BestOf => BestOf, ForEach => ForEach, Dag => Dag, Graph => Graph, Use => Use, Plan => Plan
);

/// An array of flows converts to a `parallel` with those branches.
impl<F: Into<Flow>, const N: usize> From<[F; N]> for Flow {
    fn from(branches: [F; N]) -> Self {
        parallel(branches).into()
    }
}

impl<F: Into<Flow>> From<F> for Branch {
    fn from(flow: F) -> Self {
        Self { flow: flow.into(), when: None }
    }
}

impl<F: Into<Flow>> From<F> for Task {
    fn from(flow: F) -> Self {
        Self { flow: flow.into(), depends_on: Vec::new() }
    }
}

impl<F: Into<Flow>> From<F> for Vertex {
    fn from(flow: F) -> Self {
        Self { flow: flow.into(), next: None }
    }
}

impl From<&str> for Next {
    fn from(name: &str) -> Self {
        Self::Node(name.into())
    }
}

impl<const N: usize> From<[&str; N]> for Next {
    fn from(names: [&str; N]) -> Self {
        Self::Choice(names.map(String::from).into())
    }
}

impl<const N: usize> From<[(&str, &str); N]> for Next {
    fn from(actions: [(&str, &str); N]) -> Self {
        Self::Actions(actions.into_iter().map(|(action, name)| (action.into(), name.into())).collect())
    }
}
