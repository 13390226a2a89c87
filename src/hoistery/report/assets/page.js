"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];

function mark(name, elements) {
  all(`.${name}`).forEach((element) => element.classList.remove(name));
  elements.forEach((element) => element.classList.add(name));
}

function choose(clicked) {
  const line = clicked.dataset.line;
  const blocker = clicked.closest("[data-blocker]")?.dataset.blocker;
  mark("chosen", all(`[data-line="${line}"]:not(button)`));
  mark("blocker", blocker === line ? [] : all(`li[data-line="${blocker}"]`));
  const arcs = all("path[data-ends]");
  const others = arcs.filter((arc) => !arc.dataset.ends.split(" ").includes(line));
  mark("faded", others.length < arcs.length ? others : []);
  for (const pane of all("ol, main > div:not([hidden])")) {
    if (!pane.contains(clicked)) pane.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }
}

function show(tab) {
  for (const button of all("nav button")) {
    button.setAttribute("aria-pressed", button === tab);
    document.getElementById(button.dataset.panel).hidden = button !== tab;
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.panel) show(target);
  const clicked = target.closest("[data-line]");
  if (clicked) choose(clicked);
});
