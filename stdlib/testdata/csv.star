rows = [{"id": "007", "note": 'a, "b"\nc'}, {"id": " 8", "note": "x;y"}]
csv.write("out/t.csv", rows, bom = True)
eq(fs.read("out/t.csv", binary = True), b'\xef\xbb\xbfid,note\n007,"a, ""b""\nc"\n" 8","x;y"\n')
eq([csv.read("out/t.csv"), list(csv.rows("out/t.csv")), csv.decode(csv.encode(rows, delimiter = "\t"))], [rows] * 3)
csv.read("out/t.csv")[0]["id"] = "mutable"

eq(csv.encode([{"a": 1}, struct(b = None, a = True), {"c": [1.5]}]), "a,b,c\n1,,\ntrue,,\n,,[1.5]\n")
eq(csv.encode([{"a": 1, "b": 2}], columns = ["b", "error"]), "b,error\n2,\n")
eq([csv.encode([], columns = ["a"]), csv.encode([]), csv.encode([(1, 2)])], ["a\n", "", "1,2\n"])
fails(lambda: csv.encode([{"total": 1}], columns = ["totl"]), 'did you mean "total"')
fails(lambda: csv.encode([[1, 2], [3]]), "row 1: it has 1 cells, want 2")
fails(lambda: csv.encode([{"a": 1}, None]), "row 1 is of type NoneType")
fails(lambda: csv.encode([{"a": 1}, [1]]), "unlike the rows before it")
fails(lambda: csv.encode([], delimiter = "ab"), "want one character")

for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-inf"]:
    eq(csv.decode(csv.encode([{formula: formula}])), [{"'" + formula: "'" + formula}])
eq(csv.encode([[-5, "-5", -1.5e-9, "+3.5", "-1,5", "-5%", "-", "a=b"]]), '-5,-5,-1.5e-09,+3.5,"-1,5",-5%,-,a=b\n')
csv.write("raw.csv", [{"phone": "+44 20"}], escape = False)
eq([fs.read("raw.csv"), csv.encode([["=1"]], escape = False)], ["phone\n+44 20\n", "=1\n"])

fs.write("old.csv", b"Report\nname:town\nx:K\xf6ln\n")
eq(csv.read("old.csv", delimiter = ":", encoding = "windows-1252", skip = 1), [{"name": "x", "town": "Köln"}])

# However a stream is read, a fault in the file is an error, never an early end.
fs.write("bad.csv", "a,b\n1,2\n3\n")
def count():
    for _ in csv.rows("bad.csv"):
        pass
fails(count, "bad.csv, line 3")
fails(lambda: len(list(csv.rows("bad.csv"))), "bad.csv, line 3")
fails(lambda: csv.write("copy.csv", csv.rows("bad.csv")), "bad.csv, line 3")
fails(lambda: [row for row in csv.rows("nope.csv")], "cannot read nope.csv")
eq(fs.exists("copy.csv"), False)
