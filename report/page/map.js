// Draws the memory map, in which each block is a rectangle with time across and addresses up, and
// finds the block under the pointer.

const SHADES = 4;
const SHORTEST_CUT = 10;  // In characters. A name cut shorter than this is not shown.

function colorName(block) {
  if (block.atPeak) return 'peak';
  return block.role === 'value' ? `value${block.family % SHADES}` : block.role;
}

// The visible part of a segment, in pixels, as [x, y, width, height].
function rectangleOf({begin, end, low, high}, time, bytes) {
  const x = time.clampedPixelOf(begin), y = bytes.clampedPixelOf(high);
  return [x, y, time.clampedPixelOf(end) - x, bytes.clampedPixelOf(low) - y];
}

const inView = (segment, time, bytes) => segment.end > time.low && segment.begin < time.high &&
    segment.high >= bytes.low && segment.low <= bytes.high;

// Fills a segment's rectangle. A large rectangle is inset to leave a seam between neighbours, and a
// small one is drawn at least `least` pixels wide and high.
function fillSegment(ctx, [x, y, width, height], least) {
  const across = width > 4 ? 0.5 : 0, down = height > 4 ? 0.5 : 0;
  ctx.fillRect(x + across, y + down,
               Math.max(width - 2 * across, least), Math.max(height - 2 * down, least));
}

// Shortens a name to fit `room` pixels, or returns ''. It keeps the end, which tells more than the
// start, and drops the "_output_0" that ONNX exporters add.
function labelWithin(ctx, name, room) {
  const whole = name.replace(/_output_0(?=$|\[|\/)/, '');
  let text = whole.slice(-Math.ceil(room / 2));
  while (text.length >= SHORTEST_CUT && ctx.measureText(text).width > room) {
    text = `…${text.slice(2)}`;
  }
  const readable = text === whole || text.length >= SHORTEST_CUT;
  return readable && ctx.measureText(text).width <= room ? text : '';
}

// Draws a name in a rectangle: horizontally, or vertically if much more of it fits that way.
function drawLabel(ctx, ink, name, [x, y, width, height]) {
  if (Math.min(width, height) < 13) return;
  const across = labelWithin(ctx, name, width - 8), up = labelWithin(ctx, name, height - 8);
  const turned = up.length > 1.5 * across.length;
  ctx.save();
  ctx.translate(x + width / 2, y + height / 2);
  if (turned) ctx.rotate(-Math.PI / 2);
  write(ctx, turned ? up : across, 0, 0.5, ink, 'center');
  ctx.restore();
}

// Labels each value of a block over its own steps, with a dotted line between successive values.
function labelSegment(ctx, color, block, segment, time, bytes) {
  const values = mainValues(block);
  const starts = [segment.begin, ...values.slice(1).map(({begin}) => begin), segment.end];
  for (let i = 0; i + 1 < starts.length; ++i) {
    const rectangle = rectangleOf({...segment, begin: starts[i], end: starts[i + 1]}, time, bytes);
    const [x, y, width, height] = rectangle;
    if (i > 0 && width > 4) line(ctx, x, y, x, y + height, color('plot'), [2, 3]);
    const name = block.role === 'workspace' ? 'workspace' : blockName(block, values[i]);
    drawLabel(ctx, color('label'), name, rectangle);
  }
}

// Draws an area's blocks. If `matches`, a set of blocks, is given, the others are dimmed.
function drawBlocks(ctx, color, time, bytes, area, matches) {
  const layers = new Map([['dimmed', []]]), labelled = [];
  for (const block of area.placed) {
    const name = matches && !matches.has(block) ? 'dimmed' : colorName(block);
    if (!layers.has(name)) layers.set(name, []);
    for (const segment of block.segments) {
      if (!inView(segment, time, bytes)) continue;
      const rectangle = rectangleOf(segment, time, bytes);
      layers.get(name).push(rectangle);
      if (name !== 'dimmed' && rectangle[2] > 8 && rectangle[3] > 8) {
        labelled.push([block, segment]);
      }
    }
  }
  for (const [name, rectangles] of layers) {
    ctx.fillStyle = color(name);
    const least = matches && name !== 'dimmed' ? 2.5 : 0.5;
    for (const rectangle of rectangles) fillSegment(ctx, rectangle, least);
  }
  for (const [block, segment] of labelled) labelSegment(ctx, color, block, segment, time, bytes);
  if (time.pixelsPerUnit < 3) {  // The blocks of the peak may be too narrow to see.
    const x = time.clampedPixelOf(area.peakMoment + 0.5);
    line(ctx, x, bytes.from, x, bytes.to, color('peak-line'));
  }
}

function outlineBlock(ctx, ink, time, bytes, block) {
  if (block.offset === null) return;
  Object.assign(ctx, {strokeStyle: ink, lineWidth: 2});
  for (const segment of block.segments) {
    if (inView(segment, time, bytes)) ctx.strokeRect(...rectangleOf(segment, time, bytes));
  }
}

// The block at a pixel, or else the nearest that is too thin to point at.
function blockAt(x, y, time, bytes, area) {
  const moment = time.valueAt(x), address = bytes.valueAt(y);
  const across = time.pixelsPerUnit, up = bytes.pixelsPerUnit;
  let nearest = null, least = 2;
  for (const block of area.placed) {
    for (const {begin, end, low, high} of block.segments) {
      const distance = Math.max((begin - moment) * across, (moment - end) * across,
                                (low - address) * up, (address - high) * up);
      if (distance < least) [nearest, least] = [block, distance];
    }
  }
  return nearest;
}

