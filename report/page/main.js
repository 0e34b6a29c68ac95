// The page's entry point: fills in the panels, and connects the search box and the buttons to the
// chart. BUILD concatenates the scripts into one scope, with this one last.

function attachSearch(chart) {
  const input = byId('search');
  let found = [], current = -1;
  input.oninput = () => {
    const text = input.value;
    [found, current] = [text ? matchesIn(chart.area, text) : [], -1];
    const elsewhere = text && found.length === 0 &&
        report.areas.find((area) => matchesIn(area, text).length > 0);
    fill(byId('found'), text && `${grouped(found.length)} found`,
         elsewhere && [' here; see ', named(elsewhere.name)], found.length > 0 && '; Enter visits');
    chart.matches = text ? new Set(found.map(({block}) => block)) : null;
    chart.draw();
  };
  input.onkeydown = (event) => {
    if (event.key !== 'Enter' || found.length === 0) return;
    current = event.shiftKey ? Math.max(current, 0) - 1 : current + 1;
    current = (current + found.length) % found.length;
    fill(byId('found'), `${grouped(current + 1)} of ${grouped(found.length)}`);
    const {block, value} = found[current];
    chart.reveal(block, block.begin, value);
  };
  input.oninput();
}

function showArea(area) {
  const chart = new Chart(area);
  const tab = (other) => {
    const made = button('button', () => showArea(other), named(other.name), ' ',
                        rounded(other.height ?? other.peak));
    made.setAttribute('aria-pressed', other === area);
    return made;
  };
  fill(byId('areas'), report.areas.length > 1 && report.areas.map(tab));
  fill(byId('area-note'), area.note);
  fill(byId('selection'));
  showLegend(area);
  showPeak(chart);
  showRemedies(area);
  byId('zoom-in').onclick = () => chart.zoom(2);
  byId('zoom-out').onclick = () => chart.zoom(1 / 2);
  byId('zoom-peak').onclick = () => chart.showPeak();
  byId('zoom-all').onclick = () => chart.showAll();
  window.onresize = darkness.onchange = () => chart.draw();
  attachGestures(chart);
  attachSearch(chart);
}

const darkness = matchMedia('(prefers-color-scheme: dark)');
showHeader();
showPasses();
showArea(report.areas.find((area) => area.peak > 0n) ?? report.areas[0]);
