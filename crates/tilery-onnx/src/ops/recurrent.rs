//! Recurrent layers, as loops over time. The inputs' part of every step is one product beforehand.

use tilery_global::{GlobalArray, Scan};
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure};

use super::activations::activate;
use super::arrays::{check_rank, keyed, map};
use crate::operator::{Operator, Outputs, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op(
        "RNN",
        "activation_alpha activation_beta activations clip direction hidden_size layout",
        |it| layer(it, &Kind { gates: 1, activations: &["Tanh"], states: &[5], cell: plain }),
    ),
    op(
        "GRU",
        "activation_alpha activation_beta activations clip direction hidden_size layout \
         linear_before_reset",
        |it| {
            layer(
                it,
                &Kind { gates: 3, activations: &["Sigmoid", "Tanh"], states: &[5], cell: gru },
            )
        },
    ),
    op(
        "LSTM",
        "activation_alpha activation_beta activations clip direction hidden_size layout \
         input_forget",
        |it| {
            layer(
                it,
                &Kind {
                    gates: 4,
                    activations: &["Sigmoid", "Tanh", "Tanh"],
                    states: &[5, 6],
                    cell: lstm,
                },
            )
        },
    ),
];

struct Kind {
    gates: usize,
    activations: &'static [&'static str],
    /// The inputs that hold the first states. The hidden state comes first.
    states: &'static [usize],
    /// The next states, from the inputs' part of the gates and the states so far.
    cell: fn(&Cell, &GlobalArray, &[GlobalArray]) -> Outputs,
}

/// A function, with its alpha and its beta.
type Activation = (String, Option<f64>, Option<f64>);

/// One direction of a layer.
struct Cell<'a> {
    step: &'a Step<'a>,
    direction: usize,
    hidden: usize,
    /// Of shape `(hidden, gates * hidden)`.
    recurrence: GlobalArray,
    bias: Option<GlobalArray>,
    activations: &'a [Activation],
}

fn layer(step: &Step, kind: &Kind) -> Outputs {
    let batch_first = step.flag("layout", false)?;
    let time_first = |x: GlobalArray| if batch_first { x.transpose([1, 0, 2]) } else { Ok(x) };
    let (x, weights, recurrence) = (time_first(step.input(0)?)?, step.input(1)?, step.input(2)?);
    [&x, &weights, &recurrence].into_iter().try_for_each(|it| check_rank(it, 3..=3))?;
    let backwards: &[bool] =
        match step.choice("direction", &["forward", "reverse", "bidirectional"])? {
            "forward" => &[false],
            "reverse" => &[true],
            _ => &[false, true],
        };
    let (steps, batch, hidden) = (x.shape()[0], x.shape()[1], recurrence.shape()[2]);
    let gates = [backwards.len(), kind.gates * hidden];
    ensure!(
        weights.shape()[..2] == gates && recurrence.shape()[..2] == gates,
        Shape,
        "the weights {} and {} don't suit {} directions",
        weights.aval(),
        recurrence.aval(),
        gates[0]
    );
    // The peepholes are placed now, and not within the loop.
    step.optional(7)?;
    let lengths = step.optional(4)?.map(|it| it.reshape([batch, 1])).transpose()?;
    let activations = activations(step, kind, backwards.len())?;

    // For each output, its part from each direction.
    let mut parts = vec![Vec::new(); 1 + kind.states.len()];
    for (direction, &backwards) in backwards.iter().enumerate() {
        let mut inputs = x.matmul(&weights.slice([direction.into()])?.t())?;
        let biases = step.optional(3)?.map(|it| it.reshape([gates[0], 2, gates[1]])).transpose()?;
        if let Some(biases) = &biases {
            inputs = (inputs + biases.slice([direction.into(), 0.into()])?)?;
        }
        let cell = Cell {
            step,
            direction,
            hidden,
            recurrence: recurrence.slice([direction.into()])?.t(),
            bias: biases.map(|it| it.slice([direction.into(), 1.into()])).transpose()?,
            activations: &activations[direction * kind.activations.len()..],
        };
        let first = |&position: &usize| match step.optional(position)? {
            Some(given) => {
                time_first(given)?.slice([direction.into()])?.broadcast_to([batch, hidden])
            }
            None => GlobalArray::full(step.device(), [batch, hidden], 0, x.dtype()),
        };
        let states = kind.states.iter().map(first).collect::<Result<Vec<_>>>()?;
        let advance = |states: Vec<GlobalArray>, (inputs, time): (GlobalArray, GlobalArray)| {
            let next = (kind.cell)(&cell, &inputs, &states)?;
            let Some(lengths) = &lengths else { return Ok((next.clone(), next[0].clone())) };
            // A sequence that has ended, or has yet to start, keeps its state and gives zeros.
            let is_live = lengths.greater(&time)?;
            let kept = next.iter().zip(&states).map(|(new, old)| is_live.select(new, old));
            Ok((kept.collect::<Result<_>>()?, is_live.select(&next[0], 0)?))
        };
        let scan = Scan::over((inputs, GlobalArray::arange(step.device(), steps, DType::I32)?));
        let (states, history) =
            if backwards { scan.reversed() } else { scan }.run(step.device(), states, advance)?;
        let outputs = [history].into_iter().chain(states);
        parts.iter_mut().zip(outputs).for_each(|(all, part)| all.push(part));
    }

    let history = GlobalArray::stack(&parts[0], 1)?;
    let history = if batch_first { history.transpose([2, 0, 1, 3]) } else { Ok(history) };
    [history]
        .into_iter()
        .chain(parts[1..].iter().map(|last| time_first(GlobalArray::stack(last, 0)?)))
        .collect()
}

/// The functions of all directions. Each takes the next alpha and beta if it has a use for them.
fn activations(step: &Step, kind: &Kind, directions: usize) -> Result<Vec<Activation>> {
    let usual = kind.activations.repeat(directions);
    let names: Vec<String> =
        step.get_or("activations", usual.iter().map(|&it| it.into()).collect::<Vec<_>>())?;
    ensure!(
        names.len() >= usual.len(),
        Argument,
        "it has {} activations, and needs {}",
        names.len(),
        usual.len()
    );
    let list = |name| step.get_or::<Vec<f32>>(name, []).map(|list| list.into_iter().map(f64::from));
    let (mut alphas, mut betas) = (list("activation_alpha")?, list("activation_beta")?);
    let with_parameters = |name: String| {
        let has_beta = matches!(&*name, "Affine" | "ScaledTanh" | "HardSigmoid");
        let has_alpha = has_beta || matches!(&*name, "LeakyRelu" | "ThresholdedRelu" | "Elu");
        (name, has_alpha.then(|| alphas.next()).flatten(), has_beta.then(|| betas.next()).flatten())
    };
    Ok(names.into_iter().map(with_parameters).collect())
}

impl Cell<'_> {
    fn apply(&self, function: usize, x: &GlobalArray) -> Result<GlobalArray> {
        let (name, alpha, beta) = &self.activations[function];
        activate(name, x, *alpha, *beta)
    }

    /// A gate's function, on its clipped input.
    fn open(&self, function: usize, x: GlobalArray) -> Result<GlobalArray> {
        match self.step.get::<f64>("clip")? {
            Some(bound) => self.apply(function, &map(Op::Clamp, (-bound, x, bound))?),
            None => self.apply(function, &x),
        }
    }

    /// The entries of the last axis that belong to some gates.
    fn part(&self, x: &GlobalArray, gates: std::ops::Range<usize>) -> Result<GlobalArray> {
        keyed(x, x.ndim() - 1, gates.start * self.hidden..gates.end * self.hidden)
    }

    /// The hidden state's part of some gates.
    fn recur(&self, state: &GlobalArray, gates: std::ops::Range<usize>) -> Result<GlobalArray> {
        let product = state.matmul(&self.part(&self.recurrence, gates.clone())?)?;
        self.bias
            .iter()
            .try_fold(product, |product, bias| product + self.part(bias, gates.clone())?)
    }
}

fn plain(cell: &Cell, inputs: &GlobalArray, states: &[GlobalArray]) -> Outputs {
    Ok(vec![cell.open(0, (inputs + cell.recur(&states[0], 0..1)?)?)?])
}

fn gru(cell: &Cell, inputs: &GlobalArray, states: &[GlobalArray]) -> Outputs {
    let hidden = &states[0];
    let gates = cell.open(0, (cell.part(inputs, 0..2)? + cell.recur(hidden, 0..2)?)?)?;
    let (update, reset) = (cell.part(&gates, 0..1)?, cell.part(&gates, 1..2)?);
    let remembered = match cell.step.flag("linear_before_reset", false)? {
        true => (reset * cell.recur(hidden, 2..3)?)?,
        false => cell.recur(&(reset * hidden)?, 2..3)?,
    };
    let candidate = cell.open(1, (cell.part(inputs, 2..3)? + remembered)?)?;
    Ok(vec![map(Op::ScaledAdd, (&candidate, (hidden - &candidate)?, update))?])
}

/// The gates are input, output, forget and cell. The first three may have peepholes on the memory.
fn lstm(cell: &Cell, inputs: &GlobalArray, states: &[GlobalArray]) -> Outputs {
    let sums = (inputs + cell.recur(&states[0], 0..4)?)?;
    let peepholes = cell.step.optional(7)?;
    let gate = |gate: usize, memory: &GlobalArray| {
        let sum = cell.part(&sums, gate..gate + 1)?;
        let Some(peepholes) = &peepholes else { return cell.open(0, sum) };
        let peephole = peepholes
            .reshape([-1, 3, cell.hidden as i64])?
            .slice([cell.direction.into(), gate.into()])?;
        cell.open(0, map(Op::ScaledAdd, (sum, memory, peephole))?)
    };
    let input = gate(0, &states[1])?;
    let forget = match cell.step.flag("input_forget", false)? {
        true => map(Op::Sub, (1, &input))?,
        false => gate(2, &states[1])?,
    };
    let candidate = cell.open(1, cell.part(&sums, 3..4)?)?;
    let memory = map(Op::ScaledAdd, ((forget * &states[1])?, input, candidate))?;
    Ok(vec![(gate(1, &memory)? * cell.apply(2, &memory)?)?, memory])
}
