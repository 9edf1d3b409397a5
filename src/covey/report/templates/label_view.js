// Drawing the labelling page from the state that the server gives.
const pictureOf = (row, size) => `/picture/${size}/${row}${location.search}`;

function enlarge({ row, name }) {
  openDialog(`Row ${name}`, make("img", { src: pictureOf(row, "large"), alt: name, className: "enlarged" })).classList.add("wide");
}

// Rows as pictures or as a table. A click on one calls `pick` with it.
function listing({ head, items, total }, pick) {
  if (!items.length) return [];
  const more = items.length < total ? [make("button", { onclick: listMore }, `Show more of the ${counted(total)}`)] : [];
  if (state.pictures) {
    const figures = items.map((item) => {
      const picture = make("img", { src: pictureOf(item.row, "small"), alt: item.name, loading: "lazy" });
      const caption = make("figcaption", {}, make("b", {}, item.label ?? ""), item.name);
      return make("figure", {}, make("button", { onclick: () => pick(item) }, picture), caption);
    });
    return [make("div", { className: "gallery" }, ...figures), ...more];
  }
  const labelled = items.some(({ label }) => label);
  const rows = items.map((item) => {
    const cells = item.cells.map((cell) => make("td", { className: cell.length > 40 ? "text prose" : "" }, cell));
    const label = labelled ? [make("td", {}, make("b", {}, item.label ?? ""))] : [];
    return make("tr", {}, make("td", {}, make("button", { onclick: () => pick(item) }, `${item.row}`)), ...label, ...cells);
  });
  const names = ["row", ...(labelled ? ["your answer"] : []), ...head].map((name) => make("th", {}, name));
  return [make("div", { className: "grid members" }, make("table", {}, make("tr", {}, ...names), ...rows)), ...more];
}

function drawQuestion() {
  const { question } = state;
  byId("answer").disabled = byId("skip").disabled = !question;
  byId("skip").replaceChildren(make("kbd", {}, "Esc"), view.chosen === null ? "Skip" : "Leave it as it is");
  byId("clear").hidden = !question?.label;
  if (!question) {
    byId("prompt").textContent = "Nothing is left to ask";
    for (const id of ["question", "alike"]) byId(id).replaceChildren();
    return;
  }
  const { row, name, label, head, cells, alike, centre } = question;
  const file = make("small", {}, state.pictures ? name.slice(`${row}`.length) : "");
  byId("prompt").replaceChildren(`What is row ${row}?`, label ? ` You said "${label}".` : "", file);
  const picture = () => make("button", { title: "Enlarge", onclick: () => enlarge(question) }, make("img", { src: pictureOf(row, "medium"), alt: name }));
  byId("question").replaceChildren(state.pictures ? picture() : fields(head, cells));
  const mean = centre ? [make("h4", {}, "Its centre"), make("div", { className: "gallery" }, make("figure", {}, make("img", { src: centre, alt: "its centre" })))] : [];
  byId("alike").replaceChildren(make("h4", {}, "Look-alikes"), ...listing(alike, choose), ...mean);
}

// The digit that stands for each class. A class keeps its digit while the page is open.
function digits() {
  const labels = state.classes.map(({ label }) => label).sort((a, b) => firstSeen.indexOf(a) - firstSeen.indexOf(b));
  const free = [..."1234567890"].filter((digit) => !labels.includes(digit));
  return new Map(labels.map((label) => [label, /^[0-9]$/.test(label) ? label : free.shift()]));
}

// The classes that match what is typed. Among many, those that are likely for this row come first.
function drawKeys() {
  const typed = box.value.trim().toLowerCase(), keys = digits();
  const likely = keys.size > 12 ? (state.question?.likely ?? []) : [];
  const matching = [...new Set([...likely, ...[...keys.keys()].sort(alphabetical)])].filter((label) => label.toLowerCase().includes(typed));
  const starts = (label) => label.toLowerCase().startsWith(typed);
  const buttons = matching.sort((a, b) => starts(b) - starts(a)).map((label) => {
    const key = keys.get(label) && byId("quick").checked ? make("kbd", {}, keys.get(label)) : "";
    return make("button", { onclick: once(() => answer(label)) }, key, label);
  });
  byId("keys").replaceChildren(...buttons);
}

function drawClasses() {
  const doubtful = new Map(state.doubtful);
  const sorted = state.classes.toSorted((a, b) => alphabetical(a.label, b.label));
  const cards = sorted.map(({ label, count, answers }) => {
    const title = make("summary", {}, `${label}: ${counted(count)}`);
    title.onclick = (event) => {
      event.preventDefault();
      toggle(label);
    };
    if (!doubtful.has(label)) return make("details", {}, title);
    const name = make("input", { value: label, maxLength: 200, ariaLabel: `New name for ${label}` });
    const form = make("form", {}, name, make("button", {}, "Rename or merge"));
    form.onsubmit = (event) => {
      event.preventDefault();
      send("rename", { old: label, new: name.value }).then(focusBox);
    };
    const heading = make("h4", {}, `You answered ${counted(answers)}. The least certain of the others:`);
    return make("details", { open: true }, title, form, heading, ...listing(doubtful.get(label), choose));
  });
  byId("classes").replaceChildren(...cards);
}

function draw() {
  firstSeen.push(...state.classes.map(({ label }) => label).filter((label) => !firstSeen.includes(label)));
  byId("work").hidden = false;
  byId("title").textContent = document.title = `Labelling ${state.title}`;
  byId("headline").textContent = state.headline;
  byId("notices").replaceChildren(...state.notices.map((notice) => make("li", {}, notice)));
  byId("undo").disabled = !state.canUndo;
  byId("redo").disabled = !state.canRedo;
  byId("answers").replaceChildren(...listing(state.answers, choose));
  byId("skipped").replaceChildren(...listing(state.skipped, choose));
  byId("later").hidden = !state.skipped.total;
  drawQuestion();
  drawKeys();
  drawClasses();
}
