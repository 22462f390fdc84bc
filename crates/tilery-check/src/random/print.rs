//! A random program as Rust.

use std::fmt::{self, Display};

use tilery_ir::{Affine, Code, Constant, Exchange, Map, NodeKind, Piece, Run, Table, Tiles, View};
use tilery_tensor::{DType, Number};

use super::RandomProgram;
use super::syntax::{Action, Block, Statement, Variable};
use crate::literal::{list, op, spec_function, tensor};

impl Display for RandomProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", spec_function(&self.spec))?;
        writeln!(f, "fn program(device: &Device) -> Result<Vec<TileShardedArray>> {{")?;
        let outputs = list(self.body.outputs.iter().map(|it| format!("v{it}.clone()")));
        writeln!(f, "{}\n}}", self.lines(&self.body, "", &format!("Ok(vec![{outputs}])")))
    }
}

/// Starts on a line of its own, so that it can be copied from proptest's report.
impl fmt::Debug for RandomProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl RandomProgram {
    /// A block's statements, indented, between some first lines and a last one.
    fn lines(&self, block: &Block, first: &str, last: &str) -> String {
        let mut text = first.to_owned();
        for statement @ Statement { number, results, action, .. } in &block.statements {
            let names = names(results);
            let pattern = match action {
                Action::Node(NodeKind::Map(_)) if results.len() != 1 => {
                    format!("[{names}]: [TileShardedArray; {}]", results.len())
                }
                Action::Node(_) if results.is_empty() => "_".into(),
                Action::Node(_) => names,
                _ => tuple(results.iter().map(|it| format!("v{it}"))),
            };
            text += &format!("let {pattern} = {}?; // {number}\n", self.call(statement));
        }
        let lines: Vec<_> = (text + last).lines().map(|line| format!("    {line}")).collect();
        lines.join("\n")
    }

    fn closure(&self, parameters: &str, block: &Block, first: &str, last: &str) -> String {
        format!("|{parameters}| {{\n{}\n}}", self.lines(block, first, last))
    }

    fn call(&self, statement: &Statement) -> String {
        let Statement { action, operands, blocks, moved, .. } = statement;
        let owned = |it: &Variable| match moved.contains(it) {
            true => format!("v{it}"),
            false => format!("v{it}.clone()"),
        };
        let pattern = |variables: &[Variable]| tuple(variables.iter().map(|it| format!("v{it}")));
        let clones = |block: &Block| -> Vec<_> {
            block.outputs.iter().map(|it| format!("v{it}.clone()")).collect()
        };
        let returned = |block| format!("Ok({})", tuple(clones(block)));
        let cloned_inputs = |block: &Block| -> String {
            block.inputs.iter().map(|it| format!("let v{it} = v{it}.clone();\n")).collect()
        };
        match action {
            Action::Node(kind) => self.node(kind, statement),
            Action::For => {
                let body = &blocks[0];
                let parameters = format!("v{}, {}", body.inputs[0], pattern(&body.inputs[1..]));
                format!(
                    "device.fori_loop({}, {}, {})",
                    references(&operands[..2]),
                    self.closure(&parameters, body, "", &returned(body)),
                    tuple(operands[2..].iter().map(owned))
                )
            }
            Action::While { limit } => {
                let (test, body, map) = (&blocks[0], &blocks[1], self.map_method(operands[0]));
                let below = format!("device.{map}(Op::Lt, (counter, {limit}))");
                let first =
                    format!("let counter = v{}.clone();\n{}", test.inputs[0], cloned_inputs(test));
                let next = format!("let next = (&v{} + 1)?;\n", body.inputs[0]);
                let carry = tuple(["next".to_owned()].into_iter().chain(clones(body)));
                format!(
                    "device.while_loop({}, {}, {})",
                    self.closure(&pattern(&test.inputs), test, &first, &below),
                    self.closure(&pattern(&body.inputs), body, &next, &format!("Ok({carry})")),
                    tuple(operands.iter().map(owned))
                )
            }
            Action::Cond => {
                let branches = blocks.iter().map(|it| self.closure("", it, "", &returned(it)));
                format!("device.cond({}, {})", references(operands), list(branches))
            }
            Action::Program { donated } => {
                let body = &blocks[0];
                let parameter = |(it, &donated): (_, &bool)| match donated {
                    true => format!("Donated(&v{it})"),
                    false => format!("&v{it}"),
                };
                let parameters = format!("device, {}", pattern(&body.inputs));
                format!(
                    "device.compile({}, {})?.run({})",
                    self.closure(&parameters, body, &cloned_inputs(body), &returned(body)),
                    tuple(operands.iter().zip(donated).map(parameter)),
                    tuple(operands.iter().map(|&it| self.passed(statement, it)))
                )
            }
        }
    }

    fn passed(&self, statement: &Statement, operand: Variable) -> String {
        let by_value = statement.moved.contains(&operand) && self.types[operand].tiles().is_some();
        format!("{}v{operand}", if by_value { "" } else { "&" })
    }

    fn map_method(&self, result: Variable) -> &'static str {
        if self.types[result].is_everywhere() { "index_map" } else { "tile_map" }
    }

    fn node(&self, kind: &NodeKind, statement: &Statement) -> String {
        let operands = &statement.operands;
        let all = references(operands);
        match kind {
            NodeKind::Constant(Constant::Host(data)) => tensor(data),
            NodeKind::Constant(Constant::Everywhere(scalar)) => {
                let value = scalar.number(0).and_then(Number::to_integer).unwrap_or_default();
                match scalar.dtype() {
                    DType::I32 => format!("device.loop_index({value})"),
                    dtype => format!("device.loop_index({value})?.astype(DType::{dtype:?})"),
                }
            }
            NodeKind::Constant(Constant::Sharded(data, tiles)) => {
                format!(
                    "device.tile_constant_sharded({}?, {})",
                    tensor(data),
                    integers(tiles.iter())
                )
            }
            NodeKind::Constant(Constant::Replicated(data, tiles)) => {
                let (data, tiles) = (tensor(data), integers(tiles.iter()));
                format!("device.tile_constant_replicated({data}?, {tiles})")
            }
            NodeKind::View(View::Slice { shards, window, shape }) => {
                let window = window.iter().map(|range| format!("{range:?}"));
                let keys = list([shard_key(*shards)].into_iter().chain(window));
                let shape = integers(shape.iter().copied());
                format!("v{}.slice(s![{keys}])?.tile_reshape({shape})", operands[0])
            }
            NodeKind::View(View::Reshape(shape)) => {
                format!("v{}.tile_reshape({})", operands[0], integers(shape.iter().copied()))
            }
            NodeKind::View(View::Concatenate) => format!("TileShardedArray::concatenate([{all}])"),
            NodeKind::Exchange(it) => exchange(it, operands),
            NodeKind::Map(map) => {
                let method = match statement.results[..] {
                    [result] => self.map_method(result),
                    _ => "tile_map_many",
                };
                let operands = tuple(operands.iter().map(|&it| self.passed(statement, it)));
                format!("device.{method}({}, {operands})", mapping(map))
            }
            NodeKind::Clock { sync } => format!("device.cycle_count([{all}], {sync})"),
            _ => {
                let arrays = list(operands.iter().map(|it| format!("v{it}.clone()")));
                format!("device.tile_data_barrier([{arrays}])")
            }
        }
    }
}

fn exchange(exchange: &Exchange, operands: &[Variable]) -> String {
    let all = references(operands);
    match exchange {
        Exchange::Gather { rows, tiles, copy } => {
            let method = if *copy { "tile_gather_copy" } else { "tile_gather" };
            format!("device.{method}({all}, {}, {})", integers(rows.iter()), integers(tiles.iter()))
        }
        Exchange::Pick { tiles, .. } => {
            format!("device.tile_gather({all}, {})", integers(tiles.iter()))
        }
        Exchange::Replicate(tiles) => {
            format!("device.tile_put_replicated({all}, {})", integers(tiles.iter()))
        }
        Exchange::Take { result, table, fill } => {
            // The size of the source's shards isn't at hand, so the printed code works it out.
            let origin =
                |&origin: &u32| if origin == Table::FILLED { -1 } else { i64::from(origin) };
            let origins = list(table.origins().iter().map(|it| origin(it).to_string()));
            let (shape, tiles) =
                (result.whole().shape(), result.tiles().into_iter().flat_map(Tiles::iter));
            format!(
                "{{ let at = ArrayD::<i64>::from_shape_vec(&{shape:?}[..], vec![{origins}]).unwrap(); \
                 let size = (v{}.shape()[1..].iter().product::<usize>() as i64).max(1); \
                 device.tile_take({all}, at.mapv(|it| it.div_euclid(size)), at.mapv(|it| it % size), {}, {fill}) }}",
                operands[0],
                integers(tiles),
            )
        }
        Exchange::Pieces { result, pieces, fill } => {
            let shape = result.shard().shape();
            let start = match result.tiles() {
                Some(tiles) => format!("Exchange::onto({}, {shape:?})", integers(tiles.iter())),
                None => format!("Exchange::to_host({shape:?})"),
            };
            let pieces: String = pieces.iter().map(|it| piece(it, operands[it.operand])).collect();
            format!("device.tile_exchange({start}{pieces}.fill({fill}))")
        }
    }
}

fn piece(Piece { extents, from, to, .. }: &Piece, source: Variable) -> String {
    let coordinate = |Affine { offset, steps }: &Affine| {
        let terms = steps.iter().enumerate().filter_map(|(variable, step)| match step {
            0 => None,
            1 => Some(format!("i{variable} + ")),
            _ => Some(format!("i{variable} * {step} + ")),
        });
        format!("{}{offset}", terms.collect::<String>())
    };
    let [from, to] = [from, to].map(|coordinates| list(coordinates.iter().map(coordinate)));
    let ranges = list(extents.iter().map(|extent| format!("0..{extent}")));
    let variables = list((0..extents.len()).map(|variable| format!("i{variable}")));
    format!(".piece(&v{source}, [{ranges}], |[{variables}]| route!([{from}] => [{to}]))")
}

fn mapping(Map { code, tiles, sync, in_place, .. }: &Map) -> String {
    let mut text = match code {
        Code::Op(it) => op(it),
        Code::Fused(_) | Code::Traced(_) => unreachable!("no random program has a body"),
        Code::Vertex(call) => {
            let fields = list(call.params.iter().map(|(name, value)| format!("{name}: {value}")));
            format!("SampleVertex {{ {fields} }}")
        }
    };
    text.extend(tiles.iter().map(|tiles| format!(".on({})", integers(tiles.iter()))));
    text.extend(sync.then_some(".synced()"));
    text.extend(in_place.then_some(".in_place()"));
    text
}

fn shard_key(shards: Run) -> String {
    match shards.len {
        0 => "0..0".into(),
        1 => shards.first.to_string(),
        _ => format!("{:?};{}", shards.bounds(), shards.step),
    }
}

/// An empty array would leave Rust without a type for its elements.
fn integers(values: impl Iterator<Item = usize>) -> String {
    let values: Vec<_> = values.collect();
    if values.is_empty() { "0..0".into() } else { format!("{values:?}") }
}

fn tuple(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn names(variables: &[Variable]) -> String {
    list(variables.iter().map(|it| format!("v{it}")))
}

fn references(variables: &[Variable]) -> String {
    list(variables.iter().map(|it| format!("&v{it}")))
}
