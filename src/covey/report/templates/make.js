const byId = (id) => document.getElementById(id);
const counted = (count) => count.toLocaleString("en");
const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

// Strings given as children become text nodes, so that a user's text is never markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Every cell of a row, under its column's name.
function fields(head, cells) {
  const pairs = cells.map((cell, i) =>
    make("div", { className: cell.length > 24 ? "long" : "" }, make("dt", {}, head[i]), make("dd", {}, cell)),
  );
  return make("dl", { className: "fields" }, ...pairs);
}

function openDialog(title, ...contents) {
  const close = make("button", { onclick: () => dialog.close() }, "Close");
  const dialog = make("dialog", { ariaLabel: title }, make("header", {}, make("h3", {}, title), close), ...contents);
  dialog.onclose = () => dialog.remove();
  dialog.onclick = ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
