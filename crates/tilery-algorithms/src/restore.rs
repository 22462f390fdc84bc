//! Makes Tilery's own vertices again from what a saved program says of them.
//!
//! Files outlive releases, so a name and its parameters keep their meaning for ever. A vertex that
//! must behave differently takes a new name.
//!
//! A vertex takes for granted that its operands are as its algorithm makes them. A file may say
//! anything, so they are checked here.

use std::fmt;

use tilery_global::CheckExponents;
use tilery_ir::{Code, IntoMapping, Mapping, Param, Params, Tiles, ValueType, Vertex};
use tilery_tensor::{MAX_ELEMENTS, Number, Result, ensure, error};

use crate::{fft, linalg, scatter};

/// What a saved program says of one use of a vertex.
pub struct SavedVertex<'a> {
    /// The vertex's name.
    pub name: &'a str,
    /// Its parameters.
    pub params: &'a Params,
    /// Its tiles, if it was given any.
    pub tiles: Option<&'a Tiles>,
    /// What it reads.
    pub operands: &'a [&'a ValueType],
    /// What it made.
    pub results: &'a [&'a ValueType],
}

impl SavedVertex<'_> {
    /// Whether Tilery has a vertex of this name.
    pub fn is_tilerys(&self) -> bool {
        scatter::restore::is_vertex(self.name)
            || linalg::restore::NAMES.contains(&self.name)
            || self.name == linalg::Rotate.name()
            || linalg::Elimination::named(self.name).is_some()
            || self.name == fft::Rows::NAME
            || self.name == CheckExponents.name()
    }

    /// Tilery's own vertex. Fails unless its parameters and its operands are in order.
    pub fn restore(&self) -> Result<Code> {
        let vertex =
            scatter::restore::vertex(self).or_else(|| linalg::restore::vertex(self)).or_else(
                || (self.name == CheckExponents.name()).then(|| CheckExponents.into_mapping()),
            );
        let vertex = vertex.or_else(|| {
            (self.name == linalg::Rotate.name()).then(|| linalg::Rotate.into_mapping())
        });
        let vertex = vertex.or_else(|| Some(linalg::Elimination::named(self.name)?.into_mapping()));
        let vertex = vertex.or_else(|| Some(fft::Rows::restored(self)?.into_mapping()));
        let code = vertex.map(|vertex| self.resolve(vertex)).transpose()?;
        let is_as_saved = |code: &Code| matches!(code, Code::Vertex(call) if call.name == self.name && call.params == *self.params);
        code.filter(is_as_saved).ok_or_else(|| {
            error!(File, "Tilery has no vertex {self} for the operands {:?}", self.operands)
        })
    }

    /// Applies `vertex` to the saved operands. Fails unless it makes what it made then.
    pub fn resolve(&self, mut vertex: Mapping) -> Result<Code> {
        if let Some(tiles) = self.tiles {
            vertex = vertex.on(tiles);
        }
        let code = vertex.resolve(self.operands)?.code;
        if let Code::Vertex(call) = &code {
            let made: Vec<_> = call.outputs().collect();
            let saved: Vec<_> = self.results.iter().map(|ty| ty.shard()).collect();
            ensure!(made == saved, Argument,
                "the vertex `{}` makes {made:?}, but it made {saved:?} when it was saved", self.name;
                "supply the vertex that the program was compiled with");
        }
        Ok(code)
    }

    /// How many shards it runs on.
    pub(crate) fn shards(&self) -> usize {
        self.tiles.or_else(|| self.operands.iter().find_map(|ty| ty.tiles())).map_or(0, Tiles::len)
    }

    /// The shape of a shard of each operand.
    pub(crate) fn shapes(&self) -> Vec<&[usize]> {
        self.operands.iter().map(|ty| ty.shard().shape()).collect()
    }

    /// The elements in a shard of each operand.
    pub(crate) fn sizes(&self) -> Vec<usize> {
        self.operands.iter().map(|ty| ty.shard().size()).collect()
    }

    pub(crate) fn count(&self, name: &str) -> Option<usize> {
        count(self.params.get(name)?)
    }

    /// A count of blocks along one axis of the grid that the shards form.
    pub(crate) fn divisor(&self, name: &str) -> Option<usize> {
        self.count(name)
            .filter(|&count| count <= self.shards() && self.shards().checked_rem(count) == Some(0))
    }

    pub(crate) fn counts(&self, name: &str) -> Option<Vec<usize>> {
        let Param::List(items) = self.params.get(name)? else { return None };
        items.iter().map(count).collect()
    }
}

impl fmt::Display for SavedVertex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        self.params.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

fn count(param: &Param) -> Option<usize> {
    let Param::Number(Number::Int(value)) = *param else { return None };
    value.try_into().ok().filter(|&count| count <= MAX_ELEMENTS as usize)
}
