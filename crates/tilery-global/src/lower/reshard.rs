//! Moves that compute nothing: to another layout, to a tile array, and to the host.

use tilery_collectives::assemble;
use tilery_ir::global::{Destination, Form, Layout, ShardingHints};
use tilery_ir::{Exchange, Mesh, Run, Runs, Tiles, ValueType};
use tilery_runtime::Value;
use tilery_tensor::{Number, Result, ensure};

use crate::GlobalArray;
use crate::fetch::Window;
use crate::plan::{Partitioning, Read, ShardingRule};

const ZERO: Number = Number::Int(0);

pub(super) fn reshard(x: &GlobalArray, destination: &Destination) -> Result<GlobalArray> {
    match destination {
        Destination::Given(layout) if layout.mesh().is_of_chips() => {
            let (needed, chips) = (layout.tiles().len(), x.device().spec().chips());
            ensure!(needed <= chips, Tiles, "the mesh has {needed} chips, but the device has {chips}";
                "make the device with more chips, or the mesh with fewer");
            let partitioning = x.copying().plan_within(Some(layout.clone()))?;
            moved(x, partitioning.layout(), partitioning.hints().clone())
        }
        Destination::Given(layout) => moved(x, layout, ShardingHints::given(layout)),
        Destination::Planned => {
            let hints = ShardingHints { given: false, ..x.form.hints.clone() };
            planned(&GlobalArray::bind(&x.value, Form { hints, ..Form::clone(&x.form) })?)
        }
        Destination::Nearest => match x.form.inherited_layout() {
            Some(layout) if x.form.hints.given => moved(x, &layout, x.form.hints.clone()),
            // A broadcast would pile up on the few tiles that hold its source.
            Some(layout)
                if layout.block_shape(x.shape()).iter().product::<usize>()
                    <= x.form.carrier.shard().size() =>
            {
                let hints = ShardingHints { is_weight: false, ..x.form.hints.clone() };
                moved(x, &layout.without_copies(hints.chip_axes.unwrap_or(0))?, hints)
            }
            _ => planned(x),
        }?
        .with_weakness(x.is_weak()),
        Destination::Like(model) => {
            let form = model.form().expect("the model is a global array");
            let blocks = x.blocks(form.layout.as_ref().expect("it is on tiles"), form.padding)?;
            let blocks = match form.carrier.shard().shape() {
                shape if shape == blocks.tile_shape() => blocks,
                shape => blocks.tile_reshape(shape)?,
            };
            GlobalArray::bind(blocks.as_value(), Form::clone(form))
        }
    }
}

fn planned(x: &GlobalArray) -> Result<GlobalArray> {
    let partitioning = x.plan_copy()?;
    moved(x, partitioning.layout(), partitioning.hints().clone())
}

fn moved(x: &GlobalArray, layout: &Layout, hints: ShardingHints) -> Result<GlobalArray> {
    let blocks = x.blocks(layout, Some(ZERO))?;
    GlobalArray::on_tiles(&blocks, x.shape(), layout.clone(), hints)?.padded_with(Some(ZERO))
}

impl GlobalArray {
    /// Where the array goes if it is placed for its own sake.
    pub(crate) fn plan_copy(&self) -> Result<Partitioning> {
        self.copying().plan()
    }

    fn copying(&self) -> ShardingRule<'_> {
        let (device, lens, reads) = (self.device(), self.shape().into(), vec![Read::whole(self)]);
        ShardingRule { device, lens, reads, dtype: self.dtype(), fold: None, cost: None }
    }
}

pub(super) fn blocks(x: &GlobalArray) -> Result<Value> {
    let layout = x.form.layout.as_ref().expect("it is on tiles");
    Ok(x.blocks(layout, Some(ZERO))?.as_value().clone())
}

pub(super) fn read(x: &GlobalArray) -> Result<Value> {
    // No node copies from the host to the host.
    let x = if x.form.layout.is_some() { x.clone() } else { x.placed()? };
    let result = ValueType::host(x.aval().clone());
    assemble(x.device(), "read", &[&x.stored()?], result, x.whole_pieces()?, ZERO)
}

pub(super) fn send(x: &GlobalArray, exchange: &Exchange) -> Result<Value> {
    match exchange {
        Exchange::Gather { rows, tiles, copy } => gather(x, rows, tiles, *copy),
        Exchange::Replicate(tiles) => replicate(x, tiles),
        Exchange::Pick { .. } | Exchange::Take { .. } | Exchange::Pieces { .. } => {
            unreachable!("they read tile arrays")
        }
    }
}

fn gather(x: &GlobalArray, rows: &Runs, tiles: &Tiles, copy: bool) -> Result<Value> {
    let row = x.aval().row();
    if let ([run], false) = (&rows.runs().collect::<Vec<Run>>()[..], copy) {
        let blocks = x.strided(&[*run])?.blocks(&Layout::rows(tiles, x.ndim())?, None)?;
        return Ok(blocks.tile_reshape(row.shape())?.as_value().clone());
    }

    let windows: Vec<_> = [1].iter().chain(row.shape()).copied().map(Window::block).collect();
    let (mut pieces, mut first) = (Vec::new(), 0);
    for run in rows.runs() {
        let layout = Layout::rows(&tiles.select(&(first..first + run.len).into()), x.ndim())?;
        for mut piece in x.strided(&[run])?.pieces(Some(&layout), &windows)? {
            piece.to[0].offset += first as i64;
            piece.to.remove(1);
            pieces.push(piece);
        }
        first += run.len;
    }
    let result = ValueType::sharded(row, tiles.clone())?;
    assemble(x.device(), "reshard", &[&x.stored()?], result, pieces, ZERO)
}

fn replicate(x: &GlobalArray, tiles: &Tiles) -> Result<Value> {
    if tiles.is_empty() {
        let result = ValueType::sharded(x.aval().clone(), tiles.clone())?;
        return assemble(x.device(), "reshard", &[], result, Vec::new(), ZERO);
    }
    let layout = Layout::replicated(&Mesh::new(tiles, [("tiles", tiles.len())])?);
    Ok(x.blocks(&layout.of_rank(x.ndim())?, None)?.as_value().clone())
}
