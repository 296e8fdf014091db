// One group's page.

import { lagChart } from "./chart.js";
import { askPause, askResume, askSwitchover } from "./dialogs.js";
import { h } from "./dom.js";
import { bytes, capital, count, number } from "./format.js";
import { card, monitors, nothing, problems, stateBadge, tile } from "./parts.js";
import { timeline } from "./timeline.js";
import { topology } from "./topology.js";

/** @import { View } from "./dom.js" */
/** @import { Detail, Page } from "./types.js" */

/** @type {(page: Page, detail: Detail) => View} */
function heading(page, { group, state }) {
  /** @type {(label: string, allowed: boolean, ask: typeof askPause, kind?: string) => View} */
  const action = (label, allowed, ask, kind) => {
    const title = allowed ? undefined : `User ${page.user} lacks the right`;
    return h("button", { type: "button", class: kind, disabled: !allowed, title, onclick: () => ask(group) }, label);
  };
  return h(
    "div",
    "heading",
    page.group_count > 1 && h("a", { href: "#" }, "Groups /"),
    h("h1", "name", group.name),
    stateBadge(state),
    h("span", "spacer"),
    h(
      "div",
      "actions",
      group.paused ? action("Resume…", page.may_resume, askResume) : action("Pause…", page.may_pause, askPause),
      action("Switch over…", page.may_switch, askSwitchover, "primary"),
    ),
  );
}

/** @type {(detail: Detail) => View} */
function tiles({ group, outlook }) {
  const margin = `can lose ${count(outlook.node_losses, "node")}, ${count(outlook.monitor_losses, "monitor")}`;
  return h(
    "div",
    "tiles",
    outlook.can_fail_over
      ? tile("Failover", "Ready", margin, "good")
      : tile("Failover", "Not ready", outlook.obstacle ?? "", group.paused ? "warn" : "bad"),
    tile(
      "Voters",
      `${group.voters}`,
      `a failover takes ${group.needed}`,
      group.voters < group.needed ? "bad" : "plain",
    ),
    tile("Writes", `${bytes(group.write_rate)}/s`, "in the replication stream"),
    tile("Epoch", number(group.epoch), "of the current master"),
  );
}

/** @type {(page: Page, detail: Detail) => View} */
export function groupPage(page, detail) {
  const { group } = detail;
  const history = (group.history ?? []).toReversed().map((op, i) => timeline(page, op, i === 0));
  const until = group.paused_until ? new Date(group.paused_until).toLocaleString() : "it is resumed";
  return h(
    "div",
    { class: "page", key: group.name },
    heading(page, detail),
    !group.current && h("p", "notice warn", "This monitor may be behind, so the master shown may have been replaced."),
    group.paused && h("p", "notice info", capital(`promotion, fencing and repair are paused until ${until}.`)),
    tiles(detail),
    h(
      "div",
      "columns",
      h(
        "div",
        "",
        card("Topology", count(group.replicas.length, "replica"), topology(group)),
        card("History", "newest first", history.length > 0 ? history : nothing("No failover or switchover yet.")),
      ),
      h("div", "", card("Replica lag", "", lagChart(detail)), monitors(page, group.peers), problems(page)),
    ),
  );
}
