// Sums spans into pixels, so that a pixel shows the true mix of whatever lies under it.

/** Sums rectangles with fractional edges, in a channel for each activity and one for what is too fine to draw. */
class Raster {
  static CHANNELS = 5;
  static HATCH = 12;

  constructor(width, rows) {
    Object.assign(this, { width, rows, line: (width + 2) * Raster.CHANNELS });
    // For each row that differs from the one above: by how much, as differences from left to right.
    this.changes = Array(rows + 2).fill(null);
  }

  add(channel, weight, [left, right], [top, bottom]) {
    if (right <= left || bottom <= top || weight === 0) return;
    this.corner(channel, weight, left, top);
    this.corner(channel, -weight, right, top);
    this.corner(channel, -weight, left, bottom);
    this.corner(channel, weight, right, bottom);
  }

  corner(channel, weight, x, y) {
    const [row, down, across] = [Math.floor(y), y % 1, x % 1];
    const at = Math.floor(x) * Raster.CHANNELS + channel;
    for (let below = 0; below < (down > 0 ? 2 : 1); below++) {
      const changes = (this.changes[row + below] ??= new Float64Array(this.line));
      const amount = weight * (below ? down : 1 - down);
      changes[at] += amount * (1 - across);
      changes[at + Raster.CHANNELS] += amount * across;
    }
  }

  picture(height) {
    const { CHANNELS, HATCH } = Raster;
    const [image, sums, bytes] = [new ImageData(this.width, height), new Float64Array(this.line), this.width * 4];
    for (let y = 0, row = 0, lastChange = 0; y < height; y++) {
      for (; row <= ((y + 0.5) * this.rows) / height; row++) {
        const changes = this.changes[row];
        if (!changes) continue;
        for (let at = CHANNELS; at < this.line; at++) changes[at] += changes[at - CHANNELS];
        for (let at = 0; at < this.line; at++) sums[at] += changes[at];
        lastChange = y;
      }
      if (y - lastChange >= HATCH) image.data.copyWithin(y * bytes, (y - HATCH) * bytes, (y - HATCH + 1) * bytes);
      else this.paint(image.data.subarray(y * bytes, (y + 1) * bytes), sums, y);
    }
    const canvas = el("canvas", { width: this.width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** What is too fine is hatched, since blending compute with exchange would give the grey of waiting. */
  paint(pixels, sums, y) {
    const { CHANNELS, HATCH } = Raster;
    const [paints, ground] = [ACTIVITIES.map(rgb), rgb("empty")];
    for (let x = 0, at = 0; x < this.width; x++, at += CHANNELS) {
      const stripe = sums[at + 4] > 0.75 ? (x + y) % HATCH : -1;
      let red = ground[0], green = ground[1], blue = ground[2];
      for (let kind = 0, edge = 0; kind < 4; kind++) {
        let share = sums[at + kind];
        if (share < 1e-4) continue;
        if (stripe >= 0) share = Math.max(0, Math.min(edge + share * HATCH, stripe + 1) - Math.max(edge, stripe));
        edge += sums[at + kind] * HATCH;
        red += share * (paints[kind][0] - ground[0]);
        green += share * (paints[kind][1] - ground[1]);
        blue += share * (paints[kind][2] - ground[2]);
      }
      pixels[4 * x] = red;
      pixels[4 * x + 1] = green;
      pixels[4 * x + 2] = blue;
      pixels[4 * x + 3] = 255;
    }
  }
}

