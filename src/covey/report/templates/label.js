// What the labelling page's keys and buttons do. An answer is only ever for the row on the screen.
const box = byId("name");
const view = { chosen: null, open: [], filter: "", listed: 24 };
const firstSeen = [];
const DOUBLE_CLICK_MS = 300, SLOW_DOUBLE_CLICK_MS = 1000;
let state, changing = false, requests = Promise.resolve(), waiting = 0, lastClick = -Infinity;

function complain(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

const complainAfter = (text) => requests.then(() => byId("problem").hidden && complain(text));

async function request(action, body) {
  let reply;
  try {
    const response = await fetch(`/${action}${location.search}`, { method: "POST", body: JSON.stringify({ ...view, ...body }) });
    reply = await response.json().catch(() => ({ error: "Covey met a fault, which the terminal shows. Reload to see what was saved." }));
  } catch {
    reply = { error: "Covey is not running, so that was not saved. Run the same command to go on." };
  }
  complain(reply.error ?? reply.clash ?? "");
  if (reply.error) return false;
  if (reply.finished) {
    byId("work").hidden = true;
    byId("headline").textContent = reply.finished;
    state = undefined;
    return true;
  }
  state = reply;
  if ("chosen" in body) view.chosen = body.chosen;
  if (action !== "state") byId("done").textContent = reply.done ?? "";
  draw();
  return true;
}

// Requests go one after another. A change is refused while another is on its way, as the row that
// it would be for is not on the screen yet.
function send(action, body = {}) {
  const change = action !== "state";
  if (change && changing) return Promise.resolve(false);
  changing ||= change;
  document.body.ariaBusy = ++waiting > 0;
  const given = change ? { version: state.version, chosen: null, ...body } : body;
  return (requests = requests.then(() => request(action, given)).finally(() => {
    if (change) changing = false;
    document.body.ariaBusy = --waiting > 0;
  }));
}

async function answer(label) {
  if (!state?.question || !label) return;
  if (changing) return complainAfter(`"${label}" was not saved, as this row was not on the screen yet.`);
  const typed = box.value;
  box.value = "";
  focusBox();
  const saved = await send("answer", { row: state.question.row, was: state.question.label, label });
  if (!saved && !box.value) box.value = typed;
}

const skipRow = () => state.question && send("skip", { row: state.question.row, was: state.question.label });
const skip = () => (view.chosen === null ? skipRow() : send("state", { chosen: null }));
// On a touch screen, focus would bring up a keyboard over the picture.
const focusBox = () => matchMedia("(hover: none)").matches || box.focus({ preventScroll: true });

async function choose({ row }) {
  await send("state", { chosen: row });
  byId("prompt").scrollIntoView({ block: "nearest" });
  focusBox();
}

function toggle(label) {
  view.open = view.open.includes(label) ? view.open.filter((other) => other !== label) : [...view.open, label];
  send("state");
}

function listMore() {
  view.listed *= 4;
  send("state");
}

// The second click of a double click would be for a row that has not been looked at, or would hit
// whichever button has moved under the pointer.
const once = (action) => (event) => {
  if (event.detail) lastClick = event.timeStamp;
  action();
  focusBox();
};
document.addEventListener("click", (event) => {
  const since = event.timeStamp - lastClick;
  if (event.detail && since < (event.detail === 2 ? SLOW_DOUBLE_CLICK_MS : DOUBLE_CLICK_MS)) {
    event.stopPropagation();
    event.preventDefault();
    focusBox();
  }
}, { capture: true });

box.form.onsubmit = (event) => {
  event.preventDefault();
  answer(box.value.trim());
};
box.oninput = byId("quick").onchange = () => {
  drawKeys();
  focusBox();
};
byId("filter").oninput = ({ target }) => {
  view.filter = target.value;
  send("state");
};
byId("skip").onclick = once(skip);
byId("clear").onclick = once(skipRow);
byId("undo").onclick = () => send("undo");
byId("redo").onclick = () => send("redo");
byId("finish").onclick = async () => {
  await requests;
  if (box.value.trim()) complain(`"${box.value}" is not saved yet. Press Enter to answer with it, or Esc to drop it.`);
  else send("finish");
};

document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey, key = event.key.toLowerCase();
  const elsewhere = document.querySelector("dialog") || (event.target !== box && event.target.matches("input"));
  if (!state || elsewhere || event.altKey || event.isComposing) return;
  if (event.repeat && (key === "enter" || key === "escape" || !box.value)) {
    if (event.target === box) event.preventDefault();
  } else if (box.value) {
    const first = byId("keys").firstChild;
    if (key === "escape") box.value = "";
    else if (key === "arrowdown" && first) box.value = first.lastChild.textContent;
    else return;
    drawKeys();
  } else if (key === "escape") {
    skip();
  } else if (command && (key === "z" || key === "y")) {
    event.preventDefault();
    send(key === "y" || event.shiftKey ? "redo" : "undo");
  } else if (!command && byId("quick").checked && /^[0-9]$/.test(key)) {
    event.preventDefault();
    answer([...digits()].find(([, digit]) => digit === key)?.[0] ?? key);
  }
});
send("state").then(focusBox);
