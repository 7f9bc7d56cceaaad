// The people, places and things of one user, as a small graph and as a list.

import { here, place } from "./address.js";
import { h } from "./dom.js";
import { quotation } from "./explanation.js";
import { answer, empty } from "./parts.js";
import { need } from "./requests.js";

const DRAWN = 12;
const LISTED = 100;
const [WIDTH, HEIGHT] = [420, 340];

const outward = ({ links }) => links.filter(({ relation }) => !/ (of|by)$/.test(relation));
const shortened = (text) => (text.length > 14 ? `${text.slice(0, 13)}…` : text);
// Two people may share a name, so a relation is the surer way to ask for one.
const handle = (entity, all) =>
  all.filter(({ name }) => name === entity.name).length > 1
    ? `${entity.aliases.at(-1) ?? ""} ${entity.name}`.trim()
    : entity.name;

// Each comes just after the one that leads to it, so that few lines cross.
function walked(entities) {
  const found = new Set();
  function visit(entity) {
    if (found.has(entity)) return;
    found.add(entity);
    for (const { name } of entity.links)
      entities.filter((other) => other.name === name).forEach(visit);
  }
  entities.forEach(visit);
  return [...found];
}

// The one with the most links is in the middle, and the others stand around it.
function graph(entities) {
  const linked = entities
    .filter(({ links }) => links.length)
    .toSorted((a, b) => b.links.length - a.links.length);
  const nodes = walked(linked.slice(0, DRAWN)).map((entity, place, all) => {
    const angle = (2 * Math.PI * (place - 1)) / (all.length - 1) - Math.PI / 2;
    const reach = place === 0 ? 0 : 1;
    return {
      entity,
      x: WIDTH / 2 + reach * 160 * Math.cos(angle),
      y: HEIGHT / 2 + reach * 138 * Math.sin(angle),
    };
  });
  const edges = nodes.flatMap((from) =>
    outward(from.entity).map(({ relation, name }) => {
      const back = (link) =>
        link.name === from.entity.name && link.relation.startsWith(relation.slice(0, -1));
      const to = nodes.find(({ entity }) => entity.name === name && entity.links.some(back));
      const along = (axis) => from[axis] + 0.55 * (to[axis] - from[axis]);
      return (
        to && [
          h("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y }),
          h("text.relation", { x: along("x"), y: along("y") }, shortened(relation)),
        ]
      );
    }),
  );
  const dots = nodes.map(({ entity, x, y }) => [
    h("circle", { cx: x, cy: y, r: 5 }),
    h("text", { x, y: y - 11 }, shortened(entity.name)),
  ]);
  const label = "A graph of the links that are listed below";
  return (
    nodes.length > 1 &&
    h(
      "svg.graph",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
      edges,
      dots,
    )
  );
}

const linkWords = ({ links }) =>
  links.map(({ relation, name }) => h("span", `${relation} `, h("strong", h("bdi", name))));

function row(entity, name) {
  return h(
    `a.row.memory${place().entity === name ? ".chosen" : ""}`,
    { href: here({ entity: name, memory: null, operation: null }), "data-focus": name },
    h(
      "p",
      h("bdi", entity.name),
      entity.aliases.length > 0 && h("bdi.quiet", ` (${entity.aliases.join(", ")})`),
    ),
    h(".about", linkWords(entity)),
  );
}

export function peopleTab({ tenant, user, project }) {
  return answer(need("list", "people", { tenant, user, project }), (entities) => {
    if (!entities.length) return empty("No one is mentioned yet");
    const ordered = entities.toSorted((a, b) => Boolean(b.links.length) - Boolean(a.links.length));
    const rows = ordered.slice(0, LISTED).map((entity) => row(entity, handle(entity, entities)));
    return [
      graph(entities),
      rows,
      h("p.row.quiet", "These come from the newest 300 facts and 300 messages."),
    ];
  });
}

export function personDetail({ tenant, user, project }, name) {
  const draw = (entity) =>
    h(
      ".part",
      h("h2", entity.aliases.join(", ") || "Mentioned"),
      h("p.headline", h("bdi", entity.name)),
      h(".about", linkWords(entity)),
      entity.memories.map(quotation),
    );
  return answer(
    need("detail", "person", { tenant, user, project, name }),
    draw,
    "No one by that name is mentioned.",
  );
}
