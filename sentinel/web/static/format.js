/** @type {(n: number) => string} */
export const number = (n) => n.toLocaleString("en-US");

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
const short = (n) => String(Number(n.toFixed(n < 100 ? 1 : 0)));

/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), units.length - 1);
  return `${short(n / 1000 ** power)} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${short(ms)} ms`;
  if (ms < 60e3) return `${short(ms / 1000)} s`;
  if (ms < 3600e3) return `${short(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${short(ms / 3600e3)} h` : `${short(ms / 86400e3)} days`;
}

/**
 * Reads a time as Unix milliseconds, with the fraction that Date drops: a phase is often shorter than one.
 * @param {string} text
 */
export function instant(text) {
  const fraction = /\.\d+/.exec(text)?.[0] ?? "";
  return Date.parse(text.replace(fraction, "")) + Number(fraction) * 1000;
}

/** @param {number} ms */
export function ago(ms) {
  const unit = [86400e3, 3600e3, 60e3].find((size) => ms >= size) ?? 1000;
  return ms < 1000 ? "just now" : `${duration(Math.floor(ms / unit) * unit)} ago`;
}
