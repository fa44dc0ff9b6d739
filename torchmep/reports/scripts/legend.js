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
