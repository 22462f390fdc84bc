//! A random program on global arrays as Rust.

use std::fmt::{self, Debug, Display};

use ndarray::SliceInfoElem;
use tilery_global::Layout;
use tilery_ir::op::Padding;
use tilery_tensor::Number;

use super::RandomGlobalProgram;
use super::op::{AlongAxis, ArrayOp, KeySlot, Slot, Window};
use super::syntax::{Action, Block, Statement, Variable};
use crate::literal::{self, list, spec_function, tensor};

const IMPORTS: &str = "use tilery::{Padding, global::*, ndarray::Slice, nn, prelude::*};";
const RETURNS: &str = "-> Result<Vec<GlobalArray>>";

impl Display for RandomGlobalProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [arguments, program] = self.functions();
        let returned = |block: &Block| format!("Ok(vec!{})", clones(&block.outputs));
        let inputs = program.inputs.iter().enumerate();
        let inputs: String = inputs
            .map(|(at, input)| format!("let v{input} = arguments[{at}].clone();\n"))
            .collect();
        writeln!(f, "{IMPORTS}\n\n{}\n", spec_function(&self.spec))?;
        let body = self.braced("", &arguments, &returned(&arguments));
        writeln!(f, "fn arguments(device: &Device) {RETURNS} {body}\n")?;
        let body = self.braced(&inputs, &program, &returned(&program));
        writeln!(f, "fn program(device: &Device, arguments: &[GlobalArray]) {RETURNS} {body}")
    }
}

/// Starts on a line of its own, so that it can be copied from proptest's report.
impl Debug for RandomGlobalProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl RandomGlobalProgram {
    /// A block's statements in braces, between some first lines and a last one.
    fn braced(&self, first: &str, block: &Block, last: &str) -> String {
        let statements: String = block.statements.iter().map(|it| self.statement(it)).collect();
        let text = format!("{first}{statements}{last}");
        let lines: Vec<_> = text.lines().map(|line| format!("    {line}")).collect();
        format!("{{\n{}\n}}", lines.join("\n"))
    }

    fn statement(&self, statement: &Statement) -> String {
        let Statement { action, blocks, results, .. } = statement;
        let (operands, init) = statement.split_operands();
        let returned = |block: &Block| format!("Ok({})", clones(&block.outputs));
        // A loop's index is a variable like the others once it has been through a map.
        let trip = |block: &Block, last: &str| {
            let (index, carry) = (block.inputs[0], pattern(&block.inputs[1..]));
            let first = format!(
                "let v{index} = GlobalArray::map(Op::Add, (i.clone(), 0))?;\n\
                 let {carry} = carry.clone();\n"
            );
            self.braced(&first, block, last)
        };
        let mut bound = pattern(results);
        let call = match action {
            Action::Op(op) => {
                if let [only] = results[..] {
                    bound = format!("v{only}");
                }
                call(op, operands)
            }
            Action::For { lower, upper } => {
                let upper = upper.map_or_else(|| format!("&v{}", operands[0]), |it| it.to_string());
                let body = trip(&blocks[0], &returned(&blocks[0]));
                format!("device.fori_loop({lower}, {upper}, |i, carry| {body}, {})", clones(init))
            }
            Action::While => {
                bound = format!("(_, {bound})");
                let next = format!("Ok(((&i + 1)?, {}))", clones(&blocks[1].outputs));
                format!(
                    "device.while_loop(|(i, carry)| {}, |(i, carry)| {}, (device.loop_index(0)?, {}))",
                    trip(&blocks[0], &format!("v{}.greater(i)", blocks[0].outputs[0])),
                    trip(&blocks[1], &next),
                    clones(init)
                )
            }
            Action::Cond => {
                let branch = |block| format!("|| {}", self.braced("", block, &returned(block)));
                format!("device.cond(&v{}, {})", operands[0], list(blocks.iter().map(branch)))
            }
            Action::Scan { arrays, reverse } => {
                let (last, stacks) = results.split_at(init.len());
                bound = format!("({}, {})", pattern(last), pattern(stacks));
                let (rows, carry) = blocks[0].inputs.split_at(*arrays);
                let (next, stacked) = blocks[0].outputs.split_at(init.len());
                let returned = format!("Ok(({}, {}))", clones(next), clones(stacked));
                format!(
                    "Scan::over({}){}.run(device, {}, |{}, {}| {})",
                    clones(operands),
                    if *reverse { ".reversed()" } else { "" },
                    clones(init),
                    pattern(carry),
                    pattern(rows),
                    self.braced("", &blocks[0], &returned)
                )
            }
        };
        let types = list(results.iter().map(|&result| self.types[result].aval.to_string()));
        format!("let {bound} = {call}?; // {types}\n")
    }
}

fn call(op: &ArrayOp, operands: &[Variable]) -> String {
    let references: Vec<_> = operands.iter().map(|operand| format!("&v{operand}")).collect();
    let all = references.join(", ");
    let x = operands.first().map(|first| format!("v{first}")).unwrap_or_default();
    let others = references.get(1..).unwrap_or_default();
    match op {
        ArrayOp::Constant(data) => format!("{}?.into_global(device)", tensor(data)),
        ArrayOp::Full(ty, value) => format!(
            "GlobalArray::full(device, {:?}, {}, DType::{:?})",
            ty.shape(),
            number(*value),
            ty.dtype()
        ),
        ArrayOp::Arange(len, dtype) => {
            format!("GlobalArray::arange(device, {len}, DType::{dtype:?})")
        }
        ArrayOp::LoopIndex(value) => {
            format!("GlobalArray::map(Op::Add, (device.loop_index({value})?, 0))")
        }
        ArrayOp::Shard(given) => {
            format!("shard(device, {all}, {})", given.as_ref().map_or("None".into(), layout))
        }

        ArrayOp::Slice(keys) => format!("{x}.slice(s![{}])", list(keys.iter().map(slice_key))),
        ArrayOp::Transpose(axes) => format!("{x}.transpose({axes:?})"),
        ArrayOp::Reshape(shape) if shape.is_empty() => format!("{x}.reshape([0; 0])"),
        ArrayOp::Reshape(shape) => format!("{x}.reshape({shape:?})"),
        ArrayOp::Broadcast(shape) => format!("{x}.broadcast_to({shape:?})"),
        ArrayOp::Flip(axis) => format!("{x}.flip({axis})"),
        ArrayOp::Repeat { count, axis } => format!("{x}.repeat({count}, {axis})"),
        ArrayOp::Diagonal { offset, axes } => format!("{x}.diagonal({offset}, {axes:?})"),

        ArrayOp::Concatenate(axis) => format!("GlobalArray::concatenate([{all}], {axis})"),
        ArrayOp::Roll { shift, axis } => format!("{x}.roll({shift}, {axis})"),
        ArrayOp::Tril(k) => format!("{x}.tril({k})"),
        ArrayOp::Pad(widths, value) => format!("{x}.pad({widths:?}, {})", number(*value)),
        ArrayOp::PadWith(widths, mode) => format!("{x}.pad_with({widths:?}, PadMode::{mode:?})"),
        ArrayOp::PadInterior(holes, value) => {
            format!("{x}.pad_interior({holes:?}, {})", number(*value))
        }

        ArrayOp::Map(op, slots) => {
            format!("GlobalArray::map({}, {})", literal::op(op), term_list(slots, &references))
        }
        ArrayOp::Ufunc(ufunc, slots) => {
            format!("{x}.{}({})", ufunc.name(), list(terms(&slots[1..], others)))
        }
        ArrayOp::Astype(dtype) => format!("{x}.astype(DType::{dtype:?})"),
        ArrayOp::Reduce { reduction, axes, keep } => match keep {
            true => format!("{x}.{}(Keep({axes:?}))", method(reduction)),
            false => format!("{x}.{}({axes:?})", method(reduction)),
        },
        ArrayOp::Along(AlongAxis::Softmax, axis) => format!("nn::softmax({all}, {axis})"),
        ArrayOp::Along(op, axis) => format!("{x}.{}({axis})", method(op)),
        ArrayOp::TopK { k, axis } => format!("nn::top_k({all}, {k}, {axis})"),
        ArrayOp::Matmul => format!("{x}.matmul({})", others[0]),
        ArrayOp::Einsum(subscripts) => format!("einsum({subscripts:?}, [{all}])"),

        ArrayOp::Take(axis) => format!("{x}.take({}, {axis})", others[0]),
        ArrayOp::TakeAlongAxis(axis) => format!("{x}.take_along_axis({}, {axis})", others[0]),
        ArrayOp::Index(slots) => format!("{x}.index({})", keys(slots, &operands[1..])),
        ArrayOp::At(slots, merge, value) => {
            let value = list(terms(&[*value], &references[references.len() - 1..]));
            format!("{x}.at({}).{}({value})", keys(slots, &operands[1..]), method(merge))
        }
        ArrayOp::DynamicSlice { starts, sizes } => {
            format!("{x}.dynamic_slice({}, {sizes:?})", term_list(starts, others))
        }
        ArrayOp::DynamicUpdate { starts } => {
            format!("{x}.dynamic_update_slice({}, {})", others[0], term_list(starts, &others[1..]))
        }

        ArrayOp::Conv { window, groups, transposed } => match transposed {
            true => format!("nn::conv_transpose({all}, {}, {groups}, [0])", sliding(window)),
            false => format!("nn::conv({all}, {}, {groups})", sliding(window)),
        },
        ArrayOp::MaxPool(size, window) => {
            format!("nn::max_pool({all}, {size:?}, {})", sliding(window))
        }
        ArrayOp::AvgPool(size, window, count_padding) => {
            format!("nn::avg_pool({all}, {size:?}, {}, {count_padding})", sliding(window))
        }
    }
}

fn method(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn number(number: Number) -> String {
    match number {
        Number::Float(value) => format!("{value:?}"),
        _ => number.to_string(),
    }
}

fn terms(slots: &[Slot], references: &[String]) -> Vec<String> {
    let mut references = references.iter().cloned();
    let term = |slot: &Slot| match slot {
        Slot::Array => references.next(),
        Slot::Number(value) => Some(number(*value)),
    };
    slots.iter().filter_map(term).collect()
}

/// Only a tuple mixes arrays and numbers, and there is none of one term.
fn term_list(slots: &[Slot], references: &[String]) -> String {
    let terms = list(terms(slots, references));
    if slots.len() == 1 { format!("[{terms}]") } else { format!("({terms})") }
}

fn slice_key(key: &SliceInfoElem) -> String {
    match *key {
        SliceInfoElem::Index(at) => at.to_string(),
        SliceInfoElem::NewAxis => "NewAxis".into(),
        SliceInfoElem::Slice { start, end, step } => {
            let end = end.map(|end| end.to_string()).unwrap_or_default();
            if step == 1 { format!("{start}..{end}") } else { format!("{start}..{end};{step}") }
        }
    }
}

fn keys(slots: &[KeySlot], operands: &[Variable]) -> String {
    let mut operands = operands.iter();
    let key = |slot: &KeySlot| {
        Some(match slot {
            KeySlot::Basic(SliceInfoElem::Slice { start, end, step }) => {
                format!("Key::from(Slice::new({start}, {end:?}, {step}))")
            }
            KeySlot::Basic(key) => format!("Key::from({})", slice_key(key)),
            KeySlot::Ellipsis => "Key::Ellipsis".into(),
            KeySlot::Array => format!("Key::from(&v{})", operands.next()?),
            KeySlot::Window(len) => {
                format!(
                    "Key::Window {{ start: v{}.clone(), len: {len}, step: 1 }}",
                    operands.next()?
                )
            }
        })
    };
    format!("vec![{}]", list(slots.iter().filter_map(key)))
}

fn layout(layout: &Layout) -> String {
    let mesh = layout.mesh();
    let axes: Vec<_> = mesh.axis_names().iter().zip(mesh.shape()).collect();
    let mesh = format!("&Mesh::new({:?}, {axes:?})?", mesh.tiles().to_vec());
    let spec = layout.spec();
    match spec.iter().all(Vec::is_empty) {
        true => format!("&Layout::replicated({mesh})"),
        false => {
            let spec = list(spec.iter().map(|names| format!("vec!{names:?}")));
            format!("&Layout::new({mesh}, [{spec}])?")
        }
    }
}

fn sliding(Window { stride, dilation, padding }: &Window) -> String {
    let padding = match padding {
        Padding::Explicit(amounts) => format!("Explicit(vec!{amounts:?})"),
        named => format!("{named:?}"),
    };
    format!(
        "&nn::Sliding::new().stride({stride:?}).dilation({dilation:?}).padding(Padding::{padding})"
    )
}

fn pattern(variables: &[Variable]) -> String {
    format!("[{}]", list(variables.iter().map(|variable| format!("v{variable}"))))
}

fn clones(variables: &[Variable]) -> String {
    format!("[{}]", list(variables.iter().map(|variable| format!("v{variable}.clone()"))))
}
