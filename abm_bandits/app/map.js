// The map. All that stays put is painted once on a backdrop, which both sides share.

const MOST_NAMES = 50, SIZES = 5, MOST_ZOOM = 40;

/** The convex hull of points, by Andrew's monotone chain. */
function hull(points) {
  points.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const turn = (o, a, b) => (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0]);
  const half = (sorted) => {
    const chain = [];
    for (const point of sorted) {
      while (chain.length > 1 && turn(chain.at(-2), chain.at(-1), point) <= 0) chain.pop();
      chain.push(point);
    }
    return chain;
  };
  return [...half(points), ...half(points.reverse())];
}

class CityMap {
  constructor(scene, positions, cluster, links) {
    Object.assign(this, { scene, positions, links, units: cluster.length });
    const members = scene.clusters.map(() => []);
    cluster.forEach((c, u) => members[c].push([positions[2 * u], positions[2 * u + 1]]));
    this.outlines = scene.squares.length
      ? scene.squares.map(([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]])
      : members.map(hull);
    this.box = [Infinity, Infinity, -Infinity, -Infinity];
    for (const [x, y] of this.outlines.flat()) {
      const [left, bottom, right, top] = this.box;
      this.box = [Math.min(left, x), Math.min(bottom, y), Math.max(right, x), Math.max(top, y)];
    }
    this.backdrop = document.createElement("canvas");
    this.unzoom();
  }

  unzoom() {
    this.zoom = 1;
    this.shift = [0, 0];
  }

  /** Zoom by `factor`, keeping the point (x, y) of the canvas where it is. */
  zoomAt(x, y, factor) {
    const zoom = Math.min(MOST_ZOOM, Math.max(1, this.zoom * factor));
    const from = [x - this.width / 2, y - this.height / 2];
    this.shift = from.map((d, i) => d - ((d - this.shift[i]) * zoom) / this.zoom);
    this.zoom = zoom;
    this.pan(0, 0);
  }

  pan(dx, dy) {
    const reach = [this.width, this.height].map((size) => (size * (this.zoom - 1)) / 2);
    this.shift = [dx, dy].map((d, i) => Math.max(-reach[i], Math.min(reach[i], this.shift[i] + d)));
  }

  /** The unit at a click. Of two that are about as near, one that is present wins. */
  unitAt(x, y, arms) {
    let best = null, least = Math.max(14, 2 * this.radius);
    for (let u = 0; u < this.units; u++) {
      const distance = Math.hypot(this.x[u] - x, this.y[u] - y);
      const handicap = arms[u] < 0 ? this.radius : 0;
      if (distance + handicap < least) [best, least] = [u, distance + handicap];
    }
    return best;
  }

  draw(canvas, { arms, marks }, selected) {
    const surface = pen(canvas);
    if (!surface) return;
    const { g, width, height, ratio } = surface;
    const key = [width, height, ratio, this.zoom, ...this.shift].join();
    if (key !== this.key) this.prepare(surface, key);
    g.drawImage(this.backdrop, 0, 0, width, height);

    const differ = (a, b) => arms[a] >= 0 && arms[b] >= 0 && arms[a] !== arms[b];
    this.strokeLinks(g, differ, this.scene.colors.clash, Math.max(0.9, Math.min(2.4, this.radius / 2)));
    if (selected !== null) this.strokeLinks(g, (a, b) => a === selected || b === selected, INK, 1);

    // Whole device pixels spare the browser from resampling each dot.
    g.setTransform(1, 0, 0, 1, 0, 0);
    const half = this.spriteSide / 2;
    for (let u = 0; u < this.units; u++) {
      if (arms[u] < 0) continue;
      const dot = this.sprite(arms[u], Math.round((marks[u] / 255) * (SIZES - 1)), ratio);
      g.drawImage(dot, Math.round(this.x[u] * ratio - half), Math.round(this.y[u] * ratio - half));
    }
    g.setTransform(ratio, 0, 0, ratio, 0, 0);
    if (selected === null) return;
    for (const [color, lineWidth] of [["white", 4.5], [INK, 2]]) {
      g.beginPath();
      g.arc(this.x[selected], this.y[selected], 1.3 * this.radius + 4, 0, 2 * Math.PI);
      Object.assign(g, { strokeStyle: color, lineWidth });
      g.stroke();
    }
  }

  strokeLinks(g, wanted, strokeStyle, lineWidth) {
    const { links, x, y } = this;
    Object.assign(g, { strokeStyle, lineWidth });
    g.beginPath();
    for (let i = 0, drawn = 0; i < links.length; i += 2) {
      const a = links[i], b = links[i + 1];
      if (!wanted(a, b)) continue;
      g.moveTo(x[a], y[a]);
      g.lineTo(x[b], y[b]);
      // The cost of one path grows faster than its length.
      if (++drawn % 64 === 0) g.stroke(), g.beginPath();
    }
    g.stroke();
  }

  /** A dot. A failure has a white centre; a real outcome is larger where it is better. */
  sprite(arm, level, ratio) {
    const key = arm * SIZES + level;
    if (this.sprites[key]) return this.sprites[key];
    const canvas = document.createElement("canvas"), middle = this.spriteSide / 2 / ratio;
    canvas.width = canvas.height = this.spriteSide;
    const g = canvas.getContext("2d"), { binary, colors } = this.scene;
    const radius = this.radius * (binary ? 1 : 0.6 + (0.7 * level) / (SIZES - 1));
    g.scale(ratio, ratio);
    disc(g, middle, middle, radius, colors.arms[arm], radius > 2 && "rgba(31, 41, 51, 0.6)");
    if (binary && !level) disc(g, middle, middle, 0.58 * radius, "white");
    return (this.sprites[key] = canvas);
  }

  prepare({ g: main, width, height, ratio, em }, key) {
    const [left, bottom, right, top] = this.box, city = this.scene.squares.length > 0;
    const side = Math.min(width, height), margin = city ? 1.2 * em : 1.7 * em;
    const fit = Math.min(
      (width - 2 * margin) / (right - left || 1), (height - 2 * margin) / (top - bottom || 1));
    const scale = fit * this.zoom;
    const place = ([x, y]) => [
      width / 2 + (x - (left + right) / 2) * scale + this.shift[0],
      height / 2 - (y - (bottom + top) / 2) * scale + this.shift[1],
    ];
    Object.assign(this, { key, width, height, sprites: [] });
    this.x = new Float32Array(this.units);
    this.y = new Float32Array(this.units);
    for (let u = 0; u < this.units; u++) {
      [this.x[u], this.y[u]] = place([this.positions[2 * u], this.positions[2 * u + 1]]);
    }
    const room = (side * this.zoom ** 0.7) / Math.sqrt(this.units);
    this.radius = Math.max(1.2, Math.min(this.units > 1 ? 9 : 28, room * (city ? 0.3 : 0.16)));
    this.spriteSide = 2 * Math.ceil((1.3 * this.radius + 1) * ratio);

    Object.assign(this.backdrop, { width: main.canvas.width, height: main.canvas.height });
    const g = this.backdrop.getContext("2d"), outlines = this.outlines.map((o) => o.map(place));
    g.scale(ratio, ratio);
    g.fillStyle = city ? ROAD : "#fbfcfd";
    g.fillRect(0, 0, width, height);
    if (city) this.paintRoads(g, place, width, height);
    for (const outline of outlines.filter((points) => points.length)) {
      const color = city ? "white" : "#e9edf2";
      g.beginPath();
      outline.forEach(([x, y]) => g.lineTo(x, y));
      g.lineTo(outline[0][0] + 0.01, outline[0][1]);
      g.closePath();
      Object.assign(g, { fillStyle: color, strokeStyle: color, lineJoin: "round" });
      g.lineWidth = this.radius * (city ? 2.5 : 3.4);
      g.fill();
      g.stroke();
    }
    const faint = Math.max(0.12, Math.min(0.9, 500 / (this.links.length / 2) * this.zoom));
    this.strokeLinks(g, () => true, `rgba(110, 122, 138, ${faint})`, 0.8);
    for (let u = 0; u < this.units; u++) disc(g, this.x[u], this.y[u], 0.42 * this.radius, ABSENT);
    if (outlines.length > 1 && outlines.length <= MOST_NAMES * this.zoom ** 2) {
      g.font = `${outlines.length > 16 ? em - 2 : em}px ${FAMILY}`;
      this.paintNames(g, outlines, city, width);
    }
  }

  paintRoads(g, place, width, height) {
    const middles = (axis) => {
      const starts = [...new Set(this.scene.squares.map((s) => s[axis]))].sort((a, b) => a - b);
      const size = this.scene.squares[0][axis + 2];
      return starts.slice(1).map((start, i) => place(Array(2).fill((starts[i] + size + start) / 2))[axis]);
    };
    for (const x of middles(0)) stroke(g, [[x, 0], [x, height]], "white", 1, [5, 5]);
    for (const y of middles(1)) stroke(g, [[0, y], [width, y]], "white", 1, [5, 5]);
  }

  /** Each cluster's name above it, unless an earlier one is in the way. */
  paintNames(g, outlines, city, width) {
    const taken = [];
    g.textBaseline = "bottom";
    outlines.forEach((outline, c) => {
      if (!outline.length) return;
      const peak = outline.reduce((a, b) => (b[1] < a[1] ? b : a)), name = this.scene.clusters[c];
      if (peak[0] < 0 || peak[0] > width) return;
      const half = Math.min(90, g.measureText(name).width) / 2, y = peak[1] - 1.3 * this.radius;
      const x = city ? outline[0][0] + half : Math.max(half, Math.min(width - half, peak[0]));
      if (taken.some(([u, v, h]) => Math.abs(u - x) < h + half + 3 && Math.abs(v - y) < 12)) return;
      taken.push([x, y, half]);
      write(g, name, x, y, "center", MUTED, 90);
    });
  }
}
