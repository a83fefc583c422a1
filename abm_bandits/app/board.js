// The Vue component. Arrays stay in `this.held`, out of reach of Vue's costly change tracking.

/** A message's buffer as a typed array. The copy aligns it. */
function typed(Type, buffer) {
  const view = ArrayBuffer.isView(buffer) ? buffer : new DataView(buffer);
  return new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

const MOST_KEYS = 8;

module.exports = {
  data: () => ({ scene: null, view: null, aim: 0, dashes: DASHES }),

  mounted() {
    this.held = { observer: new ResizeObserver(() => this.repaint()) };
    this.held.observer.observe(this.$el);
    document.fonts.ready.then(() => this.repaint());
    this.opened();
  },

  destroyed() {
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
  },

  methods: {
    jupyter_frame(view, scene, version, buffers) {
      const { held } = this;
      if (!held) return;
      if (scene && version !== held.version) {
        const [positions, cluster, links] = buffers.slice(6);
        held.version = version;
        held.map = new CityMap(
          scene, typed(Float32Array, positions), typed(Uint32Array, cluster), typed(Uint32Array, links));
        held.axes = { reward: new Axis(), regret: new Axis(), lost: new Axis(), minds: [new Axis(), new Axis()] };
        this.scene = Object.freeze(scene);
        this.aim = scene.aim;
      }
      if (version !== held.version) return;
      held.sides = [0, 3].map((first) => ({
        arms: typed(Int16Array, buffers[first]),
        marks: typed(Uint8Array, buffers[first + 1]),
        totals: new Totals(view.days, typed(Float64Array, buffers[first + 2])),
      }));
      held.unconfirmed = true;
      this.view = Object.freeze(view);
      this.repaint();
    },

    /** Everything is painted in one animation frame, after Vue has laid out the text. */
    repaint() {
      const { held } = this;
      if (held.waiting || !this.view) return;
      held.waiting = true;
      requestAnimationFrame(() => {
        held.waiting = false;
        // Confirming first lets the server prepare the next frame while this one is painted.
        if (held.unconfirmed) this.drawn();
        held.unconfirmed = false;
        this.paint();
        this.$el.dataset.painted = this.view.day;
      });
    },

    paint() {
      const { scene, view, held: { map, sides, axes } } = this;
      const canvas = (name) => this.$el.querySelector(`canvas[data-is="${name}"]`);
      sides.forEach((own, side) => {
        // Minds of one shape share an axis, so that they can be compared.
        const { mind } = view.sides[side];
        const alike = view.sides.map((other) => other.mind).filter((other) => other.several === mind.several);
        const axis = fitMinds(axes.minds[Number(mind.several)], alike);
        map.draw(canvas(`map${side}`), own, view.selected);
        drawMind(canvas(`mind${side}`), scene, mind, view.shown, axis);
      });
      const totals = sides.map((own) => own.totals), { reward } = scene.words;
      const both = (values) => totals.map((own, side) => ({ values: values(own), color: scene.colors.sides[side] }));
      const mark = (i, values) => ({ values, color: INK, dash: DASHES[i] });
      const marks = scene.benchmarks.map((_, i) => mark(i, totals[0].daily(FIRST_BENCHMARK + i, SMOOTH)));
      drawLines(canvas("reward"), scene, view.days, [...both((own) => own.daily(REWARD, SMOOTH)), ...marks], axes.reward, `${reward} a day`);
      drawLines(canvas("lost"), scene, view.days, both((own) => own.running(LOST)), axes.lost, `${reward} lost`);
      if (scene.benchmarks.length) {
        const regrets = both((own) => {
          const expected = own.running(EXPECTED);
          return own.running(FIRST_BENCHMARK + this.aim).map((best, i) => best - expected[i]);
        });
        const zero = mark(this.aim, view.days.map(() => 0));
        drawLines(canvas("regret"), scene, view.days, [zero, ...regrets], axes.regret, `${reward} missed`);
      }
      drawShares(canvas("shares"), scene, totals, view.sides.map((s) => s.label), view.best[this.aim]);
    },

    armName(arm) {
      const name = this.scene.arms[arm];
      return this.scene.numbered && name !== `arm ${arm}` ? `${arm}: ${name}` : name;
    },

    isOn(race) {
      return race.learners.every((label, side) => label === this.view.sides[side].label);
    },

    swap(side, event) {
      const labels = this.view.sides.map((own) => own.label), chosen = event.target.value;
      event.target.value = labels[side]; // Until the server has accepted it.
      labels[side] = chosen;
      this.enter(labels);
    },

    give(side, cluster, event) {
      this.assign({ side, cluster, arm: Number(event.target.value) });
      if (cluster === null) event.target.value = "";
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
      if (drag && drag.moved < 5) this.pick({ unit: map.unitAt(event.offsetX, event.offsetY, sides[side].arms) });
    },

    wheel(event) {
      if (event.deltaY >= 0 && this.held.map.zoom === 1) return; // The page scrolls.
      event.preventDefault();
      this.held.map.zoomAt(event.offsetX, event.offsetY, Math.exp(-Math.sign(event.deltaY) / 4));
      this.repaint();
    },
  },
};
