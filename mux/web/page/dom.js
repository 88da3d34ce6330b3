// Views describe elements with h(), and patch() makes the document match.
// A string only ever becomes a text node or an attribute's value, so none is read as markup.

const SVG = "http://www.w3.org/2000/svg";

// Beside attributes, props may hold: key, style (an object), on* handlers, mount(element),
// and the initial value of a field.
export const h = (tag, props, ...children) => ({ tag, props: props ?? {}, children });

// Caches a view by the identity of its data object, so that patch() skips it when unchanged.
export function memo(describe) {
  const made = new WeakMap();
  return (data) => made.get(data) ?? made.set(data, describe(data)).get(data);
}

export function patch(parent, children) {
  const mounted = [];
  const focused = document.activeElement;
  reconcile(parent, children, mounted);
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus();
  for (const element of mounted) element.view.props.mount(element);
}

function gather(children, prefix, found) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) gather(child, `${prefix}${index}.`, found);
    else if (child || child === 0) {
      found.set(`${child.tag}:${prefix}${child.props?.key ?? `#${index}`}`, child);
    }
  });
  return found;
}

function reconcile(parent, children, mounted) {
  const wanted = gather(children, "", new Map());
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    if (wanted.has(node.key)) kept.set(node.key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, view] of wanted) {
    const node = kept.get(key) ?? create(parent, view, mounted);
    node.key = key;
    update(node, view, mounted);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, view, mounted) {
  if (!view.tag) return document.createTextNode("");
  const element =
    view.tag === "svg" || parent.namespaceURI === SVG
      ? document.createElementNS(SVG, view.tag)
      : document.createElement(view.tag);
  if (view.props.value !== undefined) element.value = view.props.value;
  if (view.props.mount) mounted.push(element);
  return element;
}

function update(node, view, mounted) {
  if (node.view === view) return;
  const old = node.view?.props ?? {};
  node.view = view;
  if (!view.tag) {
    node.data = view;
    return;
  }
  for (const name of Object.keys({ ...old, ...view.props })) {
    const value = view.props[name];
    if (value === old[name] || ["key", "mount", "value"].includes(name)) continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (name === "style") {
      for (const key of Object.keys({ ...old.style, ...value })) node.style[key] = value?.[key] ?? "";
    } else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  reconcile(node, view.children, mounted);
}
