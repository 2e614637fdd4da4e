// Makes a part of the page match a newer rendering of it, and leaves alone what the reader has changed:
// open sections, typed text, focus, selection and scroll position.

const READERS_OWN = new Set(["open", "aria-busy"]);

export function morphChildren(parent, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const waiting = new Map();
  // What has gone is removed first, so that what stays need not move. A move would drop the focus.
  for (const node of [...parent.childNodes]) {
    const key = keyOf(node);
    if (!keys.has(key)) node.remove();
    else if (waiting.has(key)) waiting.get(key).push(node);
    else waiting.set(key, [node]);
  }
  const nodes = wanted.map((node) => {
    const old = waiting.get(keyOf(node))?.shift();
    if (old) morph(old, node);
    return old ?? node;
  });
  for (const left of waiting.values()) left.forEach((node) => node.remove());
  arrange(parent, nodes);
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !READERS_OWN.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !READERS_OWN.has(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute("id") ?? node.getAttribute("action") ?? node.classList[0] ?? ""}`;
}

// Puts the nodes in order by moving the others around the one that holds the focus.
function arrange(parent, nodes) {
  const pivot = nodes.findIndex((node) => node.parentNode === parent && node.contains(document.activeElement));
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next || index === pivot) next = node.nextSibling;
    else parent.insertBefore(node, next);
  });
}
