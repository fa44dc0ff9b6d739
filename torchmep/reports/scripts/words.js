// A topic's words, and a word's topics.
const WORDS_SHOWN = 15;
let frequencyWeight = 0.6;

const wordsOf = (topic) => TOPICS.counts[topic].map(([word, count]) => ({ ...TOPICS.words[word], count }));

// Relevance, as in ranking.py.
function mostRelevant(topic) {
  const relevance = (word) => Math.log(word.count) - (1 - frequencyWeight) * Math.log(word.total);
  return wordsOf(topic)
    .sort((a, b) => relevance(b) - relevance(a))
    .slice(0, WORDS_SHOWN);
}

function wordTopics(word) {
  const rows = word.topics.map(([topic, share]) =>
    element(
      "li",
      {},
      topicLink(topic),
      element("span", { className: "figure" }, percent(share, 0)),
      element("span", { className: "track" }, bar(share)),
    ),
  );
  const heading = element(
    "p",
    {},
    "“",
    element("bdi", {}, word.text),
    `” occurs about ${counted(Math.round(word.total), "time")}, mostly in:`,
  );
  return element("div", { className: "word-topics" }, heading, element("ul", { className: "ranked" }, ...rows));
}

function wordRow(word, topic, longest) {
  const isWavering = TOPICS.wavering[topic].includes(word.text);
  const summary = element(
    "summary",
    { className: isWavering ? "wavering" : "", title: `${fixed(word.count, 0)} of its ${fixed(word.total, 0)} uses` },
    element("bdi", { className: "word" }, word.text),
    element("span", { className: "track" }, bar(word.total / longest, "overall"), bar(word.count / longest)),
    element("span", { className: "figure" }, percent(word.count / TOPICS.tokens[topic])),
  );
  const row = element("details", { name: `words-${topic}` }, summary);
  summary.addEventListener("click", () => row.append(wordTopics(word)), { once: true });
  return row;
}

function wordsChart(topic) {
  const words = mostRelevant(topic);
  const [at, shares] = [[...words.keys()], words.map((word) => word.count / TOPICS.tokens[topic])];
  const style = { colour: BLUE, dash: [1, 0], opacity: 1, details: [], label: "", shape: "circle" };
  const marks = [
    { ...style, kind: "segments", size: 2, columns: { x: at.map(() => 0), x2: shares, y: at, y2: at } },
    { ...style, kind: "point", size: 4, columns: { x: shares, y: at } },
  ];
  const x = { title: "share of the topic", name: "share", style: "percent", limits: [0, 1.05 * Math.max(...shares)] };
  const y = {
    name: "word",
    style: "rows",
    limits: [at.length - 0.5, -0.5],
    at,
    labels: words.map((word) => word.text),
  };
  return { panels: [{ title: topic, x, y, marks }], width: 320, height: 0, columns: 1 };
}

function markWords(passage) {
  const letters = [...passage.textContent];
  const cuts = [0, ...JSON.parse(passage.dataset.marks).flat(), letters.length];
  const pieces = cuts.slice(1).map((end, index) => letters.slice(cuts[index], end).join(""));
  passage.replaceChildren(...pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece)));
}

// Returns the function that draws their bars again.
function addWords(article, topic) {
  const [list, slider] = [
    element("div", { className: "word-bars" }),
    element("input", { type: "range", min: 0, max: 1, step: 0.05 }),
  ];
  const draw = () => {
    const words = mostRelevant(topic);
    const longest = 1.3 * Math.max(...words.map((word) => word.count));
    list.replaceChildren(...words.map((word) => wordRow(word, topic, longest)));
    slider.value = frequencyWeight;
    slider.title = slider.ariaValueText = `relevance, with a weight of ${frequencyWeight} on frequency`;
  };
  slider.ariaLabel = "Rank the words, from special to this topic to frequent in it";
  slider.oninput = () => {
    frequencyWeight = slider.valueAsNumber;
    draw();
  };
  const control = element(
    "label",
    { className: "relevance" },
    element("span", {}, "special"),
    slider,
    element("span", {}, "frequent"),
  );
  article.querySelector(".plain-words").replaceWith(control, list);
  article.querySelector(".words").append(savingTools(`topic_${topic}_words`, () => wordsChart(topic)));
  all("[data-marks]", article).forEach(markWords);
  return draw;
}
