// The slider that walks along a path.
function frameRows(path, frame) {
  return path.topics.map((topic, index) => {
    const atStart = path.words[0][index];
    const listed = (words, isNew = () => false) =>
      words.flatMap((word, place) => [place ? ", " : "", isNew(word) ? element("mark", {}, word) : word]);
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, path.known[index] ? topicLink(topic) : "A topic that the model to use lacks"),
      element("td", { className: "at-start", dir: "auto" }, ...listed(atStart)),
      element("td", { dir: "auto" }, ...listed(path.words[frame][index], (word) => !atStart.includes(word))),
      element("td", { className: "number" }, percent(path.shares[frame][index])),
    );
  });
}

function startPath() {
  const [path, slider, figure] = [embedded("path-data"), byId("slider"), document.querySelector("#profile figure")];
  const state = figureStates.get(figure);

  function show(frame = slider.valueAsNumber) {
    const along = frame / Number(slider.max);
    const change = path.elbo[frame] - path.elbo[0];
    const elbo = fixed(path.elbo[frame], Math.abs(path.elbo[0]) < 1e4 ? 3 : 1);
    const each = formatted(Math.abs(change) / path.observations, { maximumSignificantDigits: 2 });
    const compared = change ? `${each} nats per ${path.unit} ${change < 0 ? "below" : "above"} A` : "the same as at A";
    const place = along === 0 ? "At A" : along === 1 ? "At B" : `${percent(along, 0)} of the way to B`;
    byId("position").replaceChildren(
      `${place}: the ELBO is `,
      element("strong", {}, elbo),
      frame ? `, ${compared}.` : ". Move the slider to walk along the path.",
    );
    slider.ariaValueText = `${place}, ELBO ${elbo}`;
    state.cursor = along;
    for (const view of state.views) view.signal("cursor", along).runAsync();
    if (!path.words) return;
    byId("moved").textContent =
      `${percent(path.moved[frame], 0)} of the average document has changed topic, and ` +
      `${percent(path.switched[frame], 0)} of the documents have another main topic.`;
    byId("frames").tBodies[0].replaceChildren(...frameRows(path, frame));
  }

  figure.addEventListener("drawn", ({ detail: view }) => {
    const thumb = 8;
    slider.style = `margin-left:${view.origin()[0] + view.padding().left - thumb}px;width:${view.width() + 2 * thumb}px`;
  });
  slider.oninput = () => show();
  addEventListener("pageshow", () => show());
  // Paper has no slider, so it has A beside B unless the reader chose a place.
  addEventListener("beforeprint", () => show(slider.valueAsNumber || Number(slider.max)));
  addEventListener("afterprint", () => show());
  show();
}
