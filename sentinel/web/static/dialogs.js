// Nothing changes without one of these confirmations.

import { explain, get, post, signIn } from "./client.js";
import { h, render, typed } from "./dom.js";
import { capital } from "./format.js";
import { candidates } from "./timeline.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Group, Operation } from "./types.js" */

/** @typedef {{title: string, verb: string, body: () => Child[], ready?: () => boolean, act: () => Promise<void>}} Question */

const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("dialog"));
let latest = 0;

/**
 * Opens the dialog, and returns a function that draws it again, with an error if there is one.
 * @param {Question} question
 */
function ask({ title, verb, body, ready = () => true, act }) {
  const key = ++latest;
  let busy = false;
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    busy = true;
    draw();
    try {
      await act();
      if (key === latest) dialog.close();
    } catch (error) {
      busy = false;
      draw(explain(error));
    }
  };
  const draw = (error = "") => {
    const buttons = h(
      "footer",
      "",
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      h("button", { type: "submit", class: "primary", disabled: busy || !ready() }, verb),
    );
    const alert = error && h("p", { class: "notice bad", role: "alert" }, capital(error));
    const heading = h("h2", { id: "dialog-title" }, title);
    if (key === latest) render(dialog, [h("form", { key, onsubmit }, heading, body(), alert, buttons)]);
  };
  draw();
  dialog.showModal();
  return draw;
}

/** @type {(label: string, options: string[][], onchange: (event: Event) => void) => View} */
function select(label, options, onchange) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  return h("label", "", label, h("select", { onchange }, choices));
}

/** Shows the monitor's plan, and asks for exactly that. @param {Group} group */
export function askSwitchover(group) {
  /** @type {Operation | undefined} */
  let plan;
  let wanted = "";
  /** @param {string} to */
  const consult = async (to) => {
    [wanted, plan] = [to, undefined];
    draw();
    try {
      /** @type {Operation} */
      const answer = await get("plan", { group: group.name, to });
      if (wanted === to) plan = answer;
      draw();
    } catch (error) {
      if (wanted === to) draw(explain(error));
    }
  };
  const targets = group.replicas.filter((node) => node.promotable).map(({ addr }) => [addr, addr]);
  const draw = ask({
    title: `Switch over ${group.name}?`,
    verb: "Switch over",
    body: () => [
      select("New master", [["", "The best replica"], ...targets], (event) => consult(typed(event))),
      plan?.kind === "switchover" &&
        h("p", "", `${plan.from} stops taking writes, and ${plan.to} takes over once it has them all.`),
      plan?.kind === "failover" &&
        h(
          "p",
          "notice warn",
          "The master is not well, so this is a failover: writes that reached no replica are lost.",
        ),
      plan && candidates(plan),
    ],
    ready: () => Boolean(plan),
    act: () => post("switchover", { group: group.name, from: plan?.from ?? "", to: plan?.to ?? "" }),
  });
  consult("");
}

/** @param {Group} group */
export function askPause(group) {
  const lengths = [
    ["1800", "30 minutes"],
    ["7200", "2 hours"],
    ["86400", "24 hours"],
    ["0", "Until resumed"],
  ];
  let seconds = lengths[0][0];
  ask({
    title: `Pause ${group.name}?`,
    verb: "Pause",
    body: () => [
      h("p", "notice warn", "No monitor promotes, fences or repairs a paused group. If its master dies, writes stop."),
      select("Length", lengths, (event) => {
        seconds = typed(event);
      }),
    ],
    act: () => post("pause", { group: group.name, seconds: Number(seconds) }),
  });
}

/** @param {Group} group */
export function askResume(group) {
  ask({
    title: `Resume ${group.name}?`,
    verb: "Resume",
    body: () => [h("p", "", "If its master is down, a failover starts at once.")],
    act: () => post("resume", { group: group.name }),
  });
}

export function askPassword() {
  /** @type {(name: string) => string} */
  const field = (name) => /** @type {HTMLInputElement} */ (dialog.querySelector(`[name=${name}]`)).value;
  ask({
    title: "Sign in",
    verb: "Sign in",
    body: () => [
      h("p", "", "Use a user and password of this monitor, as for AUTH."),
      h("label", "", "User", h("input", { name: "user", placeholder: "default", autocomplete: "username" })),
      h("label", "", "Password", h("input", { name: "password", type: "password", autocomplete: "current-password" })),
    ],
    act: () => signIn(field("user"), field("password")),
  });
}
