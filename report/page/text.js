// Formats numbers and builds DOM elements. Strings only ever become text nodes, so a name from the
// model cannot inject HTML.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const LONGEST_NAME = 200;

const byId = (id) => document.getElementById(id);

// `kind` is a tag and its classes, as in "td.number". Children that are false are left out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split('.');
  const made = document.createElement(tag);
  made.classList.add(...classes);
  return fill(made, ...children);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return parent;
}

function button(kind, onclick, ...children) {
  return Object.assign(element(kind, ...children), {onclick});
}

// An element for a name from the input file. A long name is truncated, and lines may break after
// slashes.
function named(name) {
  const cut = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name;
  const parts = (cut || '(no name)').split(/(?<=.\/)/);
  return element('bdi', parts.map((part) => [part, element('wbr')]));
}

const grouped = (number) => BigInt(number).toLocaleString('en-US');
const counted = (count, noun) => `${grouped(count)} ${noun}${Number(count) === 1 ? '' : 's'}`;

const unitOf = (bytes) => Math.floor(Math.log2(Math.max(Number(bytes), 1)) / 10);

// "1.50 MiB".
function rounded(bytes) {
  const unit = unitOf(bytes);
  return `${(Number(bytes) / 1024 ** unit).toFixed(unit ? 2 : 0)} ${UNITS[unit]}`;
}

// "1.50 MiB (1,572,864 bytes)".
const exact = (bytes) => rounded(bytes) + (bytes < 1024 ? '' : ` (${counted(bytes, 'byte')})`);

// An element that shows a rounded size, with the exact bytes as its tooltip.
function size(bytes, kind = 'span') {
  return Object.assign(element(kind, rounded(bytes)), {title: counted(bytes, 'byte')});
}

function percent(part, whole) {
  const share = 100 * Number(part) / Number(whole);
  if (share < 0.1) return 'under 0.1%';
  return `${share.toFixed(share < 10 || (share > 99 && share < 100) ? 1 : 0)}%`;
}

const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

