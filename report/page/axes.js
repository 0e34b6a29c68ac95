// Canvas helpers that the memory map and the live-bytes curve share: the frame, the ticks, and the
// lines that mark the arena's size and the capacity. `time` and `bytes` are the Scales of the two
// axes.

const FONT = '11px Inter, system-ui, sans-serif';

// Returns a function that looks up a colour of the style sheet by name.
function readColors() {
  const style = getComputedStyle(document.documentElement), known = new Map();
  return (name) => {
    if (!known.has(name)) known.set(name, style.getPropertyValue(`--${name}`));
    return known.get(name);
  };
}

function write(ctx, text, x, y, color, align = 'left') {
  Object.assign(ctx, {fillStyle: color, textAlign: align, textBaseline: 'middle', font: FONT});
  ctx.fillText(text, x, y);
}

function line(ctx, x0, y0, x1, y1, color, dashes = []) {
  ctx.beginPath();
  ctx.moveTo(Math.floor(x0) + 0.5, Math.floor(y0) + 0.5);
  ctx.lineTo(Math.floor(x1) + 0.5, Math.floor(y1) + 0.5);
  Object.assign(ctx, {strokeStyle: color, lineWidth: 1});
  ctx.setLineDash(dashes);
  ctx.stroke();
  ctx.setLineDash([]);
}

function clipped(ctx, time, bytes, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(time.from, bytes.to, time.to - time.from, bytes.from - bytes.to);
  ctx.clip();
  draw();
  ctx.restore();
}

function drawFrame(ctx, color, time, bytes, title) {
  ctx.fillStyle = color('plot');
  ctx.fillRect(time.from, bytes.to, time.to - time.from, bytes.from - bytes.to);
  write(ctx, title, time.from, bytes.to - 10, color('faint'));
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(30 / bytes.pixelsPerUnit)));
  const unit = unitOf(bytes.high);
  const digits = Math.max(0, Math.ceil(Math.log10(1024 ** unit / step)) + 1);
  for (const tick of bytes.ticks(step)) {
    const y = bytes.pixelOf(tick), number = Number((tick / 1024 ** unit).toFixed(digits));
    line(ctx, time.from, y, time.to, y, color('line'));
    write(ctx, tick ? `${number} ${UNITS[unit]}` : '0', time.from - 8, y, color('faint'), 'right');
  }
}

// Draws the time axis. A step's number is centred under the step, and a table's time is at the
// start of its moment.
function drawTimeAxis(ctx, color, time, y) {
  const label = (moment) => grouped(report.isTable ? report.times[moment] : moment);
  const widest = Math.max(label(0).length, label(report.moments).length);
  const least = (40 + 7 * widest) / time.pixelsPerUnit;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  for (const tick of time.ticks(power * [1, 2, 5, 10].find((times) => times * power >= least))) {
    const x = time.pixelOf(report.isTable ? tick : tick + 0.5);
    if (x > time.to + 0.5) continue;
    line(ctx, x, y, x, y + 4, color('faint'));
    const half = ctx.measureText(label(tick)).width / 2;
    write(ctx, label(tick), Math.max(Math.min(x, time.to - half), half), y + 13, color('faint'),
          'center');
  }
  write(ctx, report.isTable ? 'Time (the table’s times, evenly spaced)' : 'Step',
        (time.from + time.to) / 2, y + 29, color('faint'), 'center');
}

function drawLevels(ctx, color, time, bytes, area) {
  const levels = [[report.isTable ? 'height' : 'arena', area.height, 'text'],
                  ['capacity', area.capacity, 'bad']];
  let right = time.to;
  for (const [name, level, ink] of levels) {
    if (level === null || Number(level) < bytes.low || Number(level) > bytes.high) continue;
    const y = bytes.pixelOf(Number(level)), text = `${name} ${rounded(level)}`;
    line(ctx, time.from, y, time.to, y, color(ink), [5, 4]);
    write(ctx, text, right, bytes.to - 10, color(ink), 'right');
    right -= ctx.measureText(text).width + 16;
  }
}

