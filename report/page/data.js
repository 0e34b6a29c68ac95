// Parses the JSON that html.cc wrote into the global `report`, and answers queries about it.
// report.h defines the terms. Sizes and times are BigInts wherever they are shown or subtracted.
// Only drawing and hit testing use floating point.

const ROLES = ['value', 'workspace', 'output', 'pinned'];

const bigOrNull = (number) => number === null ? null : BigInt(number);

function readBlock([name, role, family, begin, end, offset, bytes, values, segments]) {
  return {
    name, role: ROLES[role], family, begin, end,
    offset: bigOrNull(offset),
    bytes: BigInt(bytes),
    hasGaps: segments !== null && begin < end && bytes !== 0,
    values: values.map(([baseName, tile, type, bytes, begin, end, parts]) =>
      ({baseName, name: baseName + tile, type, bytes: Number(bytes), begin, end, parts})),
    segments: (segments ?? [[begin, end, 0, bytes]]).map(([begin, end, from, bytes]) => {
      const low = Number(offset) + Number(from);
      return {begin, end, low, high: low + Number(bytes), bytes};
    }),
  };
}

const covers = (span, moment) => span.begin <= moment && moment < span.end;

function readArea(area) {
  const blocks = area.blocks.map(readBlock);
  const height = bigOrNull(area.height), capacity = bigOrNull(area.capacity);
  const peak = BigInt(area.loads[area.peakMoment] ?? 0);
  let top = Math.max(Number(peak), Number(height), 1);
  for (const block of blocks) {
    block.atPeak = block.segments.some((segment) => covers(segment, area.peakMoment));
    top = Math.max(top, Number(block.offset) + Number(block.bytes));
  }
  // The axis includes the capacity only if that is near, or the blocks would be drawn too small.
  if (capacity < 2 * top) top = Math.max(top, Number(capacity));
  return {
    ...area, blocks, height, capacity, peak, top,
    placed: blocks.filter((block) => block.offset !== null),
    holders: area.holders.map(({block, count, bytes, peakWithout}) =>
      ({block: blocks[block], count, bytes: BigInt(bytes), peakWithout: BigInt(peakWithout)})),
  };
}

function readReport(json) {
  const figures = (list) => list.map((figure) => ({...figure, bytes: BigInt(figure.bytes)}));
  return {
    ...json,
    figures: figures(json.figures), remedies: figures(json.remedies), passes: figures(json.passes),
    steps: json.steps.map(([name, ops, kernel, stream]) => ({name, ops, kernel, stream})),
    hasStreams: json.steps.some((step) => step[3] !== 0),
    areas: json.areas.map(readArea),
    isTable: json.times.length > 0,
    moments: json.times.length > 0 ? json.times.length - 1 : json.steps.length,
  };
}

// Unicode's bidirectional controls. One in a name could reverse the text that follows it.
const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;

const report = readReport(JSON.parse(byId('data').textContent.replace(DIRECTION_MARKS, '\ufffd')));

// "step 7" or "time 1,200".
function momentName(moment) {
  return report.isTable ? `time ${grouped(report.times[moment])}` : `step ${grouped(moment)}`;
}

// The largest value that is in the block at that moment, or else the one that was there last.
function storedValueAt(block, moment) {
  const live = block.values.filter((value) => covers(value, moment));
  if (live.length === 0) return block.values.findLast((value) => value.begin <= moment);
  return live.reduce((largest, value) => value.bytes >= largest.bytes ? value : largest);
}

// The values that occupy the block one after another, leaving out those that are less than half the
// size of the largest.
function mainValues({values}) {
  const most = values.reduce((most, {bytes}) => Math.max(most, bytes), 0);
  return values.filter(({bytes}) => 2 * bytes >= most);
}

function blockName(block, value) {
  return block.role === 'workspace' ? `workspace of ${block.name}` : value?.name ?? block.name;
}

// Finds the blocks whose name, or a value's name, contains `text`, each with its first value that
// matches. Exact matches come first.
function matchesIn(area, text) {
  const wanted = text.toLowerCase(), found = [];
  const matches = (name) => name.toLowerCase().includes(wanted);
  for (const block of area.blocks) {
    const value = block.values.find(({name}) => matches(name));
    if (value || matches(blockName(block))) found.push({block, value});
  }
  const inexact = ({block, value}) => Number(blockName(block, value) !== text);
  return found.sort((a, b) => inexact(a) - inexact(b) || a.block.begin - b.block.begin);
}

