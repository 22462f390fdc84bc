//! The three ways that data travels within teams: dealt out, collected, or spread.

use tilery_ir::{IntoTiles, Piece, ValueType};
use tilery_runtime::TileShardedArray;
use tilery_tensor::{Number, Result, TensorType};

use crate::groups::{Groups, Team};
use crate::shards::{affine, assemble, restore, select, send};

/// Every one of some shards talks to every one of some tiles.
pub(crate) struct Meeting {
    pub senders: Team,
    pub receivers: Vec<usize>,
}

/// Meetings of one size, which a single exchange serves.
pub(crate) struct Batch {
    /// The senders of each meeting in turn, as vectors.
    senders: TileShardedArray,
    receivers: Vec<usize>,
    meetings: usize,
}

/// Runs `work` on the meetings of each size, and gives the receivers' shards in the order of
/// `meetings`.
pub(crate) fn meet(
    x: &TileShardedArray,
    meetings: &[Meeting],
    work: impl Fn(Batch) -> Result<TileShardedArray>,
) -> Result<TileShardedArray> {
    let size = |meeting: &Meeting| (meeting.senders.len(), meeting.receivers.len());
    let mut next = 0;
    let numbered = meetings.iter().map(|meeting| {
        next += meeting.receivers.len();
        (next - meeting.receivers.len()..next, meeting)
    });
    let mut numbered: Vec<_> = numbered.collect();
    numbered.sort_by_key(|(_, meeting)| size(meeting));

    let vectors = x.tile_reshape([x.tile_aval().size()])?;
    let batches = numbered.chunk_by(|(_, a), (_, b)| size(a) == size(b)).map(|batch| {
        let senders = batch.iter().flat_map(|(_, meeting)| &meeting.senders);
        let receivers = batch.iter().flat_map(|(_, meeting)| &meeting.receivers);
        work(Batch {
            senders: select(&vectors, senders.copied())?,
            receivers: receivers.copied().collect(),
            meetings: batch.len(),
        })
    });
    let results = TileShardedArray::concatenate(&batches.collect::<Result<Vec<_>>>()?)?;
    restore(&results, numbered.into_iter().flat_map(|(places, _)| places))
}

impl Batch {
    /// Receiver `j` gets a matrix whose row `i` is chunk `j` of sender `i`, padded with zeros.
    pub fn deal(self, chunk: usize) -> Result<TileShardedArray> {
        let (senders, receivers) = self.sizes();
        let pieces = chunks(self.senders.tile_aval().size(), chunk).map(|(first, count, len)| {
            // The variables are the meeting, the receiver, the sender and the element.
            Piece {
                operand: 0,
                extents: vec![self.meetings, count, senders, len],
                from: vec![affine(0, [senders, 0, 1]), affine(first * chunk, [0, chunk, 0, 1])],
                to: vec![
                    affine(first, [receivers, 1]),
                    affine(0, [0, 0, 1]),
                    affine(0, [0, 0, 0, 1]),
                ],
            }
        });
        self.exchange(&[senders, chunk], pieces.collect())
    }

    /// Each receiver gets the senders' vectors end to end, cut to `total` elements.
    pub fn collect(self, total: usize) -> Result<TileShardedArray> {
        let ((senders, receivers), chunk) = (self.sizes(), self.senders.tile_aval().size());
        let pieces = chunks(total, chunk).map(|(first, count, len)| Piece {
            operand: 0,
            extents: vec![self.meetings, receivers, count, len],
            from: vec![affine(first, [senders, 0, 1]), affine(0, [0, 0, 0, 1])],
            to: vec![affine(0, [receivers, 1]), affine(first * chunk, [0, 0, chunk, 1])],
        });
        self.exchange(&[total], pieces.collect())
    }

    fn sizes(&self) -> (usize, usize) {
        (self.senders.num_tiles() / self.meetings, self.receivers.len() / self.meetings)
    }

    fn exchange(&self, shape: &[usize], pieces: Vec<Piece>) -> Result<TileShardedArray> {
        let Self { senders, receivers, .. } = self;
        let shard = TensorType::new(senders.dtype(), shape)?;
        let result = ValueType::sharded(shard, receivers.into_tiles()?)?;
        assemble(
            senders.device(),
            "tile_exchange",
            &[senders.as_value()],
            result,
            pieces,
            Number::Int(0),
        )
        .map(TileShardedArray::from_value)
    }
}

/// The whole chunks of a vector and then its remainder: the first, how many, and their length.
fn chunks(total: usize, chunk: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let whole = total.checked_div(chunk).unwrap_or(0);
    let parts = [(0, whole, chunk), (whole, 1, total - whole * chunk)];
    parts.into_iter().filter(|&(_, count, len)| count * len > 0)
}

/// Gives every shard's tile what the leader of its team has. There is a leader for each of `teams`.
pub(crate) fn spread<'a>(
    leaders: &TileShardedArray,
    groups: &Groups,
    teams: impl IntoIterator<Item = &'a Team>,
) -> Result<TileShardedArray> {
    let mut rows = vec![0; groups.members().len()];
    for (leader, team) in teams.into_iter().enumerate() {
        team.iter().for_each(|&shard| rows[shard] = leader);
    }
    let tiles: Vec<_> = (0..rows.len()).map(|shard| groups.tile(shard)).collect();
    send(leaders, rows, tiles)
}

/// Gives every shard's tile the one shard that its group has, crossing to each chip once.
pub(crate) fn spread_over_chips(
    roots: &TileShardedArray,
    groups: &Groups,
    chips: &[Vec<Team>],
) -> Result<TileShardedArray> {
    let (rows, tiles) = leaders(groups, chips);
    spread(&send(roots, rows, tiles)?, groups, chips.iter().flatten())
}

/// The group and the tile of each team's leader.
pub(crate) fn leaders(groups: &Groups, chips: &[Vec<Team>]) -> (Vec<usize>, Vec<usize>) {
    let teams = chips.iter().enumerate();
    teams
        .flat_map(|(group, teams)| teams.iter().map(move |team| (group, groups.tile(team[0]))))
        .unzip()
}
