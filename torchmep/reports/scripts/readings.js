// The values of a panel's lines and points, for hovering and for a CSV file.
function readings(panel) {
  return panel.marks
    .filter((mark) => ["line", "point"].includes(mark.kind))
    .flatMap((mark) => {
      const { x = [], y = [], low = [], high = [], text = [] } = mark.columns;
      return x.map((_, index) => {
        const name = text[index] ?? panel.y.labels?.[panel.y.style === "rows" ? Math.round(y[index]) : -1];
        const details = mark.details.map(([heading, cells]) => [heading, cells[index]]);
        const named = panel.x.style === "date" ? { date: name } : { name };
        return { mark, ...named, details, x: x[index], y: y[index], low: low[index], high: high[index] };
      });
    })
    .filter((reading) => reading.x !== null && reading.y !== null);
}

const valueAxes = (panel) => ["x", "y"].filter((name) => !["hidden", "rows"].includes(panel[name].style));
const valueOn = (reading, name) => (name === "x" && reading.date) || reading[name];
const oneLine = (text) => text.replaceAll("\n", " ");

function exactValue(axis, value) {
  return axis.at?.includes(value) ? oneLine(written(axis.labels[axis.at.indexOf(value)])) : value;
}

function shownValue(axis, value) {
  if (typeof (value = exactValue(axis, value)) === "string") return value;
  if (axis.style === "percent") return percent(value);
  if (axis.style === "points") return fixed(100 * value, 1, { signDisplay: "exceptZero" });
  return formatted(
    value,
    Math.abs(value) >= 1000 ? { maximumFractionDigits: 2, useGrouping: "min2" } : { maximumSignificantDigits: 4 },
  );
}

// [heading, text] pairs.
function described(panel, reading) {
  const lines = valueAxes(panel).map((name) => [
    oneLine(panel[name].name),
    shownValue(panel[name], valueOn(reading, name)),
  ]);
  const axis = panel[valueAxes(panel).at(-1)];
  if (typeof reading.low === "number" && typeof reading.high === "number") {
    lines.push(["95% interval", `${shownValue(axis, reading.low)} to ${shownValue(axis, reading.high)}`]);
  }
  return [...lines, ...reading.details.filter(([, text]) => text)];
}

function chartTable(chart) {
  const records = chart.panels.flatMap((panel) =>
    readings(panel).map((reading) => {
      const record = new Map();
      const add = (heading, text) => {
        if (typeof text === "number") record.set("topic", text).set("name", nameOf(text));
        else if (text) record.set(heading, text);
      };
      add("panel", panel.title);
      add("series", reading.mark.label);
      add((panel.y.style === "rows" && panel.y.name) || "label", reading.name);
      for (const name of panel.x.style === "hidden" ? ["x", "y"] : valueAxes(panel)) {
        const { style, name: title } = panel[name];
        const heading = style === "points" ? "difference in share" : oneLine(title) || name;
        record.set(
          record.has(heading) ? `${heading} (${name})` : heading,
          exactValue(panel[name], valueOn(reading, name)),
        );
      }
      if (reading.low !== undefined) record.set("low", reading.low).set("high", reading.high);
      for (const [heading, text] of reading.details) record.set(heading, text);
      return record;
    }),
  );
  const header = [...new Set(records.flatMap((record) => [...record.keys()]))];
  return [header, ...records.map((record) => header.map((heading) => record.get(heading)))];
}
