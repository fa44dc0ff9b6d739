// The list of topics: search, sort and filter.
const WORDS_SEARCHED = 40;
const folded = (text) =>
  text
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

// How well a topic answers the search, and by which of its words. Null if not at all.
function match(topic, query) {
  const isNamed = String(topic) === query || folded(nameOf(topic)).includes(query);
  const word = wordsOf(topic)
    .slice(0, WORDS_SEARCHED)
    .find((each) => ` ${folded(each.text)}`.includes(` ${query}`));
  if (!isNamed && !word) return null;
  return { score: Number(isNamed) + (word ? word.count / TOPICS.tokens[topic] : 0), word: word?.text };
}

function startList() {
  const [list, search, order] = ["topic-list", "search", "order"].map(byId);
  const rows = [...list.children].map((item, topic) => ({
    item,
    topic,
    words: item.querySelector(".some-words").textContent,
  }));
  const verdicts = all("#verdicts button");

  function refresh() {
    const [query, key] = [folded(search.value.trim()), order.value];
    const wanted = verdicts.filter((each) => each.ariaPressed === "true").map((each) => each.value);
    const figure = ["topic", "name"].includes(key) ? "share" : key;
    const valueOf = (row, name) => TOPICS.figures[name][row.topic];
    for (const row of rows) {
      row.match = query ? match(row.topic, query) : { score: 0 };
      row.item.hidden = !row.match || (wanted.length > 0 && !wanted.includes(row.item.dataset.status));
      const value = valueOf(row, figure);
      const shown =
        value === null
          ? "–"
          : figure === "coherence"
            ? fixed(value, 2)
            : percent(value, figure.startsWith("rep") ? 0 : 1);
      row.item.querySelector(".figure").textContent = shown;
      const found = row.match?.word ? [element("mark", {}, row.match.word), " · "] : [];
      row.item.querySelector(".some-words").replaceChildren(...found, row.words);
    }
    const compare =
      {
        topic: (a, b) => (b.match?.score ?? 0) - (a.match?.score ?? 0),
        name: (a, b) => nameOf(a.topic).localeCompare(nameOf(b.topic)),
      }[key] ?? ((a, b) => valueOf(b, key) - valueOf(a, key));
    const sorted = [...rows].sort(compare).map((row) => row.item);
    if (sorted.some((item, place) => item !== list.children[place])) list.append(...sorted);
    const left = rows.filter((row) => !row.item.hidden).length;
    byId("tally").textContent =
      left === rows.length ? counted(left, "topic") : `${left} of ${counted(rows.length, "topic")}`;
    byId("figure-name").textContent = figure;
    const word = query && TOPICS.words.find((each) => folded(each.text) === query);
    byId("searched-word").replaceChildren(...(word ? [wordTopics(word)] : []));
  }

  for (const verdict of verdicts) {
    verdict.onclick = () => {
      verdict.ariaPressed = String(verdict.ariaPressed !== "true");
      refresh();
    };
  }
  search.oninput = order.onchange = refresh;
  addEventListener("rename", refresh);
  addEventListener("pageshow", refresh);
  list.parentNode.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [search, ...all("li:not([hidden]) > a", list)];
    if (!step || !stops.includes(event.target)) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  });
}
