// What JavaScript adds to pages that already work without it: live updates, and forms that stay in place.

import { fill, parse, refresh, show, start } from "./live.js";

const on = (type, selector, handle) =>
  document.addEventListener(
    type,
    (event) => {
      const target = event.target.closest?.(selector);
      if (target) handle(target, event);
    },
    true,
  );

// The command line leaves hidden files out of a folder, and so does this.
const hidden = (file) => file.webkitRelativePath?.split("/").slice(1).some((part) => part.startsWith("."));

function bodyOf(form, submitter) {
  const fields = [...new FormData(form, submitter)];
  if (form.enctype !== "multipart/form-data") return new URLSearchParams(fields);
  const body = new FormData();
  for (const [name, value] of fields) {
    if (!(value instanceof File)) body.append(name, value);
    else if (value.name && !hidden(value)) body.append(name, value, value.webkitRelativePath || value.name);
  }
  return body;
}

// Gives the words of a refusal, an element to show in the form, or nothing.
async function send(form, submitter) {
  const response = await fetch(form.getAttribute("action"), {
    method: "POST",
    headers: { Accept: "text/html" },
    body: bodyOf(form, submitter),
  });
  const page = parse(await response.text());
  if (!response.ok) return page.querySelector("#problem")?.textContent ?? `The server answered ${response.status}.`;
  if (!response.redirected) return page.querySelector("#outcome");
  const part = form.closest("[data-part]");
  const elsewhere = new URL(response.url).pathname !== location.pathname;
  // The form stays busy while the browser leaves.
  if (elsewhere && !form.closest("#part")) return new Promise(() => location.assign(response.url));
  form.reset();
  form.closest(".menu:not([data-keep])")?.removeAttribute("open");
  if (elsewhere || location.search || document.querySelector("details.task[open]")) await refresh();
  else show(page);
  if (part) await fill(part, true);
}

on("submit", "form[method=post]:not(.plain)", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const reply = await send(form, event.submitter).catch(() => "Cannot reach the server. Try again in a moment.");
  form.ariaBusy = null;
  const line = form.querySelector(".refusal");
  line.replaceChildren(...(reply?.childNodes ?? [reply ?? event.submitter?.dataset.done ?? ""]));
  line.classList.toggle("done", typeof reply !== "string");
  line.querySelector("input")?.select();
  if (reply) line.scrollIntoView({ block: "nearest" });
});

on("keydown", "textarea", (area, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
});

on("change", "input[webkitdirectory]", (input) => {
  const number = [...input.files].filter(hidden).length;
  document.querySelector("#left-out").textContent = number ? `Hidden files are left out: ${number}.` : "";
});

on("toggle", "details.task", (row) => row.open && fill(row.querySelector("[data-part]")));

on("click", "a[data-swap]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || !document.querySelector("main[data-events]")) return;
  event.preventDefault();
  for (const row of document.querySelectorAll("details.task[open]")) row.open = false;
  history.replaceState(null, "", link.pathname + link.search);
  if (link.closest(".pager")) link.closest("section").scrollIntoView();
  refresh();
});

on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.dataset.copy);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});

on("click", "html", (_, event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

on("keydown", ".menu[open]", (menu, event) => {
  if (event.key !== "Escape") return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

// A form's key makes a second click harmless. Coming back to the form is another job, so it gets another key.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  for (const key of document.querySelectorAll("input[name=key][type=hidden]")) {
    key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
});

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (document.querySelector(`#zones [value="${zone}"]`)) document.querySelector("[list=zones]").defaultValue = zone;

// The clipboard exists only over HTTPS and on loopback.
document.documentElement.classList.toggle("no-clipboard", !navigator.clipboard);
start();
