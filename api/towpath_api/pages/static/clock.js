// Keeps the times on a page going, by the server's clock and in the words of wording.py.

const UNITS = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
let skew = 0;

function duration(seconds) {
  const parts = [];
  for (const [length, unit] of UNITS) {
    const number = Math.floor(seconds / length);
    seconds %= length;
    if (number || parts.length) parts.push(number ? number + unit : "");
  }
  return parts.slice(0, 2).join(" ").trim() || "0s";
}

function relative(seconds) {
  if (Math.abs(seconds) < 2) return "just now";
  const span = duration(Math.abs(seconds)).split(" ")[0];
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

export function setClock(now) {
  skew = Date.parse(now) - Date.now();
}

export function tick(root = document) {
  for (const time of root.querySelectorAll("time[data-tick]")) {
    const moment = new Date(time.dateTime);
    const seconds = (Date.now() + skew - moment) / 1000;
    const text = {
      relative: () => relative(seconds),
      elapsed: () => duration(Math.max(seconds, 0)),
      local: () => moment.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    }[time.dataset.tick]();
    if (time.textContent !== text) time.textContent = text;
  }
}
