// Gives panel.js a WebSocket in place of a notebook's channel.
import panel from "./panel.js";

const socket = new WebSocket(new URL("socket", location.href.replace(/^http/, "ws")));
const el = document.querySelector("main");
const model = {
  send: (actions) => socket.send(JSON.stringify(actions)),
  on: (_, receive) => (socket.onmessage = (message) => receive(JSON.parse(message.data))),
};
socket.onopen = () => {
  panel.render({ model, el });
  el.firstChild.focus();
};
socket.onclose = (event) => el.replaceChildren(event.reason || "The explorer has stopped.");
