//! Pictures of which tile holds which block.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use tilery_ir::Runs;
use tilery_tensor::escape_markup;

use crate::{GlobalArray, Layout};

/// A side of more blocks than this shows only those at its ends.
const MOST_SHOWN: usize = 8;

/// Draws where an array lives. For a tile array, pass `&x.array()`.
pub fn visualize(array: &GlobalArray) -> Picture {
    let ty = array.aval();
    let Some(layout) = array.layout() else {
        return Picture {
            caption: vec![format!("{ty} on the host, with no place yet")],
            table: Vec::new(),
        };
    };
    let block = layout.block_shape(ty.shape());
    let bytes = block.iter().product::<usize>() * ty.dtype().width();
    let parts: usize = (0..ty.ndim()).map(|axis| layout.parts(axis)).product();
    let mut blocks = format!("{parts} x {}{block:?}, {bytes} bytes a tile", ty.dtype());
    blocks.extend(
        (parts < layout.tiles().len())
            .then(|| format!(", {} copies of each", layout.tiles().len() / parts)),
    );
    let mut caption = vec![format!("{ty} as {layout}"), blocks];

    // The table's sides are the two axes with the most parts.
    let mut axes: Vec<_> = (0..ty.ndim()).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(layout.parts(axis)));
    let hidden = axes.split_off(axes.len().min(2));
    axes.sort_unstable();
    if ty.ndim() > 2 {
        let mut note = format!("axis {} runs down, and axis {} across", axes[0], axes[1]);
        if hidden.iter().any(|&axis| layout.parts(axis) > 1) {
            note += "; a cell has the tiles for every part of the other axes";
        }
        caption.push(note);
    }
    let [down, across] = [0, 1].map(|side| Side::of(&layout, ty.shape(), axes.get(side).copied()));
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (shard, tile) in layout.tiles().iter().enumerate() {
        holders.entry((down.part_of[shard], across.part_of[shard])).or_default().push(tile);
    }

    let heading = |text: String| Cell { text, tile: None };
    let mut table = vec![[String::new()].into_iter().chain(across.labels()).map(heading).collect()];
    for (row, label) in down.shown.iter().zip(down.labels()) {
        let cells = across.shown.iter().map(|column| match row.zip(*column) {
            Some(place) => Cell::holding(&holders[&place]),
            None => heading("...".into()),
        });
        table.push([heading(label)].into_iter().chain(cells).collect());
    }
    Picture { caption, table }
}

/// The parts of one axis.
struct Side {
    len: Option<usize>,
    block: usize,
    /// For each tile of the mesh.
    part_of: Vec<usize>,
    /// A gap is `None`.
    shown: Vec<Option<usize>>,
}

impl Side {
    fn of(layout: &Layout, shape: &[usize], axis: Option<usize>) -> Self {
        let parts = axis.map_or(1, |axis| layout.parts(axis));
        let shown = match parts {
            ..=MOST_SHOWN => (0..parts).map(Some).collect(),
            _ => vec![Some(0), Some(1), Some(2), None, Some(parts - 2), Some(parts - 1)],
        };
        let len = axis.map(|axis| shape[axis]);
        let part_of = axis.map_or(vec![0; layout.tiles().len()], |it| layout.part_of_each_tile(it));
        Self { len, block: len.unwrap_or(1).div_ceil(parts), part_of, shown }
    }

    fn labels(&self) -> impl Iterator<Item = String> {
        self.shown.iter().map(|part| match (part.map(|part| part * self.block), self.len) {
            (None, _) => "...".into(),
            (_, None) => String::new(),
            (Some(start), Some(len)) if start >= len => "padding".into(),
            (Some(start), Some(len)) => format!("{start}:{}", len.min(start + self.block)),
        })
    }
}

#[derive(Clone, Debug)]
struct Cell {
    text: String,
    /// The first tile that holds the block, which decides its colour.
    tile: Option<usize>,
}

impl Cell {
    fn holding(tiles: &[usize]) -> Self {
        const WIDEST: usize = 20;
        let list = tiles.iter().copied().collect::<Runs>().to_string();
        let text = match tiles {
            [tile] => format!("tile {tile}"),
            _ if list.len() <= WIDEST => format!("tiles {}", list.trim_matches(['[', ']'])),
            _ => format!("{} tiles from {}", tiles.len(), tiles[0]),
        };
        Self { text, tile: Some(tiles[0]) }
    }
}

/// A table of an array's blocks, with the tiles that hold each. `Display` draws it as text.
#[derive(Clone)]
pub struct Picture {
    caption: Vec<String>,
    /// The first row and the first column hold ranges of indices.
    table: Vec<Vec<Cell>>,
}

impl Picture {
    /// The picture as a fragment of HTML, in colour, for a light or a dark page.
    pub fn to_html(&self) -> String {
        let caption: Vec<_> = self.caption.iter().map(|line| escape_markup(line)).collect();
        let mut html =
            format!("<div style=\"font:13px monospace\"><p>{}</p>", caption.join("<br>"));
        html += "<table style=\"border-collapse:separate;border-spacing:3px\">";
        for row in &self.table {
            html += "<tr style=\"background:none\">";
            for Cell { text, tile } in row {
                // Steps of the golden angle keep neighbours apart in hue.
                let colour =
                    |tile| format!("color:#111;background:hsl({},65%,80%)", tile * 137 % 360);
                let look = tile.map_or("opacity:.7".into(), colour);
                let _ = write!(
                    html,
                    "<td style=\"padding:8px 12px;text-align:center;{look}\">{text}</td>"
                );
            }
            html += "</tr>";
        }
        html + "</table></div>"
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.caption.join("\n"))?;
        let Some((headings, rows)) = self.table.split_first() else { return Ok(()) };
        let width = |column: usize| self.table.iter().map(|row| row[column].text.len()).max();
        let widths: Vec<_> = (0..headings.len()).flat_map(width).collect();
        let margin = widths[0];
        let line = |row: &[Cell], wall: &str| {
            let cells =
                row.iter().zip(&widths).skip(1).map(|(it, width)| format!(" {:^width$} ", it.text));
            format!("{:>margin$} {wall}{}{wall}", row[0].text, cells.collect::<Vec<_>>().join(wall))
        };
        let rule = |[left, middle, right]: [&str; 3]| {
            let spans: Vec<_> = widths[1..].iter().map(|width| "─".repeat(width + 2)).collect();
            format!("{:margin$} {left}{}{right}", "", spans.join(middle))
        };
        let body: Vec<_> = rows.iter().map(|row| line(row, "│")).collect();
        let body = body.join(&format!("\n{}\n", rule(["├", "┼", "┤"])));
        let (top, bottom) = (rule(["┌", "┬", "┐"]), rule(["└", "┴", "┘"]));
        write!(f, "\n{}\n{top}\n{body}\n{bottom}", line(headings, " ").trim_end())
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
