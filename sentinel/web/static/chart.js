// Draws the replicas' lag over the last few minutes, with a mark at each change of master.

import { h } from "./dom.js";
import { ago, bytes, instant } from "./format.js";
import { nothing } from "./parts.js";

/** @import { View } from "./dom.js" */
/** @import { Detail } from "./types.js" */

const colours = 6;
const shortestSpan = 30e3;

/** Rounds up to 1, 2 or 5 times a power of ten. @param {number} n */
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 5].find((step) => step * power >= n) ?? 10);
}

/** @type {(detail: Detail) => View} */
export function lagChart({ lag, group }) {
  const series = Object.entries(lag.bytes)
    .map(([addr, values], i) => ({ addr, values, colour: `series series-${i % colours}` }))
    .filter(({ values }) => values.some((value) => value >= 0));
  if (series.length === 0) return nothing("No replica has been linked lately.");

  const end = lag.times[lag.times.length - 1];
  const span = Math.max(end - lag.times[0], shortestSpan);
  const top = ceiling(Math.max(1000, ...series.map(({ values }) => Math.max(...values))));
  /** @type {(time: number) => number} */
  const x = (time) => 100 - (100 * (end - time)) / span;

  const lines = series.map(({ values, colour }) => {
    const times = lag.times.slice(-values.length);
    const points = values.map((value, i) => {
      const at = `${x(times[i]).toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
      if (value < 0) return "";
      return values[i - 1] >= 0 ? `L${at}` : `M${at}h0`;
    });
    return h("path", { class: colour, d: points.join("") });
  });
  const marks = (group.history ?? []).map(({ promoted, kind }) => {
    const at = promoted ? Math.min(x(instant(promoted)), 100) : -1;
    return at >= 0 && h("span", { class: at > 90 ? "mark late" : "mark", style: `left: ${at}%` }, h("em", "", kind));
  });
  const legend = series.map(({ addr, values, colour }) => {
    const last = values[values.length - 1];
    return h("li", "", h("i", `dot ${colour}`), h("code", "", addr), last >= 0 && h("small", "", bytes(last)));
  });
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Lag over time" };
  return h(
    "figure",
    "chart",
    h("div", "scale", h("span", "", bytes(top)), h("span", "", bytes(top / 2)), h("span", "", "0")),
    h("div", "plot", h("svg", frame, h("path", { class: "grid", d: "M0 0h100M0 50h100M0 100h100" }), lines), marks),
    h("div", "times", h("span", "", ago(span + 500)), h("span", "", "now")),
    h("ul", "legend", legend),
  );
}
