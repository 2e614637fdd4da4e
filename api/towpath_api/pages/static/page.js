// What JavaScript adds to pages that already work without it: live updates, and forms that stay in place.

import { watchAccess } from "./access.js";
import { clearFault, hidden, renewKeys, showInvalid, submit } from "./forms.js";
import { fill, refresh, start } from "./live.js";

const on = (type, selector, handle) =>
  document.addEventListener(
    type,
    (event) => {
      const target = event.target.closest?.(selector);
      if (target) handle(target, event);
    },
    true,
  );

on("submit", "form[method=post]:not(.plain)", (form, event) => {
  event.preventDefault();
  submit(form, event.submitter);
});

// The second click of a double-click would press whatever has taken the first button's place.
on("click", "form[method=post] button:not([type=button])", (_, event) => event.detail > 1 && event.preventDefault());

on("invalid", "form[method=post]", (form, event) => {
  event.preventDefault();
  showInvalid(form);
});

on("input", "form[method=post]", (form, event) => {
  form.accepted = false;
  form.querySelectorAll(`[aria-invalid][name="${CSS.escape(event.target.name)}"]`).forEach(clearFault);
});

on("keydown", "textarea", (area, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !area.readOnly) area.form.requestSubmit();
});

on("change", "input[webkitdirectory]", (input) => {
  const number = [...input.files].filter(hidden).length;
  document.querySelector("#left-out").textContent = number ? `Hidden files are left out: ${number}.` : "";
});

// One table by itself is most likely meant to be asked row by row.
on("change", "input[type=file]:not([webkitdirectory])", ({ form, files }) => {
  const rows = form.querySelector("[name=rows]");
  if (rows) rows.defaultValue = files.length === 1 && /\.(csv|tsv|xlsx|jsonl)$/i.test(files[0].name) ? files[0].name : "";
});

on("toggle", "details.task", (row) => row.open && fill(row.querySelector("[data-part]")));

on("click", "a[data-swap]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || !document.querySelector("main[data-events]")) return;
  event.preventDefault();
  for (const row of document.querySelectorAll("details.task[open]")) row.open = false;
  history.replaceState(null, "", link.pathname + link.search);
  link.closest("section")?.querySelector(".cells")?.scrollTo({ top: 0 });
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

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  renewKeys(document);
});

// A browser sends no anchor to the server, but carries the one of a form's address through the redirect.
const signIn = document.querySelector("form.sign-in");
if (signIn) signIn.action += location.hash;

// A long file is shown in parts, and the anchor's line may lie in another.
const line = document.querySelector(".source") && /^#L(\d+)$/.exec(location.hash)?.[1];
if (line && !location.search && !document.getElementById(`L${line}`)) location.replace(`?line=${line}${location.hash}`);

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (document.querySelector(`#zones [value="${zone}"]`)) document.querySelector("[list=zones]").defaultValue = zone;

// The clipboard exists only over HTTPS and on loopback.
document.documentElement.classList.toggle("no-clipboard", !navigator.clipboard);
watchAccess();
start();
