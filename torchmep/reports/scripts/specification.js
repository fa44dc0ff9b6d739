// One panel of a chart (see charts/description.py) as Vega-Lite. Text goes in only as data, never into an expression.
const FONT = '-apple-system, "Segoe UI", Roboto, Inter, "Helvetica Neue", "Liberation Sans", Arial, sans-serif';
const BLUE = "#0072B2";
const LIGHT = { paper: "#ffffff", ink: "#1d2530", muted: "#566170", grid: "#e9ecef", line: "#b9c0c8", colours: {} };
const DARK = { paper: "#171c23", ink: "#e4e8ed", muted: "#a0abb8", grid: "#262d37", line: "#4a5462" };
DARK.colours = {
  "#0072B2": "#5db3ea",
  "#D55E00": "#f0955a",
  "#009E73": "#3cc79f",
  "#777777": "#98a2ae",
  "#000000": "#e4e8ed",
  "#BBDAEE": "#27516e",
  "#F6D3B4": "#74451f",
};

// A number in place of a text is a topic.
const written = (text) => (typeof text === "number" ? `${text} ${nameOf(text)}` : text);

function placed(axis, value) {
  if (axis.style !== "date" || value === null) return value;
  const year = Math.floor(value);
  return Date.UTC(year, 0) + (value - year) * (Date.UTC(year + 1, 0) - Date.UTC(year, 0));
}

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text) {
  ruler.font = `12px ${FONT}`;
  return ruler.measureText(text).width;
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

function markRows(panel, mark, shrink) {
  const columns = Object.entries(mark.columns);
  return (columns[0]?.[1] ?? []).map((_, index) => {
    const row = Object.fromEntries(columns.map(([name, values]) => [name, values[index]]));
    for (const name of ["x", "x2"]) if (name in row) row[name] = placed(panel.x, row[name]);
    if ("size" in row) Object.assign(row, { size: row.size * shrink, area: 4 * (row.size * shrink) ** 2 });
    if ("text" in row) row.text = typeof row.text === "number" ? nameOf(row.text) : row.text;
    return row;
  });
}

// The captions that fit without covering an earlier one or a large circle. That of such a circle may go under it.
function roomyCaptions(rows, mark, panel, width, height) {
  const along = (name, value) => (value - panel[name].limits[0]) / (panel[name].limits[1] - panel[name].limits[0]);
  const centre = (row) => ({ x: width * along("x", row.x), y: height * along("y", row.y) });
  const isLarge = (row) => row.size > 6;
  const taken = rows.filter(isLarge).map((row) => ({ ...centre(row), across: 0.8 * row.size, up: 0.8 * row.size }));
  return rows.filter((row) => {
    const [{ x, y }, across, reach] = [
      centre(row),
      Math.min(textWidth(row.text), 170) / 2,
      (row.size ?? mark.size) + 8,
    ];
    const box = (isLarge(row) ? [reach, -reach] : [reach])
      .map((lift) => ({ x: Math.min(Math.max(x, across), width - across), y: y + lift, across, up: 6.5 }))
      .find((own) =>
        taken.every(
          (other) => Math.abs(other.x - own.x) > other.across + across || Math.abs(other.y - own.y) > other.up + own.up,
        ),
      );
    return box && taken.push(box) && Object.assign(row, { shift: box.x - x, lift: box.y - y });
  });
}

function layers(chart, panel, mark, width, height, theme, channels) {
  const colour = theme.colours[mark.colour] ?? mark.colour;
  let rows = markRows(panel, mark, Math.min(1, (width / chart.width) ** 0.4));
  const layer = (shape, fields) => ({
    data: { values: rows },
    mark: { opacity: mark.opacity, ...shape },
    encoding: Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, { ...channels[name], field }])),
  });
  const stroke = { stroke: colour, strokeWidth: mark.size, strokeDash: mark.dash };
  const [place, hasInterval] = [{ x: "x", y: "y" }, "low" in mark.columns];
  const lettering = { type: "text", fill: theme.ink, fontSize: 11.5 };
  switch (mark.kind) {
    case "line": {
      const band = layer({ type: "area", fill: colour, opacity: 0.18 }, { x: "x", y: "low", y2: "high" });
      return [
        ...(hasInterval ? [band] : []),
        layer({ type: "line", order: false, strokeJoin: "round", ...stroke }, place),
      ];
    }
    case "point": {
      const ends = panel.y.style === "rows" ? { y: "y", x: "low", x2: "high" } : { x: "x", y: "low", y2: "high" };
      const dot = { type: "point", fill: colour, strokeWidth: 0, shape: mark.shape, size: 4 * mark.size ** 2 };
      const whiskers = layer({ type: "rule", stroke: colour, strokeWidth: 1.5 }, ends);
      return [
        ...(hasInterval ? [whiskers] : []),
        layer(dot, "size" in mark.columns ? { ...place, size: "area" } : place),
      ];
    }
    case "area":
      return [layer({ type: "area", fill: colour }, { ...place, y2: "y2" })];
    case "segments":
      return [layer({ type: "rule", ...stroke }, { ...place, x2: "x2", y2: "y2" })];
    case "rule":
      return [layer({ type: "rule", ...stroke }, "x" in mark.columns ? { x: "x" } : { y: "y" })];
    case "caption": {
      rows = roomyCaptions(rows, mark, panel, width, height);
      const lifted = {
        ...lettering,
        baseline: "middle",
        limit: 170,
        dx: { expr: "datum.shift" },
        dy: { expr: "-datum.lift" },
      };
      const halo = { ...lifted, stroke: theme.paper, strokeWidth: 3, strokeJoin: "round" };
      return [halo, lifted].map((shape) => layer(shape, { ...place, text: "text" }));
    }
    default: {
      const aligned =
        mark.kind === "text" ? { align: "left", dx: 6, dy: -6 } : { fontWeight: 600, fontSize: 11, dy: 1 };
      return [layer({ ...lettering, ...aligned }, { ...place, text: "text" })];
    }
  }
}

// With `cursor`, a signal of that name moves a line across the panel.
function panelSpecification(chart, panel, width, theme, { title, cursor } = {}) {
  const height = panelHeight(chart, panel, width);
  const channels = { size: { type: "quantitative", scale: null }, text: { type: "nominal" } };
  const ticks = {};
  for (const name of ["x", "y"]) {
    channels[name] = channel(panel, name, width, height);
    ticks[name] = { at: panel[name].at, labels: panel[name].labels?.map((label) => written(label).split("\n")) };
  }
  const layer = panel.marks.flatMap((mark) => layers(chart, panel, mark, width, height, theme, channels));
  if (cursor !== undefined) {
    const line = { type: "rule", stroke: theme.ink, strokeWidth: 1.5 };
    const transform = [{ calculate: "cursor", as: "x" }];
    layer.push({
      name: "cursor",
      data: { values: [{}] },
      transform,
      mark: line,
      encoding: { x: { ...channels.x, field: "x" } },
    });
  }
  const { spec } = vega.compile(
    {
      width,
      height,
      layer,
      title: title || undefined,
      params: [
        { name: "ticks", value: ticks },
        { name: "cursor", value: cursor ?? 0 },
      ],
    },
    {
      config: {
        font: FONT,
        aria: false,
        background: null,
        padding: 4,
        view: { stroke: null },
        autosize: { type: "fit-x", contains: "padding" },
        title: { anchor: "start", fontSize: 13, color: theme.ink, limit: width - 10 },
        axis: {
          labelColor: theme.muted,
          titleColor: theme.muted,
          gridColor: theme.grid,
          domainColor: theme.line,
          tickColor: theme.line,
          labelFontSize: 11,
          titleFontSize: 12,
          titleFontWeight: "normal",
          labelPadding: 4,
          titlePadding: 8,
          labelLimit: 0,
          titleLimit: Math.max(width - 60, 0),
        },
      },
    },
  );
  return spec;
}

// A chart's legend is a drawing of its own, so that all panels keep one size. Null if it needs none.
function legendSpecification(chart, width, theme) {
  const keyed = new Map();
  for (const mark of chart.panels.flatMap((panel) => panel.marks)) {
    if (mark.label !== "" && !keyed.has(written(mark.label))) keyed.set(written(mark.label), mark);
  }
  if (!keyed.size) return null;
  const scale = (name, pick) => ({
    name,
    type: "ordinal",
    domain: { signal: "labels" },
    range: [...keyed.values()].map(pick),
  });
  const colour = (mark) => theme.colours[mark.colour] ?? mark.colour;
  const scales = [
    scale("fill", colour),
    scale("stroke", colour),
    scale("shape", (mark) => ({ point: mark.shape, area: "square" })[mark.kind] ?? "M-2,0L2,0"),
    scale("strokeDash", (mark) => mark.dash),
  ];
  const columns = Math.max(1, Math.floor(width / (44 + Math.max(...[...keyed.keys()].map(textWidth)))));
  const legend = {
    orient: "right",
    offset: 0,
    direction: "horizontal",
    columns,
    columnPadding: 16,
    rowPadding: 3,
    symbolSize: 80,
    symbolStrokeWidth: 2,
    labelOffset: 6,
  };
  Object.assign(legend, {
    labelFont: FONT,
    labelFontSize: 12,
    labelColor: theme.ink,
    labelLimit: width - 40,
    aria: false,
  });
  Object.assign(legend, Object.fromEntries(scales.map(({ name }) => [name, name])));
  return { padding: 4, signals: [{ name: "labels", value: [...keyed.keys()] }], scales, legends: [legend] };
}
