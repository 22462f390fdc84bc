//! The passes that turn a traced graph, with its global ops, into a tile graph.
//!
//! No pass changes a bit of any result. None removes, fuses or moves a tile node that the user
//! asked for, except to send host data before a loop rather than on each trip. They work on the
//! nodes that lowering generated, and on those that cost nothing.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod freedom;
mod fuse;
mod hoist;
mod lower;
mod preload;
mod prune;
mod share;

pub use hoist::uploads_in_a_loop;
pub use preload::preload;
use tilery_ir::{Graph, Spec};
use tilery_tensor::{Result, check_interrupt};

/// One step from a traced graph to a tile graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Replaces each global op by its tile nodes, and each global array by its carrier.
    Lower,
    /// Moves what is the same on every trip out of its loop.
    Hoist,
    /// Does once what is asked for twice.
    Share,
    /// Makes one vertex of each chain of element-wise ops.
    Fuse,
    /// Drops the free nodes that nothing uses, and numbers the values again.
    Prune,
}

impl Pass {
    /// Every pass, in the order in which they run.
    pub const ALL: &[Self] = &[Self::Lower, Self::Hoist, Self::Share, Self::Fuse, Self::Prune];
    /// The passes that keep no array alive for longer than it was written to be.
    pub const FRUGAL: &[Self] = &[Self::Lower, Self::Prune];

    /// The name by which a user asks for the graph after this pass.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lower => "lower",
            Self::Hoist => "hoist",
            Self::Share => "share",
            Self::Fuse => "fuse",
            Self::Prune => "prune",
        }
    }

    fn run(self, graph: &mut Graph) {
        match self {
            Self::Lower => *graph = lower::lower(graph),
            Self::Hoist => inside_out(graph, hoist::hoist),
            Self::Share => inside_out(graph, share::share),
            Self::Fuse => inside_out(graph, fuse::fuse),
            Self::Prune => inside_out(graph, prune::prune),
        }
    }
}

/// Runs `passes` in order. A debug build verifies the graph after each.
pub fn run(passes: &[Pass], spec: &Spec, traced: &Graph) -> Result<Graph> {
    let mut graph = traced.clone();
    for pass in passes {
        check_interrupt()?;
        pass.run(&mut graph);
        if cfg!(debug_assertions) {
            graph
                .verify(spec)
                .map_err(|error| error.context(format_args!("after {}", pass.name())))?;
        }
    }
    Ok(graph)
}

/// Rewrites the bodies of loops and branches, and then the graph that holds them.
fn inside_out(graph: &mut Graph, rewrite: fn(&mut Graph)) {
    for node in &mut graph.nodes {
        node.kind.graphs_mut().into_iter().for_each(|inner| inside_out(inner, rewrite));
    }
    rewrite(graph);
}
