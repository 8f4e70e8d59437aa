// The table of rows. Only one page of it is ever in the document.

const PAGE = 25;
const MOST_OPTIONS = 200;
const [form, table, pager] = ["filters", "table", "pager"].map((id) => document.getElementById(id));
const controls = form.elements;
const isFailing = (state) => state === FAILS || state === ERROR;
const STATUSES = {
  failing: (states) => states.some(isFailing),
  passing: (states) => states.includes(SCORED) && !states.some(isFailing),
  error: (states) => states.includes(ERROR),
  not_applicable: (states) => states.includes(NOT_APPLICABLE),
};
// `by` is a metric, "id", or null for the worst first.
let sort = { by: null, sign: 1 };
let [matching, page, latest] = [[], 0, 0];

// As the summary writes it, so that its links find their rows.
function sliceName(field, value) {
  if (field.json && value?.[0] !== '"') value = { true: "True", false: "False" }[value] ?? value?.replace(/\.0$/, "");
  else value = decoded(field, value);
  return (value ?? "").trim();
}

const slices = [];
for (const field of about.fields.filter(({ slice }) => slice)) {
  const values = (await whole(`input:${field.name}`)).map((value) => sliceName(field, value));
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const commonest = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_OPTIONS);
  const options = commonest.sort().map((value) => new Option(value || "(blank)", `=${value}`));
  const select = make("select", { name: `slice:${field.title}` }, new Option("All", ""), options);
  controls.words.parentElement.before(make("label", {}, field.title, select));
  slices.push({ select, values });
}

const chosenMetrics = () => about.metrics.filter(({ name }) => !controls.metric.value || name === controls.metric.value);
const worstBy = (metric) => ({ by: metric, sign: metric?.direction === "higher" ? 1 : -1 });

function comparison({ by, sign }) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  if (by === "id") return (a, b) => sign * compare(ids[a], ids[b]);
  // Rows with no score go last either way.
  const key = by.scores.map((score) => (Number.isNaN(score) ? Number.MAX_VALUE : sign * score));
  return (a, b) => key[a] - key[b];
}

async function refresh() {
  const turn = ++latest;
  table.ariaBusy = "true";
  const words = controls.words.value.trim();
  if (words) pager.elements.place.value = "Searching…";
  const found = words && (await search(words));
  if (turn !== latest) return;
  const [metrics, status, dataset] = [chosenMetrics(), STATUSES[controls.status.value], controls.dataset?.value];
  const wanted = slices.filter(({ select }) => select.value).map(({ select, values }) => [values, select.value.slice(1)]);
  matching = Array.from(worstFirst).filter((row) =>
    (!found || found[row]) &&
    (!dataset || datasetOf(row).name === dataset) &&
    wanted.every(([values, value]) => values[row] === value) &&
    metrics.some(({ states }) => states[row] !== ABSENT) &&
    (!status || status(metrics.map(({ states }) => states[row]))));
  if (sort.by) matching.sort(comparison(sort));
  await show(0);
}

async function show(number) {
  const [turn, metrics] = [++latest, chosenMetrics()];
  table.ariaBusy = "true";
  page = number;
  const [first, end] = [page * PAGE, Math.min((page + 1) * PAGE, matching.length)];
  const lines = await Promise.all(matching.slice(first, end).map((row) => line(row, metrics)));
  if (turn !== latest) return;
  table.tBodies[0].replaceChildren(...lines);
  for (const [by, heading] of headings) {
    heading.hidden = by !== "id" && !metrics.includes(by);
    heading.ariaSort = by !== sort.by ? null : sort.sign > 0 ? "ascending" : "descending";
  }
  const count = (rows) => rows.toLocaleString("en");
  const all = matching.length < about.rows ? `, filtered from ${count(about.rows)}` : "";
  pager.elements.place.value = end ? `Rows ${count(first + 1)} to ${count(end)} of ${count(matching.length)}${all}` : "No row matches.";
  pager.elements.previous.disabled = !page;
  pager.elements.next.disabled = end === matching.length;
  table.ariaBusy = "false";
}

async function line(row, metrics) {
  const dataset = datasetOf(row);
  const opener = make("button", { type: "button", ariaExpanded: "false" }, ids[row]);
  const preview = (await cell(`input:${dataset.preview}`, row)) ?? "";
  const made = make("tr", { className: "line" },
    make("td", {}, opener),
    controls.dataset && make("td", { className: "text" }, dataset.name),
    about.previews && make("td", { className: "text preview" }, make("div", { dir: "auto" }, softened(String(preview).slice(0, 400)))),
    metrics.map((metric) => {
      const score = make("td", {}, scoreLabel(metric, row));
      if (score.firstChild) score.dataset.heading = metric.name;
      return score;
    }));
  const opened = make("tr", {}, make("td", { colSpan: made.cells.length, className: "text" }));
  made.onclick = async (event) => {
    if (event.target !== opener && !getSelection().isCollapsed) return;
    opener.ariaExpanded = String(!opened.isConnected);
    if (opened.isConnected) return opened.remove();
    made.after(opened);
    opened.firstChild.replaceChildren(await detail(row));
  };
  return made;
}

const headings = ["id", ...about.metrics].map((by, at) => [by, table.querySelectorAll("th:has(button)")[at]]);
for (const [by, heading] of headings) {
  heading.onclick = () => {
    sort = by === sort.by ? { by, sign: -sort.sign } : by === "id" ? { by, sign: 1 } : worstBy(by);
    refresh();
  };
}

function chooseMetric() {
  sort = worstBy(controls.metric.value ? chosenMetrics()[0] : null);
}

// Sets the filters that are named, and clears the others.
function filterBy(values) {
  for (const control of form.querySelectorAll("[name]")) {
    const value = values[control.name] ?? "";
    control.value = value;
    // A slice too rare to be offered.
    if (control.value !== value && control !== controls.metric) control.add(new Option(value.slice(1), value, false, true));
  }
  chooseMetric();
  refresh();
}

form.oninput = ({ target }) => {
  if (target === controls.metric) chooseMetric();
  refresh();
};
form.onsubmit = (event) => event.preventDefault();
form.querySelector("button").onclick = () => filterBy({});
for (const link of document.querySelectorAll("a[data-filter]")) link.onclick = () => filterBy(JSON.parse(link.dataset.filter));
for (const [name, step] of [["previous", -1], ["next", 1]]) {
  pager.elements[name].onclick = async () => {
    await show(page + step);
    if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
  };
}

// MLflow shows the page in a sandboxed frame, which will not go to a fragment.
for (const link of self === top ? [] : document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}

// Paper cannot be clicked.
let closed = [];
onbeforeprint = () => (closed = [...document.querySelectorAll("details:not([open])")]).forEach((one) => (one.open = true));
onafterprint = () => closed.forEach((one) => (one.open = false));

await refresh();
document.body.classList.add("live");
