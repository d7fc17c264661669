"use strict";

// Every text reaches the page as a text node, and never as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(3)) if (child || child === 0) made.append(child);
  return made;
}

function button(className, onClick, ...children) {
  const made = Object.assign(element("button", className, ...children), { type: "button" });
  made.addEventListener("click", onClick);
  return made;
}

const part = (id) => document.getElementById(id);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// All that a tree from render/markup.py may hold. Nothing here can run, link or fetch.
const PROSE_TAGS = new Set("div em strong span code pre ul li dl dt dd table tr th td".split(" "));
const MATH_TAGS = new Set("math mrow mi mn mo mtext mspace msub msup msubsup munder mover munderover mmultiscripts mprescripts mfrac msqrt mroot mstyle mpadded mtable mtr mtd".split(" "));
const ATTRIBUTES = new Set("class display displaystyle scriptlevel mathvariant stretchy symmetric largeop movablelimits form lspace rspace minsize maxsize linethickness accent accentunder columnspan width notation".split(" "));

function built(node, inMath = false) {
  if (typeof node === "string") return document.createTextNode(node);
  const [tag, attributes, ...children] = node;
  const isMath = inMath || tag === "math";
  const made = isMath
    ? document.createElementNS("http://www.w3.org/1998/Math/MathML", MATH_TAGS.has(tag) ? tag : "mrow")
    : document.createElement(PROSE_TAGS.has(tag) ? tag : "span");
  for (const [name, value] of Object.entries(attributes)) if (ATTRIBUTES.has(name)) made.setAttribute(name, value);
  const side = tag === "mtd" && /text-align: ?(left|right)/.exec(attributes.style ?? "")?.[1];
  if (side) made.style.textAlign = `-webkit-${side}`; // the plain values do not move a formula
  if (attributes.class === "entry") made.style.setProperty("--mark", children[0][2].length); // later lines hang beside the mark
  if (tag === "div") made.dir = "auto";
  for (const child of children) made.append(built(child, isMath));
  return made;
}

const rawOf = (entry) => (typeof entry === "string" ? entry : entry[0]);

// An entry is a raw text, or that and its tree.
function textBlock(title, entry, className = "") {
  const body = element("div", "text");
  const show = (isRaw) => {
    body.classList.toggle("rendered", !isRaw);
    body.replaceChildren(...(isRaw ? [rawOf(entry)].filter(Boolean) : entry[1].map((node) => built(node))));
  };
  const hasTree = typeof entry !== "string";
  const toggle = hasTree && button("raw", () => {
    toggle.ariaPressed = String(toggle.ariaPressed !== "true");
    show(toggle.ariaPressed === "true");
  }, "Raw text");
  if (toggle) toggle.ariaPressed = "false";
  show(!hasTree);
  return element("div", `block ${className}`, (title || toggle) && element("div", "head", element("h4", "", title), toggle), body);
}

function folded(title, ...children) {
  return element("details", "folded", element("summary", "", title), element("div", "stack", ...children));
}
