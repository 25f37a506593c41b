eq(yaml.decode("z: [1, 2.5, no, 007]\r\na: {b: null}\r\n"), {"z": [1, 2.5, "no", "007"], "a": {"b": None}})
fails(lambda: yaml.decode("a: 1\na: 2"), "line 2")

eq(yaml.encode({"z": [1, struct(ok = True)], "text": "a\nb\n", "no": "1:30", "none": {}}), """\
z:
  - 1
  - ok: true
text: |
  a
  b
"no": "1:30"
none: {}
""")
fails(lambda: yaml.encode([len]), "YAML cannot hold")
eq(yaml.encode(secret("TOKEN")), '"***"\n')

pieces = ["", "a", " ", "\n", "\r", "\t", ":", "#", "- ", "'", '"', "é", "\u2028", "\u0085", "\x00", "1", "~", "null", "True", "*", "? ", "<<"]
texts = [a + b + c for a in pieces for b in pieces for c in pieces]
for v in [1 << 100, -1.5, 1e21, 1e-7, math.inf, -math.inf, None, False, {1: []}] + [{text: [text]} for text in texts]:
    eq(yaml.decode(yaml.encode(v)), v)
