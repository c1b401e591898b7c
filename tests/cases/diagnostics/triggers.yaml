input_schema: { type: object, required: [topic] }
triggers:
  late: { cron: "0 25 * * *", input: { topic: a } }
  never: { cron: "0 0 30 2 *", input: { topic: a } }
  abroad: { cron: "0 9 * * MON", timezone: Europe/Berln, input: { topic: a } }
  no-input: { cron: "@daily", secret_env: SECRET }
  both: { cron: "@daily", webhook: true }
  two words: { webhook: true, timezone: UTC }
flow: { agent: value, with: 1 }
