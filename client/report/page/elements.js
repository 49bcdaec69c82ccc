"use strict";
// Text from a trace enters the page only as text nodes, through element().

const INK = "#1b2430";
const MUTED = "#566271";
const RULE = "#dde2e8";
const ACCENT = "#1f5fae";
const FONT = "system-ui, sans-serif";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {string} selector */
function query(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
function button(text, action, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

/**
 * @param {Row} row
 * @param {string} path
 * @returns {any}
 */
function valueAt(row, path) {
  return path.split(".").reduce((value, key) => value?.[key], row);
}

const formatCount = new Intl.NumberFormat("en").format;
const formatShort = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const formatPercent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;

/** @param {number} bytes */
function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const value = bytes / 1024 ** power;
  return `${value < 100 ? Number(value.toPrecision(3)) : Math.round(value)} ${units[power]}`;
}

/** @param {HTMLCanvasElement} canvas */
function contextOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** Slides want a picture, and one that is sharp when it is enlarged. */
const PIXEL_RATIO = Math.max(devicePixelRatio, 2);

/**
 * @param {HTMLElement} figure
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement[]} others
 */
function addControls(figure, canvas, ...others) {
  const save = () => element("a", { href: canvas.toDataURL(), download: `${figure.id}.png` }).click();
  figure.append(element("div", { class: "controls" }, ...others, button("Save PNG", save)));
}

/**
 * @param {HTMLElement} figure
 * @param {string} text
 */
function explainAbsence(figure, text) {
  figure.querySelector("figcaption")?.replaceChildren(text);
}
