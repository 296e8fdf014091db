// Asks the monitor for the page that the address names, again and again, and draws it.

import { explain, get, Refusal, signedIn, signOut } from "./client.js";
import { askPassword } from "./dialogs.js";
import { h, render } from "./dom.js";
import { capital } from "./format.js";
import { groupPage } from "./group.js";
import { overview } from "./overview.js";
import { badge } from "./parts.js";

/** @import { View } from "./dom.js" */
/** @import { Page } from "./types.js" */

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

/** @type {Page | undefined} */
let page;
let trouble = "";
/** Set while the monitor wants another login. Asking again would only fill its ACL LOG. */
let locked = false;
let latest = 0;
let timer = 0;

const wantedGroup = () => new URLSearchParams(location.hash.slice(1)).get("group") ?? "";

function leave() {
  signOut();
  page = undefined;
  refresh();
}

/** @returns {View} */
function banner() {
  return h(
    "header",
    "banner",
    h("a", { href: "#", class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "Picket"),
    page && h("code", { title: `Monitor ${page.id}, version ${page.inspection.version}` }, page.inspection.addr),
    h("span", "spacer"),
    page && !trouble && !page.cluster.majority && badge("bad", "No majority"),
    page && (trouble ? badge("bad", "Out of date") : badge("good", "Live")),
    signedIn()
      ? h("button", { type: "button", onclick: leave }, `Sign out ${page?.user ?? ""}`)
      : h("button", { type: "button", onclick: askPassword }, "Sign in"),
  );
}

function draw() {
  const wanted = wantedGroup();
  const since = page ? ` This is how things stood at ${new Date(page.inspection.at).toLocaleTimeString()}.` : "";
  const missing = page && !trouble && wanted && wanted !== page.detail?.group.name;
  const main = h(
    "main",
    trouble ? "stale" : "",
    trouble && h("p", { class: "notice bad", role: "alert" }, `${capital(trouble)}.${since}`),
    missing && h("p", "notice warn", `This monitor watches no group named ${wanted}.`),
    page && (page.detail ? groupPage(page, page.detail) : overview(page, draw)),
  );
  render(app, [banner(), main]);
  document.title = page?.detail ? `${page.detail.group.name} · Picket` : "Picket";
}

async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    /** @type {Page} */
    const answer = await get("dashboard", { group: wantedGroup() });
    if (turn !== latest) return;
    [page, trouble, locked] = [answer, "", false];
  } catch (error) {
    if (turn !== latest) return;
    const refused = error instanceof Refusal && [401, 403].includes(error.status);
    if (refused) page = undefined;
    if (refused && !locked) askPassword();
    [trouble, locked] = [explain(error), refused];
  }
  // A monitor with many groups is asked less often.
  if (!locked && !document.hidden) timer = window.setTimeout(refresh, 1000 + (page?.group_count ?? 0));
  draw();
}

window.addEventListener("hashchange", () => refresh().then(() => window.scrollTo(0, 0)));
document.addEventListener("visibilitychange", refresh);
document.getElementById("dialog")?.addEventListener("close", refresh);
refresh();
