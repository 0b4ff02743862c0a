// It cuts and never rounds up, as some counts are lower bounds.
const compact = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
  roundingMode: "trunc",
});

export const exact = (n = 0) => n.toLocaleString("en", { maximumFractionDigits: 9 });

export function count(n = 0) {
  if (n >= 100_000) return compact.format(n);
  return exact(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));
}

/** @param {number} share reads as none or all only if it is */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${(100 * (share || 0)).toFixed(1)}%`;
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${Number((n / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const [second, minute, hour, day] = [1000, 60_000, 3_600_000, 86_400_000];

/** @type {(n: number, unit: string, perLarger: number, larger: string) => string} */
function inTwoUnits(n, unit, perLarger, larger) {
  const whole = `${exact(Math.floor(n / perLarger))} ${larger}`;
  return n % perLarger === 0 ? whole : `${whole} ${n % perLarger} ${unit}`;
}

/** @param {number} ms is rounded up, since whoever is told to wait that long must then pass */
export function duration(ms) {
  if (ms < second) return `${Math.ceil(ms)} ms`;
  if (ms < 2 * minute) return `${Math.ceil(ms / second)} s`;
  if (ms < 2 * hour) return `${Math.ceil(ms / minute)} min`;
  if (ms < 2 * day) return inTwoUnits(Math.ceil(ms / minute), "min", 60, "h");
  return inTwoUnits(Math.ceil(ms / hour), "h", 24, "d");
}

/** @param {number} ms a length that somebody has configured */
export function exactDuration(ms) {
  const [unit, size] = Object.entries({ d: day, h: hour, min: minute, s: second }).find(([, n]) => ms % n === 0) ?? [
    "ms",
    1,
  ];
  return `${ms / size} ${unit}`;
}

/** @param {number} ms */
export const moment = (ms) =>
  new Date(ms).toLocaleString("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/** @param {number} ms also gives the time of day, once that is far enough off to be of use */
export function fromNow(ms) {
  if (ms < 2 * minute) return `in ${duration(ms)}`;
  const slack = second; // the answer took a moment to come, and midnight must not read as 00:01
  const at = Math.ceil((Date.now() + ms - slack) / minute) * minute;
  return `in ${duration(ms)}, at ${moment(at).replace(/:00(?= )/, "")}`;
}
