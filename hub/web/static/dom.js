// Making elements. A string only ever becomes a text node, so no text can become markup.

/** `h("a.row", {href, onclick}, ...children)`. Attributes and children may be false or null. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/**
 * Keeps `parent`'s children in step with a list of items that each have an `id`. It draws only
 * those that changed, so the others keep their focus, selection and scroll position. An element
 * that has an `update` method is given its changed item, and is not drawn anew.
 */
export function keyedList(parent, render) {
  let shown = new Map();
  return (items) => {
    const before = shown;
    const focused = parent.contains(document.activeElement) && document.activeElement;
    let refocus = focused;
    shown = new Map();
    for (const item of items) {
      const old = before.get(item.id);
      const json = old?.item === item ? old.json : JSON.stringify(item);
      if (old && old.json !== json) old.node.update?.(item);
      const node = old?.json === json || old?.node.update ? old.node : render(item);
      if (focused && old && node !== old.node && old.node.contains(focused)) {
        refocus = counterpart(focused, old.node, node);
      }
      shown.set(item.id, { item, json, node });
    }
    for (const [id, { node }] of before) if (shown.get(id)?.node !== node) node.remove();
    let place = parent.firstChild;
    for (const { node } of shown.values()) {
      if (node === place) place = place.nextSibling;
      else parent.insertBefore(node, place);
    }
    if (refocus && refocus !== document.activeElement) refocus.focus({ preventScroll: true });
  };
}

/**
 * Like `fill`, but keeps the nodes that are there, so that a selection or a click in them lasts.
 * A node that is kept keeps its listeners too, and takes on the new one's `source`.
 */
export function patch(element, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  let node = element.firstChild;
  for (const fresh of wanted) {
    const next = node?.nextSibling;
    if (!node) element.append(fresh);
    else if (node.nodeName !== fresh.nodeName || node.classList?.value !== fresh.classList?.value)
      node.replaceWith(fresh);
    else if (node instanceof Text) patchText(node, fresh.data);
    else patchElement(node, fresh);
    node = next;
  }
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

function patchText(node, text) {
  if (node.data === text) return;
  const { data } = node;
  let same = 0;
  while (same < text.length && data[same] === text[same]) same += 1;
  node.replaceData(same, node.length - same, text.slice(same));
}

function patchElement(node, fresh) {
  node.source = fresh.source;
  if (node.isEqualNode(fresh)) return;
  for (const name of node.getAttributeNames())
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  patch(node, [...fresh.childNodes]);
}

/** One element that is drawn again only when its data changes. */
export function slot(parent, render) {
  const draw = keyedList(parent, ({ data }) => render(data));
  return (data) => draw(data ? [{ id: "only", data }] : []);
}

function counterpart(focused, oldNode, newNode) {
  if (focused === oldNode) return newNode;
  const alike = [...newNode.querySelectorAll(focused.tagName)];
  // A key that was meant for one button must never land on another.
  return alike.find((it) => focused.tagName !== "BUTTON" || it.textContent === focused.textContent);
}

/** Runs `draw` at most once a frame, however often it is asked to. */
export function oncePerFrame(draw) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}

/** Runs `draw` at once, unless that would keep the tab busy for more than a third of its time. */
export function paced(draw) {
  let [restsUntil, timer] = [0, null];
  function run() {
    const start = performance.now();
    timer = null;
    draw();
    restsUntil = start + 3 * (performance.now() - start);
  }
  return () => {
    const rest = restsUntil - performance.now();
    if (rest > 0) timer ??= setTimeout(run, rest);
    else if (!timer) run();
  };
}
