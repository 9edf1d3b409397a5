// A table that sorts and searches. An item has the `texts` of its cells, and builds its `row()`.
function sortable(head, items, shown) {
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search the table" });
  const count = make("span", { role: "status" });
  const more = make("button", {}, "Show more");
  const body = make("tbody", {});
  const number = (text) => Number(text.replace(/[,%<>]/g, "").replace("−", "-"));

  const draw = () => {
    const wanted = search.value.toLowerCase().split(/\s+/);
    const found = items.filter((item) => {
      item.line ??= item.texts.join("\n").toLowerCase();
      return wanted.every((word) => item.line.includes(word));
    });
    body.replaceChildren(...found.slice(0, shown).map((item) => item.row()));
    count.textContent = `${counted(Math.min(shown, found.length))} of ${counted(found.length)}`;
    more.hidden = found.length <= shown;
  };
  const sort = (cell, column) => {
    const sign = cell.ariaSort === "ascending" ? -1 : 1;
    for (const other of head) other.ariaSort = null;
    cell.ariaSort = sign > 0 ? "ascending" : "descending";
    const numeric = items.every(({ texts }) => !Number.isNaN(number(texts[column])));
    items.sort(({ texts: { [column]: a } }, { texts: { [column]: b } }) =>
      !a - !b || sign * (numeric ? number(a) - number(b) : alphabetical(a, b)),
    );
    draw();
  };

  head.forEach((cell, column) => {
    if (cell.textContent) cell.replaceChildren(make("button", { onclick: () => sort(cell, column) }, cell.textContent));
  });
  search.oninput = draw;
  more.onclick = () => {
    shown = Math.max(2 * shown, shown + 100);
    draw();
  };
  draw();
  const table = make("table", {}, make("thead", {}, make("tr", {}, ...head)), body);
  const tools = items.length > 15 ? [make("p", { className: "tools" }, search, count)] : [];
  return make("div", { className: "sortable" }, ...tools, make("div", { className: "grid" }, table), more);
}

for (const grid of document.querySelectorAll(".grid[data-sortable]")) {
  const items = [...grid.querySelectorAll("tbody tr")].map((row) => ({
    texts: [...row.cells].map((cell) => cell.textContent),
    row: () => row,
  }));
  grid.replaceWith(sortable([...grid.querySelectorAll("th")], items, items.length > 15 ? 10 : 15));
}
