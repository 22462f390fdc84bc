//! Which shards of an array take part in a collective together, and which of them share a chip.

use tilery_ir::Along;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{Result, ensure};

/// Shards of one array, by number. The first one leads.
pub(crate) type Team = Vec<usize>;

/// An array's shards, in groups of equal size that each run the collective on their own.
pub(crate) struct Groups {
    /// The shards of each group in turn.
    members: Vec<usize>,
    size: usize,
    /// The tile of each shard.
    tiles: Vec<usize>,
    tiles_per_chip: usize,
}

impl Groups {
    pub fn of(x: &TileShardedArray, along: &Along) -> Result<Self> {
        let (mesh, axes) = along.resolve(x.tiles())?;
        let others = mesh.other_axes(&axes);
        Ok(Self {
            members: mesh.places_along(&[others, axes.clone()].concat()),
            size: axes.iter().map(|&axis| mesh.shape()[axis]).product(),
            tiles: x.tiles().to_vec(),
            tiles_per_chip: x.device().spec().tiles_per_chip(),
        })
    }

    /// The shards in each group.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[usize]> + Clone {
        self.members.chunks(self.size)
    }

    /// The shards of each group in turn.
    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn tile(&self, shard: usize) -> usize {
        self.tiles[shard]
    }

    pub fn tiles(&self, shards: &[usize]) -> Vec<usize> {
        shards.iter().map(|&shard| self.tile(shard)).collect()
    }

    pub fn chip(&self, shard: usize) -> usize {
        self.tile(shard) / self.tiles_per_chip
    }

    /// For each group, a team for each chip that it is on. Member `leader` leads the first team.
    pub fn by_chip(&self, leader: usize) -> Vec<Vec<Team>> {
        let split = |group: &[usize]| {
            let mut members = group.to_vec();
            members.rotate_left(leader);
            let home = self.chip(members[0]);
            members.sort_by_key(|&shard| self.chip(shard).wrapping_sub(home));
            members.chunk_by(|&a, &b| self.chip(a) == self.chip(b)).map(Team::from).collect()
        };
        self.iter().map(split).collect()
    }

    /// For each group, a team for each `place` that its members' tiles have.
    pub fn split_by<P: Ord>(&self, place: impl Fn(usize) -> P) -> Vec<Vec<Team>> {
        let place = |&shard: &usize| place(self.tile(shard));
        let split = |group: &[usize]| {
            let mut members = group.to_vec();
            members.sort_by_key(place);
            members.chunk_by(|a, b| place(a) == place(b)).map(Team::from).collect()
        };
        self.iter().map(split).collect()
    }

    /// Fails unless a group has a member with this number.
    pub fn check_root(&self, root: usize) -> Result<usize> {
        let size = self.size;
        ensure!(root < size, Index,
            "root {root} is out of range for a group of {size} shards";
            "the root is a position in the group, from 0 to {}, and not a tile", size - 1);
        Ok(root)
    }

    /// Fails unless each shard has one row for each member of its group.
    pub fn check_rows(&self, x: &TileShardedArray) -> Result<()> {
        let size = self.size;
        ensure!(x.tile_shape().first() == Some(&size), Shape,
            "each shard is {}, but it needs one row for each of {size} shards", x.tile_aval();
            "reshape the shards to ({size}, ...)");
        Ok(())
    }
}
