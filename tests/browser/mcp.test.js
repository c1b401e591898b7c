// `nestflow mcp`, with the protocol's official client.

import { execFileSync } from "node:child_process";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, test } from "@playwright/test";
import { BINARY, Site } from "./site.js";

test("flows are listed, called, approved elsewhere and cancelled", async () => {
  const site = new Site();
  const nestflow = (/** @type {string[]} */ ...words) =>
    execFileSync(BINARY, words, { cwd: site.folder, stdio: "pipe" }).toString();
  const input_schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
  site.write("double.json", {
    description: "Doubles",
    input_schema,
    flow: { agent: "value", with: { n: "{{ input.n * 2 }}" } },
  });
  site.write("held.json", { agent: "value", with: "{{ input }}!", approve: true });
  site.write("slow.json", { functions: { nap: { command: ["sleep", "60"] } }, flow: { agent: "nap" } });
  site.write("broken.json", { agent: "nobody" });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: BINARY, args: ["mcp", "flows"], cwd: site.folder, stderr: "ignore" }),
  );
  /** @param {string} name @param {Fields} given @returns {Promise<Json>} */
  const call = (name, given, options = {}) => client.callTool({ name, arguments: given }, undefined, options);

  const { tools } = await client.listTools();
  expect(tools.map((tool) => tool.name)).toEqual(["double", "held", "slow", "nestflow_result"]);
  expect(tools[0]).toMatchObject({ description: "Doubles", inputSchema: input_schema });
  expect((await call("double", { n: 21 })).structuredContent).toEqual({ n: 42 });
  expect(await call("double", {})).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("required") }],
  });
  await expect(call("absent", {})).rejects.toThrow("no tool `absent`");

  const run = (await call("held", { input: "Go" })).content[0].text.match(/nestflow resume (\S+)`/)[1];
  nestflow("resume", run, "--approve");
  expect(await call("nestflow_result", { run })).toMatchObject({ isError: false, content: [{ text: "Go!" }] });

  const patience = new AbortController();
  const slow = call("slow", {}, { signal: patience.signal }).catch(() => "cancelled");
  await expect.poll(() => nestflow("runs")).toMatch(/running.*slow/);
  patience.abort();
  expect(await slow).toBe("cancelled");
  await expect.poll(() => nestflow("runs")).toMatch(/failed.*slow/);
  await client.close();
  await site.close();
});
