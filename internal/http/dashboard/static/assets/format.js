const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const exact = (n = 0) => n.toLocaleString("en");

export const count = (n = 0) => (n < 100_000 ? exact(n < 10 ? Math.round(n * 10) / 10 : Math.round(n)) : compact.format(n));

export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(100 * (share || 0)).toFixed(1)}%`);

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${Number((n / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const units = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000]];

function inLargestUnit(ms, fits) {
  const [unit, size] = units.find(([, size]) => fits(size)) ?? ["ms", 1];
  return `${Math.round(ms / size)} ${unit}`;
}

export const duration = (ms) => inLargestUnit(ms, (size) => ms >= 2 * size);

// exactDuration is for a length that somebody has configured.
export const exactDuration = (ms) => inLargestUnit(ms, (size) => ms % size === 0);

export const moment = (ms) => new Date(ms).toLocaleString("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

// fromNow also gives the time of day, once that is far enough off to be of use.
export const fromNow = (ms) => `in ${duration(ms)}${ms < 120_000 ? "" : `, at ${moment(Math.round((Date.now() + ms) / 60_000) * 60_000).replace(/:00(?= )/, "")}`}`;
