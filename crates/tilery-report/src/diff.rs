//! The difference between two profiles.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::hash::Hash;
use std::path::Path;

use tilery_machine::{OpCost, Profile, scopes};
use tilery_tensor::{Result, ensure};

use super::{Report, names_page, page, write};

const OPS_SHOWN: usize = 20;

/// What has changed from a baseline to another profile. `Display` prints it.
///
/// Calls with one scope and name are paired in the order of their first use. Neither a line nor the
/// planner's split is part of that, so a call is still recognised after it has moved or grown.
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
        let mut namesakes = BTreeMap::<_, [Vec<&OpCost>; 2]>::new();
        for (side, profile) in [&self.baseline, &self.profile].into_iter().enumerate() {
            for op in profile.ops() {
                let name = (scopes::names(op).collect::<Vec<_>>(), op.operation());
                namesakes.entry(name).or_default()[side].push(op);
            }
        }
        let mut pairs: Vec<_> = namesakes.into_values().flat_map(paired).collect();
        pairs.sort_by_key(|pair| Reverse(cycles(pair)[0].abs_diff(cycles(pair)[1])));
        pairs
    }

    /// The same difference, whose page leaves out the text of your source files.
    #[must_use]
    pub fn without_source(&self) -> Self {
        Self::new(&self.profile.without_source(), &self.baseline)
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

/// Pairs calls of one name. If some came or went, order alone would pair the later ones wrongly, so
/// an unchanged cost or line goes first. So does the cost if calls only changed places.
fn paired<'a>([mut earlier, later]: [Vec<&'a OpCost>; 2]) -> Vec<Pair<'a>> {
    let cost = |op: &OpCost| (op.cycles, op.calls, op.exchange_bytes, op.host_bytes);
    let costs = |ops: &[&OpCost]| {
        let mut costs: Vec<_> = ops.iter().map(|op| cost(op)).collect();
        costs.sort_unstable();
        costs
    };
    let mut pairs: Vec<_> = later.iter().map(|&op| [None, Some(op)]).collect();
    if earlier.len() != later.len() || costs(&earlier) == costs(&later) {
        earlier = pair_by(&mut pairs, earlier, cost);
        earlier = pair_by(&mut pairs, earlier, OpCost::source_line);
    }
    let gone = pair_by(&mut pairs, earlier, |_| ());
    pairs.into_iter().chain(gone.into_iter().map(|op| [Some(op), None])).collect()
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
