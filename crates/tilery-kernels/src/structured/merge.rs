//! Finds the order of keys that already rise and fall, by merging their two slopes.

use std::hint::select_unpredictable;

/// Fills `order` with the positions of `keys` from the least to the greatest, if no two are equal
/// and they are bitonic. Says whether they were. `spare` has room for one more key.
pub fn merged_order<K: Copy + Ord>(keys: &[K], spare: &mut [K], order: &mut [u64]) -> bool {
    let Some((least, greatest)) = turning_points(keys) else { return false };
    let len = keys.len();
    // From the least round to the least again, they rise to the greatest and then fall.
    spare[..len - least].copy_from_slice(&keys[least..]);
    spare[len - least..=len].copy_from_slice(&keys[..=least]);

    // One merge climbs both slopes and another descends them, so that neither waits for a load.
    let peak = (greatest + len - least) % len;
    let ([mut low_left, mut low_right], [mut high_left, mut high_right]) =
        ([0, len - 1], [peak, peak + 1]);
    let (lower, upper) = order.split_at_mut(len / 2);
    let mut has_ties = false;
    for (low, high) in lower.iter_mut().zip(upper.iter_mut().rev()) {
        let (left, right) = (spare[low_left], spare[low_right]);
        *low = select_unpredictable(left < right, low_left, low_right) as u64;
        (low_left, low_right) =
            (low_left + usize::from(left < right), low_right - usize::from(left >= right));
        has_ties |= left == right;

        let (left, right) = (spare[high_left], spare[high_right]);
        *high = select_unpredictable(left > right, high_left, high_right) as u64;
        (high_left, high_right) = (
            high_left.wrapping_sub(usize::from(left > right)),
            high_right + usize::from(left <= right),
        );
        has_ties |= left == right;
    }
    if len % 2 == 1 {
        upper[0] = if spare[low_left] < spare[low_right] { low_left } else { low_right } as u64;
    }
    for position in order {
        let unrotated = *position + least as u64;
        *position = if unrotated < len as u64 { unrotated } else { unrotated - len as u64 };
    }
    !has_ties
}

/// Where the least and the greatest are, if the keys are bitonic: seen as a ring, they rise once
/// and fall once, and are never level.
fn turning_points<K: Copy + Ord>(keys: &[K]) -> Option<(usize, usize)> {
    let [first, .., last] = *keys else { return None };
    let (mut turns, mut count, mut slope) = ([0; 2], 0, last.cmp(&first));
    let mut at = 0;
    while at < keys.len() {
        let next = keys[at].cmp(keys.get(at + 1).unwrap_or(&first));
        if next != slope {
            count += 1;
            turns[usize::from(slope.is_lt())] = at;
        }
        if count > 2 || next.is_eq() {
            return None;
        }
        let pairs = keys[at + 1..].windows(2);
        slope = next;
        at += 1 + match slope.is_lt() {
            true => pairs.take_while(|pair| pair[0] < pair[1]).count(),
            false => pairs.take_while(|pair| pair[0] > pair[1]).count(),
        };
    }
    Some((turns[0], turns[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order_of(keys: &[u32]) -> Option<Vec<u64>> {
        let mut order = vec![0; keys.len()];
        merged_order(keys, &mut vec![0; keys.len() + 1], &mut order).then_some(order)
    }

    #[test]
    fn every_rise_and_fall_is_merged_wherever_it_starts() {
        for len in 2..9 {
            for rising in 0..1u32 << len {
                let (mut ring, falling): (Vec<u32>, Vec<_>) =
                    (0..len).partition(|key| rising >> key & 1 == 1);
                ring.extend(falling.iter().rev());
                for _ in 0..len {
                    ring.rotate_left(1);
                    let sorted = order_of(&ring).unwrap().into_iter().map(|at| ring[at as usize]);
                    assert!(sorted.eq(0..len), "{ring:?}");
                }
            }
        }
    }

    #[test]
    fn any_order_that_it_gives_is_the_stable_one() {
        for len in 1..8 {
            for digits in 0..4u32.pow(len) {
                let keys: Vec<_> = (0..len).map(|at| digits >> (2 * at) & 3).collect();
                let mut stable: Vec<_> = (0..u64::from(len)).collect();
                stable.sort_by_key(|&at| keys[at as usize]);
                assert!(order_of(&keys).is_none_or(|order| order == stable), "{keys:?}");
            }
        }
    }
}
