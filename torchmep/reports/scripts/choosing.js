// The topics that the reader has chosen for one chart. Each keeps its colour while it is chosen.
const CHOICE_COLOURS = [BLUE, "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const CHOICE_DASHES = [
  [1, 0],
  [5, 3],
  [2, 3],
  [6, 2, 1, 2],
];
const CHOICE_SHAPES = ["circle", "square", "triangle-up", "diamond", "triangle-down"];
const choiceSlots = CHOICE_COLOURS.map(() => null);
const chosenTopics = () => choiceSlots.filter((topic) => topic !== null);

function overlaid(panels) {
  const isRows = panels[0].y.style === "rows";
  const marks = panels.flatMap((panel, place) => {
    const slot = choiceSlots.indexOf(panel.title);
    const series = [...new Set(panel.marks.map((mark) => mark.label))];
    return panel.marks.map((mark) => {
      const within = series.indexOf(mark.label);
      const shift = isRows ? (0.6 * (place - (panels.length - 1) / 2)) / panels.length : 0;
      const { y } = mark.columns;
      return {
        ...mark,
        columns: { ...mark.columns, y: y.map((value) => (isRows ? Math.round(value) + shift : value)) },
        colour: CHOICE_COLOURS[slot],
        dash: CHOICE_DASHES[within % CHOICE_DASHES.length],
        shape: CHOICE_SHAPES[(series.length > 1 ? within : slot) % CHOICE_SHAPES.length],
        label: mark.label ? `${written(panel.title)} (${mark.label})` : panel.title,
      };
    });
  });
  const name = isRows ? "x" : "y";
  const limits = [0, Math.max(...panels.map((panel) => panel[name].limits[1]))];
  return { ...panels[0], title: "", marks, [name]: { ...panels[0][name], limits } };
}

function choose(topic) {
  const slot = choiceSlots.indexOf(choiceSlots.includes(topic) ? topic : null);
  choiceSlots[slot] = choiceSlots[slot] === null ? topic : null;
  showChoices();
  layOutAll();
}

function showChoices() {
  const chosen = chosenTopics();
  for (const chooser of all(".chooser")) {
    const hadFocus = chooser.contains(document.activeElement);
    const others = [...givenNames.keys()].filter((topic) => !chosen.includes(topic));
    const adder = element("select", { ariaLabel: "Add a topic to the chart", disabled: !choiceSlots.includes(null) });
    adder.append(new Option("Add a topic…", ""), ...others.map((topic) => new Option(written(topic), topic)));
    adder.onchange = () => choose(Number(adder.value));
    const chips = chosen.map((topic) =>
      button(`${written(topic)} ×`, () => choose(topic), {
        ariaLabel: `Take off ${written(topic)}`,
        disabled: chosen.length === 1,
      }),
    );
    chooser.replaceChildren(...chips, adder);
    if (hadFocus) (adder.disabled ? chips.at(-1) : adder).focus();
  }
}

function startChoosing() {
  JSON.parse(document.querySelector(".chooser").dataset.topics).forEach((topic, slot) => (choiceSlots[slot] = topic));
  addEventListener("rename", showChoices);
  showChoices();
}
