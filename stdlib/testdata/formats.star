MONEY = "%.2f"
COLUMN = "{:>8,.2f}"
eq([MONEY % 3, COLUMN.format(1234.5), "%(n)03d" % {"n": 7}], ["3.00", "1,234.50", "007"])
eq(sorted([10, 9], key = "{:02}".format), [9, 10])

def remainders(text, n):
    text %= 1.5
    n %= 4
    return [text, n, n % 2, 7.5 % n, 17 % 10 % 4]

eq(remainders(MONEY, 7), ["1.50", 3, 1, 1.5, 3])
fails(lambda: [] % 1, "unknown binary op: list % int")
fails(lambda: (1).format(), "int has no .format field")
