//! What the host runs for a program: the actions of each step of its schedule.

use tilery_ir::{Graph, Spec};
use tilery_machine::{Schedule, Step};
use tilery_tensor::Result;

use super::Checks;
use super::action::Action;
use super::fusion_group::FusionGroup;
use super::fusion_pass::FusionPass;
use super::pairs::Pairs;

/// The host's side of a [`Schedule`]: the code of each of its steps.
pub(crate) struct Executable(pub(super) Vec<StepCode>);

pub(super) struct StepCode {
    /// A straight step's work. For any other step, what to free once its operands are fetched.
    pub actions: Vec<Action>,
    /// An executable for each graph of a loop or a branch.
    pub executables: Vec<Executable>,
}

impl Executable {
    pub fn new(spec: &Spec, graph: &Graph, schedule: &Schedule, checks: Checks) -> Result<Self> {
        Self::lower(spec, graph, schedule, checks, false)
    }

    /// Only the arithmetic on loop indices, which is all that an estimate needs.
    pub fn scalars_only(spec: &Spec, graph: &Graph, schedule: &Schedule) -> Result<Self> {
        Self::lower(spec, graph, schedule, Checks::default(), true)
    }

    /// Whether the whole run should move to the pool, rather than enter it for each fusion group.
    pub fn belongs_in_pool(&self) -> bool {
        self.any_group(FusionGroup::likes_pool)
            && !self.any_group(FusionGroup::needs_driving_thread)
    }

    fn any_group(&self, condition: fn(&FusionGroup) -> bool) -> bool {
        self.0.iter().any(|StepCode { actions, executables }| {
            actions
                .iter()
                .any(|action| matches!(action, Action::FusionGroup(group) if condition(group)))
                || executables.iter().any(|executable| executable.any_group(condition))
        })
    }

    fn lower(
        spec: &Spec,
        graph: &Graph,
        schedule: &Schedule,
        checks: Checks,
        scalars_only: bool,
    ) -> Result<Self> {
        let pairs = Pairs::new(spec, graph);
        let mut fusion = FusionPass::new(spec, graph, checks, &pairs);
        let codes = schedule.steps.iter().map(|step| {
            let mut executables = Vec::new();
            match step {
                Step::Straight { nodes, .. } => {
                    let is_scalar = |node: usize| {
                        graph.nodes[node].results.iter().any(|&id| graph[id].is_everywhere())
                    };
                    nodes
                        .iter()
                        .filter(|&&node| !scalars_only || is_scalar(node))
                        .try_for_each(|&node| fusion.add_or_defer(node))?;
                }
                Step::Clock { node, .. } => fusion.use_up(&graph.nodes[*node].operands),
                Step::Control(control) => {
                    let node = &graph.nodes[control.node];
                    fusion.use_up(&node.operands);
                    for (graph, schedule) in node.kind.graphs().into_iter().zip(&control.schedules)
                    {
                        executables.push(Self::lower(spec, graph, schedule, checks, scalars_only)?);
                    }
                }
            }
            Ok(StepCode { actions: fusion.finish_step()?, executables })
        });
        codes.collect::<Result<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use tilery_ir::op::Op;
    use tilery_ir::{FnVertex, InPlace, IntoMapping, vertex};
    use tilery_machine::Plan;
    use tilery_tensor::SourceLine;

    use super::*;
    use crate::{Call, Device, Exchange, Purpose, TileShardedArray, TreeDef, route};

    type Function = fn(&Device, TileShardedArray) -> Result<TileShardedArray>;

    /// The executable of a function of four shards of `len` elements, and that of its estimate.
    fn executables(len: usize, function: Function) -> [Executable; 2] {
        let device = Device::new(Spec::mk2());
        let x = device.tile_put_replicated(vec![0i32; len], 0..4).unwrap();
        let (layout, x) = TreeDef::of(x, Purpose::Keep).unwrap();
        let lower = |call: &Call| {
            let body = |inputs| layout.values(function(&device, layout.rebuild(inputs))?);
            let (spec, graph) = (device.spec(), call.trace([x[0].ty().clone()], body)?.graph);
            let schedule = Plan::new(spec, &graph, &call.origin, &[false], false)?.schedule;
            let executable = Executable::new(spec, &graph, &schedule, Checks::default())?;
            Ok([executable, Executable::scalars_only(spec, &graph, &schedule)?])
        };
        Call::run(&device, "test", SourceLine::caller(), lower).unwrap()
    }

    /// What the actions do, with the number of values that each frees.
    fn outline(function: Function) -> String {
        let [executable, _] = executables(8, function);
        let words = executable.0.iter().flat_map(|code| &code.actions).map(|action| match action {
            Action::Free(keys) => format!("free{}", keys.len()),
            Action::FusionGroup(group) => format!("group{}", group.outputs()),
            Action::Lookup(_) => "lookup".to_owned(),
            Action::Padding(_) => "padding".to_owned(),
            _ => "reindex".to_owned(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn abs(x: TileShardedArray) -> Result<TileShardedArray> {
        x.device().tile_map(Op::Abs, &x)
    }

    fn reversed(x: &TileShardedArray) -> Result<TileShardedArray> {
        x.device().tile_gather(x, [3, 2, 1, 0], 0..4)
    }

    fn idle() -> FnVertex {
        vertex("idle", |_: InPlace<i32>| {})
    }

    #[test]
    fn neighbouring_maps_share_a_group_that_stores_only_what_is_read_later() {
        assert_eq!(outline(|device, x| device.tile_map(idle(), abs(abs(x)?)?)), "group1 free3");
        assert_eq!(outline(|_, x| (-&x).and(!x)), "group1 free2");
    }

    #[test]
    fn only_a_node_that_needs_a_whole_result_ends_a_group() {
        let reads_result: Function = |_, x| abs(reversed(&abs(x)?)?);
        assert_eq!(outline(reads_result), "group1 free1 reindex free1 group1 free1");
        let reshapes_result: Function = |_, x| abs(abs(x)?.squeeze()?);
        assert_eq!(outline(reshapes_result), "group1 free3");
        let reads_operand: Function = |_, x| (-&x)? + x.squeeze()?;
        assert_eq!(outline(reads_operand), "reindex group1 free3");
    }

    #[test]
    fn an_array_that_is_made_from_nothing_joins_the_group_that_reads_it() {
        let function: Function = |device, x| {
            let iota = Op::Iota { dtype: x.dtype(), size: 8 };
            let made: TileShardedArray = device.tile_map(iota.on(0..4), ())?;
            reversed(&abs(x)?)? + made
        };
        assert_eq!(outline(function), "group1 free1 reindex free1 group1 free2");
    }

    #[test]
    fn an_op_with_effects_has_a_group_to_itself() {
        let draws: Function = |device, x| {
            let x = device.tile_map(Op::convert(tilery_tensor::DType::F32), x)?;
            abs(device.tile_map(Op::StochasticRound, x)?)
        };
        assert_eq!(outline(draws), "group1 free1 group1 free1 group1 free1");
    }

    /// Two tiles each get four elements of every shard.
    fn dealt(x: &TileShardedArray) -> Result<TileShardedArray> {
        x.device().tile_exchange(Exchange::onto(0..2, [4, 4]).piece(
            x,
            [0..4, 0..2, 0..4],
            |[shard, half, at]| route!([shard, half * 4 + at] => [half, shard, at]),
        ))
    }

    #[test]
    fn partial_results_are_merged_before_they_are_dealt_out() {
        let sums: Function = |device, x| device.tile_map(Op::reduce_sum([0]), dealt(&x)?);
        assert_eq!(outline(sums), "group1 free1 group1 free1");
        let other_axis: Function = |device, x| device.tile_map(Op::reduce_sum([1]), dealt(&x)?);
        assert_eq!(outline(other_axis), "group1 free2");
    }

    #[test]
    fn a_table_is_read_where_it_lies() {
        let function: Function = |device, x| {
            let rows = device.tile_constant_replicated(vec![3], 0..2)?;
            device.tile_map(Op::Take { axis: 0 }, (dealt(&x)?, rows))
        };
        assert_eq!(outline(function), "reindex lookup free3");
    }

    #[test]
    fn padding_is_looked_at_first_unless_its_array_is_being_made() {
        fn padded(x: TileShardedArray) -> Result<TileShardedArray> {
            let all_but_last = Exchange::onto(x.tiles(), [8]).piece(
                &x,
                [0..4, 0..7],
                |[shard, at]| route!([shard, at] => [shard, at]),
            );
            x.device().tile_exchange(all_but_last)
        }
        assert_eq!(outline(|_, x| padded(x)), "padding free1");
        assert_eq!(outline(|_, x| abs(padded(abs(x)?)?)), "group1 free3");
    }

    #[test]
    fn user_code_and_heavy_work_belong_in_the_pool() {
        let in_pool = |len, function| executables(len, function).map(|it| it.belongs_in_pool());
        assert_eq!(in_pool(8, |_, x| -x), [false, false]);
        assert_eq!(in_pool(1 << 16, |_, x| -x), [true, false]);
        let in_loop: Function =
            |device, x| device.fori_loop(0, 2, |_, x| device.tile_map(idle(), x), x);
        assert_eq!(in_pool(8, in_loop), [true, false]);
    }
}
