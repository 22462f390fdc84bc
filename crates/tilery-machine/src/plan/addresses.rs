//! Gives addresses to the blocks of one tile, so that no two that are alive together overlap.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use tilery_tensor::stop_point;

use super::lifetimes::Moment;

/// Placing by size takes quadratic time, so larger programs make do with first fit.
const MOST_PLACED_BY_SIZE: usize = 2000;

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub bytes: u64,
    pub life: Range<Moment>,
}

/// An address for each request. The requests come in order of birth.
pub(super) fn assign(requests: &[Request]) -> Vec<u64> {
    let (in_order, most_alive) = first_fit(requests);
    let reach = span(requests, &in_order);
    if reach == most_alive || requests.len() > MOST_PLACED_BY_SIZE {
        return in_order;
    }
    Some(largest_first(requests))
        .filter(|by_size| span(requests, by_size) < reach)
        .unwrap_or(in_order)
}

/// The bytes from address 0 to the end of the highest block.
pub(super) fn span(requests: &[Request], addresses: &[u64]) -> u64 {
    let ends = requests.iter().zip(addresses).map(|(request, at)| at.saturating_add(request.bytes));
    ends.max().unwrap_or(0)
}

/// Also returns the most bytes alive at once, which no placement can beat.
fn first_fit(requests: &[Request]) -> (Vec<u64>, u64) {
    let mut gaps = Gaps::default();
    let mut alive = BinaryHeap::new();
    let (mut bytes_alive, mut most_alive) = (0u128, 0);
    let addresses = requests.iter().map(|Request { bytes, life }| {
        stop_point(1 + gaps.holes.len());
        while let Some(&Reverse((end, address, bytes))) = alive.peek()
            && end <= life.start
        {
            alive.pop();
            gaps.give(address, bytes);
            bytes_alive -= u128::from(bytes);
        }
        let address = gaps.take(*bytes);
        alive.push(Reverse((life.end, address, *bytes)));
        bytes_alive += u128::from(*bytes);
        most_alive = bytes_alive.max(most_alive);
        address
    });
    (addresses.collect(), most_alive.try_into().unwrap_or(u64::MAX))
}

/// Free memory: the holes, by their start, and everything from `top` up.
#[derive(Default)]
struct Gaps {
    holes: BTreeMap<u64, u64>,
    top: u64,
}

impl Gaps {
    fn take(&mut self, bytes: u64) -> u64 {
        let Some((&start, &end)) = self.holes.iter().find(|&(start, end)| end - start >= bytes)
        else {
            let address = self.top;
            self.top = address.saturating_add(bytes);
            return address;
        };
        self.holes.remove(&start);
        if start + bytes < end {
            self.holes.insert(start + bytes, end);
        }
        start
    }

    fn give(&mut self, address: u64, bytes: u64) {
        let end = address.saturating_add(bytes);
        let end = self.holes.remove(&end).unwrap_or(end);
        let before = self.holes.range(..address).next_back().filter(|&(_, &end)| end == address);
        let start = before.map_or(address, |(&start, _)| start);
        if end == self.top {
            self.holes.remove(&start);
            self.top = start;
        } else {
            self.holes.insert(start, end);
        }
    }
}

fn largest_first(requests: &[Request]) -> Vec<u64> {
    let mut order: Vec<_> = (0..requests.len()).collect();
    order.sort_by_key(|&index| Reverse((requests[index].bytes, requests[index].life.len())));
    let mut addresses = vec![0u64; requests.len()];
    // Each block's addresses and life, in the order of the addresses.
    let mut placed: Vec<(Range<u64>, Range<Moment>)> = Vec::new();
    for index in order {
        stop_point(placed.len());
        let Request { bytes, life } = &requests[index];
        let mut address = 0u64;
        for (taken, _) in placed.iter().filter(|(_, it)| it.start < life.end && life.start < it.end)
        {
            if address.saturating_add(*bytes) <= taken.start {
                break;
            }
            address = address.max(taken.end);
        }
        addresses[index] = address;
        let position = placed.partition_point(|(taken, _)| taken.start <= address);
        placed.insert(position, (address..address.saturating_add(*bytes), life.clone()));
    }
    addresses
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn requests() -> impl Strategy<Value = Vec<Request>> {
        let request = (1..9u64, 0..12usize, 1..8usize);
        let request =
            request.prop_map(|(words, at, len)| Request { bytes: 8 * words, life: at..at + len });
        prop::collection::vec(request, 0..14).prop_map(|mut requests| {
            requests.sort_by_key(|request| request.life.start);
            requests
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn blocks_that_are_alive_together_never_share_a_byte(requests in requests()) {
            for addresses in [first_fit(&requests).0, largest_first(&requests)] {
                let mut occupied = std::collections::HashSet::new();
                for (Request { bytes, life }, address) in requests.iter().zip(addresses) {
                    for moment in life.clone() {
                        prop_assert!((address..address + bytes).all(|byte| occupied.insert((moment, byte))));
                    }
                }
            }
        }
    }

    #[test]
    fn a_block_may_take_the_place_of_one_that_ends_as_it_starts() {
        for lives in [[0..1, 1..2], [1..2, 0..1]] {
            assert_eq!(largest_first(&lives.map(|life| Request { bytes: 8, life })), [0, 0]);
        }
    }

    #[test]
    fn only_a_short_program_is_placed_by_size() {
        let reach = |count: usize| {
            let stranding = [(8, 0..2), (8, 1..4), (16, 3..4)].into_iter();
            let padded = stranding.chain((4..).map(|at| (8, at..at + 1))).take(count);
            let requests: Vec<_> = padded.map(|(bytes, life)| Request { bytes, life }).collect();
            assert_eq!(first_fit(&requests).1, 24);
            span(&requests, &assign(&requests))
        };
        assert_eq!([MOST_PLACED_BY_SIZE, MOST_PLACED_BY_SIZE + 1].map(reach), [24, 32]);
    }

    #[test]
    fn a_hole_that_first_fit_would_strand_is_avoided() {
        let requests =
            [(8, 0..2), (8, 1..4), (16, 3..4)].map(|(bytes, life)| Request { bytes, life });
        assert_eq!(span(&requests, &first_fit(&requests).0), 32);
        assert_eq!(span(&requests, &assign(&requests)), 24);
    }
}
