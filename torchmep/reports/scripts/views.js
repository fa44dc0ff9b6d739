// One view shows at a time. The address names it, or the topic, so that Back and bookmarks work.
const topicDrawers = new Map();
const isNarrow = matchMedia("(max-width: 860px)");
let openTopic = 0;

function fillTopic(topic) {
  const article = byId(`topic-${topic}`);
  if (!topicDrawers.has(topic)) topicDrawers.set(topic, addWords(article, topic));
  topicDrawers.get(topic)();
  if (!isPrinting && !article.querySelector(".name-editor")) addNameEditor(article, topic);
}

function show(hash) {
  const target = byId(hash.slice(1));
  const view = target?.closest(".view") ?? document.querySelector(".view");
  const article = target?.closest("article");
  for (const each of all(".view")) each.classList.toggle("open", each === view);
  for (const tab of all("nav a")) tab.ariaCurrent = tab.getAttribute("href") === `#${view?.id}` ? "page" : null;
  hideTooltip();
  if (view?.id !== "topics") return;
  openTopic = article ? Number(article.dataset.topic) : hash ? openTopic : 0;
  view.classList.toggle("reading", Boolean(article));
  for (const each of all("article.open")) each.classList.remove("open");
  byId(`topic-${openTopic}`).classList.add("open");
  // The arrow keys move along the list, so that Tab can leave it at once.
  for (const link of all("#topic-list a")) {
    const isOpen = link.getAttribute("href") === `#topic-${openTopic}`;
    Object.assign(link, { ariaCurrent: isOpen ? "true" : null, tabIndex: isOpen ? 0 : -1 });
  }
  fillTopic(openTopic);
}

function go(hash) {
  const [wasOnList, from] = [byId("topic-list")?.contains(document.activeElement), document.activeElement];
  try {
    history.pushState(null, "", hash);
  } catch {
    // A notebook's frame has no address of its own.
  }
  show(hash);
  const top = document.querySelector("header").offsetHeight;
  const row = document.querySelector("#topic-list [aria-current]");
  if (hash.startsWith("#topic-")) {
    if (scrollY > top || isNarrow.matches) scrollTo(0, top);
    if (!wasOnList || isNarrow.matches) byId(hash.slice(1)).focus({ preventScroll: true });
    if (!wasOnList) byId("topic-list").scrollTop = row.parentNode.offsetTop - byId("topic-list").clientHeight / 3;
  } else if (from.matches(".back")) row.focus();
  else if (scrollY > top) scrollTo(0, top);
}

function startViews() {
  // Links are followed here, because in a notebook they would lead out of the frame.
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
  addEventListener("popstate", () => show(location.hash));
  addEventListener("beforeprint", () => TOPICS.labels.forEach((_, topic) => fillTopic(topic)));
  show(location.hash);
}
