import { EventEmitter, once } from "node:events";
import { expect } from "@playwright/test";
import { expectUsable, test } from "./site.js";

const ECHO = { agent: "value", with: "{{ input }}" };

test("the run form follows input_schema", async ({ page, site }) => {
  const properties = {
    topic: { type: "string" },
    words: { type: "integer", default: 50 },
    tone: { enum: ["dry", 7] },
    cite: { type: "boolean", default: false },
    tags: { type: "array", items: { type: "string" } },
    author: { $ref: "#/$defs/person" },
  };
  const $defs = { person: { type: "object", properties: { email: { type: "string", pattern: "@" } } } };
  site.write("essay.json", {
    input_schema: { type: "object", properties, required: ["topic"], $defs },
    flow: { agent: "value", with: "{{ input | tojson }}" },
  });
  await site.open(page, "to-run");
  await expect(page.getByRole("link", { name: "New flow" })).toHaveCount(0);
  await expectUsable(page);
  await page.getByRole("link", { name: "essay" }).click();
  await page.getByLabel("Topic").fill("12");
  await page.getByLabel("Tone").selectOption("7");
  await page.getByLabel("Tags").fill("a\nb\n");
  await page.getByLabel("Email").fill("nobody");
  await page.getByRole("button", { name: "Run" }).click();
  await expect(page.getByRole("alert")).toContainText("/author/email");
  await expectUsable(page);
  await page.getByLabel("Email").fill("");
  await page.getByRole("button", { name: "Run" }).click();

  const result = await page.getByRole("region", { name: "Result" }).locator(".text").innerText();
  expect(JSON.parse(result)).toEqual({ topic: "12", words: 50, tone: 7, cite: false, tags: ["a", "b"] });
  await page.getByRole("link", { name: "Run again" }).click();
  await expect(page.getByLabel("Tags")).toHaveValue("a\nb");
});

test("a reply is seen as it is written, and the view outlasts a restart", async ({ page, site }) => {
  const model = new EventEmitter();
  site.reply = async function* () {
    yield "Once ";
    if (site.prompts.length === 1) await once(model, "more");
    yield "upon ";
    if (site.prompts.length === 1) await once(model, "never");
    yield "a time";
  };
  site.write("tale.json", { agent: "sequence", input: [ECHO, { agent: "llm", name: "teller", input: "Tell" }] });
  await site.open(page);
  await page.getByRole("link", { name: "tale" }).click();
  await page.getByRole("button", { name: "Run" }).click();
  const preview = page.locator("details", { hasText: "teller" }).locator(".preview");
  await expect(preview).toHaveText("Once");
  await expect(page.locator('.node[data-path="/flow/input/0"]')).toHaveAttribute("data-status", "succeeded");
  await expect(page.locator('.node[data-path="/flow/input/1"]')).toHaveAttribute("data-status", "running");
  model.emit("more");
  await expect(preview).toHaveText("Once upon");

  await site.kill();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await site.serve();
  await expect(page.getByRole("region", { name: "Result" })).toContainText("Once upon a time");
  await expect(page.locator("details")).toHaveCount(3);
});

test("a judge and a long loop have their rows, in order", async ({ page, site }) => {
  site.reply = () => ['{"reason": "It is a list.", "index": 0}'];
  const each = { when: "It is a list", agent: "forEach", over: "input", input: { agent: "value", with: "{{ item }}" } };
  site.write("many.json", { agent: "oneOf", input: [each, ECHO] });
  await site.open(page);
  await page.goto(`${site.address}#/runs/${await site.run("many", [...Array(300).keys()])}`);
  await page.getByRole("button", { name: "Show more of the 303 steps" }).click();
  const items = [...Array(300).keys()].map((index) => `valueitem ${index}`);
  await expect(page.locator("summary .title")).toHaveText(["oneOf", "judge", "forEach", ...items]);
  await expect(page.locator("summary").nth(1)).toContainText("reason: It is a list.");
});

test("history is filtered, and a run is cancelled and resumed by keyboard", async ({ page, site }) => {
  site.write("quick.json", ECHO);
  site.write("held.json", { ...ECHO, approve: true });
  await site.open(page);
  await Promise.all([site.run("quick"), site.run("quick"), site.run("held", "x")]);
  await page.getByRole("link", { name: "Runs" }).press("Enter");
  await expect(page.locator("tbody tr")).toHaveCount(3);
  await expectUsable(page);
  for (const key of ["Tab", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  await expect(page.locator("tbody tr")).toHaveText([/held.*Waiting/]);
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);

  await page.getByRole("button", { name: "Cancel" }).press("Enter");
  await expect(page.getByRole("alert")).toContainText("the run was cancelled");
  await expect(page.getByRole("article")).toHaveCount(0);
  await page.getByRole("button", { name: "Resume" }).press("Enter");
  await page.getByRole("button", { name: "Approve" }).press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Succeeded");
});

test("what a model, a caller or a file says stays text", async ({ page, site }) => {
  const markup = "<img src=x class=planted></text></svg><b class=planted>";
  site.reply = () => [`${markup}\u202e`];
  site.write("odd.json", {
    description: markup,
    flow: { agent: "llm", description: markup, input: "{{ input }}", approve: true },
  });
  await site.open(page);
  const run = await site.run("odd", { [markup]: markup });
  for (const view of ["flows", "flows/odd", "edit/odd", "inbox", `runs/${run}`]) {
    await page.goto("about:blank");
    await page.goto(`${site.address}#/${view}`);
    await expect(page.locator("main")).toContainText(markup);
    await expect(page.locator(".planted")).toHaveCount(0);
  }
  await page.locator("summary").click();
  await expect(page.locator('[data-voice="reply"] .said')).toHaveText(`${markup}\\u{202e}`);
  await expect(page.getByRole("article")).toContainText(`${markup}\\u{202e}`);
});

test.describe("on a phone, in the dark", () => {
  test.use({ viewport: { width: 375, height: 740 }, hasTouch: true, isMobile: true, colorScheme: "dark" });

  test("the inbox takes an edit, an answer and a rejection", async ({ page, site }) => {
    const ask = { agent: "ask", input: "How many?", output_schema: { type: "integer" } };
    const call = {
      agent: "last20chars",
      input: "a".repeat(300),
      approve: true,
      fallback: { agent: "value", with: "not called" },
    };
    site.write("three.json", { agent: "parallel", input: [{ ...ECHO, approve: true }, ask, call] });
    await site.serve();
    await site.run("three", { price: 10 });
    await page.goto(`${site.address}#/inbox`);
    await page.getByLabel("Token").fill("wrong");
    await page.getByRole("button", { name: "Sign in" }).tap();
    await expect(page.getByRole("alert")).toContainText("not the server's token");
    await expectUsable(page);
    await page.getByLabel("Token").fill("to-run");
    await page.getByRole("button", { name: "Sign in" }).tap();

    const card = (/** @type {number} */ index) => page.getByRole("article").nth(index);
    await expect(page.getByRole("article")).toHaveCount(3);
    await expectUsable(page);
    await card(0).getByRole("button", { name: "Edit" }).tap();
    await page.getByLabel("Your version").fill('{"price": ');
    await page.getByRole("button", { name: "Use this" }).tap();
    await expect(card(0).getByRole("alert")).toContainText("not valid JSON");
    await page.getByLabel("Your version").fill('{"price": 12}');
    await page.getByRole("button", { name: "Use this" }).tap();
    await page.getByLabel("Your answer").fill("3");
    await page.getByRole("button", { name: "Answer" }).tap();
    await card(2).getByRole("button", { name: "Reject" }).tap();
    await card(2).getByRole("button", { name: "Reject" }).tap();
    await expect(page.locator(".outcome")).toHaveText(["Edited", "Answered", "Rejected"]);

    await card(0).getByRole("link").tap();
    await expect(page.getByRole("region", { name: "Result" }).locator(".text")).toHaveText(["12", "3", "not called"]);
    await expectUsable(page);
  });
});
