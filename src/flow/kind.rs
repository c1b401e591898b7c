//! Lists the values of `agent` that name a built-in kind of node, as opposed to an agent or a function.

macro_rules! kinds {
    ($($kind:ident = $name:literal $(| $alias:literal)?,)*) => {
        /// A kind of node. The loader and the JSON Schema match on it exhaustively, so neither can miss a new kind.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            /// The kind's name and then, if flows-ai spells it differently, that spelling.
            pub fn spellings(self) -> &'static [&'static str] {
                match self {
                    $(Self::$kind => &[$name, $($alias)?],)*
                }
            }
        }
    };
}

kinds! {
    Llm = "llm",
    Value = "value",
    Ask = "ask",
    Sequence = "sequence" | "sequenceAgent",
    Parallel = "parallel" | "parallelAgent",
    OneOf = "oneOf" | "oneOfAgent",
    Optimize = "optimize" | "optimizeAgent",
    BestOf = "bestOf" | "bestOfAllAgent",
    ForEach = "forEach" | "forEachAgent",
    Dag = "dag",
    Graph = "graph",
    Supervisor = "supervisor",
    Swarm = "swarm",
    Use = "use",
    Plan = "plan",
    Wrapped = "wrapped",
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    pub fn named(agent: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.spellings().contains(&agent))
    }

    /// Every spelling of every kind.
    pub fn all_spellings<'a>() -> impl Iterator<Item = &'a str> + Clone {
        Self::ALL.iter().flat_map(|kind| kind.spellings()).copied()
    }
}
