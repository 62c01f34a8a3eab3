// The explorer in a web page or a notebook: the browser's own controls around the figure.
// `model` carries lists of actions to `Session.reply` in session.py, and its replies back.
const WORKING = "Working… The first use of a stage compiles it.";
const MARKS = { "-10": "−10", "-3": "−3", "-1": "−1 disparity", 0: "0 log", 1: "1 depth", 3: "3", 10: "10" };

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function render({ model, el }) {
  const root = add(el, "div", { className: "ardepth" });
  const names = ["top", "side", "caption", "scores", "figure", "readout", "help", "note", "command"];
  const parts = Object.fromEntries(names.map((name) => [name, add(root, "div", { className: name })]));
  const { figure, help, note } = parts;
  const image = add(figure, "img", { alt: "The plots and maps", draggable: false });
  const widgets = {};
  let queue = [], waiting = false, state, explained, slow, rest;
  figure.tabIndex = 0;
  note.role = "alert";
  root.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the keys

  // One list is under way at a time, and of a run of moves only the last is kept.
  function act(...action) {
    const last = queue.at(-1) ?? [];
    if (last[0] === action[0] && (["move", "size"].includes(last[0]) || (last[0] === "pick" && last[1] === action[1]))) queue.pop();
    queue.push(action);
    if (!waiting) send();
  }
  function send() {
    root.ariaBusy = waiting = true;
    slow = setTimeout(() => (note.textContent = WORKING), 1500);
    model.send(queue.splice(0));
  }
  function explain(element, text) {
    element.title = text;
    element.onpointerenter = () => (help.textContent = explained = text);
    element.onpointerleave = () => (explained = null);
    element.addEventListener("focusin", () => (help.textContent = text));
  }
  function build(name, control) {
    const parent = ["lam", "fit"].includes(name) ? parts.top : parts.side;
    if (control.kind === "button") {
      return explain(add(parent, "button", { textContent: control.label, onclick: () => act("button", name) }), control.help);
    }
    const row = add(parent, "label", { className: control.kind });
    add(row, "b", { textContent: control.label });
    const holder = add(row, "span");
    const input = control.kind === "choice" ? add(holder, "select") : add(holder, "input", { type: "range" });
    Object.assign(input, { name, ariaLabel: control.label });
    input.oninput = () => act("pick", name, Number(input.value));
    control.stops.forEach((stop, index) => {
      if (control.kind === "choice") input.add(new Option(stop, index));
      if (name === "lam" && stop in MARKS) add(holder, "small", { textContent: MARKS[stop] }).style.setProperty("--at", index / (control.stops.length - 1));
    });
    widgets[name] = { input, value: add(row, "i") };
    explain(row, control.help);
  }
  function settle() {
    rest = setTimeout(() => (root.querySelector("input:active") ? settle() : act("rest")), 300);
  }

  model.on("msg:custom", (reply) => {
    if (!state) {
      for (const entry of Object.entries(reply.controls)) build(...entry);
      for (const [name, , text] of reply.scores) {
        const score = add(parts.scores, "span", { textContent: `${name} `, tabIndex: 0 });
        explain(score, text);
        add(score, "b");
      }
    }
    state = reply;
    [slow, rest].forEach(clearTimeout);
    if (state.figure) image.src = state.figure;
    for (const name of ["caption", "readout", "note", "command"]) {
      if (parts[name].textContent !== state[name]) parts[name].textContent = state[name];
    }
    if (!explained && (figure.matches(":hover") || !help.textContent)) help.textContent = state.help;
    state.scores.forEach(([, value], index) => (parts.scores.children[index].lastChild.textContent = value));
    for (const [name, { input, value }] of Object.entries(widgets)) {
      const control = state.controls[name];
      value.textContent = input.ariaValueText = control.text;
      input.max = control.stops.length - 1;
      if (!queue.length) input.value = control.at;
    }
    root.ariaBusy = waiting = false;
    if (queue.length) send();
    else if (state.outdated) settle();
  });

  function place(event) {
    const box = figure.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height];
  }
  figure.onpointerdown = (event) => {
    figure.setPointerCapture(event.pointerId); // so that a release anywhere ends the drag
    act("press", ...place(event), event.shiftKey || event.button !== 0);
  };
  figure.onpointermove = (event) => act("move", ...place(event));
  figure.onpointerup = (event) => act("release", ...place(event));
  figure.onpointercancel = () => act("press", -1, -1, false);
  figure.onpointerleave = () => act("move", -1, -1);
  figure.ondblclick = (event) => act("double", ...place(event));
  figure.oncontextmenu = (event) => (event.stopPropagation(), false);
  figure.onwheel = (event) => {
    if (!state?.readout) return; // not over a map, so the page may scroll
    event.preventDefault();
    act("scroll", ...place(event), -event.deltaY / (event.deltaMode ? 3 : 100));
  };
  root.tabIndex = -1;
  root.onkeydown = (event) => {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.replace("Arrow", "").toLowerCase();
    if (/^(left|right|[-+=0wasd])$/.test(key)) (event.preventDefault(), act("key", key));
  };
  new ResizeObserver(() => act("size", figure.clientWidth, figure.clientHeight, devicePixelRatio)).observe(figure);
}

export default { render };
