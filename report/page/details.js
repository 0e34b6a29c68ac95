// Builds the description of a block or a moment, for the tooltip and the panel under the map.

const VALUES_LISTED = 6;

function stepText(moment) {
  const {name, ops} = report.steps[moment];
  return [`${momentName(moment)}: ${ops} `, element('span.faint', named(name))];
}

function definitions(title, rows) {
  const pair = ([term, ...text]) => [element('dt', term), element('dd', text)];
  return [element('h3', title), element('dl', rows.filter(Boolean).map(pair))];
}

function spanText({begin, end}) {
  if (report.isTable) {
    return `from ${grouped(report.times[begin])} until ${grouped(report.times[end])}`;
  }
  return end - begin > 1 ? `steps ${grouped(begin)} to ${grouped(end - 1)}` : momentName(begin);
}

// Lists the values of a block, with one line for all the tiles of a value. If there are too many
// lines, only those around `current` are shown.
function valueList(values, current) {
  const byBaseName = new Map();
  for (const value of values) {
    const known = byBaseName.get(value.baseName) ?? {...value, tiles: 0};
    const end = Math.max(known.end, value.end);
    byBaseName.set(value.baseName, {...known, end, tiles: known.tiles + 1});
  }
  const lines = [...byBaseName.values()];
  const at = lines.findIndex(({baseName}) => baseName === current.baseName);
  const first = Math.max(0, Math.min(at - 2, lines.length - VALUES_LISTED));
  const shown = lines.slice(first, first + VALUES_LISTED);
  const item = (line) => element('div', named(line.tiles > 1 ? line.baseName : line.name),
      element('span.faint', line.tiles > 1 && `, ${line.tiles} tiles`, `, ${spanText(line)}`));
  return [shown.map(item), shown.length < lines.length &&
      element('div.faint', `and ${grouped(lines.length - shown.length)} more`)];
}

function valueRows(block, value) {
  return [
    ['Type', value.type],
    [value.parts > 1 ? 'First written' : 'Written', stepText(value.begin)],
    value.parts > 1 && ['Joined from', `${counted(value.parts, 'part')}, written side by side`],
    ['Last reader', lastReader(block, value)],
    block.values.length > 1 && ['Shared by', valueList(block.values, value)],
  ];
}

function lastReader(block, value) {
  if (block.role === 'output' && value.end === report.moments) return 'the caller';
  return stepText(value.end - 1);
}

function describeBlock(area, block, moment, value = storedValueAt(block, moment)) {
  const addressed = block.offset !== null && (area.height !== null || block.role === 'pinned');
  const held = block.segments.find((segment) => covers(segment, moment))?.bytes ?? 0;
  return definitions(named(blockName(block, value)), [
    ['Size', exact(block.bytes)],
    addressed && ['Offset', grouped(block.offset), block.role === 'pinned' && ', pinned'],
    ['Live', spanText(block), block.atPeak && ', which includes the peak'],
    block.hasGaps && ['Gaps', `it holds ${exact(held)} at ${momentName(moment)}`],
    block.role === 'workspace' && ['Used by', stepText(block.begin)],
    ...value ? valueRows(block, value) : [],
  ]);
}

function describeMoment(area, moment) {
  const step = report.steps[moment], live = BigInt(area.loads[moment]);
  return definitions(capitalized(momentName(moment)), [
    ['Live', exact(live)],
    area.height !== null && ['Free', exact(area.height - live)],
    step && ['Runs', step.ops, ' ', element('span.faint', named(step.name))],
    step && ['Kernel', step.kernel],
    report.hasStreams && ['Stream', `${step.stream}`],
  ]);
}

