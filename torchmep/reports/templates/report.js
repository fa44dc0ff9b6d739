// Text from the data reaches the page only as text nodes.
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function percent(share, digits = 0) {
  return `${(100 * share).toFixed(digits)}%`;
}

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = element("button", "");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const compare = (a, b) =>
        "key" in a.dataset ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent);
      const rows = [...table.tBodies[0].rows];
      table.tBodies[0].append(...rows.sort((a, b) => sign * compare(a.cells[column], b.cells[column])));
    });
  });
}

function showFrame(path, frame) {
  const along = frame / (path.words.length - 1);
  const marker = document.getElementById("marker");
  const [left, right] = [Number(marker.dataset.left), Number(marker.dataset.right)];
  marker.style.left = percent(left + along * (right - left), 2);
  document.getElementById("position").textContent = frame
    ? `${percent(along)} of the way to B: ${percent(path.moved[frame])} of the average document has changed topic, ` +
      `and ${percent(path.switched[frame])} of the documents have another main topic.`
    : "At A. Move the slider to walk along the path.";
  const rows = path.topics.map((topic, index) => {
    const atStart = path.words[0][index];
    const here = element("td", "");
    for (const word of path.words[frame][index]) {
      here.append(atStart.includes(word) ? word : element("mark", word), " ");
    }
    const row = element("tr", "");
    const share = element("td", percent(path.shares[frame][index], 1), "number");
    row.append(element("td", topic), element("td", atStart.join(" ")), here, share);
    return row;
  });
  document.querySelector("#frames tbody").replaceChildren(...rows);
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
const path = JSON.parse(document.getElementById("path-data").textContent);
if (path) {
  const slider = document.getElementById("slider");
  const show = () => showFrame(path, slider.valueAsNumber);
  slider.addEventListener("input", show);
  // Paper has no slider, so print A beside B unless the reader chose a place.
  addEventListener("beforeprint", () => showFrame(path, slider.valueAsNumber || Number(slider.max)));
  addEventListener("afterprint", show);
  show();
}
