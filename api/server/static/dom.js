// A page is described with `h`, and `show` changes the document to match. An element that is
// described again is kept, and so are its focus and scroll. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object ? children.shift() : {};
  const attributes = { ...given, class: classes.join(" ") || null };
  return new Description(tag || "div", attributes, children);
}

class Description {
  constructor(tag, { key, ...attributes }, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

// `key` tells apart the items of a list. Others are matched by their tag, in order.
const identity = (item) => (item instanceof Description ? `${item.tag} ${item.key ?? ""}` : "text");

export function show(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const spare = Map.groupBy(parent.childNodes, (node) =>
    identity(described.get(node) ?? node.tagName),
  );
  const nodes = wanted.map((child) => update(spare.get(identity(child))?.shift(), child, parent));
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, place) => {
    const present = parent.childNodes[place] ?? null;
    if (present !== node) parent.insertBefore(node, present);
  });
}

function update(node, child, parent) {
  if (!(child instanceof Description)) {
    if (!(node instanceof Text)) return document.createTextNode(child);
    if (node.data !== String(child)) node.data = child;
    return node;
  }
  const drawing = child.tag === "svg" || parent.namespaceURI === SVG;
  const element =
    node ??
    (drawing ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag));
  const before = described.get(element)?.attributes ?? {};
  described.set(element, child);
  show(element, child.children);
  for (const name of Object.keys({ ...before, ...child.attributes })) {
    if (before[name] !== child.attributes[name]) set(element, name, child.attributes[name]);
  }
  return element;
}

function set(element, name, value) {
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value" && element.tagName !== "OPTION") {
    if (element.value !== String(value)) element.value = value ?? "";
  } else if (name === "size") element.style.setProperty("--size", value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
