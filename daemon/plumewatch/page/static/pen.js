// What is drawn on a chart beside its series: alarms, set points, breaches and model changes.

function paint(plot, painter) {
  if (!painter || plot.scales.x.min == null) return;
  plot.ctx.save();
  painter(new Pen(plot));
  plot.ctx.restore();
}

const markMoment = (pen) => feed.live || pen.upright(lens.moment, "text", []);

/** Draws on a chart in its own units. */
class Pen {
  #plot;
  #captionEnd = -Infinity;

  constructor(plot) {
    this.#plot = plot;
    this.ctx = plot.ctx;
    this.box = plot.bbox;
  }

  x = (time) => this.#plot.valToPos(time, "x", true);
  y = (value) => this.#plot.valToPos(value, "y", true);
  holds = (time) => time >= this.#plot.scales.x.min && time <= this.#plot.scales.x.max;

  /** Shades a stretch of time, under a bar that carries the caption. */
  stretch(from, to, colour, caption) {
    const { ctx, box } = this;
    const left = Math.max(this.x(from), box.left);
    const width = Math.min(this.x(to), box.left + box.width) - left;
    if (width < 0) return;
    ctx.fillStyle = ink(colour);
    ctx.fillRect(left, box.top, Math.max(width, 1), 3 * uPlot.pxRatio);
    ctx.globalAlpha = 0.1;
    ctx.fillRect(left, box.top, width, box.height);
    ctx.globalAlpha = 1;
    if (caption) this.#caption(caption, left);
  }

  upright(time, colour, dash, caption) {
    if (!this.holds(time)) return;
    const x = this.x(time);
    this.#stroke(colour, dash, [x, this.box.top], [x, this.box.top + this.box.height]);
    if (caption) this.#caption(caption, x);
  }

  level(value, colour, caption) {
    const { box } = this;
    const y = this.y(value);
    if (!(y >= box.top && y <= box.top + box.height)) return;
    this.#stroke(colour, [6, 4], [box.left, y], [box.left + box.width, y]);
    this.#write(caption, box.left + 4 * uPlot.pxRatio, y);
  }

  cross(time, value, colour) {
    if (!this.holds(time)) return;
    const [x, y, r] = [this.x(time), this.y(value), 3.5 * uPlot.pxRatio];
    this.#stroke(colour, [], [x - r, y - r], [x + r, y + r], 1.75);
    this.#stroke(colour, [], [x - r, y + r], [x + r, y - r], 1.75);
  }

  #stroke(colour, dash, from, to, width = 1) {
    const { ctx } = this;
    ctx.strokeStyle = (this.inks ??= {})[colour] ??= ink(colour);
    ctx.lineWidth = width * uPlot.pxRatio;
    ctx.setLineDash(dash.map((length) => length * uPlot.pxRatio));
    ctx.beginPath();
    ctx.moveTo(...from);
    ctx.lineTo(...to);
    ctx.stroke();
  }

  /** Above the chart, unless the one before is in the way. */
  #caption(text, wanted) {
    this.ctx.font = this.#font;
    const width = this.ctx.measureText(text).width;
    const x = Math.min(wanted, this.ctx.canvas.width - width);
    if (x < this.#captionEnd) return;
    this.#captionEnd = x + width + 8 * uPlot.pxRatio;
    this.#write(text, x, this.box.top);
  }

  #write(text, x, y) {
    const style = { font: this.#font, fillStyle: ink("soft") };
    Object.assign(this.ctx, { ...style, textAlign: "left", textBaseline: "bottom" });
    this.ctx.fillText(text, x, y - 2 * uPlot.pxRatio);
  }

  get #font() {
    return FONT.replace("12", 12 * uPlot.pxRatio);
  }
}
