//! Finds the op at which two ways of running a function part.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tilery_ir::{NodeKind, Origin};
use tilery_runtime::{Call, Device, Event, Value};
use tilery_tensor::{Error, Result};

use crate::snapshot::{Pair, Snapshot};
use crate::way::{Subject, Way};

/// Runs both ways again, to find the first op with a result that it never has in `baseline`.
pub(crate) fn first(subject: Subject, baseline: &Way, other: &Way) -> Option<Error> {
    let mut expected = HashMap::<_, Vec<_>>::new();
    for (origin, result) in history(subject, baseline).ok()? {
        expected.entry(origin).or_default().push(result);
    }
    let mut seen = HashMap::<_, usize>::new();
    history(subject, other).ok()?.into_iter().find_map(|(origin, result)| {
        let (expected, turn) = (expected.get(&origin)?, seen.entry(origin.clone()).or_default());
        let reference = expected.get(std::mem::replace(turn, *turn + 1))?;
        if expected.iter().any(|it| it.data == result.data) {
            return None;
        }
        let pair = Pair { actual: (&other.name, &result), reference: (&baseline.name, reference) };
        Some(origin.blame(pair.identical().err()?.context("this is the first op that diverges")))
    })
}

type Log = Mutex<Vec<(Arc<Origin>, Value)>>;

fn lock(log: &Log) -> MutexGuard<'_, Vec<(Arc<Origin>, Value)>> {
    log.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every value that the function computes, in order. They are made its results, so a compiled
/// program shows them too, except for those within its loops and branches.
fn history(subject: Subject, way: &Way) -> Result<Vec<(Arc<Origin>, Snapshot)>> {
    let (log, origins) = (Arc::<Log>::default(), Mutex::new(Vec::new()));
    let writer = Arc::downgrade(&log);
    let watcher = Arc::new(move |event: Event| {
        if let Event::Node { kind, origin, results: Ok(results), .. } = event
            && !matches!(kind, NodeKind::Clock { .. })
            && let Some(log) = writer.upgrade()
        {
            lock(&log).extend(results.iter().map(|result| (origin.clone(), result.clone())));
        }
        Ok(())
    });
    let function = |device: &Device, arguments| {
        (subject.function)(device, arguments)?;
        let usable = |(_, value): &(_, Value)| {
            Call::run(device, "check", subject.line.clone(), |it| it.check_usable([value])).is_ok()
        };
        let (names, values) = std::mem::take(&mut *lock(&log)).into_iter().filter(usable).unzip();
        *origins.lock().unwrap_or_else(PoisonError::into_inner) = names;
        Ok(values)
    };
    let way = way.clone().with(|builder| builder.allow_overflow(true).watch(watcher));
    let run = way.succeed(Subject { function: &function, ..subject })?;
    let origins = origins.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(origins.into_iter().zip(run.results).collect())
}
