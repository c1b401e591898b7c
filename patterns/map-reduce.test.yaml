cases:
  - name: results are merged in rounds until one is left
    input:
      text: "The ship left at dawn.\n\nA storm broke the mast.\n\nThey rowed to the shore."
      chunk_size: 30
      fan_in: 2
    replies:
      - { at: mapper, when: [part 1, at dawn], reply: Departure. }
      - { at: mapper, when: [part 2, the mast], reply: Damage. }
      - { at: mapper, when: [part 3, the shore], reply: Rescue. }
      - { at: reducer, when: [Departure., Damage.], reply: A bad start. }
      - { at: reducer, when: Rescue., reply: A good end. }
      - { at: reducer, when: [A bad start., A good end.], reply: They survived a storm. }
    expect: { output: They survived a storm., path: [map, reduce, reduce], calls: 6 }

  - name: a text alone is summarised
    input: The ship left at dawn.
    replies:
      - { at: mapper, when: Summarise, reply: Departure. }
      - { at: reducer, reply: A ship left. }
    expect: { output: A ship left., calls: 2 }

  - name: a part that fails is never left out silently
    input: { text: One. Two., chunk_size: 5 }
    replies:
      - { at: [mapper, item 1], fail: overloaded }
      - { at: mapper, reply: One. }
    expect: { error: overloaded, never: reducer }
