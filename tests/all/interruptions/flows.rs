//! Random nested flows of every kind of node and wrapper.

use serde_json::{Value, json};

pub struct Generator {
    random: fastrand::Rng,
    labels: usize,
    /// The files that `use` names, each with its content.
    pub files: Vec<(String, Value)>,
}

/// What holds where a node stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    has_state: bool,
    has_role: bool,
    has_timeout: bool,
    /// Whether a call may never end. Nobody is asked there: a run that parks would race the timeout.
    may_hang: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), labels: 0, files: Vec::new() }
    }

    /// Most failures are handled, so that most runs get far.
    pub fn flow(&mut self) -> Value {
        let steps = [1, 2].map(|depth| {
            let step = self.node(Place { depth, ..Place::default() });
            let rescue = json!({ "agent": "value", "with": "rescued" });
            if self.one_in(5) { step } else { json!({ "agent": "sequence", "input": [step], "fallback": rescue }) }
        });
        json!({ "agent": "sequence", "input": steps })
    }

    fn node(&mut self, mut place: Place) -> Value {
        let times_out = !place.has_timeout && self.one_in(6);
        let outer = place;
        (place.may_hang, place.has_timeout) =
            (place.may_hang || times_out && self.one_in(2), place.has_timeout || times_out);
        let mut node = if place.depth == 0 { self.leaf(place) } else { self.pattern(place) };
        let wrappers = [
            ("context", self.one_in(10).then(|| json!(["previous"]))),
            ("timeout", times_out.then(|| json!(1000))),
            ("retry", self.one_in(4).then(|| json!({ "times": 1, "wait": 0.01 }))),
            ("fallback", self.one_in(4).then(|| self.leaf(outer))),
            ("approve", (!outer.may_hang && self.one_in(8)).then(|| json!(true))),
            ("postprocess", self.one_in(10).then(|| json!("look"))),
            ("set", (place.has_state && self.one_in(2)).then(|| json!({ self.pick(["x", "y"]): "{{ output }}" }))),
            // One that holds whatever is lost in a crash, or one that no call fits.
            (
                "budget",
                self.one_in(8)
                    .then(|| json!({ "calls": if place.depth == 0 && self.one_in(3) { 0 } else { 100_000 } })),
            ),
            ("if", self.one_in(10).then(|| json!(self.pick(["true", "false"])))),
        ];
        wrappers.into_iter().for_each(|(key, value)| value.into_iter().for_each(|value| node[key] = value));
        node
    }

    fn leaf(&mut self, place: Place) -> Value {
        let text = format!("{}{}", self.label(), if place.may_hang { " slow" } else { "" });
        let seen = json!([text, "{{ previous }}", if place.has_state { "{{ state }}" } else { "" }]);
        match self.random.usize(..12) {
            0 | 1 => json!({ "agent": "act", "with": seen }),
            2 => json!({ "agent": "look", "with": seen }),
            3 => json!({ "agent": "value", "with": seen }),
            4 | 5 if !place.may_hang => json!({ "agent": "ask", "input": text }),
            6 => json!({ "agent": "llm", "input": text, "output_schema": { "type": "object" } }),
            7 if !place.may_hang => json!({ "agent": "llm", "input": text, "tools": ["act", "guarded"] }),
            7 | 8 => json!({ "agent": "llm", "input": text, "tools": ["act", "look"] }),
            9 => json!({ "agent": "plan", "input": text, "agents": ["writer", "look"] }),
            10 if place.has_role => json!({ "agent": "worker" }),
            _ => json!({ "agent": "llm", "input": text }),
        }
    }

    fn pattern(&mut self, place: Place) -> Value {
        let (label, on_error, width) = (self.label(), self.pick(["fail", "collect"]), self.random.u64(1..4));
        let stateful = Place { has_state: true, ..place };
        match self.random.usize(..15) {
            0 => json!({ "agent": "sequence", "input": self.children(place) }),
            1 => {
                json!({ "agent": "parallel", "input": self.children(place), "on_error": on_error, "concurrency": width })
            }
            2 => {
                let mut branches = self.children(place);
                for branch in branches.iter_mut().skip(1).filter(|branch| branch.get("if").is_none()) {
                    branch["when"] = self.label().into();
                }
                json!({ "agent": "oneOf", "input": branches })
            }
            3 => self.judged(
                json!({ "agent": "optimize", "max_iterations": 2 }),
                ("until", "attempt.number > 0"),
                "pass",
                place,
            ),
            4 => self.judged(json!({ "agent": "bestOf", "n": 2 }), ("score", "1"), "index", place),
            5 => json!({ "agent": "bestOf", "input": self.children(place), "criteria": label }),
            6 => {
                json!({ "agent": "forEach", "over": "['a', 'b']", "input": self.child(place), "on_error": on_error, "concurrency": width })
            }
            7 => {
                json!({ "agent": "forEach", "over": "['a', 'b']", "input": self.child(stateful), "state": { "x": 0 } })
            }
            8 => json!({ "agent": "forEach", "item": label, "input": self.child(place), "on_error": on_error }),
            9 => {
                let (mut tasks, names) = self.named(place);
                for (index, task) in tasks.iter_mut().enumerate() {
                    task["depends_on"] = names[..index].iter().filter(|_| self.one_in(2)).cloned().collect();
                }
                json!({ "agent": "dag", "input": tasks, "on_error": on_error, "concurrency": width })
            }
            10 => {
                let (mut nodes, names) = self.named(stateful);
                nodes
                    .iter_mut()
                    .enumerate()
                    .for_each(|(index, node)| node["next"] = json!(names.get(index + 1).unwrap_or(&label)));
                nodes.push(json!({ "agent": "route", "name": label, "next": { "again": names[0], "done": "end" } }));
                json!({ "agent": "graph", "input": nodes, "state": { "x": 0 }, "max_steps": 8 })
            }
            11 => {
                let lead = json!({ "agent": "llm", "name": label, "input": label });
                json!({ "agent": "supervisor", "input": ([vec![lead], self.named(stateful).0].concat()), "max_steps": 5 })
            }
            12 => {
                let members = ["llm", "llm", if place.may_hang { "llm" } else { "ask" }]
                    .map(|agent| json!({ "agent": agent, "name": self.label(), "input": self.label() }));
                json!({ "agent": "swarm", "input": members, "max_steps": 5 })
            }
            13 => {
                let (file, inside) = (format!("{label}.json"), Place { has_state: false, has_role: true, ..place });
                let used = json!({ "agent": "sequence", "input": [self.child(inside), { "agent": "worker" }] });
                self.files.push((file.clone(), used));
                let worker = self.leaf(Place { has_role: false, ..inside });
                json!({ "agent": "use", "flow": file, "with": "{{ previous }}", "agents": { "worker": worker } })
            }
            _ => json!({ "agent": "first", "input": self.children(place) }),
        }
    }

    /// Gives `node` its input and one of the three kinds of judge. `verdict` is the field that a judge yields.
    fn judged(&mut self, mut node: Value, expression: (&str, &str), verdict: &str, place: Place) -> Value {
        let (key, judge) = match self.random.usize(..3) {
            0 => ("criteria", self.label().into()),
            1 => (expression.0, expression.1.into()),
            _ => (
                "judge",
                json!({ "agent": "llm", "input": self.label(), "output_schema": { "properties": { verdict: {} } } }),
            ),
        };
        (node["input"], node[key]) = (self.child(place), judge);
        node
    }

    fn child(&mut self, place: Place) -> Value {
        let depth = place.depth - if self.one_in(3) { place.depth } else { 1 };
        self.node(Place { depth, ..place })
    }

    fn children(&mut self, place: Place) -> Vec<Value> {
        (0..self.random.usize(2..4)).map(|_| self.child(place)).collect()
    }

    fn named(&mut self, place: Place) -> (Vec<Value>, Vec<String>) {
        let children = self.children(place);
        let name = |mut child: Value| {
            let name = self.label();
            child["name"] = json!(name);
            (child, name)
        };
        children.into_iter().map(name).unzip()
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("n{}", self.labels)
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn pick(&mut self, choices: [&'static str; 2]) -> &'static str {
        choices[self.random.usize(..2)]
    }
}
