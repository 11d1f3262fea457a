// Works out rates from the counters in successive polls, and keeps them for the charts.

/** Charts cover this many milliseconds. */
export const chartSpan = 10 * 60_000;

/** Besides the one whose page is open, this many points have a history. */
const maxHistories = 500;

/** A rate is measured over at least this many milliseconds, since an action can ask for a poll at any time. */
const minInterval = 500;

/** @typedef {{time: number, depth: number, in?: number, out?: number}} Sample a first one has no rates */

/** @type {Map<string, Sample & {added: number, removed: number, started?: string}>} */
let latest = new Map();

/** @type {Map<string, Sample[]>} */
const histories = new Map();

/** @type {(status: Api.Status, watched?: string) => void} */
export function record(status, watched) {
  const time = Date.parse(status.time);
  const starts = new Map(status.engines.map((engine) => [engine.name, engine.started]));
  const before = latest;
  latest = new Map();
  for (const point of status.points) {
    const last = before.get(point.id);
    if (last && Math.abs(time - last.time) < minInterval) {
      latest.set(point.id, last);
      continue;
    }
    const added = point.received ?? point.added, removed = point.received ?? point.removed, started = starts.get(point.engine);
    /** @type {Sample} */
    const sample = { time, depth: held(point) };
    // Counters start again with their engine, so a difference across a restart means nothing.
    if (last && last.started === started && added >= last.added && removed >= last.removed && time > last.time) {
      const seconds = (time - last.time) / 1000;
      sample.in = (added - last.added) / seconds;
      sample.out = (removed - last.removed) / seconds;
    }
    keep(point.id, sample, point.id === watched);
    latest.set(point.id, { ...sample, added, removed, started });
  }
  for (const [id, samples] of histories) {
    while (samples.length > 0 && samples[0].time < time - chartSpan) samples.shift();
    if (samples.length === 0) histories.delete(id);
  }
}

/** @type {(id: string, sample: Sample, watched: boolean) => void} */
function keep(id, sample, watched) {
  if (!histories.has(id) && (watched || histories.size < maxHistories)) histories.set(id, []);
  histories.get(id)?.push(sample);
}

/**
 * All the messages that a point has, those in doubt included.
 * @param {Api.Point} point
 */
export const held = (point) => point.depth + point.in_doubt;

/** @param {Api.Point} point */
export const rateIn = (point) => latest.get(point.id)?.in ?? 0;

/** @param {Api.Point} point */
export const rateOut = (point) => latest.get(point.id)?.out ?? 0;

/** @param {string} id */
export const historyOf = (id) => histories.get(id) ?? [];
