// The way from a dot, a card or a table's cell to its rows.
const { books, lists } = JSON.parse(byId("rows").textContent);
for (const book of books) {
  book.places = new Map(book.cells.map(([row], place) => [Number(row), place]));
  if (book.sheet) book.loaded = new Promise((done) => make("img", { onload: ({ target }) => done(target), src: book.sheet.address }));
}
const cellsOf = (book, row) => book.cells[book.places.get(row)];

function picture(book, row) {
  if (!book.sheet) return [];
  const [x, y, width, height] = book.sheet.boxes[book.places.get(row)];
  const canvas = make("canvas", { width, height, className: "tile", role: "img", ariaLabel: `Row ${row}` });
  book.loaded.then((sheet) => canvas.getContext("2d").drawImage(sheet, -x, -y));
  return [canvas];
}

function showRow(book, row) {
  const cells = fields(book.head.slice(1), cellsOf(book, row).slice(1));
  openDialog(`Row ${row}`, ...picture(book, row), cells, make("p", { className: "note" }, book.file && `Find it by its number in ${book.file}.`));
}

function showList({ title, book: number, rows, marks, total }) {
  const book = books[number];
  if (total === 1 && !marks.length) return showRow(book, rows[0]);
  const marked = (cells, mark) => (marks.length ? [cells[0], mark, ...cells.slice(1)] : cells);
  const head = marked(book.head, "how typical");
  const items = rows.map((row, place) => {
    const texts = marked(cellsOf(book, row), marks[place]);
    const cells = () => texts.map((text, i) => make("td", { className: text.length > 40 ? "text prose" : "", title: head[i] }, text));
    return {
      texts,
      row() {
        const line = make("tr", { className: marks[place] ?? "" }, ...cells());
        line.cells[0].replaceChildren(make("button", { onclick: () => showRow(book, row) }, ...picture(book, row), texts[0]));
        return line;
      },
    };
  });
  const everything = book.file ? ` ${book.file} has them all.` : "";
  const note = rows.length < total ? `This page holds ${counted(rows.length)} of the ${counted(total)}.${everything}` : "";
  const table = sortable(head.map((name) => make("th", {}, name)), items, 60);
  table.classList.add(book.sheet ? "pictures" : "members");
  openDialog(title, make("p", {}, note), table).classList.add("wide");
}

// `dots()` lists what is drawn as [x, y, row], on a picture that is `width` wide.
function leadToRows(chart, book, width, dots) {
  const tip = byId("tip");
  const nearest = ({ clientX, clientY, pointerType }) => {
    const box = chart.getBoundingClientRect(), scale = box.width / width;
    let reach = pointerType === "touch" ? 24 : 12, found;
    for (const [x, y, row] of dots()) {
      const distance = Math.hypot(box.left + scale * x - clientX, box.top + scale * y - clientY);
      if (distance < reach) [reach, found] = [distance, row];
    }
    return found;
  };
  let pressed;
  chart.addEventListener("pointerdown", (event) => (pressed = event));
  chart.addEventListener("pointerleave", () => (tip.hidden = true));
  chart.addEventListener("pointermove", (event) => {
    const row = event.buttons ? undefined : nearest(event);
    if ((tip.hidden = row === undefined)) return;
    const cells = cellsOf(book, row), rest = cells.length > 13 ? ["Click for the whole row."] : [];
    tip.replaceChildren(make("h3", {}, `Row ${row}`), ...picture(book, row), fields(book.head.slice(1), cells.slice(1, 13)), ...rest);
    const beside = (at, size, room) => `${Math.max(4, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
    tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  });
  chart.addEventListener("click", (event) => {
    const dragged = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 5;
    const row = dragged || event.target.closest("[data-list]") ? undefined : nearest(pressed);
    tip.hidden = true;
    if (row !== undefined) showRow(book, row);
  });
}

for (const chart of document.querySelectorAll(".chart > svg:has([data-rows])")) {
  const paths = [...chart.querySelectorAll("[data-rows]")];
  const dotsOf = (path) => {
    const places = path.getAttribute("d").split("M").slice(1);
    return JSON.parse(path.dataset.rows).map((row, i) => [...places[i].split(" ").map(parseFloat), row]);
  };
  let dots;
  leadToRows(chart, books[paths[0].dataset.book], chart.viewBox.baseVal.width, () => (dots ??= paths.flatMap(dotsOf)));
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-list]");
  if (opener) showList(lists[opener.dataset.list]);
  else if (target.matches(".gallery img")) openDialog(target.alt, make("img", { src: target.src, className: "enlarged" }));
});
