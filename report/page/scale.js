// One axis of the chart: maps the range of values that is in view, `low` to `high`, to the pixels
// `from` to `to`, and zooms and pans within 0 to `extent`.
class Scale {
  constructor(extent, leastSpan) {
    this.extent = extent;
    // Limits the zoom, since floating-point error would misplace things in a smaller span.
    this.leastSpan = Math.min(extent, Math.max(leastSpan, extent / 2 ** 40));
    this.show(0, extent);
  }

  get span() { return this.high - this.low; }
  get isWhole() { return this.span >= this.extent; }
  get pixelsPerUnit() { return Math.abs(this.to - this.from) / this.span; }

  // Sets the pixels at which `low` and `high` are drawn.
  place(from, to) { Object.assign(this, {from, to}); }

  pixelOf(value) { return this.from + (value - this.low) / this.span * (this.to - this.from); }
  valueAt(pixel) { return this.low + (pixel - this.from) / (this.to - this.from) * this.span; }

  // The same as pixelOf, but clamped to just past the edges of the plot.
  clampedPixelOf(value) {
    const [least, most] = this.from < this.to ? [this.from, this.to] : [this.to, this.from];
    return Math.min(Math.max(this.pixelOf(value), least - 2), most + 2);
  }

  fitted(span) { return Math.min(Math.max(span, this.leastSpan), this.extent); }

  show(low, span) {
    span = this.fitted(span);
    this.low = Math.min(Math.max(low, 0), this.extent - span);
    this.high = this.low + span;
  }

  center(value, span) { this.show(value - this.fitted(span) / 2, span); }

  // Zooms in by `factor`, keeping the value at `pixel` in its place.
  zoom(factor, pixel = (this.from + this.to) / 2) {
    const fixed = this.valueAt(pixel), span = this.fitted(this.span / factor);
    this.show(fixed - (fixed - this.low) * span / this.span, span);
  }

  drag(pixels) { this.show(this.valueAt(this.from - pixels), this.span); }

  // The multiples of `step` that are in view.
  ticks(step) {
    const ticks = [];
    for (let i = Math.ceil(this.low / step); i * step <= this.high; ++i) ticks.push(i * step);
    return ticks;
  }
}

