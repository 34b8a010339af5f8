// Draws the demo portal.

import { appAPI, request } from "./api.js";

Object.assign(window, { appAPI });

const SYMBOLS = ["ACME", "BOLT", "CRUX", "DYNA"];
const SPARK_POINTS = 60;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

/**
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} symbol */
function showPrice(symbol) {
  const figure = element("b", { id: `price-${symbol}` }, "…");
  const chart = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const line = chart.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "polyline"));
  chart.setAttribute("viewBox", "0 0 1 1");
  chart.setAttribute("preserveAspectRatio", "none");
  find("#prices").append(element("div", { className: "card" }, element("small", {}, symbol), figure, chart));

  /** @type {number[]} */
  let recent = [];
  appAPI.subscribe((tick) => {
    if (tick.symbol !== symbol) return;
    recent = [...recent, tick.price].slice(-SPARK_POINTS);
    const high = Math.max(...recent);
    const range = high - Math.min(...recent) || 1;
    const points = recent.map((price, at) => `${at / (recent.length - 1 || 1)},${(high - price) / range}`);
    line.setAttribute("points", points.join(" "));
    chart.setAttribute("class", tick.price < (recent[0] ?? 0) ? "down" : "up");
    figure.textContent = tick.price.toFixed(2);
  });
}

async function showOrders() {
  const latest = "select number, customer, country, status, amount from orders order by number desc limit 8";
  for (const order of await appAPI.query(latest)) {
    const cells = Object.values({ ...order, amount: order.amount.toFixed(2) });
    find("#orders tbody").append(element("tr", {}, ...cells.map((cell) => element("td", {}, String(cell)))));
  }
}

async function showCustomers() {
  /** @type {{nodes: {name: string, revenue: number}[]}} */
  const { nodes } = await appAPI.customers({ first: 5 });
  const rows = nodes.map(({ name, revenue }) => {
    const bar = element("progress", { max: nodes[0]?.revenue, value: revenue });
    return element("li", {}, element("span", {}, name), bar, element("span", {}, revenue.toFixed(2)));
  });
  find("#customers").replaceChildren(...rows);
}

async function showActivity() {
  const list = find("#activity");
  for (let more = true; more; ) {
    while (list.scrollTop + list.clientHeight < list.scrollHeight - 40) {
      await new Promise((scrolled) => list.addEventListener("scroll", scrolled, { once: true }));
    }
    const page = await request(`/api/activity?offset=${list.children.length}`);
    for (const { number, customer, status } of page.items) {
      list.append(element("li", {}, `#${number} ${customer} `, element("small", {}, status)));
    }
    more = page.more;
  }
  list.dataset.done = "";
}

async function showNotes() {
  /** @type {{items: {text: string}[]}} */
  const { items } = await request("/api/notes");
  find("#notes").replaceChildren(...items.map(({ text }) => element("li", {}, text)));
}

find("#refresh").onclick = showCustomers;
find("#export").onclick = () => element("a", { href: "/api/orders.csv", download: "" }).click();
find("#note-form").onsubmit = async (event) => {
  event.preventDefault();
  const token = find("meta[name=csrf-token]").getAttribute("content") ?? "";
  await request("/api/notes", { text: find("#note").value }, { "X-CSRF-Token": token });
  find("#note").value = "";
  await showNotes();
};

SYMBOLS.forEach(showPrice);
for (const show of [showOrders, showCustomers, showActivity, showNotes]) show();
