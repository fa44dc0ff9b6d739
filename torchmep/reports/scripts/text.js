// Text from the data reaches the page only as text nodes and properties, and never as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, label);

const formats = new Map();
function formatted(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en", options));
  return formats.get(key).format(value).replace("-", "−");
}

const fixed = (value, digits, options = {}) =>
  formatted(value, { minimumFractionDigits: digits, maximumFractionDigits: digits, ...options });
const percent = (share, digits = 1) => fixed(share, digits, { style: "percent" });
const counted = (count, noun) => `${fixed(count, 0)} ${noun}${count === 1 ? "" : "s"}`;

// A bar whose length is `share` of its track.
const bar = (share, className = "") => element("span", { className, style: `width:${100 * Math.min(share, 1)}%` });
