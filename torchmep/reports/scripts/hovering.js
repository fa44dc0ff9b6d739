// The value nearest to the pointer, or the one that the arrow keys have reached.
function hideTooltip() {
  byId("tooltip").hidden = byId("spot").hidden = true;
}

function addHovering(box, view, panel) {
  const points = readings(panel);
  let current = null;
  const pixelOf = (reading, drawing = box.getBoundingClientRect()) => {
    const [[left, top], padding] = [view.origin(), view.padding()];
    const [x, y] = [view.scale("x")(placed(panel.x, reading.x)), view.scale("y")(reading.y)];
    return [drawing.left + padding.left + left + x, drawing.top + padding.top + top + y];
  };

  function nearest({ clientX, clientY }) {
    // Along a line it is the position that counts, and in a row the row.
    const drawing = box.getBoundingClientRect();
    const distance = (reading) => {
      const [x, y] = pixelOf(reading, drawing);
      return Math.hypot(
        (x - clientX) * (panel.y.style === "rows" ? 0.03 : 1),
        (y - clientY) * (reading.mark.kind === "line" ? 0.05 : 1),
      );
    };
    const distances = points.map(distance);
    const least = distances.reduce((a, b) => Math.min(a, b), 45);
    return points[distances.indexOf(least)] ?? null;
  }

  function show(reading) {
    current = reading;
    box.classList.toggle("leads", typeof reading?.name === "number");
    if (!reading) return hideTooltip();
    const [tooltip, spot, [x, y]] = [byId("tooltip"), byId("spot"), pixelOf(reading)];
    const titles = [reading.name, reading.mark.label].filter((text) => text || text === 0);
    tooltip.replaceChildren(
      ...titles.map((title, index) => element(index ? "div" : "strong", { dir: "auto" }, written(title))),
      ...described(panel, reading).map(([heading, text]) =>
        element("div", {}, element("span", {}, heading && `${heading}: `), text),
      ),
    );
    tooltip.hidden = spot.hidden = false;
    const left = Math.max(4, Math.min(x + 14, document.documentElement.clientWidth - tooltip.offsetWidth - 4));
    const top = y - tooltip.offsetHeight - 14 > 50 ? y - tooltip.offsetHeight - 14 : y + 18;
    tooltip.style.translate = `${left + scrollX}px ${top + scrollY}px`;
    spot.style.translate = `${x + scrollX}px ${y + scrollY}px`;
  }

  const open = () => typeof current?.name === "number" && go(`#topic-${current.name}`);
  box.onpointermove = (event) => event.pointerType !== "touch" && show(nearest(event));
  box.onpointerleave = (event) => event.pointerType !== "touch" && show(null);
  box.onblur = () => show(null);
  // A finger cannot hover, so its first tap shows the value.
  box.onclick = (event) => (nearest(event) === current ? open() : show(nearest(event)));
  box.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step && points.length) {
      event.preventDefault();
      show(points.at((points.indexOf(current) + step) % points.length));
      byId("spot").scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") open();
    else if (event.key === "Escape") show(null);
  };
}
