const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(n: number) => string} */
export const count = (n) => whole.format(n);

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
export const compact = (n) => short.format(n);

/** @type {(perSecond: number | undefined) => string} */
export const rate = (perSecond) => (perSecond === undefined ? "–" : `${compact(Number(perSecond.toFixed(1)))}/s`);

/** @type {(n: number) => string} */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

/** @type {(time: string) => string} */
export const utc = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** @type {<T>(items: T[], of: (item: T) => number) => number} */
export const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/**
 * Writes a value from parseExactly as the member wrote it, less a string's quotes.
 * @type {(value: any) => string}
 */
export const exact = (value) => (typeof value === "string" ? value : JSON.stringify(value));
