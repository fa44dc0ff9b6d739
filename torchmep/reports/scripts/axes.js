// A panel's axes, as Vega-Lite channels.

// A number in place of a text is a topic.
const written = (text) => (typeof text === "number" ? `${text} ${nameOf(text)}` : text);

function placed(axis, value) {
  if (axis.style !== "date" || value === null) return value;
  const year = Math.floor(value);
  return Date.UTC(year, 0) + (value - year) * (Date.UTC(year + 1, 0) - Date.UTC(year, 0));
}

// Where the names of the rows would squeeze the plot, they stand above their rows.
function rowLayout(panel, width) {
  const longest = Math.max(0, ...panel.y.labels.map((label) => Math.min(textWidth(written(label)), 300)));
  const points = panel.marks.filter((mark) => mark.kind === "point").length;
  const isAbove = longest > 0.45 * width;
  return { isAbove, points, height: panel.y.labels.length * (22 * Math.max(1, points / 2) + (isAbove ? 12 : 0)) };
}

const panelHeight = (chart, panel, width) => (panel.y.style === "rows" ? rowLayout(panel, width).height : chart.height);

function channel(panel, name, width, height) {
  const axis = panel[name];
  const guide = {
    title: axis.title ? axis.title.split("\n") : null,
    grid: name === "y",
    domain: name === "x",
    ticks: name === "x",
  };
  guide.tickCount = Math.min(6, Math.ceil(name === "x" ? width / 90 : height / 40));
  if (axis.style === "percent") guide.format = ".3~p";
  else if (axis.style === "points") guide.labelExpr = "format(100 * datum.value, '.3~g')";
  else if (axis.style !== "date") guide.format = "~f"; // no comma in a year
  if (axis.at) {
    Object.assign(guide, {
      values: axis.at,
      labelExpr: `ticks.${name}.labels[indexof(ticks.${name}.at, datum.value)]`,
    });
    delete guide.tickCount;
  }
  if (axis.style === "rows") {
    Object.assign(guide, { title: null, labelOverlap: false, labelFontSize: 12, labelLimit: 300, labelPadding: 9 });
    const { isAbove, points } = rowLayout(panel, width);
    if (isAbove) {
      Object.assign(guide, {
        labelAlign: "left",
        labelBaseline: "bottom",
        labelPadding: -2,
        labelOffset: -Math.max(6, 4 * points),
        labelLimit: width - 10,
      });
    }
  } else if (name === "y") guide.minExtent = panel.y.title ? 52 : 30;
  const type = { log: "log", date: "utc" }[axis.style] ?? "linear";
  return {
    type: axis.style === "date" ? "temporal" : "quantitative",
    scale: { type, domain: axis.limits.map((limit) => placed(axis, limit)), nice: false },
    axis: axis.style === "hidden" ? null : guide,
  };
}
