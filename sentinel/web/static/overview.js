// The page of all groups. It draws a square for each, and a row only for the first that match.

import { h, typed } from "./dom.js";
import { bytes, count, number } from "./format.js";
import { card, groupLink, groupURL, monitors, nothing, problems, stateBadge, states, tile } from "./parts.js";
import { timeline } from "./timeline.js";

/** @import { View } from "./dom.js" */
/** @import { Page, Row } from "./types.js" */

const pageSize = 15;
const urgency = Object.keys(states);
const choice = { text: "", state: "", limit: pageSize };

/** @type {(page: Page, rows: Row[]) => View} */
function tiles(page, rows) {
  const healthy = rows.filter((row) => row.state === "healthy").length;
  const down = rows.filter((row) => row.state === "down").length;
  const linked = rows.reduce((sum, row) => sum + row.linked, 0);
  const replicas = rows.reduce((sum, row) => sum + row.replicas, 0);
  return h(
    "div",
    "tiles",
    tile("Groups", number(rows.length), `${number(healthy)} healthy`),
    tile("Masters down", number(down), "as this monitor sees them", down > 0 ? "bad" : "good"),
    tile("Replicas linked", number(linked), `of ${number(replicas)}`, linked < replicas ? "warn" : "plain"),
    tile("Problems", number(page.finding_count), "faults and warnings", page.finding_count > 0 ? "warn" : "good"),
  );
}

/** @type {(rows: Row[], choose: (change: Partial<typeof choice>) => void) => View} */
function filters(rows, choose) {
  const buttons = Object.entries(states).map(([state, { label, tone }]) => {
    const [total, chosen] = [rows.filter((row) => row.state === state).length, choice.state === state];
    const attributes = {
      type: "button",
      "aria-pressed": `${chosen}`,
      onclick: () => choose({ state: chosen ? "" : state, limit: pageSize }),
    };
    return (total > 0 || chosen) && h("button", attributes, h("i", `dot ${tone}`), `${label} ${number(total)}`);
  });
  const search = h("input", {
    type: "search",
    value: choice.text,
    placeholder: "Filter by name or master",
    "aria-label": "Filter by name or master",
    oninput: (event) => choose({ text: typed(event), limit: pageSize }),
  });
  return h("div", "filters", search, buttons);
}

/** The table has the same links, so keyboards and screen readers skip these. @type {(rows: Row[]) => View} */
function squares(rows) {
  const links = rows.map(({ name, state }) =>
    h("a", { href: groupURL(name), class: states[state].tone, title: `${name}: ${states[state].label}`, tabindex: -1 }),
  );
  return h("div", { class: "squares", "aria-hidden": "true" }, links);
}

/** @type {(rows: Row[]) => View} */
function table(rows) {
  const titles = ["Group", "State", "Master", "Replicas", "Lag", "Epoch"].map((title) => h("th", "", title));
  const body = rows.map((row) => {
    const cells = [
      groupLink(row.name),
      stateBadge(row.state),
      h("code", "", row.master),
      `${row.linked}/${row.replicas}`,
      row.lag < 0 ? "–" : bytes(row.lag),
      number(row.epoch),
    ].map((cell) => h("td", "", cell));
    return h("tr", "", cells);
  });
  return h("table", "groups", h("thead", "", h("tr", "", titles)), h("tbody", "", body));
}

/** @type {(page: Page, redraw: () => void) => View} */
export function overview(page, redraw) {
  /** @param {Partial<typeof choice>} change */
  const choose = (change) => {
    Object.assign(choice, change);
    redraw();
  };
  const rows = page.rows ?? [];
  const text = choice.text.trim().toLowerCase();
  const matching = rows.filter(
    (row) => `${row.name} ${row.master}`.toLowerCase().includes(text) && ["", row.state].includes(choice.state),
  );
  const listed = matching
    .toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state))
    .slice(0, choice.limit);
  const more = { type: "button", class: "more", onclick: () => choose({ limit: choice.limit * 4 }) };
  const groups = card(
    "Groups",
    `${number(listed.length)} of ${count(matching.length, "group")}, most urgent first`,
    filters(rows, choose),
    rows.length > pageSize && squares(matching),
    listed.length > 0 && table(listed),
    listed.length === 0 && nothing(rows.length > 0 ? "No group matches." : "Add a group with SENTINEL MONITOR."),
    listed.length < matching.length && h("button", more, "Show more"),
  );
  const recent = (page.recent ?? []).map(({ group, operation }) => timeline(page, operation, false, group));
  return h(
    "div",
    "page",
    tiles(page, rows),
    h(
      "div",
      "columns",
      h("div", "", groups, recent.length > 0 && card("Latest operations", "", recent)),
      h("div", "", monitors(page, []), problems(page)),
    ),
  );
}
