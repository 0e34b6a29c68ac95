// Handles pointer and wheel events on the chart: the tooltip, zooming, dragging and selecting.

function showTooltip(chart, event) {
  chart.pointed = event && chart.at(event.offsetX, event.offsetY);
  chart.drawCursor();
  const {area, pointed} = chart;
  const tooltip = fill(byId('tooltip'), pointed && (pointed.block ?
      describeBlock(area, pointed.block, pointed.moment) : describeMoment(area, pointed.moment)));
  if (!pointed) return;
  const beside = (at, extent, room) =>
    `${Math.max(4, at + 16 + extent < room ? at + 16 : at - 16 - extent)}px`;
  const {clientWidth, clientHeight} = document.documentElement;
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, clientHeight);
}

// Installs the event handlers for `chart`, replacing those of the previous chart.
function attachGestures(chart) {
  const surface = byId('cursor');
  let drag = null, frame = 0;
  const moved = () => {
    showTooltip(chart, null);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => chart.draw());
  };
  surface.onwheel = (event) => {
    const pixels = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
    const scale = event.shiftKey ? chart.address : chart.time;
    if (pixels > 0 && scale.isWhole) return;  // The page scrolls instead.
    event.preventDefault();
    scale.zoom(2 ** (-pixels / 200), event.shiftKey ? event.offsetY : event.offsetX);
    moved();
  };
  surface.onpointerdown = (event) => {
    if (event.button !== 0) return;
    drag = {x: event.offsetX, y: event.offsetY, distance: 0};
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointermove = (event) => {
    if (!drag) return showTooltip(chart, event);
    const across = event.offsetX - drag.x, down = event.offsetY - drag.y;
    drag = {x: event.offsetX, y: event.offsetY, distance: drag.distance + Math.hypot(across, down)};
    chart.time.drag(across);
    chart.address.drag(down);
    moved();
  };
  surface.onpointerup = (event) => {
    if (drag?.distance < 4) {
      const clicked = chart.at(event.offsetX, event.offsetY);
      chart.select(clicked?.block, clicked?.moment);
    }
    drag = null;
  };
  surface.onpointercancel = surface.onpointerleave = () => {
    drag = null;
    showTooltip(chart, null);
  };
  surface.ondblclick = () => chart.showAll();
}

