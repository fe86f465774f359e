/** In the details of a diff: a value or a weight as both sides have it. */

import type { Controls } from "./controls";
import { button, type Child, html } from "./dom";
import type { Target } from "./graph";
import { fold, muted } from "./panel";
import type { PairCards } from "./requests";

const MOST_SHOWN = 8;
const LEFT_OUT =
  "These cards were left out to keep the page small. " +
  "Show the diff in a running notebook, or with a larger card_budget.";
const NO_DIFFERENCE =
  'To see the difference, give the inputs to nbviz.diff, or trace with values="full".';

/** Those of an op; of a group, the last value in it that was compared. */
export function pairSections({ graph }: Controls, target: Target): Child[] {
  const { pairs, ops, nodes, answers } = graph.scene;
  const held = [...pairs.keys()].filter((at) => graph.holds(target.node, ops[pairs[at].op].node));
  const shown = nodes[target.node].children
    ? held.filter((at) => !pairs[at].isWeight).slice(-1)
    : held.slice(0, MOST_SHOWN);
  return shown.map((pair, place) => {
    const { name, figures, isWeight, isEqual } = pairs[pair];
    const listed = figures.map(([label, text]) => html("span", {}, muted(`${label} `), text));
    const content = () => [
      html("div", { class: "figures" }, ...listed),
      !isEqual && answers.show("pair", { pair }, LEFT_OUT, drawCards),
    ];
    const title = [isWeight ? "Weight " : "Before and after ", muted(name)];
    return fold(title, content, place === 0 || !!isWeight, "section");
  });
}

/** Cards are nbviz's own markup, in which Python has escaped every name. */
function drawCards(cards: PairCards): Node {
  const drawn = cards.map(([title, type, innerHTML]) =>
    html(
      "div",
      {},
      html("b", {}, `${title} `),
      html("span", { class: "mono muted" }, type),
      Object.assign(html("div", { class: "card" }), { innerHTML }),
    ),
  );
  const pair = html("div", { class: "pair pictures" }, ...drawn);
  const more = button("Statistics", { class: "link", "aria-pressed": "false" }, () =>
    more.setAttribute("aria-pressed", String(!pair.classList.toggle("pictures"))),
  );
  return html("div", {}, pair, more, cards.length < 3 && html("p", {}, muted(NO_DIFFERENCE)));
}
