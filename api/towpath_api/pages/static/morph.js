// Makes a part of the page match a newer rendering of it, and keeps the reader's place: open sections, typed text,
// focus, and any form that is in use although the server no longer offers it.

import { Idiomorph } from "./idiomorph.js"; // 0.8.0, unchanged, under idiomorph.LICENSE

export const LINGER_MS = 8000;
const READERS_OWN = new Set(["open", "checked", "selected", "tabindex", "aria-busy", "aria-invalid", "aria-describedby"]);

const isKept = (node) => node.hasAttribute?.("data-keep");
const isEdited = (field) => "defaultValue" in field && field.type !== "hidden" && field.value !== field.defaultValue;
const isTyped = (field) => field.matches("textarea, input:not([type=radio], [type=checkbox])") && isEdited(field);

// Returns whether it kept something that a later rendering may drop.
export function morph(old, fresh, morphStyle = "outerHTML") {
  const focused = document.activeElement;
  const around = old.contains(focused) ? ancestors(focused) : [];
  const lingering = keepEndedForms(old, fresh);
  const callbacks = {
    beforeAttributeUpdated: (name, node) => !READERS_OWN.has(name) && !(name === "value" && isEdited(node)),
    beforeNodeMorphed: (node, next) => !(isKept(node) && isKept(next)),
    beforeNodeRemoved: (node) => !node.classList?.contains("fault"),
  };
  Idiomorph.morph(old, morphStyle === "innerHTML" ? [...fresh.childNodes] : fresh, { morphStyle, callbacks });
  if (around.length && (!focused.isConnected || focused.disabled)) focusOn(around.find((node) => node.isConnected && node.id));
  return lingering;
}

function ancestors(node) {
  return node.parentElement ? [node.parentElement, ...ancestors(node.parentElement)] : [];
}

function focusOn(node) {
  if (!node) return;
  node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

// Copies into the new rendering each form that must not vanish, with whatever around it has gone too.
function keepEndedForms(old, fresh) {
  const twin = (node) => {
    if (node === old) return fresh;
    if (node.id) return fresh.querySelector(`#${CSS.escape(node.id)}`);
    const alike = (each) => !each.id && each.tagName === node.tagName && each.className === node.className;
    return [...(twin(node.parentElement)?.children ?? [])].find(alike);
  };
  // An opened task's part has renderings of its own.
  const forms = [...old.querySelectorAll("form[id]")].filter((form) => (form.closest("[data-part]") ?? old) === old);
  const ended = forms.filter((form) => !twin(form));
  for (const form of forms) form.endedAt = ended.includes(form) ? (form.endedAt ?? Date.now()) : undefined;
  const lingers = (form) => {
    const queue = form.closest("[data-queue]");
    return queue && (Date.now() - form.endedAt < LINGER_MS || twin(queue)?.childElementCount > 0);
  };
  const kept = ended.filter((form) => inUse(form) || lingers(form));
  for (const form of kept) close(form, fresh);
  for (const form of kept) {
    const gone = [form, ...ancestors(form)].find((node) => twin(node.parentElement));
    if (twin(gone)) continue; // it was copied with another form
    const before = [...gone.parentElement.children].findLast((each) => precedes(each, gone) && twin(each));
    if (before) twin(before).after(gone.cloneNode(true));
    else twin(gone.parentElement).prepend(gone.cloneNode(true));
  }
  return kept.some((form) => form.closest("[data-queue]") && Date.now() - form.endedAt < LINGER_MS);
}

const precedes = (one, other) => one.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;

function inUse(form) {
  if (form.accepted) return false;
  return form.ariaBusy || form.querySelector(".refusal:not(.done, :empty)") || [...form.elements].some(isTyped);
}

// It keeps its size, so nothing moves under the pointer. Its text can still be copied.
function close(form, fresh) {
  const card = form.closest("[data-queue] > *") ?? form;
  const line = card.querySelector("[data-ending]");
  const told = card.id && fresh.querySelector(`[data-ending-of="${CSS.escape(card.id)}"]`);
  if (told || !card.classList.contains("ended")) line.textContent = told?.textContent ?? line.dataset.ending;
  card.classList.add("ended");
  for (const field of form.elements) {
    if (field.matches("textarea, input:not([type=radio], [type=checkbox], [type=file])")) field.readOnly = true;
    else field.disabled = true;
  }
}
