// Fills in the panels around the chart: the headline figures, the legend, and the tables of what
// makes the peak, what would lower it, and what each pass saved.

const HOLDERS_AT_FIRST = 8;

function bar(part, whole) {
  const made = element('div.bar');
  made.style.width = `${100 * Number(part) / Math.max(Number(whole), 1)}%`;
  return made;
}

function change(before, after, same = 'no change') {
  if (after === before) return element('small', same);
  return after < before ? element('small.good', `−${percent(before - after, before)}`) :
                          element('small.bad', `+${rounded(after - before)}`);
}

function showHeader() {
  document.title = `${report.title} · memfit`;
  fill(byId('title'), named(report.title));
  fill(byId('subtitle'), report.subtitle);
  fill(byId('notices'), report.failure && element('p.notice.failure', capitalized(report.failure)),
       report.notes.map((note) => element('p.notice', note)));
  fill(byId('figures'), report.figures.map(({label, bytes, meaning}) =>
    element('div.figure', label, size(bytes, 'strong'), element('small', meaning))));
}

function showLegend(area) {
  const roles = new Set(area.placed.filter((block) => !block.atPeak).map((block) => block.role));
  const item = (name, text) => {
    const swatch = element('i');
    swatch.style.background = `var(--${name})`;
    return element('span', swatch, text);
  };
  fill(byId('legend'), area.peak > 0n && item('peak', 'live at the peak'),
       roles.delete('value') && item('value0', report.isTable ? 'buffer' : 'value'),
       [...roles].map((role) => item(role, role)));
}

// Describes what keeps a block live at a moment: usually the last reader of its value.
function keptAliveBy(block, moment) {
  if (report.isTable) return spanText(block);
  if (block.role === 'workspace') return stepText(block.begin);
  const value = storedValueAt(block, moment), last = mainValues(block).at(-1);
  if (!value) return spanText(block);
  return [lastReader(block, value), last.end > value.end && element('small',
      'its bytes go on as ', named(last.name), ` until ${momentName(last.end - 1)}`)];
}

function holderRow(chart, {block, count, bytes, peakWithout}) {
  const {peak, peakMoment, holders} = chart.area, value = storedValueAt(block, peakMoment);
  const reveal = () => {
    chart.reveal(block, peakMoment);
    byId('chart').scrollIntoView({block: 'center', behavior: 'smooth'});
  };
  const facts = [value?.type, value?.parts > 1 && `${value.parts} parts`,
                 count > 1 && `and ${grouped(count - 1)} more like it`];
  return element('tr',
      element('td', button('button.link', reveal, named(blockName(block, value))),
              element('small', facts.filter(Boolean).join(', '))),
      element('td', keptAliveBy(block, peakMoment)),
      element('td.number', size(bytes), bar(bytes, holders[0].bytes)),
      element('td.number', size(peakWithout), change(peak, peakWithout, 'as high elsewhere')));
}

function peakSummary({peak, peakMoment, loads, height}) {
  const again = loads.filter((live) => live === loads[peakMoment]).length - 1;
  const later = counted(again, report.isTable ? 'later time' : 'later step');
  return element('p.lead', size(peak, 'b'), ` are live at ${momentName(peakMoment)}`,
      !report.isTable && ` (${report.steps[peakMoment].ops})`,
      again > 0 && `, and as many at ${later}`, '. ',
      height === peak && 'They leave no byte free.',
      height > peak && ['They leave ', size(height - peak), ' free.']);
}

function showPeak(chart, listed = HOLDERS_AT_FIRST) {
  const {holders, holderCount, peak} = chart.area;
  if (peak === 0n) return fill(byId('peak'), element('p.lead', 'Nothing is ever live here.'));
  const shown = holders.slice(0, listed);
  const rest = shown.reduce((rest, {bytes}) => rest - bytes, peak);
  const without = element('th.number', 'Peak without it');
  without.title = 'The peak of live bytes, if this and all its tiles took no bytes';
  fill(byId('peak'), peakSummary(chart.area),
       element('table',
               element('tr', element('th', report.isTable ? 'Buffer' : 'Value'),
                       element('th', report.isTable ? 'Live' : 'Kept alive by'),
                       element('th.number', 'Size'), without),
               shown.map((holder) => holderRow(chart, holder))),
       rest > 0n && element('p.lead', `And ${grouped(holderCount - shown.length)} more, with `,
           size(rest), ' in all. ', shown.length < holders.length &&
               button('button.link', () => showPeak(chart, Infinity), 'Show more')));
}

// The holder whose absence would lower the peak most, if any would.
function bestRemoval({holders, peak, peakMoment}) {
  const [best] = [...holders].sort((a, b) => Number(a.peakWithout - b.peakWithout));
  return best?.peakWithout < peak && element('p.lead', 'Of what makes the peak, ',
      element('b', named(blockName(best.block, storedValueAt(best.block, peakMoment)))),
      ' counts most: without it, the peak would be ', size(peak - best.peakWithout), ' lower.');
}

function shareOfOutputs(total) {
  const outputs = report.areas.find(({blocks}) => blocks[0]?.role === 'output');
  return outputs && 2n * outputs.peak > total && element('p.lead',
      `The outputs are ${percent(outputs.peak, total)} of it, and no plan makes them smaller.`);
}

function showRemedies(area) {
  const {label, bytes: now} = report.figures[0];
  const remedies = [...report.remedies].sort((a, b) => Number(a.bytes - b.bytes));
  const gains = remedies.filter(({bytes}) => bytes < now), others = remedies.slice(gains.length);
  const row = ({label, bytes, meaning}) => element('tr',
      element('td', named(label), element('small', meaning)),
      element('td.number', size(bytes), change(now, bytes)));
  const mention = ({label, bytes}, i) => [i > 0 && ', ', named(label), ' (', size(bytes), ')'];
  fill(byId('remedies'),
       element('p.lead', `${label} is `, size(now, 'b'), '. ', gains.length > 0 ?
           'After one change it would be:' : 'No option or packing that lowers it was found.'),
       element('table', gains.map(row)),
       others.length > 0 && element('p.lead', 'Tried, with no gain: ', others.map(mention), '.'),
       shareOfOutputs(now), bestRemoval(area));
}

function showPasses() {
  const {passes} = report;
  const most = Math.max(...passes.map(({bytes}) => Number(bytes)));
  const row = ({label, bytes}, i) => element('tr',
      element('td', capitalized(label)),
      element('td', bar(bytes, most)),
      element('td.number', size(bytes)),
      element('td.number', i > 0 && change(passes[i - 1].bytes, bytes)));
  byId('passes-section').hidden = passes.length === 0;
  fill(byId('passes'), element('table', passes.map(row)));
}

