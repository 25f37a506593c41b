eq([env.get("EMPTY", "x"), env.get("UNSET"), env.get("UNSET", 3)], ["", None, 3])
eq(str(secret("TOKEN")), 'secret("TOKEN")')
fails(lambda: secret("UNSET"), "the environment variable UNSET is not set")
fails(lambda: secret("$TOKEN"), "want the name of an environment variable")
