for (const canvas of document.querySelectorAll("canvas[data-scene]")) {
  const { points, groups, pins, names, titles, colours } = JSON.parse(canvas.dataset.scene);
  const pen = canvas.getContext("2d");
  let turn = 0.6, tilt = 0.35;

  const project = ([x, y, z]) => {
    const across = x * Math.cos(turn) + z * Math.sin(turn);
    const away = z * Math.cos(turn) - x * Math.sin(turn);
    const up = y * Math.cos(tilt) + away * Math.sin(tilt);
    return [440 + 0.42 * across, 330 - 0.42 * up, away * Math.cos(tilt) - y * Math.sin(tilt)];
  };
  const disc = ([x, y], radius, fill) => {
    pen.fillStyle = fill;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  };
  const label = ([x, y], text) => {
    const half = pen.measureText(text).width / 2;
    const at = [Math.min(Math.max(x, half), canvas.width - half), y];
    pen.strokeStyle = "#fff";
    pen.lineWidth = 5;
    pen.fillStyle = "#1c2128";
    pen.strokeText(text, ...at);
    pen.fillText(text, ...at);
  };

  const draw = () => {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    const corner = [-500, -500, -500];
    const ends = titles.map((_, axis) => project(corner.map((v, i) => (i === axis ? 520 : v))));
    pen.strokeStyle = "#afb8c1";
    pen.lineWidth = 2;
    pen.beginPath();
    for (const [x, y] of ends) {
      pen.moveTo(...project(corner));
      pen.lineTo(x, y);
    }
    pen.stroke();
    const placed = points.map((point, i) => [...project(point), groups[i]]);
    for (const point of placed.sort((a, b) => b[2] - a[2])) {
      disc(point, 4, colours[point[3] % colours.length] + "b3");
    }
    pen.font = "24px system-ui, sans-serif";
    ends.forEach((end, axis) => label(end, titles[axis].slice(0, 30)));
    pen.font = "bold 22px system-ui, sans-serif";
    pins.map(project).forEach((pin, i) => {
      disc(pin, 20, colours[i % colours.length]);
      disc(pin, 15, "#fff");
      label(pin, names[i]);
    });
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
  draw();
}
