// The demo's client-side API, which the page publishes as `window.appAPI`.

/** @typedef {{symbol: string, price: number, time: Date}} Tick */

const CUSTOMERS = `query Customers($first: Int, $after: String, $country: String) {
  customers(first: $first, after: $after, country: $country) {
    totalCount nodes { name country orders revenue } pageInfo { endCursor hasNextPage }
  }
}`;

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepLargeIntegers(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context?.source?.match(/^-?\d+$/) ? BigInt(context.source) : value;
}

/**
 * A GET, or with `body` a POST.
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 */
export async function request(path, body, headers) {
  const response = await fetch(
    path,
    body && {
      method: "POST",
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
    },
  );
  const text = await response.text();
  if (response.redirected) throw new Error("You are signed out.");
  if (!response.ok) throw new Error(text);
  return JSON.parse(text, keepLargeIntegers);
}

/** @type {Set<(tick: Tick) => void>} */
const subscribers = new Set();
const bearer = request("/api/token");

export const appAPI = {
  user: { login: "demo", team: "finance" },

  /** @type {Record<string, number>} */
  prices: {},

  /**
   * The rows of a SELECT on `users`, `orders` or `customers`.
   * @param {string} sql
   * @returns {Promise<Record<string, any>[]>}
   */
  query: (sql) => request("/api/query", { sql }),

  /** @param {{first?: number, after?: string, country?: string}} variables */
  async customers(variables = {}) {
    const headers = { Authorization: `Bearer ${(await bearer).token}` };
    return (await request("/api/graphql", { query: CUSTOMERS, variables }, headers)).data.customers;
  },

  /**
   * Calls `subscriber` with every tick, until the function that this returns is called.
   * @param {(tick: Tick) => void} subscriber
   */
  subscribe(subscriber) {
    subscribers.add(subscriber);
    return () => void subscribers.delete(subscriber);
  },
};

new WebSocket(`ws://${location.host}/ws/prices`).onmessage = ({ data }) => {
  const { symbol, price, time } = JSON.parse(data);
  appAPI.prices[symbol] = price;
  for (const subscriber of subscribers) {
    try {
      subscriber({ symbol, price, time: new Date(time) });
    } catch (error) {
      reportError(error);
    }
  }
};
