real: drop_empty_sections
replies:
  - { at: Sifter, when: Cache dependencies, reply: "Add export to CSV\nFix a crash when the config file is empty" }
  - at: Writer
    when: export to CSV
    reply: "## Added\n- Export to CSV.\n\n## Changed\n- None.\n\n## Fixed\n- An empty config file no longer crashes."

cases:
  - name: the approved notes lose their empty section
    input_file: commits.txt
    answers: [approve: true]
    expect:
      output: "## Added\n- Export to CSV.\n\n## Fixed\n- An empty config file no longer crashes."

  - name: a person's edit is what goes on
    input_file: commits.txt
    answers: [value: "## Added\n\n## Fixed\n- A crash."]
    expect: { output: "## Fixed\n- A crash." }
