// Shows an operation: how long each phase took, who voted, and why each candidate won or lost.

import { h } from "./dom.js";
import { ago, capital, duration, instant, number } from "./format.js";
import { badge, groupLink, monitorName } from "./parts.js";

/** @import { View } from "./dom.js" */
/** @import { Operation, Page, Tone } from "./types.js" */

/** @type {Record<string, Tone>} */
const tones = { promoted: "good", kept: "good", adopted: "info", undone: "warn", refused: "bad" };

/** @type {(op: Operation) => number} */
const start = (op) => Math.min(...[op.down, op.agreed, op.ended].flatMap((time) => (time ? [instant(time)] : [])));

/** @type {(op: Operation) => View} */
function phases(op) {
  const steps = [
    { name: "agree", label: "Monitors agree", from: op.down, to: op.agreed },
    { name: "choose", label: "Fence and choose", from: op.agreed, to: op.chosen },
    { name: "promote", label: "Promote", from: op.chosen, to: op.promoted },
    { name: "repoint", label: "Repoint replicas", from: op.promoted, to: op.ended },
  ].flatMap(({ from, to, ...step }) =>
    from && to ? [{ ...step, at: instant(from) - start(op), took: Math.max(instant(to) - instant(from), 0) }] : [],
  );
  const total = Math.max(0.001, ...steps.map(({ at, took }) => at + took));
  const rows = steps.map(({ name, label, at, took }) => {
    const style = `margin-left: ${(99 * Math.max(at, 0)) / total}%; width: ${(99 * took) / total}%`;
    return h(
      "li",
      "",
      h("span", "", label),
      h("div", "", h("i", { class: name, style })),
      h("code", "", duration(took)),
    );
  });
  return h("ol", "phases", rows);
}

/** @type {(op: Operation) => View | false} */
export function candidates(op) {
  const rows = (op.candidates ?? []).map((candidate) => {
    const position = `offset ${number(candidate.offset)} · priority ${candidate.priority}`;
    return h(
      "li",
      candidate.node === op.to ? "chosen" : "",
      h("code", "", candidate.node),
      h("span", "", capital(candidate.reason)),
      candidate.repl_id && h("small", { title: `Replication id ${candidate.repl_id}` }, position),
    );
  });
  return rows.length > 0 && h("ul", "candidates", rows);
}

/** @type {(page: Page, op: Operation) => View} */
function votes(page, op) {
  const all = (op.votes ?? []).map(({ monitor, verdict }) =>
    h("span", "vote", h("code", "", monitorName(page, monitor)), badge(verdict ? "bad" : "good", verdict || "up")),
  );
  return h("div", "votes", all);
}

/** @type {(page: Page, op: Operation, open: boolean, group?: string) => View} */
export function timeline(page, op, open, group) {
  const summary = h(
    "summary",
    "",
    group && groupLink(group),
    h("b", "", capital(op.kind)),
    badge(op.outcome ? (tones[op.outcome] ?? "plain") : "info", capital(op.outcome ?? "running")),
    h("code", "", op.to && op.to !== op.from ? `${op.from} → ${op.to}` : op.from),
    h("span", "spacer"),
    op.promoted && op.chosen && h("strong", { title: "Until promoted" }, duration(instant(op.promoted) - start(op))),
    h("small", { title: new Date(start(op)).toLocaleString() }, ago(instant(page.inspection.at) - start(op))),
  );
  return h(
    "details",
    { class: "operation", open, key: `${group} ${op.epoch} ${op.agreed}` },
    summary,
    h("p", "about", `Epoch ${op.epoch} · cause: ${op.cause} · driven by ${monitorName(page, op.driver)}`),
    op.reason && h("p", "", capital(op.reason)),
    phases(op),
    op.votes && h("div", "evidence", h("h3", "", "Votes"), votes(page, op)),
    op.candidates && h("div", "evidence", h("h3", "", "Candidates"), candidates(op)),
  );
}
