
// Follows matplotlib's mpl.js: fits its figure to the window, and shows the view's command.
const SMALLEST = [1180, 590];
const element = (id) => document.getElementById(id);

mpl.figure.prototype._init_header = mpl.figure.prototype._init_toolbar = () => {};
mpl.figure.prototype.handle_figure_label = () => {};

const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
const figure = new mpl.figure(0, socket, null, element("figure"));

function fit() {
  const width = Math.max(document.documentElement.clientWidth, SMALLEST[0]);
  const height = Math.max(innerHeight - document.querySelector("footer").offsetHeight, SMALLEST[1]);
  figure._resize_canvas(width, Math.min(height, Math.round(0.65 * width)), true);
}

// The window decides the size, not the server.
figure.handle_resize = () => {};
figure.handle_state = (_, state) => {
  element("summary").textContent = state.summary;
  element("command").textContent = state.command ?? "Press Save to get this view's command.";
};
socket.addEventListener("open", fit);
socket.addEventListener("close", (event) => {
  element("closed").textContent = event.reason || "The explorer has stopped.";
  element("figure").style.opacity = 0.4;
});
addEventListener("resize", fit);
