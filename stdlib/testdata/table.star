rows = [{"id": "007", "note": '=1+1\n"Zoë" <&>'}, {"id": " 8", "note": ""}]
for name in ["t.xlsx", "t.jsonl", "T.NDJSON"]:
    table.write("out/" + name, rows)
    eq([table.read("out/" + name), list(table.rows("out/" + name))], [rows, rows])
for name in ["t.csv", "t.tsv"]:
    table.write(name, rows, escape = False)
    eq(table.read(name), rows)
table.write("t.tsv", [["=1", 2]], columns = ["a", "b"])
eq(fs.read("t.tsv"), "a\tb\n'=1\t2\n")
fs.write("t.tsv", "town, land, zip\tn\nBonn, DE, 5\t1\n")
eq(table.read("t.tsv"), [{"town, land, zip": "Bonn, DE, 5", "n": "1"}])
fs.write("t.tsv", "a;b\n1;2\n")
eq(table.read("t.tsv"), [{"a": "1", "b": "2"}])

# A stream can be converted, also onto its own file.
table.write("t.jsonl", table.rows("out/t.xlsx"))
table.write("t.jsonl", table.rows("t.jsonl"), columns = ["id"])
eq(fs.read("t.jsonl"), '{"id":"007"}\n{"id":" 8"}\n')

table.write("typed.xlsx", [[1, -2.5, 10000000000000001, True, None, [1], float("inf")]], columns = list("abcdefg".elems()))
eq(table.read("typed.xlsx")[0].values(), ["1", "-2.5", "10000000000000001", "TRUE", "", "[1]", "+inf"])
table.write("none.xlsx", [], columns = ["a"])
table.write("none.jsonl", [])
eq([table.read("none.xlsx"), table.read("none.jsonl")], [[], []])
table.write("blank.xlsx", [])
fails(lambda: table.read("blank.xlsx"), "blank.xlsx is empty, so it has no header")

table.write("typed.jsonl", [{"n": 1 << 70, "tags": ["a"]}, struct(ok = None)])
typed = table.read("typed.jsonl")
typed[0]["tags"].append("b")
eq(typed, [{"n": 1 << 70, "tags": ["a", "b"]}, {"ok": None}])
fs.write("bad.jsonl", '\ufeff{"a": 1}\r\n\r\n{"a": }\r\n')
fails(lambda: table.read("bad.jsonl"), "bad.jsonl, line 3: invalid JSON at column 7")
fs.write("bad.jsonl", "[1]")
fails(lambda: table.read("bad.jsonl"), "line 1: got a value of type list")
fails(lambda: table.write("x.jsonl", [[1]]), "needs columns")

# A write that fails leaves the file as it was, and nothing beside it.
fails(lambda: table.write("out/t.xlsx", rows + [{"note": "x" * 32768}]), "row 2: column B: a cell holds 32767 characters")
fails(lambda: table.write("out/t.xlsx", [{"a": b"\xff"}]), "not UTF-8")
fails(lambda: table.write("out/t.xlsx", rows, sheet = "Results"), 'its sheet "Sheet1" lost')
eq([table.read("out/t.xlsx"), fs.glob("out/.*")], [rows, []])
for _ in range(2):
    table.write("named.xlsx", rows, sheet = 'R&D "x"')
eq(table.read("named.xlsx", sheet = 'r&d "X"'), rows)
fails(lambda: table.write("x.xlsx", rows, sheet = "a/b"), "a sheet's name")

fails(lambda: table.read("a.xls"), "old format of Excel")
fails(lambda: table.write("a.txt", rows), "must end in .csv, .tsv, .jsonl or .xlsx")
fails(lambda: table.rows("t.csv", sheet = "A"), "means nothing for a .csv file")
fails(lambda: table.rows("t.jsonl", skip = 1), "means nothing for a .jsonl file")
fails(lambda: csv.read("out/t.xlsx"), "read a workbook with from_table")
fs.write("text.xlsx", "a,b\n1,2\n")
fails(lambda: table.read("text.xlsx"), "if it holds CSV")
fs.write("old.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00")
fails(lambda: table.read("old.xlsx"), "old format of Office")
fails(lambda: csv.read("old.xlsx"), "old format of Office")

# A resumed run knows a stream by how it is spelled.
eq(str(table.rows("a.xlsx", "S", skip = 2)), 'table.rows("a.xlsx", sheet = "S", skip = 2)')
eq(str(csv.rows("a", ";", "latin-1")), 'csv.rows("a", delimiter = ";", encoding = "windows-1252")')
eq(str(fs.lines("a", "utf-16le")), 'fs.lines("a", encoding = "utf-16le")')
