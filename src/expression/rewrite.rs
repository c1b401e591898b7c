//! Rewrites a parsed expression as MiniJinja source with added checks, and records which names it reads.
//!
//! A missing field becomes an error where it is read. `<`, `<=`, `>` and `>=` become tests that reject unlike types.
//! Each name becomes `_N`, the Nth read, so that evaluation needs only those values and not the whole scope.

use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use super::environment::{FILTERS, FUNCTIONS, TESTS};
use super::{Mistake, Read};
use crate::data::text::nearest;

/// Filters that would turn a non-string into text in Python's notation. Their input is converted to JSON text first.
const TEXT_FILTERS: [&str; 8] = ["capitalize", "e", "escape", "lower", "replace", "title", "trim", "upper"];

/// The rewritten source of `tree`, and the names that it reads.
pub(super) fn strict(tree: &Expr<'_>) -> Result<(String, Vec<Read>), Mistake> {
    let mut writer = Writer::default();
    let program = writer.write(tree);
    writer.mistake.map_or(Ok((program, writer.reads)), Err)
}

/// The fields `a` and `b`, if `tree` is a plain path such as `name.a.b` or `steps.NAME.a.b`.
pub(super) fn path(tree: &Expr<'_>) -> Option<Vec<String>> {
    match (tree, access(tree)) {
        (Expr::Var(_), _) => Some(Vec::new()),
        (_, Some((Expr::Var(variable), _))) if variable.id == "steps" => Some(Vec::new()),
        (_, Some((parent, field))) => path(parent).map(|fields| [fields, vec![field.into()]].concat()),
        _ => None,
    }
}

/// The parent and the field, if `tree` is `parent.field` or `parent["field"]`.
fn access<'a, 'b>(tree: &'a Expr<'b>) -> Option<(&'a Expr<'b>, &'a str)> {
    match tree {
        Expr::GetAttr(attribute) => Some((&attribute.expr, attribute.name)),
        Expr::GetItem(item) => match &item.subscript_expr {
            Expr::Const(key) => Some((&item.expr, key.value.as_str()?)),
            _ => None,
        },
        _ => None,
    }
}

/// A chain of fields as the user would write it.
fn source_text(tree: &Expr<'_>) -> String {
    match (tree, access(tree)) {
        (Expr::Var(variable), _) => variable.id.into(),
        (_, Some((parent, field))) => format!("{}.{field}", source_text(parent)),
        (Expr::GetItem(item), _) => format!("{}[{}]", source_text(&item.expr), source_text(&item.subscript_expr)),
        (Expr::Const(constant), _) => constant.value.to_string(),
        _ => "…".into(),
    }
}

/// Writes the rewritten source, and collects the names that it reads and the first mistake.
#[derive(Default)]
struct Writer {
    reads: Vec<Read>,
    mistake: Option<Mistake>,
}

impl Writer {
    fn write(&mut self, tree: &Expr<'_>) -> String {
        let written = self.write_unbounded(tree);
        // The middle operand of `a < b < c` and the arguments of some filters are written twice, so nesting them makes
        // the output grow exponentially.
        if written.len() > 100 * crate::limits::EXPRESSION_BYTES {
            self.fail("these comparisons or filters are nested too deep".into(), None, "");
            return "none".into();
        }
        written
    }

    fn write_unbounded(&mut self, tree: &Expr<'_>) -> String {
        match tree {
            Expr::Var(variable) => self.read(variable.id, None),
            Expr::Const(constant) if constant.value.is_none() => "none".into(),
            Expr::Const(constant) => {
                let written = serde_json::to_value(&constant.value).unwrap_or_default();
                if written.is_null() {
                    self.fail("this number is too large to hold".into(), None, &constant.value.to_string());
                }
                written.to_string()
            }
            Expr::GetAttr(_) | Expr::GetItem(_) => self.field(tree, true),
            Expr::Slice(slice) => {
                let subject = self.operand(&slice.expr);
                let bounds = [&slice.start, &slice.stop, &slice.step]
                    .map(|bound| bound.as_ref().map(|bound| self.operand(bound)).unwrap_or_default());
                format!("{subject}[{}]", bounds[..if slice.step.is_some() { 3 } else { 2 }].join(":"))
            }
            Expr::UnaryOp(unary) => {
                format!(
                    "{}{}",
                    if matches!(unary.op, UnaryOpKind::Not) { "not " } else { "-" },
                    self.operand(&unary.expr)
                )
            }
            Expr::BinOp(binary) => {
                let operator = operator(&binary.op);
                // Brackets around each operation of a long chain would exceed the parser's limit on depth.
                let chained = matches!(&binary.left, Expr::BinOp(left) if self::operator(&left.op) == operator && ["+", "~", "and", "or"].contains(&operator));
                let left = if chained { self.write(&binary.left) } else { self.operand(&binary.left) };
                let text = if operator == "~" { "|_text" } else { "" };
                format!("{left}{text} {operator} ({}){text}", self.write(&binary.right))
            }
            Expr::Compare(chain) => {
                let mut left = self.operand(&chain.expr);
                let links = chain.ops.iter().map(|link| {
                    let right = self.operand(&link.expr);
                    format!("({} {} ({right}))", std::mem::replace(&mut left, right.clone()), comparison(&link.op))
                });
                links.collect::<Vec<_>>().join(" and ")
            }
            Expr::IfExpr(choice) => {
                let (then, test) = (self.operand(&choice.true_expr), self.operand(&choice.test_expr));
                format!(
                    "{then} if {test} else {}",
                    choice.false_expr.as_ref().map_or("''".into(), |other| self.write(other))
                )
            }
            Expr::Filter(filter) => {
                self.require("filter", filter.name, FILTERS);
                let subject =
                    filter.expr.as_ref().map(|subject| self.subject(subject, ["default", "d"].contains(&filter.name)));
                let arguments =
                    self.arguments(&filter.args, if filter.name == "format" { "|_number_or_text" } else { "" });
                let guard = guard(filter.name, &filter.args, &arguments);
                format!("{}{guard}|{}({arguments})", subject.unwrap_or_default(), filter.name)
            }
            Expr::Test(test) => {
                self.require("test", test.name, TESTS);
                let subject = self.subject(&test.expr, ["defined", "undefined"].contains(&test.name));
                format!("{subject} is {}({})", test.name, self.arguments(&test.args, ""))
            }
            Expr::Call(call) => {
                match &call.expr {
                    Expr::Var(function) => self.require("function", function.id, FUNCTIONS),
                    method => {
                        let name = access(method).map_or("", |(_, name)| name);
                        let filter = match name {
                            "strip" => "trim",
                            "splitlines" => "lines",
                            "get" => "default",
                            "keys" => "list",
                            _ => nearest(name, FILTERS.iter().copied()).unwrap_or("length"),
                        };
                        self.fail(
                            "values have no methods".into(),
                            Some(format!("use a filter, as in `value | {filter}`")),
                            name,
                        );
                    }
                }
                format!("{}({})", source_text(&call.expr), self.arguments(&call.args, ""))
            }
            Expr::List(list) => self.list(&list.items),
            Expr::Tuple(tuple) => self.list(&tuple.items),
            Expr::Map(map) => {
                let pairs = map
                    .keys
                    .iter()
                    .zip(&map.values)
                    .map(|(key, value)| format!("{}: {}", self.operand(key), self.write(value)));
                format!("{{{} }}", pairs.collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn operand(&mut self, tree: &Expr<'_>) -> String {
        let written = self.write(tree);
        if matches!(tree, Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_)) {
            written
        } else {
            format!("({written})")
        }
    }

    /// Writes the value that a filter or a test applies to. `may_be_missing` is for those, such as `default` and
    /// `defined`, whose purpose is to handle a missing field.
    fn subject(&mut self, tree: &Expr<'_>, may_be_missing: bool) -> String {
        match tree {
            Expr::GetAttr(_) | Expr::GetItem(_) => self.field(tree, !may_be_missing),
            Expr::Filter(_) => self.write(tree),
            _ => self.operand(tree),
        }
    }

    fn field(&mut self, tree: &Expr<'_>, required: bool) -> String {
        let (parent, key) = match (tree, access(tree)) {
            (_, Some((Expr::Var(variable), step))) if variable.id == "steps" => return self.read("steps", Some(step)),
            (_, Some((parent, field))) => (parent, serde_json::json!(field).to_string()),
            (Expr::GetItem(item), _) => (&item.expr, self.write(&item.subscript_expr)),
            _ => return self.operand(tree),
        };
        let parent = match parent {
            Expr::Var(variable) => self.read(variable.id, access(tree).map(|(_, field)| field)),
            _ => self.field(parent, required),
        };
        if required {
            format!("_field({parent}, {key}, {})", serde_json::json!(source_text(tree)))
        } else {
            format!("_maybe({parent}, {key})")
        }
    }

    fn read(&mut self, name: &str, field: Option<&str>) -> String {
        if name == "null" {
            return "none".into();
        }
        let read = Read { name: name.into(), field: field.map(String::from) };
        let known = self.reads.iter().position(|other| *other == read);
        let index = known.unwrap_or(self.reads.len());
        self.reads.extend(known.is_none().then_some(read));
        format!("_{index}")
    }

    fn list(&mut self, items: &[Expr<'_>]) -> String {
        format!("[{}]", items.iter().map(|item| self.write(item)).collect::<Vec<_>>().join(", "))
    }

    /// Writes a call's arguments. `filter`, unless it is empty, is appended to each positional argument.
    fn arguments(&mut self, arguments: &[CallArg<'_>], filter: &str) -> String {
        let written = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) if !filter.is_empty() => format!("{}{filter}", self.operand(value)),
            CallArg::Pos(value) => self.write(value),
            CallArg::Kwarg(name, value) => format!("{name}={}", self.write(value)),
            CallArg::PosSplat(values) => format!("*{}", self.operand(values)),
            CallArg::KwargSplat(values) => format!("**{}", self.operand(values)),
        });
        written.collect::<Vec<_>>().join(", ")
    }

    fn require(&mut self, kind: &str, name: &str, known: &[&str]) {
        if !known.contains(&name) {
            let help = nearest(name, known.iter().copied()).map(|near| format!("did you mean `{near}`?"));
            self.fail(format!("unknown {kind} `{name}`"), help, name);
        }
    }

    fn fail(&mut self, message: String, help: Option<String>, word: &str) {
        self.mistake.get_or_insert(Mistake { message, help, word: word.into() });
    }
}

/// The checking filter to insert before `filter`, if it needs one. `written` is the source of its `arguments`.
fn guard(filter: &str, arguments: &[CallArg<'_>], written: &str) -> String {
    let takes_text = |name: &str| TEXT_FILTERS.contains(&name);
    match (filter, arguments) {
        ("sort" | "min" | "max", _) => format!("|_alike({written})"),
        ("tojson", [_, ..]) => format!("|_indentable({written})"),
        ("map", [CallArg::Pos(Expr::Const(name)), ..]) if name.value.as_str().is_some_and(takes_text) => {
            "|map('_text')".into()
        }
        ("map" | "selectattr" | "rejectattr" | "unique" | "groupby", [_, ..]) => {
            format!("|_having('{filter}', {written})")
        }
        ("join", [] | [CallArg::Pos(_)]) => "|map('_text')".into(),
        _ if takes_text(filter) => "|_text".into(),
        _ => String::new(),
    }
}

fn operator(kind: &BinOpKind) -> &'static str {
    match kind {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "is lt",
        BinOpKind::Lte => "is le",
        BinOpKind::Gt => "is gt",
        BinOpKind::Gte => "is ge",
        BinOpKind::In => "in",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
    }
}

fn comparison(kind: &CompareOpKind) -> &'static str {
    operator(&match kind {
        CompareOpKind::Eq => BinOpKind::Eq,
        CompareOpKind::Ne => BinOpKind::Ne,
        CompareOpKind::Lt => BinOpKind::Lt,
        CompareOpKind::Lte => BinOpKind::Lte,
        CompareOpKind::Gt => BinOpKind::Gt,
        CompareOpKind::Gte => BinOpKind::Gte,
        CompareOpKind::In => BinOpKind::In,
        CompareOpKind::NotIn => return "not in",
    })
}
