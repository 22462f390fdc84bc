//! The shape of a network: the one among a chip's tiles, or the one among chips.

/// How the nodes of a network are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topology {
    /// Every node reaches every other directly, so only their ports limit them.
    Switch,
    Line,
    Ring,
    Mesh,
    Torus,
}

impl Topology {
    /// A switch within a chip is called a crossbar.
    pub const AMONG_TILES: &[(&str, Self)] = &[
        ("crossbar", Self::Switch),
        ("line", Self::Line),
        ("ring", Self::Ring),
        ("mesh", Self::Mesh),
        ("torus", Self::Torus),
    ];
    pub const AMONG_CHIPS: &[(&str, Self)] = &[
        ("line", Self::Line),
        ("ring", Self::Ring),
        ("mesh", Self::Mesh),
        ("torus", Self::Torus),
        ("switch", Self::Switch),
    ];

    pub fn wraps(self) -> bool {
        matches!(self, Self::Ring | Self::Torus)
    }
}

/// The way that a message travels along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Shortest,
    Forward,
    Backward,
}

/// Dimension-order routing: a message finishes one axis before it starts the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Routing {
    x_first: bool,
    pub way: Way,
}

impl Routing {
    pub const XY: Self = Self { x_first: true, way: Way::Shortest };
    pub const ALL: &[(&str, Self)] = &[
        ("xy", Self::XY),
        ("yx", Self { x_first: false, way: Way::Shortest }),
        ("+x+y", Self { x_first: true, way: Way::Forward }),
        ("+y+x", Self { x_first: false, way: Way::Forward }),
        ("-x-y", Self { x_first: true, way: Way::Backward }),
        ("-y-x", Self { x_first: false, way: Way::Backward }),
    ];
}

/// What a spec says of one level's network, whatever its number of nodes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Wiring {
    pub topology: Topology,
    /// 0 leaves it to the number of nodes.
    pub columns: u64,
    /// One for each of the networks that run side by side.
    pub routings: Vec<Routing>,
}

impl Wiring {
    pub fn of(topology: Topology) -> Self {
        Self { topology, columns: 0, routings: vec![Routing::XY] }
    }

    /// A switch has none. If the last row lacks some nodes, it still has their routers.
    pub fn grids(&self, nodes: usize) -> impl Iterator<Item = Grid> {
        let columns = match (self.topology, self.columns) {
            (Topology::Switch, _) => None,
            (Topology::Line | Topology::Ring, _) => Some(nodes),
            (_, 0) => Some(squarest_width(nodes)),
            (_, columns) => Some(nodes.min(columns as usize)),
        };
        self.routings.iter().filter_map(move |&Routing { x_first, way }| {
            let (columns, wraps) = (columns?, self.topology.wraps());
            let [x, y] =
                [columns, nodes.div_ceil(columns)].map(|len| GridAxis::new(len, wraps, way));
            Some(Grid { columns, x_first, axes: if x_first { [x, y] } else { [y, x] } })
        })
    }
}

/// The longer side of the squarest rectangle of exactly `count` places.
pub fn squarest_width(count: usize) -> usize {
    count / (1..=count.isqrt()).rfind(|&rows| count.is_multiple_of(rows)).unwrap_or(1)
}

/// One network of routers in rows, in which node `n` is in column `n % columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The routers in a row.
    pub columns: usize,
    x_first: bool,
    /// In the order in which a message travels along them.
    pub axes: [GridAxis; 2],
}

impl Grid {
    /// A node's position on each of the [`axes`](Self::axes).
    pub fn place(&self, node: usize) -> [usize; 2] {
        let (x, y) = (node % self.columns, node / self.columns);
        if self.x_first { [x, y] } else { [y, x] }
    }

    /// The inverse of [`place`](Self::place).
    pub fn node(&self, [first, second]: [usize; 2]) -> usize {
        if self.x_first { second * self.columns + first } else { first * self.columns + second }
    }
}

/// A line or a ring of routers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridAxis {
    /// The number of routers.
    pub len: usize,
    /// Whether the last is linked to the first.
    pub wraps: bool,
    /// The most hops that a message makes towards higher positions.
    pub ahead: usize,
    /// The most that it makes towards lower ones.
    pub behind: usize,
}

impl GridAxis {
    /// A message to the far side of an even ring goes forward.
    fn new(len: usize, wraps: bool, way: Way) -> Self {
        let (ahead, behind) = match way {
            _ if !wraps => (len - 1, len - 1),
            Way::Shortest => (len / 2, (len - 1) / 2),
            Way::Forward => (len - 1, 0),
            Way::Backward => (0, len - 1),
        };
        Self { len, wraps, ahead, behind }
    }

    /// The links that a message crosses between two positions.
    pub fn hops(&self, from: usize, to: usize) -> usize {
        match (to + self.len - from) % self.len {
            _ if !self.wraps => from.abs_diff(to),
            forward if forward <= self.ahead => forward,
            forward => self.len - forward,
        }
    }

    /// The same axis for messages that go from their receivers to their senders.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self { ahead: self.behind, behind: self.ahead, ..self }
    }
}
