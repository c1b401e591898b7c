// The client of the server's API. Addresses are relative, so that the page also works under a proxy's prefix.

const KEY = "nestflow token";

/** Stores the token from the link and clears it from the address. It comes after `#`, which browsers never send. */
export function adoptToken() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", "#/");
}

/** @param {string} token */
export function setToken(token) {
  localStorage.setItem(KEY, token);
}

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options = {}) {
  const token = (localStorage.getItem(KEY) ?? "").replace(/[^!-~]/g, "");
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", ...options.headers };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal(0, "The server does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, body.error);
}

/** @param {string} path @returns {Promise<Json>} */
export const get = async (path) => (await request(path)).json();

/** @param {string} path @param {Json} [body] @returns {Promise<Json>} */
export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Does `work` every few seconds while the tab is visible. A failure is ignored, and the next poll tries again.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} work
 */
export async function poll(signal, work, ms = 2500) {
  for (await pause(ms); !signal.aborted; await pause(ms)) if (!document.hidden) await work().catch(() => {});
}

/**
 * Passes a run's events to `hear`, and reconnects until it succeeds: anyone may resume a waiting or failed run.
 * `EventSource` cannot send a token, so the stream is read here.
 * @param {string} run @param {AbortSignal} signal @param {(name: string, data: Json) => void} hear
 * @returns {() => void} a function that reconnects without the usual pause
 */
export function follow(run, signal, hear) {
  let [last, hasSucceeded, wake] = ["", false, () => {}];
  const read = async () => {
    const { body } = await request(`runs/${run}/events`, { signal, headers: { "last-event-id": last } });
    const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
    hear("connected", {});
    let rest = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const blocks = (rest + piece.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const block of blocks) {
        const { event, data, id } = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
        if (!event) continue;
        const parsed = JSON.parse(data);
        [last, hasSucceeded] = [id ?? last, event === "end" && parsed.status === "succeeded"];
        hear(event, parsed);
      }
    }
  };
  (async () => {
    while (!signal.aborted && !hasSucceeded) {
      const woken = new Promise((resolve) => {
        wake = () => resolve(null);
      });
      await read().catch((error) => hear("lost", error));
      await Promise.race([pause(2000), woken]);
    }
  })();
  return () => wake();
}
