//! `If`, `Loop` and `Scan`, whose bodies are walked like the model's own graph.
//!
//! What is known when the model is compiled picks a branch, or unrolls a loop whose trips have
//! different shapes. The rest becomes the device's own branches and loops.

use tilery_global::{GlobalArray, IntoGlobal, Scan};
use tilery_tensor::{DType, ErrorKind, Result, check_interrupt, ensure};

use super::Walk;
use crate::graph::{Body, Node};
use crate::item::{Item, needs_stages};
use crate::operator::Operator;
use crate::step::{Step, resolve};

/// The most trips of a loop that is unrolled. Each adds ops to the program.
const MAX_UNROLLED: i64 = 1 << 14;

type Arrays = Vec<GlobalArray>;

/// One node of control flow.
pub(super) struct Flow<'a, 'b> {
    pub walk: &'b Walk<'a>,
    pub node: &'a Node,
    pub step: &'b Step<'b>,
    /// Whether a shape depends on its results.
    pub decides: bool,
}

impl<'a> Flow<'a, '_> {
    pub fn lower(&self) -> Result<Vec<Item>> {
        match self.node.operator {
            Operator { name: "If", .. } => self.branch(),
            Operator { name: "Loop", .. } => self.repeat(),
            _ => self.scan(),
        }
    }

    fn branch(&self) -> Result<Vec<Item>> {
        let (on_true, on_false) = (self.node.body("then_branch")?, self.node.body("else_branch")?);
        let condition = self.step.item(0)?;
        if condition.known.is_some() || self.is_staged() {
            let taken = if holds(condition)? { on_true } else { on_false };
            return self.walk.inside(taken, Vec::new(), self.decides);
        }
        self.place_captured()?;
        let run = |body| self.traced(body, Vec::new());
        let results = self.step.device().cond(
            scalar(&self.step.input(0)?)?,
            || run(on_true),
            || run(on_false),
        );
        match results {
            // A branch may only suit the shapes for which it is taken.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Shape | ErrorKind::Type | ErrorKind::Index
                ) =>
            {
                Err(needs_stages(format_args!(
                    "only one branch can be compiled ({})",
                    error.message()
                )))
            }
            results => Ok(results?.into_iter().map(Item::traced).collect()),
        }
    }

    fn is_staged(&self) -> bool {
        !self.step.device().is_tracing()
    }

    fn repeat(&self) -> Result<Vec<Item>> {
        let (step, body) = (self.step, self.node.body("body")?);
        let carried = self.node.declared.saturating_sub(2);
        ensure!(body.inputs.len() == carried + 2 && body.outputs.len() > carried, Argument,
            "its body doesn't suit its {carried} carried values"; "the model is malformed: export it again");
        let first =
            (2..carried + 2).map(|it| step.item(it).cloned()).collect::<Result<Vec<_>>>()?;
        ensure!(step.has_input(0) || step.has_input(1), Argument, "it never ends"; "give it a trip count or a condition");
        if self.is_staged()
            || self.decides
            || body.inputs.iter().any(|it| body.deciding.contains(it))
        {
            return self.unrolled(body, first);
        }
        self.place_captured()?;
        let (device, first) = (step.device(), self.arrays(&first)?);
        if body.outputs.len() > carried + 1 {
            return self.counted(body, first);
        }
        let most = step.optional(0)?.map(|it| scalar(&it)).transpose()?;
        let goes_on = match step.optional(1)? {
            Some(given) => scalar(&given)?,
            None => GlobalArray::full(device, [], true, DType::Bool)?,
        };
        let test = |state: &Arrays| match &most {
            Some(most) => state[0].less(most)? & &state[1],
            None => Ok(state[1].clone()),
        };
        let trip = |state: Arrays| {
            let mut next = self.traced(body, state.iter().cloned().map(Item::traced).collect())?;
            next[0] = if step.has_input(1) { scalar(&next[0])? } else { state[1].clone() };
            next.insert(0, (&state[0] + 1)?);
            Ok(next)
        };

        let start = [vec![GlobalArray::full(device, [], 0, DType::I64)?, goes_on], first].concat();
        let last = device.while_loop(test, trip, start).map_err(unless_shapes_change)?;
        Ok(last.into_iter().skip(2).map(Item::traced).collect())
    }

    /// A loop that stacks results, so its trips must be counted now.
    fn counted(&self, body: &'a Body, first: Arrays) -> Result<Vec<Item>> {
        let (step, carried) = (self.step, first.len());
        let stops_early = || needs_stages(format_args!("it stacks a result for each trip"));
        let most = step.ints(0, "M")?.and_then(|it| it.first().copied()).ok_or_else(stops_early)?;
        let trips = if self.starts()? { most.max(0) as usize } else { 0 };
        let trip = |carry: Arrays, number: GlobalArray| {
            let given = [Item::traced(number), self.known(true)?].into_iter();
            let results = self.walk.inside(
                body,
                given.chain(carry.into_iter().map(Item::traced)).collect(),
                false,
            )?;
            if step.has_input(1) && !holds(&results[0])? {
                return Err(stops_early());
            }
            let mut carry = self.arrays(&results[1..])?;
            let rows = carry.split_off(carried);
            Ok((carry, rows))
        };
        let numbers = GlobalArray::arange(step.device(), trips, DType::I64)?;
        let (last, stacks) =
            Scan::over(numbers).run(step.device(), first, trip).map_err(unless_shapes_change)?;
        Ok(last.into_iter().chain(stacks).map(Item::traced).collect())
    }

    fn unrolled(&self, body: &'a Body, mut carry: Vec<Item>) -> Result<Vec<Item>> {
        let most = self.step.ints(0, "M")?.and_then(|it| it.first().copied()).unwrap_or(i64::MAX);
        let mut stacks = vec![Vec::new(); body.outputs.len() - 1 - carry.len()];
        let (mut trip, mut goes_on) = (0, self.starts()?);
        while goes_on && trip < most {
            check_interrupt()?;
            ensure!(
                trip < MAX_UNROLLED || self.is_staged(),
                Limit,
                "a shape depends on its trips, so it is unrolled, and then has at most {MAX_UNROLLED}"
            );
            let given = [self.known(trip)?, self.known(true)?].into_iter().chain(carry.clone());
            let mut results = self.walk.inside(body, given.collect(), true)?;
            stacks
                .iter_mut()
                .zip(results.split_off(1 + carry.len()))
                .for_each(|(stack, row)| stack.push(row));
            carry = results.split_off(1);
            goes_on = !self.step.has_input(1) || holds(&results[0])?;
            trip += 1;
        }
        let stacked = |rows: &Vec<Item>| match rows
            .iter()
            .map(|it| it.known.as_ref())
            .collect::<Option<Vec<_>>>()
        {
            Some(known) => {
                Ok(Item::known(GlobalArray::stack(known, 0)?, rows.iter().any(|it| it.varies)))
            }
            None => GlobalArray::stack(&self.arrays(rows)?, 0).map(Item::traced),
        };
        carry.into_iter().map(Ok).chain(stacks.iter().map(stacked)).collect()
    }

    fn scan(&self) -> Result<Vec<Item>> {
        let (step, body) = (self.step, self.node.body("body")?);
        ensure!(step.opset >= 9, Unsupported, "Scan before opset 9"; "export the model for a later opset");
        let scanned: usize = step.required("num_scan_inputs")?;
        let carried = self.node.declared.saturating_sub(scanned);
        ensure!((1..=self.node.declared).contains(&scanned) && body.outputs.len() >= carried, Argument,
            "its body doesn't suit its {carried} states"; "the model is malformed: export it again");
        // The axis of one array that is scanned or stacked, and whether it runs backwards.
        let course = |side: &str, at: usize, x: &GlobalArray| {
            let entry = |what| {
                let list: Vec<i64> = step.get_or(&format!("scan_{side}_{what}"), [])?;
                Ok::<_, tilery_tensor::Error>(list.get(at).copied().unwrap_or(0))
            };
            let flipped = if entry("directions")? == 0 { Vec::new() } else { vec![0isize] };
            Ok::<_, tilery_tensor::Error>((resolve(entry("axes")?, x.ndim())? as isize, flipped))
        };
        self.place_captured()?;
        let first = (0..carried).map(|it| step.input(it)).collect::<Result<Arrays>>()?;
        let rows = (0..scanned).map(|at| {
            let x = step.input(carried + at)?;
            let (axis, flipped) = course("input", at, &x)?;
            x.moveaxis(axis, 0)?.flip(flipped)
        });
        let trip = |carry: Arrays, row: Arrays| {
            let mut next =
                self.traced(body, carry.into_iter().chain(row).map(Item::traced).collect())?;
            let results = next.split_off(carried);
            Ok((next, results))
        };
        let (last, stacks) =
            Scan::over(rows.collect::<Result<Arrays>>()?).run(step.device(), first, trip)?;
        let stacks = stacks.iter().enumerate().map(|(at, x)| {
            let (axis, flipped) = course("output", at, x)?;
            x.flip(flipped)?.moveaxis(0, axis)
        });
        last.into_iter().map(Ok).chain(stacks).map(|it| it.map(Item::traced)).collect()
    }

    /// Whether a loop makes its first trip, which must be known.
    fn starts(&self) -> Result<bool> {
        Ok(self.step.numbers(1)?.is_none_or(|it| it.iter().all(|number| number.to_f64() != 0.0)))
    }

    /// A weight that a body reads belongs to the program, and not to the trace of that body.
    fn place_captured(&self) -> Result<()> {
        (self.node.declared..self.node.inputs.len())
            .try_for_each(|it| self.step.input(it).map(drop))
    }

    fn traced(&self, body: &'a Body, given: Vec<Item>) -> Result<Arrays> {
        self.arrays(&self.walk.inside(body, given, false)?)
    }

    fn arrays(&self, items: &[Item]) -> Result<Arrays> {
        items.iter().map(|it| self.walk.weights.traced(it)).collect()
    }

    fn known(&self, number: impl tilery_tensor::IntoTensor) -> Result<Item> {
        Ok(Item::known(number.into_tensor()?.into_global(self.walk.folder)?, false))
    }
}

fn scalar(x: &GlobalArray) -> Result<GlobalArray> {
    x.reshape([0usize; 0])
}

fn holds(condition: &Item) -> Result<bool> {
    let data =
        scalar(condition.readable(format_args!("a shape follows its condition"))?)?.to_tensor()?;
    Ok(data.number(0).is_some_and(|it| it.to_f64() != 0.0))
}

/// A carried value may grow from trip to trip, which only stages allow.
fn unless_shapes_change(error: tilery_tensor::Error) -> tilery_tensor::Error {
    match error.kind() {
        ErrorKind::Shape | ErrorKind::Type => {
            needs_stages(format_args!("its trips differ ({})", error.message()))
        }
        _ => error,
    }
}
