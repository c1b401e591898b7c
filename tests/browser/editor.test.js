import { expect } from "@playwright/test";
import { expectUsable, test } from "./site.js";

test("a flow is built by forms, run, rejected, approved and read", async ({ page, site }) => {
  site.reply = (prompt) => [prompt.includes("Make it rhyme") ? "The sea is free." : "The sea is wet."];
  const button = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  await site.open(page);
  await page.getByRole("link", { name: "New flow" }).click();
  await page.getByLabel("File name").fill("poem");
  await button("Add an agent").click();
  await page.getByLabel("System").fill("You are a poet.");
  await page.getByLabel("Name of the agent").fill("poet");

  await button("Model").click();
  await button("poet").click();
  const step = page.locator('.block[data-path="/flow/input/0"]');
  await step.getByLabel("Name of the step").fill("verse");
  await step.getByLabel("Instruction").fill("One line about {{ input }}");
  await step.getByRole("button", { name: "Add a setting" }).click();
  await button("Approve").click();
  await button("Add a step").click();
  await page.getByRole("button", { name: /^Value/ }).click();
  await page.getByLabel("With").fill("Poem: {{ steps.verse }}");
  await expect(page.locator(".diagram")).toContainText("Poem: {{ steps.verse }}");
  await expect(page.getByText("No mistakes")).toBeVisible();
  await expectUsable(page);
  await button("Save and run").click();

  await page.getByLabel("Input").fill("the sea");
  await page.keyboard.press("Control+Enter");
  const question = page.getByRole("article");
  await expect(question).toContainText("The sea is wet.");
  await expect(page.locator('.node[data-path="/flow/input/0"]')).toHaveAttribute("data-status", "waiting");
  await button("Reject").click();
  await page.getByLabel("Feedback").fill("Make it rhyme");
  await button("Send back").click();
  await expect(question).toContainText("The sea is free.");
  await button("Approve").click();
  await expect(page.getByRole("region", { name: "Result" })).toContainText("Poem: The sea is free.");

  await page.locator('.node[data-path="/flow/input/0"]').click();
  await expect(page.locator("details[open] .said")).toContainText([
    "You are a poet.",
    "One line about the sea",
    "The sea is wet.",
    "Make it rhyme",
  ]);
  await expectUsable(page);
  expect(site.read("poem.yaml")).toContain("approve: true");
  expect(site.prompts).toHaveLength(2);
});

test("text is checked as it is typed, and a draft outlasts a reload", async ({ page, site }) => {
  const original = "# Kept as it is\nagent: value\nwith: 1\n";
  site.write("one.yaml", original);
  await site.open(page);
  await page.goto(`${site.address}#/edit/one`);
  await expect(page.getByText("without its comments")).toBeVisible();
  await page.getByRole("radio", { name: "Text" }).check();
  const text = page.getByLabel("The flow's text");
  await text.fill(original.replace("with", "wit"));
  await expect(page.locator(".problems")).toContainText("did you mean with?");
  await page.keyboard.press("Control+s");
  await expect(page.getByRole("alert")).toContainText("unknown key wit");
  await expectUsable(page);

  await page.reload();
  await page.getByRole("button", { name: "Line 3" }).click();
  await expect(text).toBeFocused();
  await page.keyboard.press("Shift+End");
  await page.keyboard.type("with: 2");
  await page.keyboard.press("Control+s");
  await expect(page.locator(".lead")).toHaveText("one.yaml · Saved");
  expect(site.read("one.yaml")).toBe(original.replace("1", "2"));
});

test("steps are moved, grouped and removed, and each change is undone", async ({ page, site }) => {
  const [a, b] = ["a", "b"].map((name) => ({ agent: "value", name, with: name === "a" ? "7" : [1], retry: 2 }));
  site.write("pair.json", { agent: "sequence", input: [a, b] });
  await site.open(page);
  await page.goto(`${site.address}#/edit/pair`);
  const saves = async (/** @type {Json} */ input) => {
    await page.getByRole("button", { name: "Save", exact: true }).click();
    await expect.poll(() => JSON.parse(site.read("pair.json")).flow?.input).toEqual(input);
  };
  await expect(page.getByLabel("With", { exact: true }).first()).toHaveValue('"7"');
  await page.getByRole("button", { name: "Move down" }).click();
  await page.getByRole("group", { name: "a", exact: true }).getByRole("button", { name: "Value" }).click();
  await page.getByRole("button", { name: /^Parallel/ }).click();
  await saves([b, { agent: "parallel", input: [a] }]);
  await page.getByRole("group", { name: "b", exact: true }).getByRole("button", { name: "Remove this step" }).click();
  await page.getByRole("button", { name: "Undo" }).click();
  await page.getByRole("button", { name: "Undo" }).click();
  await saves([b, a]);
});

test("a new flow is written in the format of its name", async ({ page, site }) => {
  await site.open(page);
  await page.getByRole("link", { name: "New flow" }).click();
  await page.getByLabel("File name").fill("poem.json");
  await page.keyboard.press("Control+s");
  await expect(page.locator(".lead")).toHaveText("poem.json · Saved");
  expect(JSON.parse(site.read("poem.json")).flow.agent).toBe("sequence");
});

test("a simpliflow file from Windows opens, and runs", async ({ page, site }) => {
  const agent = {
    head: "True",
    name_of_agent: "Greeter",
    role_of_agent: "host",
    what_should_agent_do: "Say grüezi",
    next: "None",
  };
  const text = JSON.stringify({ flow_description: "Greets", agents: [agent] }, null, 2).replaceAll("\n", "\r\n");
  await site.open(page);
  const file = {
    name: "Greet Guests.json",
    mimeType: "application/json",
    buffer: Buffer.from(`\ufeff${text}`, "utf16le"),
  };
  await page.getByLabel("Open a file").setInputFiles(file);
  await expect(page.getByText("This is a simpliflow file")).toBeVisible();
  await expect(page.getByRole("group", { name: "Greeter" }).getByLabel("System", { exact: true })).toHaveValue(
    "You are a host",
  );
  await page.getByRole("button", { name: "Save and run" }).click();
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await expect(page.getByRole("region", { name: "Result" })).toContainText("A scripted reply.");
  expect([site.read("Greet Guests.json"), site.prompts]).toEqual([text, ["You are a host\nSay grüezi"]]);
});
