//! The difference between two profiles.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::hash::Hash;
use std::path::Path;

use tilery_machine::{OpCost, Profile};
use tilery_tensor::{Result, ensure};

use super::{names_page, page, write};

const OPS_SHOWN: usize = 20;

/// What has changed from a baseline to another profile. `Display` prints it.
///
/// Calls are paired by scope, name and line, and those that are left by scope and name, in order.
/// So a call is still recognised after its line has moved.
#[derive(Clone)]
pub struct ProfileDiff {
    pub(super) baseline: Profile,
    pub(super) profile: Profile,
}

/// A call in the baseline and in the other profile. At least one of them has it.
type Pair<'a> = [Option<&'a OpCost>; 2];

type Figure = fn(&Profile) -> u64;

const TOTALS: [(&str, Figure); 7] = [
    ("cycles", Profile::cycles),
    ("device_cycles", Profile::device_cycles),
    ("supersteps", Profile::supersteps),
    ("exchange_bytes", Profile::exchange_bytes),
    ("host_bytes", Profile::host_bytes),
    ("copied_bytes", Profile::copied_bytes),
    ("peak_bytes", |profile| profile.fullest_tile().1),
];

impl ProfileDiff {
    pub(super) fn new(profile: &Profile, baseline: &Profile) -> Self {
        Self { baseline: baseline.clone(), profile: profile.clone() }
    }

    /// Each total's name, with its value before and after. `peak_bytes` is the fullest tile's.
    pub fn totals(&self) -> Vec<(&'static str, [u64; 2])> {
        TOTALS.map(|(name, figure)| (name, [&self.baseline, &self.profile].map(figure))).into()
    }

    /// Each call before and after, the largest change in cycles first. One side may lack it.
    pub fn ops(&self) -> Vec<[Option<&OpCost>; 2]> {
        let mut pairs: Vec<_> = self.profile.ops().iter().map(|op| [None, Some(op)]).collect();
        let left = pair_by(&mut pairs, self.baseline.ops().iter().collect(), OpCost::origin);
        let left = pair_by(&mut pairs, left, |op| (op.scope(), op.operation()));
        pairs.extend(left.into_iter().map(|op| [Some(op), None]));
        pairs.sort_by_key(|pair| Reverse(cycles(pair)[0].abs_diff(cycles(pair)[1])));
        pairs
    }

    /// The later profile's page, which opens on the difference.
    pub fn to_html(&self) -> String {
        page::html(&self.profile, Some(self))
    }

    /// Writes that page. Fails unless the extension is `.html` and the file can be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        ensure!(names_page(path), File, "can't write {}: a difference is saved as a page", path.display();
            "end the name with .html");
        write(path, &self.to_html())
    }
}

/// Gives each of `earlier` to the first unpaired call with its key, and returns those left over.
fn pair_by<'a, K: Eq + Hash>(
    pairs: &mut [Pair<'a>],
    mut earlier: Vec<&'a OpCost>,
    key: impl Fn(&'a OpCost) -> K,
) -> Vec<&'a OpCost> {
    let mut waiting = HashMap::<K, VecDeque<usize>>::new();
    for (position, pair) in pairs.iter().enumerate() {
        if let [None, Some(op)] = pair {
            waiting.entry(key(op)).or_default().push_back(position);
        }
    }
    earlier.retain(|&op| {
        let partner = waiting.get_mut(&key(op)).and_then(VecDeque::pop_front);
        partner.inspect(|&position| pairs[position][0] = Some(op)).is_none()
    });
    earlier
}

fn cycles(pair: &Pair) -> [u64; 2] {
    pair.map(|op| op.map_or(0, |op| op.cycles))
}

fn row([before, after]: [u64; 2]) -> String {
    let change = match before {
        _ if before == after => "same".into(),
        0 => "new".into(),
        _ => format!("{:+.1}%", (after as f64 / before as f64 - 1.0) * 100.0),
    };
    format!("{before:>14} {after:>14} {change:>9}")
}

impl fmt::Display for ProfileDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = |guessed: bool, text| if guessed { text } else { "" };
        let is_guessed = |pair: &Pair| pair.iter().flatten().any(|op| op.lacks_estimate);
        let (mut pairs, heading) =
            (self.ops(), format!("{:>14} {:>14} {:>9}", "before", "after", "change"));
        write!(f, "{heading}")?;
        for (name, values) in self.totals() {
            let guessed = name.ends_with("cycles") && pairs.iter().any(is_guessed);
            write!(
                f,
                "\n{}  {}{}",
                row(values),
                name.replace('_', " "),
                mark(guessed, " (partly guessed)")
            )?;
        }
        pairs.retain(|pair| cycles(pair)[0] != cycles(pair)[1]);
        if pairs.is_empty() {
            return write!(f, "\n\nno call's cycles have changed");
        }
        write!(f, "\n\n{heading}  cycles of")?;
        for pair in pairs.iter().take(OPS_SHOWN) {
            let call = pair[1].or(pair[0]).expect("one side has the call").origin();
            write!(f, "\n{}  {call}{}", row(cycles(pair)), mark(is_guessed(pair), " (guessed)"))?;
        }
        match pairs.len().saturating_sub(OPS_SHOWN) {
            0 => Ok(()),
            hidden => write!(f, "\nand {hidden} smaller changes"),
        }
    }
}

impl fmt::Debug for ProfileDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
