# Drafts a section for each topic, has an editor improve the whole, and saves it.
#
#   starflow run scripts/newsletter.yaml --mock-llm
#   starflow convert scripts/newsletter.yaml
name: newsletter
description: Drafts, edits and saves a team newsletter.
input: the platform team

variables:
  topics: [Deploys, Incidents, Hiring]
  most_words: 400

agents:
  writer:
    role: Staff writer
    instructions: Write plainly, and invent no facts.
  editor:
    instructions: Tighten the text. End with the word READY once it needs no more work.

steps:
  # The sections are written at the same time, and come out in order.
  - loop: {over: topics, var_name: topic, parallel: true}
    agent: writer
    action: Write two sentences on {{topic}} for {{input}}.
    timeout: 2m

  - name: edited
    agent: editor
    action: "Edit this, and say READY when it is: {{previous_output}}"
    repeat: {until: ready, max_iterations: 3}

  - name: words
    run: wc -w | tr -d ' '
    stdin: "{{edited_output}}"

  # A long issue is set aside for a person to cut.
  - if: "{{words_output}} <= {{most_words}}"
    then:
      - {name: save, run: cat, stdin: "{{edited_output}}", output_file: out/newsletter.md}
      - run: echo Saved out/newsletter.md.
    else:
      - {name: set_aside, run: cat, stdin: "{{edited_output}}", output_file: out/too-long.md}
      - run: echo "Set aside out/too-long.md, which has {{words_output}} words."
