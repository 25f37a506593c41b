eq([round(x) for x in [0.5, 1.5, 2.5, -0.5, -1.5, 2.6, 7]], [0, 2, 2, 0, -2, 3, 7])
eq([round(2.675, 2), round(0.125, 2), round(-1.005, 1), round(1234.5, -2), round(2.5, 0)], [2.67, 0.12, -1.0, 1200.0, 2.0])
eq([round(1250, -2), round(1350, -2), round(7, 2), round(0.1, 1000000)], [1200, 1400, 7, 0.1])
fails(lambda: round("1.5"), "got string, want int or float")
fails(lambda: round(math.inf), "infinity")

eq([sum([]), sum(range(5)), sum([1, 2.5]), sum([[1], [2]], [])], [0, 10, 3.5, [1, 2]])
eq([sum([0.1] * 10), sum([1e100, 1, -1e100]), sum([math.inf, 1.0])], [1.0, 1.0, math.inf])
eq(sum([1 << 70, 1]), (1 << 70) + 1)
fails(lambda: sum([1, "2"]), "cannot add item 1, of type string")

eq([math.ceil(1.2), math.floor(-1.2), math.pow(2, 10), math.log(8, 2), math.log(math.e), math.atan2(0, 1)], [2, -2, 1024.0, 3.0, 1.0, 0.0])
fails(lambda: math.sqrt(-1), "math.sqrt: not defined for")
fails(lambda: math.sqrt("4"), "got string, want int or float")

eq(struct(b = 1, a = [2]).a, [2])
eq(str(struct(b = 1, a = 2)), "struct(b = 1, a = 2)")
fails(lambda: struct(a = 1, **{"a": 2}), "multiple values")
