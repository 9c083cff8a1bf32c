// Builds the page from elements and text nodes. No string is ever parsed as markup.

const byId = (id) => document.getElementById(id);

/** `spec` is a tag with classes, such as "li.alarm.high". Attributes may be left out. */
function build(namespace, spec, ...parts) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...toNodes(parts));
  return element;
}

const html = (...parts) => build("http://www.w3.org/1999/xhtml", ...parts);
const svg = (...parts) => build("http://www.w3.org/2000/svg", ...parts);

function toNodes(parts) {
  const present = parts.flat(Infinity).filter(Boolean);
  return present.map((part) => (part instanceof Node ? part : new Text(part)));
}

/** Changes only what differs, so that focus, hover and selected text outlive an update. */
function fill(parent, ...parts) {
  const wanted = toNodes(parts);
  const present = [...parent.childNodes];
  for (const [n, node] of wanted.entries()) {
    const old = present[n];
    if (!old) parent.append(node);
    else if (!(old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode()))) {
      if (!old.isEqualNode(node)) old.replaceWith(node);
    } else if (!old.isEqualNode(node)) fill(old, [...node.childNodes]);
  }
  for (const old of present.slice(wanted.length)) old.remove();
}

function card(spec, title, extra, ...body) {
  return html(`section.card.${spec}`, html("div.heading", html("h2", title), extra), body);
}

function table(headings, rows) {
  const head = html(
    "tr",
    headings.map((heading) => html("th", heading)),
  );
  return html("table", html("thead", head), html("tbody", rows));
}

/** Calls back when the element's width changes. Gives a function that stops it. */
function onResize(element, resized) {
  let width = 0;
  const observer = new ResizeObserver(() => {
    if (width === element.clientWidth || !element.clientWidth) return;
    width = element.clientWidth;
    requestAnimationFrame(resized);
  });
  observer.observe(element);
  return () => observer.disconnect();
}

const linkTo = (kind, name) => `#/${kind}/${encodeURIComponent(name)}`;
