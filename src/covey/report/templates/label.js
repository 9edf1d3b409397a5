const byId = (id) => document.getElementById(id);
const box = byId("name");
let state, correcting = null, busy = false, keys = new Map();

// Strings given as children become text nodes, so that labels and names are never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function send(action, body = {}) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  try {
    const reply = await fetch(`/${action}${location.search}`, { method: "POST", body: JSON.stringify(body) });
    const result = await reply.json();
    byId("problem").textContent = result.error ?? "";
    if (reply.ok && action === "finish") {
      byId("work").hidden = true;
      byId("headline").textContent = "Finished. The terminal says where the results are, and this tab can be closed.";
    } else if (reply.ok) {
      [state, correcting, box.value] = [result, null, ""];
      draw();
    }
  } catch {
    byId("problem").textContent = "Covey is not running, so that was not saved. Run the same command to go on.";
  }
  busy = false;
  document.body.ariaBusy = "false";
}

const asked = () => correcting ?? state.question?.item;
const answer = (label) => asked() && label && send("answer", { row: asked().row, label });

function skip() {
  if (correcting) {
    correcting = null;
    draw();
  } else if (asked()) {
    send("skip", { row: asked().row });
  }
}

function correct(item) {
  correcting = item;
  draw();
}

function figure(item, onclick) {
  const picture = make("img", { src: item.picture, alt: item.name });
  return make("figure", {}, onclick ? make("button", { onclick }, picture) : picture, make("figcaption", {}, item.name));
}

function show(items, pick) {
  if (!state.head) {
    return make("div", { className: "gallery" }, ...items.map((item) => figure(item, pick && (() => pick(item)))));
  }
  const rows = items.map((item) => {
    const cells = item.cells.map((cell) => make("td", { className: "text" }, cell));
    if (pick) cells[0].replaceChildren(make("button", { onclick: () => pick(item) }, item.cells[0]));
    return make("tr", { className: item === asked() ? "asked" : "" }, ...cells);
  });
  const head = make("tr", {}, ...state.head.map((name) => make("th", { className: "text" }, name)));
  return make("div", { className: "grid" }, make("table", {}, head, ...rows));
}

function question() {
  if (!asked()) return [];
  const { alike, centre } = correcting ? { alike: [] } : state.question;
  if (state.head) return [show([asked(), ...alike])];
  const others = alike.length ? [make("div", {}, make("h4", {}, "Look-alikes"), show(alike))] : [];
  return [figure(asked()), ...(centre ? [figure({ picture: centre, name: "its centre" })] : []), ...others];
}

function draw() {
  const labels = state.classes.map(({ label }) => label);
  const free = [..."1234567890"].filter((digit) => !labels.includes(digit));
  keys = new Map(labels.map((label) => [label, /^[0-9]$/.test(label) ? label : free.shift()]));
  byId("work").hidden = false;
  byId("title").textContent = document.title = `Labelling ${state.title}`;
  byId("headline").textContent = state.headline;
  byId("prompt").textContent = !asked() ? "Nothing is left to ask" : `What is row ${asked().row}${correcting ? ", really" : ""}?`;
  byId("undo").disabled = !state.canUndo;
  byId("question").replaceChildren(...question());
  byId("known").replaceChildren(...labels.map((value) => make("option", { value })));
  byId("keys").replaceChildren(
    ...[...keys].map(([label, key]) => make("button", { onclick: () => answer(label) }, key ? make("kbd", {}, key) : "", label)),
  );
  byId("classes").replaceChildren(
    ...state.classes.map(({ label, count, doubtful }) =>
      make("article", {}, make("h3", {}, `${label}: ${count.toLocaleString("en")}`), show(doubtful, correct)),
    ),
  );
  box.focus();
}

document.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  answer(box.value.trim());
});
byId("skip").onclick = skip;
byId("undo").onclick = () => send("undo");
byId("finish").onclick = () => send("finish");
document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  if (!state || box.value || event.repeat || event.altKey) return;
  if (event.key === "Escape") {
    skip();
  } else if (command && event.key === "z") {
    send("undo");
  } else if (!command && byId("quick").checked && /^[0-9]$/.test(event.key)) {
    answer([...keys].find(([, key]) => key === event.key)?.[0] ?? event.key);
  } else {
    return;
  }
  event.preventDefault();
});
send("state");
