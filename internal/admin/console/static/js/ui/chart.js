// A line chart of a point's samples.
import { h, svg } from "../dom.js";
import { clock, compact } from "../format.js";
import { card } from "./parts.js";

/** @typedef {import("../samples.js").Sample} Sample */
/** @typedef {{label: string, field: "depth" | "in" | "out", now: string}} Series */

const width = 620, height = 150, left = 46, right = width - 14, top = 12, bottom = height - 24;

/** Milliseconds: the least that the time axis covers, and the longest silence that a line bridges. */
const minSpan = 60_000, maxGap = 20_000;

/** @type {(title: string, samples: Sample[], series: Series[], now: number) => HTMLElement} */
export function chart(title, samples, series, now) {
  const span = Math.max(now - (samples[0]?.time ?? now), minSpan);
  const highest = Math.max(0, ...series.flatMap(({ field }) => samples.map((sample) => sample[field] ?? 0)));
  const ceiling = roundUp(highest);
  const x = (/** @type {number} */ time) => (right - ((now - time) / span) * (right - left)).toFixed(1);
  const y = (/** @type {number} */ value) => (bottom - (value / ceiling) * (bottom - top)).toFixed(1);

  const lines = series.map(({ field }) => unbroken(samples.filter((sample) => field in sample)).map((run) => {
    const d = `M${run.map((sample) => `${x(sample.time)} ${y(sample[field] ?? 0)}`).join("L")}h0`;
    return [field === "depth" && svg("path", { class: "area", d: `${d}V${bottom}H${x(run[0].time)}z` }), svg("path", { class: `line ${field}`, d })];
  }));
  const key = series.map(({ label, field, now }) => h("span", {},
    svg("svg", { width: 18, height: 8, "aria-hidden": "true" }, svg("path", { class: `line ${field}`, d: "M1 4H17" })), label, h("b", {}, now)));
  const summary = `${title} since ${clock(now - span)}, at most ${compact(highest)}`;
  return card(title, h("div", { class: "key" }, key), svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": summary },
    [0, ceiling / 2, ceiling].map((value) => [
      svg("path", { class: "rule", d: `M${left} ${y(value)}H${right}` }),
      svg("text", { x: left - 8, y: y(value), dy: 4, "text-anchor": "end" }, compact(value)),
    ]),
    ["end", "middle", "start"].map((anchor, i) => svg("text", { x: x(now - (i * span) / 2), y: height - 7, "text-anchor": anchor }, clock(now - (i * span) / 2))),
    now - (samples[0]?.time ?? now) < minSpan / 2 && svg("text", { x: left + 12, y: top + 33 }, "Sampled while the console is open"),
    lines));
}

/**
 * Gives a round number whose half is whole.
 * @param {number} value
 */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return Math.max(Math.ceil(value / magnitude / 2), 1) * 2 * magnitude;
}

/**
 * Splits the samples where some are missing.
 * @param {Sample[]} samples
 */
function unbroken(samples) {
  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.time - samples[i - 1].time > maxGap) runs.push([]);
    runs[runs.length - 1].push(sample);
  });
  return runs;
}
