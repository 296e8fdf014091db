// Draws a group as a tree: each replica hangs from the node that it follows.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { badge } from "./parts.js";

/** @import { View } from "./dom.js" */
/** @import { Group, Node, Tone } from "./types.js" */

/** @type {(node: Node) => boolean} */
const answers = (node) => node.connected && (!node.down_since || Boolean(node.unfit));

/** @type {(group: Group, node: Node) => [Tone, string]} */
function condition(group, node) {
  if (!answers(node)) return ["bad", "Down"];
  if (node.role !== "master" && node.follows?.endsWith(":0")) return ["warn", "Parked"];
  if (node === group.master) return node.role === "master" ? ["good", "Up"] : ["bad", "Read-only"];
  if (node.server?.syncing) return ["warn", "Syncing"];
  if (node.unfit) return ["warn", "Unfit"];
  return node.link_up && node.lag >= 0 ? ["good", "Linked"] : ["warn", "Unlinked"];
}

/** @type {(group: Group, node: Node) => string} */
function facts(group, node) {
  if (!answers(node)) return "does not answer";
  const all = [
    node === group.master ? node.server?.version : node.lag >= 0 && `${bytes(node.lag)} behind`,
    node !== group.master && node.priority !== 100 && `priority ${node.priority}`,
    node.drained && "drained",
    node.unfit,
  ];
  return all.filter(Boolean).join(" · ") || "receives no writes";
}

/** @type {(group: Group) => View} */
export function topology(group) {
  const replicas = group.replicas.toSorted((a, b) => a.addr.localeCompare(b.addr));
  /** @type {(node: Node) => Node | undefined} */
  const upstream = (node) => (node.link_up ? replicas.find(({ addr }) => addr === node.follows) : undefined);
  // Replicas that follow each other in a loop are drawn under the master.
  /** @type {(node: Node) => Node} */
  const parent = (node) => {
    let top = upstream(node);
    for (let i = 0; top && i < replicas.length; i++) top = upstream(top);
    return top ? group.master : (upstream(node) ?? group.master);
  };

  /** @type {(node: Node) => View} */
  const branch = (node) => {
    const [tone, label] = condition(group, node);
    const role = node === group.master ? "master" : "replica";
    const followers = replicas.filter((replica) => parent(replica) === node);
    return h(
      "li",
      tone === "good" ? "linked" : "broken",
      h(
        "div",
        `node ${role}`,
        h("div", "", h("b", "", role), badge(tone, label)),
        h("code", "", node.addr),
        h("small", "", facts(group, node)),
      ),
      followers.length > 0 && h("ul", "", followers.map(branch)),
    );
  };
  return h("ul", "tree", branch(group.master));
}
