//! Totals over groups of calls. The page may lack the cheapest calls, so it can't add these up.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::{Value, json};
use tilery_machine::{CriticalOp, OpCost, Profile, scopes};

use super::MOST_ROWS;

const LARGE_OPS: usize = 50;
const DEEPEST_SCOPE: usize = 32;

/// A scope, with everything that lies within it.
struct Node<'a> {
    name: &'a str,
    parent: Option<usize>,
    total: OpCost,
    waited: u64,
}

pub(super) fn all(profile: &Profile, path: &[CriticalOp]) -> Value {
    let waited: HashMap<_, _> = path.iter().map(|it| (it.position, it.cycles)).collect();
    let rows = |name: fn(&OpCost) -> String, most| {
        let mut waits = HashMap::<_, u64>::new();
        for critical in path {
            let sum = waits.entry(name(&critical.op)).or_default();
            *sum = sum.saturating_add(critical.cycles);
        }
        let totals = profile.totals_by(name).into_iter().take(most);
        totals
            .map(|(name, total)| {
                row(profile, &name, &total, waits.get(&name).copied().unwrap_or(0))
            })
            .collect::<Value>()
    };
    json!({
        "cycles": profile.ops().iter().map(|op| op.cycles).fold(0, u64::saturating_add),
        "scopes": tree(profile, &waited),
        "kinds": rows(|op| op.operation().into(), MOST_ROWS),
        "lines": rows(|op| op.source_line().to_string(), MOST_ROWS),
        "large": rows(whole_op, LARGE_OPS),
    })
}

/// A global op's calls are one op, as the user wrote it.
fn whole_op(op: &OpCost) -> String {
    let name =
        scopes::global_op(op).filter(|it| !it.is_empty()).unwrap_or_else(|| op.origin().label());
    format!("{name}\n{}", op.source_line())
}

fn row(profile: &Profile, name: &str, total: &OpCost, waited: u64) -> Value {
    json!({
        "name": name,
        "cycles": total.cycles,
        "waited": waited,
        "bytes": total.exchange_bytes.saturating_add(total.host_bytes),
        "bound": total.bound(),
        "utilisation": profile.utilisation_of(total),
    })
}

/// The costliest scopes, each after its parent.
fn tree(profile: &Profile, waited: &HashMap<usize, u64>) -> Value {
    let (mut nodes, mut positions) = (Vec::<Node>::new(), HashMap::new());
    for (position, op) in profile.ops().iter().enumerate() {
        let (mut parent, waited) = (None, waited.get(&position).copied().unwrap_or(0));
        for name in scopes::names(op).take(DEEPEST_SCOPE).chain([op.operation()]) {
            let at = *positions.entry((parent, name)).or_insert(nodes.len());
            match nodes.get_mut(at) {
                Some(node) => {
                    node.total.add(op, 1);
                    node.waited = node.waited.saturating_add(waited);
                }
                None => nodes.push(Node { name, parent, total: op.clone(), waited }),
            }
            parent = Some(at);
        }
    }
    // A parent costs at least what its child does, and the sort is stable.
    let mut order: Vec<_> = (0..nodes.len()).collect();
    order.sort_by_key(|&at| Reverse(nodes[at].total.cycles));
    order.truncate(2 * MOST_ROWS);
    let places: HashMap<_, _> = order.iter().copied().zip(0..).collect::<HashMap<usize, usize>>();
    let rows = order.iter().map(|&at| {
        let Node { name, parent, total, waited } = &nodes[at];
        let mut row = row(profile, name, total, *waited);
        row["parent"] = parent.map(|parent| places[&parent]).into();
        row
    });
    rows.collect()
}
