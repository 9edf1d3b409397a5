// Points in three dimensions, which the reader can turn.
for (const canvas of document.querySelectorAll("canvas[data-scene]")) {
  const { points, groups, pins, colours } = JSON.parse(canvas.dataset.scene);
  const pen = canvas.getContext("2d");
  let turn = 0.6, tilt = 0.35;

  const project = ([x, y, z]) => {
    const across = x * Math.cos(turn) + z * Math.sin(turn);
    const away = z * Math.cos(turn) - x * Math.sin(turn);
    const up = y * Math.cos(tilt) + away * Math.sin(tilt);
    return [440 + 0.42 * across, 330 - 0.42 * up, away * Math.cos(tilt) - y * Math.sin(tilt)];
  };
  const circle = ([x, y], radius) => {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  };

  const draw = () => {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    Object.assign(pen, { font: "26px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { strokeStyle: "#afb8c1", fillStyle: "#57606a", lineWidth: 2 });
    const along = (axis, to) => project([0, 1, 2].map((i) => (i === axis ? to : -500))).slice(0, 2);
    for (const axis of [0, 1, 2]) {
      pen.beginPath();
      pen.moveTo(...along(axis, -500));
      pen.lineTo(...along(axis, 500));
      pen.stroke();
      pen.fillText("xyz"[axis], ...along(axis, 545));
    }
    const placed = points.map((point, i) => [...project(point), groups[i]]);
    for (const point of placed.sort((a, b) => b[2] - a[2])) {
      pen.fillStyle = colours[point[3] % colours.length] + "b3";
      circle(point, 4);
      pen.fill();
    }
    pen.strokeStyle = "#1c2128";
    for (const pin of pins) {
      circle(project(pin), 12);
      pen.stroke();
    }
  };

  const move = (right, down) => {
    turn -= right / 120;
    tilt += down / 120;
    draw();
  };
  canvas.addEventListener("pointermove", (event) => event.buttons && move(event.movementX, event.movementY));
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-12, 0], ArrowRight: [12, 0], ArrowUp: [0, -12], ArrowDown: [0, 12] }[event.key];
    if (step) {
      event.preventDefault();
      move(...step);
    }
  });
  if (canvas.dataset.rows) {
    const rows = JSON.parse(canvas.dataset.rows);
    leadToRows(canvas, books[canvas.dataset.book], canvas.width, () => points.map((point, i) => project(point).with(2, rows[i])));
  }
  draw();
}
