// Each figure is laid out when it first has a width, and each panel is drawn when it comes near the screen.
const CHARTS = embedded("chart-data");
const PAPER_WIDTH = 680;
const PANEL_GAP = 20;
const darkness = matchMedia("screen and (prefers-color-scheme: dark)");
const figureStates = new Map();
const undrawn = new WeakMap();
let isPrinting = false;

function unpacked(panel) {
  const list = (number) => CHARTS.lists[number];
  const axis = (own) => ({ ...own, at: list(own.at), labels: list(own.labels) });
  const marks = panel.marks.map((mark) => ({
    ...mark,
    columns: Object.fromEntries(Object.entries(mark.columns).map(([name, number]) => [name, list(number)])),
    details: mark.details.map(([heading, number]) => [heading, list(number)]),
  }));
  return { title: panel.title, x: axis(panel.x), y: axis(panel.y), marks };
}

// A figure shows a whole chart, one topic's panel of it, or the chosen topics' panels laid over each other.
function chartOf(figure) {
  const chart = CHARTS.charts[figure.dataset.chart];
  const panelOf = (topic) => unpacked(chart.panels.find((panel) => panel.title === topic));
  if ("topic" in figure.dataset) {
    return { ...chart, width: 420, height: 150, columns: 1, panels: [panelOf(Number(figure.dataset.topic))] };
  }
  if ("overlay" in figure.dataset) {
    return { ...chart, width: 700, height: 320, columns: 1, panels: [overlaid(chosenTopics().map(panelOf))] };
  }
  return { ...chart, panels: chart.panels.map(unpacked) };
}

const nearby = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => undrawn.get(entry.target)?.()),
  { rootMargin: "300px" },
);

function panelBox(figure, state, chart, panel, width, theme) {
  const box = element("div", {
    className: "panel",
    tabIndex: 0,
    role: "img",
    style: `min-height:${panelHeight(chart, panel, width) + 30}px`,
  });
  box.ariaLabel = `${figure.ariaLabel}. ${written(panel.title)} The arrow keys read its values.`;
  const draw = async () => {
    undrawn.delete(box);
    nearby.unobserve(box);
    const view = viewOf(
      panelSpecification(chart, panel, width, theme, { cursor: state.cursor }),
      box.appendChild(element("div")),
    );
    state.views.push(await view.runAsync());
    addHovering(box, view, panel);
    figure.dispatchEvent(new CustomEvent("drawn", { detail: view }));
  };
  undrawn.set(box, draw);
  if (isPrinting) draw();
  else nearby.observe(box);
  const title = typeof panel.title === "number" ? topicLink(panel.title) : panel.title;
  const hasTitle = title && !("topic" in figure.dataset);
  return element("div", {}, ...(hasTitle ? [element("p", { className: "panel-title" }, title)] : []), box);
}

function layOut(figure) {
  const [state, whole] = [figureStates.get(figure), isPrinting ? PAPER_WIDTH : figure.clientWidth];
  const theme = darkness.matches && !isPrinting ? DARK : LIGHT;
  const stamp = [whole, theme.paper, isPrinting, namesVersion, "overlay" in figure.dataset && chosenTopics()].join();
  if (!whole || stamp === state.stamp) return;
  for (const view of state.views.splice(0)) view.finalize();
  for (const box of all(".panel", figure)) nearby.unobserve(box);
  state.stamp = stamp;
  const chart = chartOf(figure);
  const columns = Math.max(1, Math.min(chart.columns, chart.panels.length, Math.floor(whole / chart.width)));
  const width = Math.min(Math.floor((whole - PANEL_GAP * (columns - 1)) / columns), 2 * chart.width + 120);
  const [legend, key] = [legendSpecification(chart, whole, theme), element("div", { className: "legend" })];
  if (legend) viewOf(legend, key).runAsync();
  const panels = chart.panels.map((panel) => panelBox(figure, state, chart, panel, width, theme));
  const grid = element("div", {
    className: "panels",
    style: `grid-template-columns:repeat(${columns},minmax(0,${width}px));column-gap:${PANEL_GAP}px`,
  });
  grid.append(...panels);
  const tools = savingTools(figure.dataset.file, () => chartOf(figure));
  tools.style.maxWidth = `${columns * (width + PANEL_GAP) - PANEL_GAP}px`;
  figure.replaceChildren(key, grid, tools);
}

// Paper has the topics' own charts side by side, and not again under each topic.
const layOutAll = () => all(isPrinting ? "figure[data-chart]:not([data-topic])" : "figure[data-chart]").forEach(layOut);

function startFigures() {
  const resizes = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach((entry) => layOut(entry.target))),
  );
  for (const figure of all("figure[data-chart]")) {
    figureStates.set(figure, { views: [] });
    resizes.observe(figure);
  }
  darkness.addEventListener("change", layOutAll);
  addEventListener("rename", layOutAll);
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      isPrinting = event === "beforeprint";
      layOutAll();
    });
  }
}
