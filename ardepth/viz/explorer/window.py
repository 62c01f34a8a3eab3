"""The explorer in a desktop window: Tk's or Qt's own controls around the figure."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.backend_bases import MouseButton

from ardepth.viz.explorer.session import Session

TITLE = "ardepth explorer"
SIZE = (1340, 720)
Setter = Callable[[Any], Any]


class Window:
    """What the toolkits share. A subclass makes `canvas`, and puts widgets in named places."""

    canvas: Any
    widgets: dict[str, Any]
    add_text: Callable[[str, str], Setter]
    add_control: Callable[[str, dict[str, Any], Callable[..., None]], tuple[Any, Setter]]
    repaint: Callable[[], Any]
    run: Callable[[], Any]  # returns when the window is closed

    def __init__(self, session: Session) -> None:
        self.session, state = session, session.state()
        self._texts = {"caption": self.add_text("top", "")}
        self._setters, self._labels, self.widgets = {}, {}, {}
        for name, control in state["controls"].items():
            place = "top" if name == "lam" else "side"
            action = "button" if control["kind"] == "button" else "pick"
            if action == "pick":
                self._labels[name] = self.add_text(place, control["help"])
            made = self.add_control(place, control, partial(self.act, action, name))
            self.widgets[name], self._setters[name] = made
        self._scores = [self.add_text("scores", help) for *_, help in state["scores"]]
        self._texts |= {name: self.add_text("foot", "") for name in ("readout", "help", "note")}
        self._rest = self.canvas.new_timer(500, [(self.act, ("rest",), {})])
        self._rest.single_shot = True
        for name in ("button_press", "button_release", "motion_notify", "scroll"):
            self.canvas.mpl_connect(f"{name}_event", self._point)
        self.canvas.mpl_connect("key_press_event", lambda event: self.act("key", event.key))
        self._showing = False
        self.act("rest")

    def explain(self, help: str) -> None:
        if help:
            self._texts["help"](help)

    def act(self, action: str, *arguments: Any) -> None:
        if self._showing:  # a widget reports the value that it was just given
            return
        if action == "button" or arguments[:1] in (("stage",), ("view",)):
            self._texts["note"]("Working… The first use of a stage compiles it.")
            self.repaint()
        self.session.handle(action, *arguments)
        state, self._showing = self.session.state(), True
        for name, label in self._labels.items():
            control = state["controls"][name]
            label(f"{control['label']}: {control['text']}".removesuffix(": "))
            self._setters[name](control)
        for label, (name, value, _) in zip(self._scores, state["scores"], strict=True):
            label(f"{name} {value}")
        for name, label in self._texts.items():
            label(state[name])
        self._showing = False
        self._rest.stop()
        if state["outdated"]:
            self._rest.start()
        if self.session.needs_drawing():
            self.canvas.draw_idle()

    def _point(self, event: Any) -> None:
        x, y = self.session.board.transFigure.inverted().transform((event.x, event.y))
        if event.name == "scroll_event":
            self.act("scroll", x, y, event.step)
        elif event.name != "button_press_event":
            self.act("move" if event.name == "motion_notify_event" else "release", x, y)
        elif event.dblclick:
            self.act("double", x, y)
        else:
            self.act("press", x, y, "shift" in event.modifiers or event.button != MouseButton.LEFT)


class TkWindow(Window):
    def __init__(self, session: Session) -> None:
        import tkinter
        from tkinter import ttk

        from matplotlib.backends.backend_tkagg import FigureCanvasTkAgg

        self._ttk, self.root = ttk, tkinter.Tk()
        self.root.title(TITLE)
        self.root.geometry("{}x{}".format(*SIZE))
        self.root.minsize(1100, 560)
        self._places = {}
        for name, side in ("foot", "bottom"), ("side", "left"), ("top", "top"), ("scores", "top"):
            self._places[name] = ttk.Frame(self.root, padding=4)
            self._places[name].pack(side=side, fill="both")  # type: ignore[arg-type]
        self.canvas = FigureCanvasTkAgg(session.board, self.root)
        self.canvas.get_tk_widget().pack(fill="both", expand=True)
        self.repaint, self.run = self.root.update_idletasks, self.root.mainloop
        super().__init__(session)

    def add_text(self, place: str, help: str) -> Setter:
        wrap = {"side": 200, "top": 860}.get(place, 1080)  # in the smallest window
        label = self._ttk.Label(self._places[place], wraplength=wrap, width=26 * (place == "side"))
        self._pack(label, place, help)
        return lambda text: label.configure(text=text)

    def add_control(self, place: str, control: dict, act: Callable) -> tuple[Any, Setter]:
        widget: Any
        parent = self._places[place]
        if control["kind"] == "button":
            widget = self._ttk.Button(parent, text=control["label"], command=act)
        elif control["kind"] == "choice":
            widget = self._ttk.Combobox(parent, values=control["stops"], state="readonly")
            widget.bind("<<ComboboxSelected>>", lambda _: act(widget.current()))
        else:
            widget = self._ttk.Scale(parent, command=lambda at: act(round(float(at))))

        def show(control: dict) -> None:
            if control["kind"] == "choice":
                widget.current(control["at"])
            else:
                widget.configure(to=len(control["stops"]) - 1, value=control["at"])

        return self._pack(widget, place, control["help"]), show

    def _pack(self, widget: Any, place: str, help: str) -> Any:
        widget.pack(side="left" if place == "scores" else "top", fill="x", expand=place == "scores")
        for event in ("<Enter>", "<FocusIn>"):
            widget.bind(event, lambda _: self.explain(help))
        return widget


class QtWindow(Window):
    def __init__(self, session: Session) -> None:
        from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
        from matplotlib.backends.qt_compat import QtCore, QtWidgets  # type: ignore[attr-defined]

        self._qt, self._flags = QtWidgets, QtCore.Qt
        self.canvas = FigureCanvasQTAgg(session.board)  # it also starts the application
        self.canvas.setFocusPolicy(QtCore.Qt.FocusPolicy.StrongFocus)
        self.root = QtWidgets.QWidget(windowTitle=TITLE)
        self.root.resize(*SIZE)
        self.canvas.setMinimumSize(900, 400)
        self._places = {name: QtWidgets.QVBoxLayout() for name in ("side", "top", "foot")}
        self._places["scores"] = QtWidgets.QHBoxLayout()
        grid = QtWidgets.QGridLayout(self.root)
        cells = {"side": (0, 0, 3, 1), "top": (0, 1), "scores": (1, 1), "foot": (3, 0, 1, 2)}
        for name, cell in cells.items():
            grid.addLayout(self._places[name], *cell)
        grid.addWidget(self.canvas, 2, 1)
        grid.setRowStretch(2, 1)
        grid.setColumnStretch(1, 1)
        self.repaint = self.root.repaint
        super().__init__(session)
        self._places["side"].addStretch()
        self.root.show()

    def run(self) -> None:
        application, timer = self._qt.QApplication.instance(), self.canvas.new_timer(200)
        timer.start()  # Python sees Ctrl+C only while some of its code runs
        before = signal.signal(signal.SIGINT, lambda *_: application.quit())
        application.exec()
        signal.signal(signal.SIGINT, before)

    def add_text(self, place: str, help: str) -> Setter:
        label = self._qt.QLabel(toolTip=help, wordWrap=place != "scores")
        label.setTextFormat(self._flags.TextFormat.PlainText)
        if place == "side":
            label.setFixedWidth(190)
        self._places[place].addWidget(label)
        return label.setText

    def add_control(self, place: str, control: dict, act: Callable) -> tuple[Any, Setter]:
        if control["kind"] == "button":
            widget = self._qt.QPushButton(control["label"])
            widget.clicked.connect(lambda: act())
        elif control["kind"] == "choice":
            widget = self._qt.QComboBox()
            widget.addItems(control["stops"])
            widget.activated.connect(lambda index: act(index))
        else:
            widget = self._qt.QSlider(self._flags.Orientation.Horizontal)
            widget.valueChanged.connect(lambda index: act(index))

        def show(control: dict) -> None:
            if control["kind"] == "choice":
                widget.setCurrentIndex(control["at"])
            else:
                widget.setMaximum(len(control["stops"]) - 1)
                widget.setValue(control["at"])

        widget.setToolTip(control["help"])
        self._places[place].addWidget(widget)
        return widget, show


def has_screen() -> bool:
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(named) or sys.platform in ("darwin", "win32")


def toolkit() -> type[Window] | None:
    """The window that can open here. Matplotlib's choice of backend says if one can, and which."""
    from matplotlib import pyplot
    from matplotlib.backends import backend_registry

    framework = backend_registry.resolve_backend(pyplot.get_backend())[1]
    if framework and framework.startswith("qt"):
        return QtWindow
    with contextlib.suppress(ImportError):
        import tkinter  # noqa: F401

        return TkWindow if framework else None
    return None
