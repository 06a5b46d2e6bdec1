// A line chart of the last minutes. The pointer or the arrow keys pick a moment, whose figures the legend then shows.

import { h, patch, svg } from "../dom.js";
import { clock } from "../format.js";

const [WIDTH, HEIGHT] = [1000, 100];
const SHORTEST_SPAN_MS = 30_000;

/** @typedef {{ name: string, colour: string, of: (point: Point) => number | null }} Series */

/** @typedef {(values: number[]) => { marks: number[], height: (value: number) => number }} Scale */

/** From 0 to a round number whose half is round too. @type {Scale} */
export function linear(values) {
  const most = Math.max(10, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  const top = ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10) * power;
  return { marks: [top, top / 2, 0], height: (value) => value / top };
}

/** So that one slow moment does not flatten the rest. @type {Scale} */
export function logarithmic(values) {
  const top = Math.ceil(Math.log10(Math.max(1, ...values)));
  const half = Math.ceil((top - Math.log10(Math.max(0.01, Math.min(10 ** (top - 1), ...values)))) / 2);
  const marks = [top, top - half, top - 2 * half].map((power) => 10 ** power);
  return { marks, height: (value) => Math.max(0, 1 - (top - Math.log10(value)) / (2 * half)) };
}

/**
 * @param {string} title
 * @param {Series[]} series The first is the headline.
 * @param {(value: number | null | undefined) => string} format
 * @param {Scale} scale
 */
export function chart(title, series, format, scale) {
  const root = h("section", { class: "card chart", "aria-label": title });
  /** @type {Point[]} */
  let points = [];
  /** @type {Point | undefined} */
  let picked;

  /** @param {Point | undefined} point */
  function pick(point) {
    picked = point;
    draw();
  }

  function draw() {
    const end = points.at(-1)?.at ?? Date.now();
    const start = Math.min(points[0]?.at ?? end, end - SHORTEST_SPAN_MS);
    const { marks, height } = scale(series.flatMap(({ of }) => points.flatMap((point) => of(point) ?? [])));
    const shown = picked && points.includes(picked) ? picked : undefined;
    /** @param {Point} point */
    const x = (point) => (((point.at - start) / (end - start)) * WIDTH).toFixed(1);

    /** @param {Series} series @param {number} number */
    const line = ({ colour, of }, number) => {
      /** Each stretch without a gap. @type {Point[][]} */
      const runs = [[]];
      for (const point of points) {
        if (of(point) === null) runs.push([]);
        else runs[runs.length - 1].push(point);
      }
      /** @param {Point[]} run */
      const trace = (run) =>
        `M${run.map((point) => `${x(point)} ${(HEIGHT * (1 - height(of(point) ?? 0))).toFixed(1)}`).join("L")}h0`;
      const drawn = runs.filter((run) => run.length > 0);
      const area = drawn.map((run) => `${trace(run)}V${HEIGHT}H${x(run[0])}Z`).join("");
      return svg(
        "g",
        { class: colour },
        number === 0 && svg("path", { class: "area", d: area }),
        svg("path", { class: "line", d: drawn.map(trace).join("") }),
      );
    };

    /** @param {PointerEvent & { currentTarget: Element }} event */
    const onpointermove = ({ clientX, currentTarget }) => {
      const box = currentTarget.getBoundingClientRect();
      pick(points.find((point) => point.at >= start + ((clientX - box.left) / box.width) * (end - start) - 500));
    };
    /** @param {KeyboardEvent} event */
    const onkeydown = ({ key }) => {
      const at = shown ? points.indexOf(shown) : points.length;
      if (key === "ArrowLeft" || key === "ArrowRight") pick(points[Math.max(0, at + (key === "ArrowLeft" ? -1 : 1))]);
      else pick(undefined);
    };
    const plot = svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: "none",
        tabindex: 0,
        role: "img",
        "aria-label": `${title} over time`,
        onpointermove,
        onkeydown,
        onpointerleave: () => pick(undefined),
      },
      svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("") }),
      series.map(line),
      shown && svg("path", { class: "cursor", d: `M${x(shown)} 0V${HEIGHT}` }),
    );
    const now = shown ?? points.at(-1);
    /** @param {Series} series */
    const figure = ({ name, colour, of }) =>
      h("span", { class: colour }, h("b", {}, format(now && of(now))), h("i"), name);
    patch(
      root,
      h("header", {}, h("h2", {}, title), h("span", { class: "muted" }, shown && clock(shown.at))),
      h("div", { class: "figures" }, series.map(figure)),
      h(
        "div",
        { class: "plot" },
        h(
          "div",
          { class: "y" },
          marks.map((value) => h("span", {}, value ? format(value) : 0)),
        ),
        plot,
        h(
          "div",
          { class: "x" },
          [start, end].map((at) => h("span", {}, clock(at))),
        ),
      ),
    );
  }

  /** @param {Point[]} latest */
  const show = (latest) => {
    points = latest;
    draw();
  };
  return { root, show };
}
