// The chart of one area: the memory map above the live-bytes curve. The cursor and the outlines are
// on a second canvas, so that moving the pointer does not redraw the blocks.
class Chart {
  constructor(area) {
    this.area = area;
    this.time = new Scale(Math.max(report.moments, 1), 2);
    this.address = new Scale(area.top, 4);
    this.live = new Scale(area.top, area.top);
    this.matches = null;
    this.selected = null;
    this.pointed = null;
  }

  static clearedContext(id) {
    const canvas = byId(id), ctx = canvas.getContext('2d');
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    ctx.scale(devicePixelRatio, devicePixelRatio);
    return ctx;
  }

  draw() {
    const {area, time, address, live} = this;
    const {clientWidth: width, clientHeight: height} = byId('chart');
    const ctx = Chart.clearedContext('base'), color = readColors();
    // The left margin grows with the zoom, because the addresses get more digits.
    time.place(68 + 6 * Math.floor(Math.log10(address.extent / address.span)), width - 2);
    live.place(height - 40, height - 130);
    address.place(live.to - 30, 22);
    if (area.peak === 0n) {
      write(ctx, 'Nothing takes any bytes here.', width / 2, height / 2, color('faint'), 'center');
    } else {
      drawFrame(ctx, color, time, address, area.height === null ? 'Bytes' : 'Address');
      clipped(ctx, time, address, () => drawBlocks(ctx, color, time, address, area, this.matches));
      drawFrame(ctx, color, time, live, 'Live bytes');
      clipped(ctx, time, live, () => drawCurve(ctx, color, time, live, area));
      for (const bytes of [address, live]) drawLevels(ctx, color, time, bytes, area);
      drawTimeAxis(ctx, color, time, live.from);
    }
    this.drawCursor();
  }

  drawCursor() {
    const {time, address, live, pointed} = this;
    const ctx = Chart.clearedContext('cursor'), color = readColors();
    if (pointed) line(ctx, pointed.x, address.to, pointed.x, live.from, color('faint'), [2, 3]);
    clipped(ctx, time, address, () => {
      for (const block of [this.selected, pointed?.block]) {
        if (block) outlineBlock(ctx, color('text'), time, address, block);
      }
    });
  }

  // Returns the moment at a pixel, and the block there if there is one. Null outside the plots.
  at(x, y) {
    const {area, time, address, live} = this;
    if (area.peak === 0n || x < time.from || x >= time.to || y < address.to || y > live.from) {
      return null;
    }
    const block = y <= address.from ? blockAt(x, y, time, address, area) : null;
    const {begin, end} = block ?? {begin: 0, end: report.moments};
    return {x, block, moment: Math.min(Math.max(Math.floor(time.valueAt(x)), begin), end - 1)};
  }

  select(block, moment, value) {
    this.selected = block;
    fill(byId('selection'), block && describeBlock(this.area, block, moment, value));
    this.drawCursor();
  }

  // Zooms to a block and selects it.
  reveal(block, moment, value) {
    const {begin, end} = block, bytes = Number(block.bytes);
    this.time.center((begin + end) / 2, Math.max(6 * (end - begin), 40));
    this.address.center(Number(block.offset) + bytes / 2, 40 * bytes);
    this.select(block, moment, value);
    this.draw();
  }

  showPeak() {
    this.time.center(this.area.peakMoment + 0.5, Math.min(this.time.extent / 2, 40));
    this.address.show(0, Infinity);
    this.draw();
  }

  showAll() {
    for (const scale of [this.time, this.address]) scale.show(0, Infinity);
    this.draw();
  }

  zoom(factor) {
    for (const scale of [this.time, this.address]) scale.zoom(factor);
    this.draw();
  }
}

