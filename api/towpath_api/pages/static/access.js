// Every private or shared page asks, every few seconds, whether its reader may still see it. If not, the page is taken
// off the screen. It comes back, with whatever was typed in it, when the same reader signs in again in another tab.

const EVERY_MS = 4000;
const { access, reader } = document.body.dataset;
let away;

export const hasAccess = () => !away;

// All of a page's requests go through here, so that none is answered for another reader.
export async function request(address, options = {}) {
  const url = new URL(address, location.href);
  if (reader) url.searchParams.set("as", reader);
  const response = await fetch(url, { headers: { Accept: "text/html" }, ...options });
  if (address !== access && [401, 403, 404].includes(response.status)) await check();
  return response;
}

async function check() {
  if (!access) return;
  const response = await request(access, { signal: AbortSignal.timeout(EVERY_MS) }).catch(() => undefined);
  if (response?.ok) restore();
  else if ([401, 403, 404].includes(response?.status)) clear();
}

function clear() {
  if (away) return;
  away = { nodes: [...document.body.childNodes], title: document.title, top: scrollY };
  document.body.replaceChildren(document.querySelector("#no-access").content.cloneNode(true));
  document.title = "Towpath";
  dispatchEvent(new Event("accesschange"));
}

function restore() {
  if (!away) return;
  document.body.replaceChildren(...away.nodes);
  document.title = away.title;
  scrollTo(0, away.top);
  away = undefined;
  dispatchEvent(new Event("accesschange"));
}

export function watchAccess() {
  if (!access) return;
  setInterval(check, EVERY_MS);
  document.addEventListener("visibilitychange", () => document.hidden || check());
  // Some browsers keep a page for Back even though it is sent with no-store.
  addEventListener("pagehide", (event) => event.persisted && clear());
  addEventListener("pageshow", async (event) => {
    if (!event.persisted) return;
    await check();
    if (away) location.reload();
  });
}
