// A panel's marks, as Vega-Lite layers.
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
