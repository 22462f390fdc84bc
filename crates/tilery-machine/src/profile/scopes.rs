//! The parts of a scope's label, and totals over groups of calls.

use std::collections::HashMap;
use std::sync::Arc;

use tilery_ir::Origin;

use super::{OpCost, Profile};

/// Whether a part of a label is the planner's account of a split, such as `split 4x8 on 32 tiles`.
/// It changes with the sizes, so it says nothing of which call this is.
pub fn is_split(part: &str) -> bool {
    let is_count = |word: &str| word.split('x').all(|it| it.parse::<usize>().is_ok());
    let words: Vec<_> = part.split(' ').collect();
    let placed = match words[..] {
        ["split", grid, ref rest @ ..] if is_count(grid) => rest,
        ref rest => rest,
    };
    matches!(placed, ["on", tiles, "tile" | "tiles"] | ["on", tiles, "tiles" | "tile", "in", _, "steps"] if is_count(tiles))
}

/// The names in a call's scope, outermost first, without the splits. An ONNX name starts with `/`,
/// which stays with its first part.
pub fn names(op: &OpCost) -> impl Iterator<Item = &str> {
    parts(op.scope().unwrap_or_default()).filter(|part| !is_split(part))
}

/// The scope of the global op that a call belongs to, if it belongs to one.
pub fn global_op(op: &OpCost) -> Option<String> {
    let parts: Vec<_> = parts(op.scope()?).collect();
    parts.iter().position(|part| is_split(part)).map(|split| parts[..split].join("/"))
}

pub(super) fn parts(label: &str) -> impl Iterator<Item = &str> {
    let first_end = label.char_indices().skip(1).find(|&(_, it)| it == '/');
    let (first, rest) = label.split_at(first_end.map_or(label.len(), |(at, _)| at));
    [first].into_iter().chain(rest.split('/')).filter(|part| !part.is_empty())
}

/// The innermost scope that holds both.
pub(super) fn common<'a>(a: &'a str, b: &str) -> &'a str {
    let shared = a.split('/').zip(b.split('/')).take_while(|(a, b)| a == b);
    &a[..shared.map(|(part, _)| part.len() + 1).sum::<usize>().saturating_sub(1)]
}

impl Profile {
    /// The total of each scope, the costliest first. Each call counts in one.
    ///
    /// With a `depth`, only that many names of a scope count, so 1 gives the outermost scopes. Calls
    /// outside any scope are under `""`. A total has the line of its costliest call.
    pub fn by_scope(&self, depth: impl Into<Option<usize>>) -> Vec<(String, OpCost)> {
        let depth = depth.into().unwrap_or(usize::MAX);
        let mut totals = self.totals_by(|op| names(op).take(depth).collect::<Vec<_>>().join("/"));
        for (name, total) in &mut totals {
            Arc::make_mut(&mut total.origin).scope =
                (!name.is_empty()).then(|| name.as_str().into());
        }
        totals
    }

    /// The total of each kind of op, such as `dot_general`, the costliest first.
    pub fn by_operation(&self) -> Vec<(String, OpCost)> {
        self.totals_by(|op| op.operation().into())
    }

    /// A total keeps an operation or a scope only as far as all its calls share it.
    #[doc(hidden)]
    pub fn totals_by<'a>(&'a self, name: impl Fn(&'a OpCost) -> String) -> Vec<(String, OpCost)> {
        let (mut groups, mut positions) = (Vec::<(String, Vec<&OpCost>)>::new(), HashMap::new());
        for op in self.ops() {
            let position = *positions.entry(name(op)).or_insert_with_key(|name| {
                groups.push((name.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[position].1.push(op);
        }
        let mut totals: Vec<_> =
            groups.into_iter().map(|(name, ops)| (name, total(&ops))).collect();
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.cycles));
        totals
    }
}

fn total(ops: &[&OpCost]) -> OpCost {
    let costliest = ops.iter().rev().max_by_key(|op| op.cycles).expect("a group has a call");
    let is_one_kind = ops.iter().all(|op| op.operation() == costliest.operation());
    let scope = ops.iter().map(|op| op.scope().unwrap_or_default()).reduce(common);
    let origin = Origin {
        operation: if is_one_kind { costliest.operation().into() } else { String::new() },
        line: costliest.source_line().clone(),
        scope: scope.filter(|it| !it.is_empty()).map(Into::into),
    };
    let mut total = OpCost { calls: 0, ..OpCost::once(&origin.into()) };
    ops.iter().for_each(|op| total.add(op, 1));
    total
}
