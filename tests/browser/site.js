// A scratch folder of flows, a scripted model, and `nestflow serve` over both.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { test as base, expect } from "@playwright/test";
import axe from "axe-core";

export const BINARY = resolve(process.env.NESTFLOW_BINARY ?? "../../target/debug/nestflow");

export class Site {
  folder = mkdtempSync(join(tmpdir(), "nestflow-"));
  address = "";
  /** @type {string[]} The messages of each request that the model got. */
  prompts = [];
  /** @type {(prompt: string) => Iterable<string> | AsyncIterable<string>} The pieces of the model's reply. */
  reply = () => ["A scripted reply."];
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #server;
  #model = createServer(async (request, response) => {
    const body = /** @type {Json} */ (await json(request));
    const prompt = body.messages.map((/** @type {Json} */ message) => message.content).join("\n");
    this.prompts.push(prompt);
    const send = (/** @type {Json} */ event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
    let content = "";
    for await (const piece of this.reply(prompt)) {
      content += piece;
      if (body.stream) send({ choices: [{ delta: { content: piece } }] });
    }
    const usage = { prompt_tokens: prompt.length >> 2, completion_tokens: content.length >> 2 };
    if (body.stream) send({ choices: [{ delta: {}, finish_reason: "stop" }], usage });
    response.end(
      body.stream
        ? "data: [DONE]\n\n"
        : JSON.stringify({ choices: [{ message: { content }, finish_reason: "stop" }], usage }),
    );
  });

  constructor() {
    mkdirSync(join(this.folder, "flows"));
  }

  /** @param {string} file @param {Json} flow text, or JSON */
  write(file, flow) {
    writeFileSync(join(this.folder, "flows", file), typeof flow === "string" ? flow : JSON.stringify(flow));
  }

  /** @param {string} file */
  read = (file) => readFileSync(join(this.folder, "flows", file), "utf8");

  /** Starts the server, on the port that it had before if it had one. */
  async serve() {
    if (!this.#model.listening) await once(this.#model.listen(0, "127.0.0.1"), "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (this.#model.address());
    const env = {
      PATH: process.env.PATH,
      NESTFLOW_TOKEN: "to-run",
      NESTFLOW_EDIT_TOKEN: "to-edit",
      NESTFLOW_MODEL: "openai/scripted",
      OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`,
    };
    const words = ["serve", "flows", "--edit", "--port", this.address ? new URL(this.address).port : "0"];
    const server = spawn(BINARY, words, { cwd: this.folder, env, stdio: ["ignore", "pipe", "ignore"] });
    this.#server = server;
    const [line] = await once(createInterface(server.stdout), "line");
    this.address = line.match(/http:\S+/)[0];
  }

  async kill() {
    if (this.#server?.kill("SIGKILL")) await once(this.#server, "exit");
  }

  /** Starts a run as a program would, and gives its id once it has stopped. @param {string} flow @param {Json} [input] */
  async run(flow, input) {
    const options = {
      method: "POST",
      headers: { authorization: "Bearer to-run" },
      body: JSON.stringify({ flow, input }),
    };
    return (await (await fetch(`${this.address}api/runs?wait=60`, options)).json()).run;
  }

  /** Serves, and follows the link with a token. @param {import("@playwright/test").Page} page */
  async open(page, token = "to-edit") {
    await this.serve();
    await page.goto(`${this.address}#token=${token}`);
    await expect(page.getByRole("heading", { name: "Flows", exact: true })).toBeVisible();
  }

  async close() {
    await this.kill();
    this.#model.close().closeAllConnections();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Every test also fails on an error of a script, a breach of the page's policy, or a request to anywhere else. */
export const test = base.extend(
  /** @type {import("@playwright/test").Fixtures<{ site: Site }, {}, import("@playwright/test").PlaywrightTestArgs>} */ ({
    site: async ({ page }, use) => {
      const [site, faults] = [new Site(), /** @type {string[]} */ ([])];
      page.on("pageerror", (error) => faults.push(String(error.stack)));
      page.on(
        "console",
        (message) => message.text().includes("Content Security Policy") && faults.push(message.text()),
      );
      page.on("request", (request) => request.url().startsWith(site.address) || faults.push(request.url()));
      await use(site);
      await site.close();
      expect(faults).toEqual([]);
    },
  }),
);

/** The view breaks none of axe's rules, contrast included, and fits the window's width. @param {import("@playwright/test").Page} page */
export async function expectUsable(page) {
  await page.evaluate(axe.source);
  const { violations } = /** @type {import("axe-core").AxeResults} */ (
    await page.evaluate("axe.run({ exclude: '.surface > svg' })")
  );
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
  ).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth)).toBe(
    true,
  );
}
