// Sends a form without leaving the page, and shows a refusal in the form: each fault beside its field.

import { request } from "./access.js";
import { fill, parse, refresh, show } from "./live.js";

const UNREACHABLE = "Cannot reach the server. Try again in a moment.";
let faults = 0;

// The command line leaves hidden files out of a folder, and so does this.
export const hidden = (file) => file.webkitRelativePath?.split("/").slice(1).some((part) => part.startsWith("."));
// The server applies a folder's .gitignore files, and then leaves them out too.
const sent = (file) => file.name === ".gitignore" || (file.name && !hidden(file));

function bodyOf(form, submitter) {
  const fields = [...new FormData(form, submitter)];
  if (form.enctype !== "multipart/form-data") return new URLSearchParams(fields);
  const body = new FormData();
  for (const [name, value] of fields) {
    if (!(value instanceof File)) body.append(name, value);
    else if (sent(value)) body.append(name, value, value.webkitRelativePath || value.name);
  }
  return body;
}

export async function submit(form, submitter) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.accepted = false;
  try {
    const response = await request(form.getAttribute("action"), { method: "POST", body: bodyOf(form, submitter) });
    const page = parse(await response.text());
    clearFaults(form);
    if (response.ok) await accept(form, response, page);
    else refuse(form, response, page);
  } catch {
    say(form, [UNREACHABLE]);
  }
  form.ariaBusy = null;
}

async function accept(form, response, page) {
  form.accepted = true;
  for (const line of (form.closest(".menu") ?? form).querySelectorAll(".refusal")) line.replaceChildren();
  if (!response.redirected) {
    say(form, page.querySelector("#outcome").childNodes, true);
    return void refresh();
  }
  const [part, queued] = [form.closest("[data-part]"), form.closest("[data-queue]")];
  const elsewhere = new URL(response.url).pathname !== location.pathname;
  // The form stays busy while the browser leaves.
  if (elsewhere && !queued && !form.closest("#part")) return new Promise(() => location.assign(response.url));
  if (!queued) form.reset();
  if (!form.matches("[data-stay-open] *")) form.closest(".menu")?.removeAttribute("open");
  if (elsewhere || location.search || document.querySelector("details.task[open]")) await refresh();
  else show(page);
  if (part) await fill(part, true);
}

function refuse(form, response, page) {
  const problem = page.querySelector("#problem");
  if (problem?.hasAttribute("data-new-key")) renewKeys(form);
  const listed = [...page.querySelectorAll("#faults [data-field]")];
  const found = listed.map((fault) => [fieldNamed(form, fault.dataset.field), fault.dataset.why]);
  const placed = found.filter(([field]) => field);
  if (placed.length && placed.length === found.length) return showFaults(form, placed);
  showFaults(form, placed);
  say(form, problem?.childNodes ?? [`The server answered ${response.status}.`]);
}

// The server names a field by its path in the request, such as `limits.max_tokens`.
function fieldNamed(form, path) {
  const fields = [...form.elements].filter((field) => field.type !== "hidden");
  const named = (name) => fields.find((field) => field.name === name || field.dataset.field === name);
  return [path, ...path.split(".")].map(named).find(Boolean);
}

// What the browser itself finds wrong is shown in the same way.
export function showInvalid(form) {
  clearFaults(form);
  const wrong = [...form.elements].filter((field) => field.willValidate && !field.validity.valid);
  const once = wrong.filter((field) => field === wrong.find((each) => each.name === field.name));
  showFaults(form, once.map((field) => [field, field.validationMessage]));
}

function showFaults(form, found) {
  if (!found.length) return;
  for (const [field, why] of found) {
    for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    field.fault?.remove();
    // It lies inside the label. Hidden, it is read out once, as the description, and is no part of the field's name.
    const note = { id: `fault-${++faults}`, className: "fault", textContent: why, ariaHidden: "true" };
    field.fault = Object.assign(document.createElement("span"), note);
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", note.id);
    (field.type === "radio" ? field.closest("fieldset") : field).after(field.fault);
  }
  const marked = form.querySelectorAll("[aria-invalid]");
  say(form, [marked.length === 1 ? "Correct the marked field." : `Correct the ${marked.length} marked fields.`]);
  marked[0].focus();
  marked[0].scrollIntoView({ block: "center" });
}

export function clearFault(field) {
  field.fault?.remove();
  field.removeAttribute("aria-invalid");
  field.removeAttribute("aria-describedby");
}

function clearFaults(form) {
  form.querySelectorAll("[aria-invalid]").forEach(clearFault);
}

function say(form, nodes, done = false) {
  const line = form.querySelector(".refusal");
  line.replaceChildren(...nodes);
  line.classList.toggle("done", done);
  line.querySelector("input")?.select();
  line.scrollIntoView({ block: "nearest" });
}

// A form's key makes a second click harmless. Another job needs another key.
export function renewKeys(root) {
  for (const key of root.querySelectorAll("input[name=key][type=hidden]")) {
    key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
}
