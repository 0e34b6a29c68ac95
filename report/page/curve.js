// Draws the curve of the live bytes at each moment, under the memory map, and marks its peak. Where
// several moments share a pixel, it shows their maximum.
function drawCurve(ctx, color, time, bytes, area) {
  const stride = Math.max(1, Math.floor(1 / time.pixelsPerUnit));
  const end = Math.min(Math.ceil(time.high), area.loads.length);
  const outline = new Path2D();
  outline.moveTo(time.from - 2, bytes.from + 2);
  for (let first = Math.floor(time.low / stride) * stride; first < end; first += stride) {
    const live = area.loads.slice(first, first + stride)
        .reduce((most, live) => Math.max(most, Number(live)), 0);
    outline.lineTo(time.clampedPixelOf(first) - (first ? 0 : 2), bytes.pixelOf(live));
    outline.lineTo(time.clampedPixelOf(first + stride), bytes.pixelOf(live));
  }
  outline.lineTo(time.to + 2, bytes.from + 2);
  Object.assign(ctx, {fillStyle: color('load'), strokeStyle: color('accent'), lineWidth: 1});
  ctx.fill(outline);
  ctx.stroke(outline);

  const {peakMoment, peak} = area;
  const segment = {begin: peakMoment, end: peakMoment + 1, low: 0, high: Number(peak)};
  if (!inView(segment, time, bytes)) return;
  const [x, y, width, height] = rectangleOf(segment, time, bytes);
  ctx.fillStyle = color('peak');
  ctx.fillRect(x - Math.max(0, 1.5 - width / 2), y, Math.max(width, 3), height);
}

