// The pieces that the overview and a group's page share.

import { h } from "./dom.js";
import { capital, number } from "./format.js";

/** @import { Child, View } from "./dom.js" */
/** @import { Page, Peer, State, Tone } from "./types.js" */

/**
 * The states of a group, the most urgent first.
 * @type {Record<State, {label: string, tone: Tone}>}
 */
export const states = {
  down: { label: "Master down", tone: "bad" },
  moving: { label: "Changing master", tone: "info" },
  fault: { label: "Fault", tone: "bad" },
  unsure: { label: "Unconfirmed", tone: "plain" },
  paused: { label: "Paused", tone: "info" },
  warning: { label: "Warning", tone: "warn" },
  healthy: { label: "Healthy", tone: "good" },
};

/** @type {(tone: Tone, text: string) => View} */
export const badge = (tone, text) => h("span", `badge ${tone}`, text);

/** @type {(state: State) => View} */
export const stateBadge = (state) => badge(states[state].tone, states[state].label);

/** @type {(name: string) => string} */
export const groupURL = (name) => `#${new URLSearchParams({ group: name })}`;

/** @type {(name: string) => View} */
export const groupLink = (name) => h("a", { href: groupURL(name), class: "name" }, name);

/** @type {(title: string, note: string, ...body: (Child | Child[])[]) => View} */
export const card = (title, note, ...body) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", "", h("h2", "", title), h("span", "", note)),
    ...body,
  );

/** @type {(label: string, value: string, note: string, tone?: Tone) => View} */
export const tile = (label, value, note, tone = "plain") =>
  h("div", `tile ${tone}`, h("span", "", label), h("strong", "", value), h("small", "", note));

/** @type {(text: string) => View} */
export const nothing = (text) => h("p", "nothing", text);

/** @type {(page: Page, id: string) => string} */
export const monitorName = (page, id) =>
  page.cluster.seats?.find((seat) => seat.monitor === id)?.addr ?? id.slice(0, 8);

/**
 * Lists the seats, and those of a group's peers that have none.
 * @type {(page: Page, peers: Peer[]) => View}
 */
export function monitors(page, peers) {
  const seats = page.cluster.seats ?? [{ monitor: page.id, addr: page.inspection.addr, alive: true }];
  const others = peers.filter((peer) => !seats.some((seat) => seat.monitor === peer.id));
  const all = [...seats, ...others.map((peer) => ({ monitor: peer.id, addr: peer.addr, alive: peer.connected }))];
  const rows = all.map(({ monitor, addr, alive }, i) => {
    const peer = peers.find(({ id }) => id === monitor);
    return h(
      "li",
      { title: monitor },
      h("i", `dot ${alive ? "good" : "bad"}`),
      h("code", "", addr ?? monitor.slice(0, 8)),
      monitor === page.id && h("small", "", "this one"),
      h("span", "spacer"),
      !alive && badge("bad", "Down"),
      peer?.master_down && badge("warn", "Sees master down"),
      i >= seats.length && badge("plain", peer?.sentinel ? "Sentinel" : "No seat"),
      monitor === page.cluster.leader && badge("info", "Leader"),
    );
  });
  const up = all.filter(({ alive }) => alive).length;
  return card("Monitors", `${up} of ${all.length} up`, h("ul", "monitors", rows));
}

/** @type {(page: Page) => View} */
export function problems(page) {
  const items = page.findings.map((finding) =>
    h(
      "li",
      finding.severity === "fault" ? "bad" : "warn",
      h(
        "div",
        "where",
        h("b", "", capital(finding.severity)),
        !page.detail && finding.group && groupLink(finding.group),
        finding.node && h("code", "", finding.node),
      ),
      h("p", "", capital(finding.detail)),
      finding.remedy && h("p", "remedy", h("b", "", "Remedy: "), finding.remedy),
    ),
  );
  const note =
    page.finding_count > items.length ? `${items.length} of ${number(page.finding_count)}` : `${items.length}`;
  if (items.length === 0) return card("Problems", "", nothing("None that this monitor can see."));
  return card("Problems", note, h("ul", { class: "problems", tabindex: 0 }, items));
}
