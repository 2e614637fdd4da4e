// Keeps a page up to date. The stream says only that the job has changed; the page then fetches itself again.
// Polling covers for a stream that is down, or that a proxy holds back.

import { hasAccess, request } from "./access.js";
import { setClock, tick } from "./clock.js";
import { LINGER_MS, morph } from "./morph.js";

const FALLBACK_SECONDS = 3;
const main = document.querySelector("main");
const notice = document.querySelector("#offline");
let stream, heard, busy, again, timer, lingering;
let asked = 0;
let shown = 0;

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function show(page, order = ++asked) {
  if (order < shown || !hasAccess()) return; // a later answer has overtaken this one
  shown = order;
  const fresh = page.querySelector("main");
  setClock(fresh.dataset.now);
  tick(fresh);
  lingering = morph(main, fresh);
  document.title = page.title;
  const icon = page.querySelector("link[rel=icon]").getAttribute("href");
  document.querySelector(`link[rel=icon]:not([href="${icon}"])`)?.setAttribute("href", icon);
  main.querySelectorAll("details[open] > [data-part]").forEach((part) => fill(part));
  plan();
}

async function get(url) {
  const response = await request(url, { signal: AbortSignal.timeout(20_000) });
  if (response.status >= 500 || response.status === 429) throw new Error(response.statusText);
  return response;
}

// Loads an opened task into its row. One that has ended is loaded again only when its row changes.
export async function fill(part, force = false) {
  const state = `${part.parentElement.querySelector(".status").className} ${main.querySelector("#status")?.textContent}`;
  if (part.loading || (!force && part.state === state && part.ended)) return;
  part.loading = true;
  try {
    const response = await get(part.dataset.part);
    const fresh = parse(await response.text()).querySelector("#part");
    if (!fresh) return;
    tick(fresh);
    part.classList.add("stack");
    morph(part, fresh, "innerHTML");
    Object.assign(part, { state, ended: fresh.dataset.live === "False" });
  } catch {
    // The row keeps what it has, and the next refresh tries again.
  } finally {
    part.loading = false;
  }
}

// A task that is being read must not leave the page because its status has changed.
function withOpenTasks(address) {
  const url = new URL(address);
  const rows = [...main.querySelectorAll("details.task[open]")].slice(0, 50);
  for (const row of rows) url.searchParams.append("keep", row.id.replace("task-", ""));
  return url;
}

export async function refresh() {
  if (busy) return void (again = true);
  busy = true;
  const [order, began, address] = [++asked, performance.now(), location.href];
  try {
    const response = await get(withOpenTasks(address));
    const page = parse(await response.text());
    notice.textContent = "";
    const fresh = response.ok || (response.status === 404 && !document.querySelector("form[aria-busy]"));
    if (fresh && address === location.href) show(page, order);
  } catch {
    notice.textContent = "Cannot reach the server. Reconnecting…";
  }
  plan();
  // A page that is slow to render is asked for less often.
  await new Promise((done) => setTimeout(done, Math.min(Math.max(250, 3 * (performance.now() - began)), 3000)));
  busy = false;
  if (again) {
    again = false;
    refresh();
  }
}

function plan() {
  clearTimeout(timer);
  const { events, every } = main.dataset;
  if ((!events && !every) || !hasAccess()) return drop();
  // A browser allows few connections to one host, so a hidden tab gives up its stream and only keeps its title true.
  if (document.hidden || stream?.readyState === EventSource.CLOSED) drop();
  if (events && !stream && !document.hidden) listen(events);
  const seconds = document.hidden ? 30 : Number(every) || (heard && !notice.textContent ? 0 : FALLBACK_SECONDS);
  if (seconds || lingering) timer = setTimeout(refresh, seconds * 1000 || LINGER_MS);
}

function listen(url) {
  stream = new EventSource(url);
  stream.onmessage = (event) => {
    heard = true;
    if (event.data !== main.dataset.revision || notice.textContent) refresh();
  };
  stream.onerror = () => {
    if (heard) refresh();
    heard = false;
  };
}

function drop() {
  stream?.close();
  stream = heard = undefined;
}

export function start() {
  setClock(main.dataset.now);
  tick();
  setInterval(() => document.hidden || tick(), 1000);
  if (!main.dataset.events && !main.dataset.every) return;
  document.addEventListener("visibilitychange", () => (document.hidden ? plan() : refresh()));
  addEventListener("accesschange", () => (hasAccess() ? refresh() : plan()));
  addEventListener("pagehide", drop);
  plan();
}
