// The Vue component. Arrays stay in `this.held`, out of reach of Vue's costly change tracking.

const ARRAYS = { uint8: Uint8Array, int16: Int16Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array };
const MOST_KEYS = 8;
const ADDRESS_PAUSE = 1000; // Milliseconds. Browsers refuse an address that changes too often.

/** A message's buffer as a typed array. The copy aligns it. */
function typed(Type, buffer) {
  const view = ArrayBuffer.isView(buffer) ? buffer : new DataView(buffer);
  return new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

module.exports = {
  data: () => ({
    scene: null, view: null, aim: 0, dashes: DASHES, menu: false, playing: false, interval: 100, stride: 1,
    busy: "", drafts: {}, change: { name: "", who: "", text: "" },
    // In a notebook the window is not ours, and neither is its address.
    alone: Boolean(window.solara),
  }),

  mounted() {
    this.held = { sides: [], asked: 0, observer: new ResizeObserver(() => this.repaint()) };
    this.held.observer.observe(this.$el);
    document.fonts.load(`1em ${FAMILY}`).then(() => {
      if (this.held.map) this.held.map.key = null;
      this.repaint();
    });
    this.tell("open", this.alone ? location.search : "");
  },

  destroyed() {
    this.playing = false;
    clearTimeout(this.held.noting);
    this.held.observer.disconnect();
  },

  computed: {
    /** The arms that the legend names: all of a few, or some of many. */
    keys() {
      const count = this.scene.arms.length, shown = Math.min(count, MOST_KEYS);
      return Array.from({ length: shown }, (_, i) => Math.round((i * (count - 1)) / (shown - 1 || 1)));
    },
    grid() {
      return panelOrder(this.scene, this.view.shown.length);
    },
    smoothedDays() {
      return SMOOTH * (this.view.days[1] || 1);
    },
    paged() {
      return this.view.shown.length < this.scene.clusters.length;
    },
    /** Rivals share one map, which stands before their own cards. */
    cards() {
      const { rivals } = this.scene, own = this.view.sides.map((own, side) => ({ key: side, own, side, map: !rivals }));
      return rivals && !this.scene.single ? [{ key: "market", side: 0, map: true }, ...own] : own;
    },
    tagged() {
      return this.view.shown.filter((c) => this.scene.tags[c] !== this.scene.clusters[c]);
    },
    running() {
      return this.playing || this.view.hurried;
    },
    changeable() {
      return [...new Set([...this.scene.settings, ...this.scene.traits])];
    },
  },

  methods: {
    number: NUMBER.format,

    tell(...order) {
      // A day that was asked for after one of these would be played in the new race.
      if (["reset", "enter", "apply", "back"].includes(order[0])) this.playing = false;
      this.order(order);
    },

    jupyter_frame({ view, scene, restarted, answering }, kinds, buffers) {
      const { held } = this;
      if (!held || !(scene || this.scene)) return;
      const arrays = Object.fromEntries(Object.entries(kinds).map(([name, kind], i) => [name, typed(ARRAYS[kind], buffers[i])]));
      if (scene) this.enter(Object.freeze(scene), arrays, restarted);
      for (const [name, array] of Object.entries(arrays)) {
        if (/\d$/.test(name)) (held.sides[name.at(-1)] ||= {})[name.slice(0, -1)] = array;
      }
      if (view.level !== this.view?.level) held.axes.level = new Axis();
      if (view.selected !== this.view?.selected && (view.selected !== null || this.change.who[0] === "u")) {
        this.change.who = view.selected === null ? "" : `u${view.selected}`;
      }
      if (answering === "play") held.waiting = false;
      if (view.ended) this.playing = false;
      this.view = Object.freeze(view);
      this.repaint();
      // An address that could not be followed stays, so that it can be tried again.
      if (this.alone && !view.message) this.noteAddress();
    },

    jupyter_busy(text) { this.busy = text; },

    jupyter_save(name, [content]) {
      const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([content])) });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    },

    enter(scene, { positions, cluster }, restarted) {
      const { held } = this;
      this.scene = scene;
      if (!restarted && held.map) return Object.assign(held.map, { scene });
      Object.assign(held, { map: new CityMap(scene, positions, cluster), axes: newAxes() });
      Object.assign(this, { aim: scene.aim, playing: false });
      this.drafts = Object.fromEntries(scene.fields.map(({ key, text }) => [key, text]));
      if (!this.changeable.includes(this.change.name)) this.change.name = this.changeable[0];
      if (this.alone) document.title = `${scene.name} · abm-bandits`;
    },

    noteAddress() {
      const { held } = this, wait = (this.running ? ADDRESS_PAUSE : ADDRESS_PAUSE / 10) - (performance.now() - (held.noted || 0));
      clearTimeout(held.noting);
      if (wait > 0) held.noting = setTimeout(() => this.noteAddress(), wait);
      else if (location.search !== `?${this.view.address}`) {
        held.noted = performance.now();
        history.replaceState(history.state, "", `?${this.view.address}`);
      }
    },

    /** Everything is painted in one animation frame, of which a hidden tab gets none. */
    repaint() {
      const { held } = this;
      if (held.painting || !this.view) return;
      held.painting = true;
      requestAnimationFrame(() => {
        held.painting = false;
        this.goOn(); // Asking first lets the server play the next day while this one is painted.
        paint(this.$el, this.scene, this.view, held, this.aim);
        this.$el.dataset.painted = this.view.day;
      });
    },

    /** Ask for more days, unless some are under way or it is too soon. */
    goOn() {
      const { held, view } = this, wait = view.hurried ? 0 : held.asked + this.interval - performance.now();
      clearTimeout(held.timer);
      if (held.waiting || !this.running) return;
      if (wait > 0) return (held.timer = setTimeout(() => this.goOn(), wait));
      Object.assign(held, { waiting: true, asked: performance.now() });
      this.tell("play", view.hurried ? 0 : this.stride);
    },

    playOrPause() {
      this.playing = !this.running && !this.view.ended;
      this.held.waiting = false; // An answer may have been lost with the connection.
      this.playing ? this.goOn() : this.tell("pause");
    },

    skip(days) {
      this.held.waiting = true;
      this.tell("play", days);
    },

    toggleMenu() {
      this.menu = !this.menu;
      if (this.menu) this.$el.scrollIntoView();
    },

    armName(arm) {
      const name = this.scene.arms[arm];
      return this.scene.numbered && name !== `arm ${arm}` ? `${arm}: ${name}` : name;
    },

    sideName(side) {
      return this.scene.rivals ? `Seller ${side}` : side ? "Right" : "Left";
    },

    isOn(race) {
      return race.learners.every((label, side) => label === this.view.sides[side].label);
    },

    swap(side, event) {
      const labels = this.view.sides.map((own) => own.label);
      labels[side] = event.target.value;
      this.tell("enter", labels);
    },

    give(side, cluster, event) {
      this.tell("assign", side, cluster, Number(event.target.value));
      if (cluster === null) event.target.value = "";
    },

    intervene() {
      const { name, who, text } = this.change;
      this.tell("intervene", name, this.scene.traits.includes(name) ? who : "", text);
    },

    press(event) {
      this.held.drag = { x: event.clientX, y: event.clientY, moved: 0 };
      event.target.setPointerCapture(event.pointerId);
    },

    drag(event) {
      const { drag, map } = this.held;
      if (!drag) return;
      const dx = event.clientX - drag.x, dy = event.clientY - drag.y;
      Object.assign(drag, { x: event.clientX, y: event.clientY, moved: drag.moved + Math.hypot(dx, dy) });
      map.pan(dx, dy);
      this.repaint();
    },

    release(side, event) {
      const { drag, map, sides } = this.held;
      this.held.drag = null;
      if (drag && drag.moved < 5) this.tell("pick", side, map.unitAt(side, event.offsetX, event.offsetY, sides[side]));
    },

    wheel(event) {
      if (!event.ctrlKey && this.held.map.zoom === 1) return; // The page scrolls.
      event.preventDefault();
      this.held.map.zoomAt(event.offsetX, event.offsetY, Math.exp(-Math.sign(event.deltaY) / 4));
      this.repaint();
    },

    /** Arrows go to the nearest unit in their direction. */
    steer(side, event) {
      const { map, sides } = this.held, { selected } = this.view, { x, y } = map.layers[side];
      const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
      const from = x[selected] === undefined ? [map.width / 2, map.height / 2] : [x[selected], y[selected]];
      if (event.ctrlKey || event.metaKey || event.altKey || !(way || zoom || event.key === "Escape")) return;
      event.preventDefault();
      if (zoom) return map.zoomAt(...from, zoom), this.repaint();
      let best = way ? selected : null, least = Infinity;
      (way ? sides[side].fate : []).forEach((fate, u) => {
        const dx = x[u] - from[0], dy = y[u] - from[1], ahead = dx * way[0] + dy * way[1];
        const cost = 3 * Math.hypot(dx, dy) - 2 * ahead;
        if (fate !== GONE && (ahead > 0 || selected === null) && cost < least) [best, least] = [u, cost];
      });
      if (best !== null) map.pan(from[0] - x[best], from[1] - y[best]);
      this.tell("pick", side, best);
    },
  },
};
