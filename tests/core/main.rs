//! The rules of tile programs, each checked on the mirror, eagerly and compiled.

mod barriers;
mod control;
mod exchanges;
mod gathers;
mod hardware;
mod heat;
mod hints;
mod in_place;
mod interrupts;
mod limits;
mod maps;
mod memory;
mod networks;
mod op_costs;
mod placement;
mod plans;
mod programs;
mod random;
mod scopes;
mod shortcuts;
mod specs;
mod tables;
mod threads;
mod vertices;
mod views;
mod ways;
