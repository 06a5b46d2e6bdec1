// Figures as people read them.

const NONE = "–";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number | null | undefined} value */
export function count(value) {
  if (value == null) return NONE;
  return (value >= 100_000 ? compact : value >= 10 ? whole : short).format(value);
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${whole.format(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} fraction */
export function percent(fraction) {
  return fraction > 0 && fraction < 0.001 ? "<0.1%" : `${count(fraction * 100)}%`;
}

/** @param {number} value @param {[number, string][]} units From the largest down. */
function scaled(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units[units.length - 1];
  return `${count(value / size)}\u00a0${name}`;
}

/** @param {number | null | undefined} ms */
export function duration(ms) {
  return ms == null
    ? NONE
    : scaled(ms, [
        [86_400_000, "d"],
        [3_600_000, "h"],
        [60_000, "min"],
        [1000, "s"],
        [1, "ms"],
      ]);
}

/** @param {number | null | undefined} size */
export function bytes(size) {
  return size == null
    ? NONE
    : scaled(size, [
        [2 ** 40, "TiB"],
        [2 ** 30, "GiB"],
        [2 ** 20, "MiB"],
        [2 ** 10, "KiB"],
        [1, "B"],
      ]);
}

const time = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const day = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

/** In the browser's time zone. @param {number} at */
export function clock(at) {
  return time.format(at);
}

/** @param {string | null | undefined} at */
export function moment(at) {
  return at ? `${day.format(Date.parse(at))}, ${clock(Date.parse(at))}` : NONE;
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
